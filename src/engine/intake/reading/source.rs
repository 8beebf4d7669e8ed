//! The group that a message belongs to.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::{
    engine::group::KeyBuffer,
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        path::Path,
        template::DEFAULT_NAME,
        text::Quoted,
    },
    plan::{Reading, Sources, Unwind},
};

/// The value at `path`, unless it is missing, null or empty.
#[inline]
pub fn present<'j, 'a>(path: &Path, message: &'j Json<'a>) -> Option<&'j Json<'a>> {
    path.get(message).filter(|found| !matches!(found, Json::Null) && !found.as_str().is_some_and(str::is_empty))
}

pub fn read_key(sources: &Sources, message: &Json<'_>, key: &mut KeyBuffer) -> Result<(), Rejection> {
    let text = |path: &Path| match present(path, message) {
        Some(found) => found.plain_text().ok_or_else(|| Reason::BadSource.because(super::is(path.as_str(), found))),
        None => Ok(Cow::Borrowed(DEFAULT_NAME)),
    };
    match sources {
        Sources::None => key.set_name(DEFAULT_NAME),
        Sources::One(path) => key.set_name(&text(path)?),
        Sources::Tuple(paths) => key.set_tuple(&paths.iter().map(text).collect::<Result<SmallVec<[_; 4]>, _>>()?),
    }
    Ok(())
}

/// The values of a composite source, in an array.
pub fn tuple<'a>(sources: &Sources, message: &Json<'a>) -> Option<Json<'a>> {
    let Sources::Tuple(paths) = sources else { return None };
    Some(Json::Array(
        paths.iter().map(|path| present(path, message).cloned().unwrap_or_default().simplified()).collect(),
    ))
}

/// Whether `keep_empty_arrays` has passed it on without the elements that its group is named after.
pub fn lacks_elements(reading: &Reading, message: &Json<'_>) -> bool {
    let is_empty =
        |step: &Unwind| step.keep_empty && step.path.as_ref().is_some_and(|path| path.get(message).is_none());
    let names_group = |step: &Unwind| {
        let is_derived_from_it = |source: &Path| {
            let mut formulas = reading.derive.iter().filter(|(name, _)| name == source);
            formulas.any(|(_, formula)| formula.paths().iter().any(|path| step.reaches(path)))
        };
        reading.sources.paths().iter().any(|source| step.reaches(source) || is_derived_from_it(source))
    };
    Unwind::rounds(&reading.unwind).any(|round| round.iter().all(is_empty) && round.iter().any(names_group))
}

/// The key of another aggregate's group, from its result. `sources` are pairs of path and value.
pub fn set_shared_key(name: &str, sources: &[Json<'_>], field: Option<&str>, key: &mut KeyBuffer) {
    let texts = sources
        .iter()
        .map(|pair| pair.items().and_then(|pair| pair.get(1)?.plain_text()).unwrap_or(DEFAULT_NAME.into()));
    if sources.is_empty() {
        key.set_name(name)
    } else {
        key.set_tuple(&texts.collect::<Vec<_>>())
    }
    field.into_iter().for_each(|field| key.set_field(field));
}

/// Unlike a source, no part of it may be missing.
pub fn read_record_key(paths: &[Path], message: &Json<'_>, key: &mut KeyBuffer) -> Result<(), Rejection> {
    let text = |path: &Path| {
        let found = present(path, message).ok_or_else(|| super::lacks(&Quoted(path.as_str()).to_string(), message))?;
        found.plain_text().ok_or_else(|| super::is(path.as_str(), found))
    };
    let parts: Result<SmallVec<[_; 4]>, String> = paths.iter().map(text).collect();
    match &parts.map_err(|detail| Reason::NoRecordKey.because(detail))?[..] {
        [only] => key.set_name(only),
        parts => key.set_tuple(parts),
    }
    Ok(())
}
