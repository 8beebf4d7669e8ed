//! `unwind`: one message for each element of an array, or entry of an object.
//!
//! The message is changed in place and put back, so a long array is never copied once per element.

use std::{borrow::Cow, ops::ControlFlow};

use crate::{
    model::{json::Json, path},
    plan::Unwind,
};

/// Calls `visit` with `None` for a branch that gives no message. The properties in `captures` are no entries of the
/// message, and stay in each.
pub fn unwind(
    message: &mut Json<'_>,
    steps: &[Unwind],
    captures: &[&str],
    visit: &mut dyn FnMut(Option<&Json<'_>>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some(round) = Unwind::rounds(steps).next() else { return visit(Some(message)) };
    let (step, later) = (&round[0], &steps[round.len()..]);
    if round.len() > 1 {
        return unwind_siblings(message, (round, later), captures, visit);
    }
    let Some(trail) = step.path.as_ref().map_or(Some(path::Trail::new()), |path| path.trail(message)) else {
        return if step.keep_empty { unwind(message, later, captures, visit) } else { visit(None) };
    };
    let original = std::mem::take(path::follow(message, &trail));
    let elements: Option<Box<dyn Iterator<Item = Json<'_>>>> = match &original {
        Json::Array(items) if !step.entries && !items.is_empty() => Some(Box::new(items.iter().cloned())),
        Json::Object(entries) if step.entries => {
            let is_capture = |(key, _): &&(Cow<'_, str>, _)| step.path.is_none() && captures.contains(&key.as_ref());
            let staying: Vec<_> = entries.iter().filter(is_capture).collect();
            let has_any = staying.len() < entries.len();
            let elements = entries.iter().filter(move |entry| !is_capture(entry)).map(move |(key, value)| {
                let mut element =
                    Json::Object(vec![("key".into(), Json::Text(key.clone())), ("value".into(), value.clone())]);
                staying.iter().for_each(|(name, text)| element.set(name.clone(), text.clone()));
                element
            });
            if has_any { Some(Box::new(elements)) } else { None }
        }
        _ => None,
    };
    let is_empty = holds_nothing(&original) || step.entries && original.entries().is_some() && elements.is_none();
    let flow = elements.map(|mut elements| {
        elements.try_for_each(|element| {
            *path::follow(message, &trail) = element;
            unwind(message, later, captures, visit)
        })
    });
    *path::follow(message, &trail) = original;
    match flow {
        Some(flow) => flow,
        None if !is_empty => unwind(message, later, captures, visit),
        None if step.keep_empty => without(message, &trail, |message| unwind(message, later, captures, visit)),
        None => visit(None),
    }
}

/// Some encoders write an empty list as `{}`.
fn holds_nothing(json: &Json<'_>) -> bool {
    *json == Json::Null || json.items().is_some_and(<[_]>::is_empty) || json.entries().is_some_and(<[_]>::is_empty)
}

/// One after the other, each message without the others.
fn unwind_siblings(
    message: &Json<'_>,
    (siblings, later): (&[Unwind], &[Unwind]),
    captures: &[&str],
    visit: &mut dyn FnMut(Option<&Json<'_>>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let is_filled =
        |step: &&Unwind| step.path.as_ref().and_then(|it| it.get(message)).is_some_and(|it| !holds_nothing(it));
    let mut turns: Vec<_> = siblings.iter().filter(is_filled).map(Some).collect();
    if turns.is_empty() && !siblings[0].keep_empty {
        return visit(None);
    }
    turns.extend(turns.is_empty().then_some(None));
    turns.into_iter().try_for_each(|own| {
        let others = || siblings.iter().filter(|step| Some(*step) != own).flat_map(|step| &step.path);
        let mut message = message.clone();
        others().for_each(|other| path::remove(&mut message, other.as_str()));
        // A step inside another array has nothing to do here.
        let is_left = |step: &&Unwind| !others().any(|other| step.path.iter().any(|it| other.holds(it.as_str())));
        let mut steps: Vec<_> = own.into_iter().cloned().collect();
        for round in Unwind::rounds(later) {
            let left = round.iter().filter(is_left).enumerate();
            steps.extend(left.map(|(at, step)| Unwind { is_sibling: at > 0, ..step.clone() }));
        }
        unwind(&mut message, &steps, captures, visit)
    })
}

/// Runs `work` on the message without the property at `trail`. An array's element stays, to keep the others' places.
fn without<'a, T>(message: &mut Json<'a>, trail: &[usize], work: impl FnOnce(&mut Json<'a>) -> T) -> T {
    let Some((&position, parent)) = trail.split_last() else { return work(message) };
    let Json::Object(entries) = path::follow(message, parent) else { return work(message) };
    let entry = entries.remove(position);
    let outcome = work(message);
    if let Json::Object(entries) = path::follow(message, parent) {
        entries.insert(position, entry);
    }
    outcome
}
