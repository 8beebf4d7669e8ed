//! The numbers in a message.

use std::{borrow::Cow, fmt::Write};

use crate::{
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        path::Path,
        text::{Quoted, quoted_list},
    },
    plan::{Reading, Selector},
};

/// A wildcard passes over numbers whose path is longer, since each would carry a copy of it.
const MAX_FIELD_BYTES: usize = 256;

pub fn read_one(reading: &Reading, path: &Path, message: &Json<'_>) -> Result<f64, Rejection> {
    let missing = || Reason::NoValue.because(super::lacks(&Quoted(path.as_str()).to_string(), message));
    number(reading, path.as_str(), path.get(message).ok_or_else(missing)?)
}

pub fn number(reading: &Reading, field: &str, found: &Json<'_>) -> Result<f64, Rejection> {
    reading.numbers.read(found).ok_or_else(|| {
        let has_comma =
            found.as_str().is_some_and(|text| text.trim().replacen(',', ".", 1).parse().is_ok_and(f64::is_finite));
        let hint = if has_comma { "; if that is a decimal comma, set decimal_comma = true" } else { "" };
        Reason::BadValue.because(super::is(field, found) + hint)
    })
}

/// Each value that `selectors` name, once, with its path, in order of path.
pub fn find_many<'m>(
    reading: &Reading,
    selectors: &'m [Selector],
    message: &'m Json<'m>,
) -> Result<Vec<(Cow<'m, str>, &'m Json<'m>)>, Rejection> {
    let mut found = find(reading, selectors, message, &|value| matches!(value, Json::Number(_)));
    if found.is_empty() {
        let wanted = format!("number at {}", quoted_list(selectors.iter().map(Selector::to_string)));
        return Err(Reason::NoValue.because(super::lacks(&wanted, message)));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);
    Ok(found)
}

/// The paths among those that `selectors` name where the message says that it has no value.
pub fn find_absent<'m>(reading: &Reading, selectors: &'m [Selector], message: &'m Json<'m>) -> Vec<Cow<'m, str>> {
    let is_absent = |value: &Json<'_>| reading.numbers.is_absent(value);
    let found = find(reading, selectors, message, &is_absent).into_iter();
    found.filter(|(_, value)| is_absent(value)).map(|(field, _)| field).collect()
}

/// A wildcard takes only what `is_wanted`.
fn find<'m>(
    reading: &Reading,
    selectors: &'m [Selector],
    message: &'m Json<'m>,
    is_wanted: &dyn Fn(&Json<'_>) -> bool,
) -> Vec<(Cow<'m, str>, &'m Json<'m>)> {
    let mut found = Vec::new();
    for selector in selectors {
        match selector {
            Selector::Exact(path) => found.extend(path.get(message).map(|value| (path.as_str().into(), value))),
            Selector::Below(path) => {
                let Some(start) = path.as_ref().map_or(Some(message), |path| path.get(message)) else { continue };
                let mut field = path.as_ref().map_or("", Path::as_str).to_owned();
                leaves_below(start, &mut field, &mut |field, value| {
                    if is_wanted(value) && !reading.names_source_or_time(field) {
                        found.push((field.to_owned().into(), value));
                    }
                });
            }
        }
    }
    found
}

fn leaves_below<'m>(json: &'m Json<'m>, field: &mut String, found: &mut impl FnMut(&str, &'m Json<'m>)) {
    let length = field.len();
    let mut descend = |key: &dyn std::fmt::Display, child: &'m Json<'m>| {
        let _ = write!(field, "{}{key}", if length > 0 { "." } else { "" });
        if field.len() <= MAX_FIELD_BYTES {
            leaves_below(child, field, found);
        }
        field.truncate(length);
    };
    match json {
        Json::Object(entries) => entries.iter().for_each(|(key, child)| descend(key, child)),
        Json::Array(items) => items.iter().enumerate().for_each(|(index, child)| descend(&index, child)),
        _ => found(field, json),
    }
}
