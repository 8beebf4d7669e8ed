//! `zip`: one message for each position of several arrays.

use std::ops::ControlFlow;

use crate::model::{
    json::Json,
    outcome::{Ignored, Outcome, Reason},
    path::{self, Path},
    text::Quoted,
};

/// A path that holds no array stays as it is, in every message.
pub fn zip(
    original: &Json<'_>,
    paths: &[Path],
    visit: &mut dyn FnMut(Result<&Json<'_>, Outcome>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let array = |path| Some((path, Path::trail(path, original)?, path.get(original)?.items()?));
    let arrays: Vec<_> = paths.iter().filter_map(array).collect();
    let Some((first, _, items)) = arrays.first() else { return visit(Ok(original)) };
    if let Some((other, _, others)) = arrays.iter().find(|(.., others)| others.len() != items.len()) {
        let (first, other) = (Quoted(first.as_str()), Quoted(other.as_str()));
        let detail = format!("{first} has {} elements, and {other} has {}", items.len(), others.len());
        return visit(Err(Reason::UnevenArrays.because(detail).into()));
    }
    if items.is_empty() {
        return visit(Err(Outcome::Ignored(Ignored::NoReading)));
    }
    let mut message = original.borrowed();
    (0..items.len()).try_for_each(|position| {
        for (_, trail, items) in &arrays {
            *path::follow(&mut message, trail) = items[position].borrowed();
        }
        visit(Ok(&message))
    })
}
