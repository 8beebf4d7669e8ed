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
    let Some((step, later)) = steps.split_first() else { return visit(Some(message)) };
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
    let is_empty = match &original {
        Json::Null => true,
        Json::Array(items) => items.is_empty(),
        Json::Object(_) => step.entries && elements.is_none(),
        _ => false,
    };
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
