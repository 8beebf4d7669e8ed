//! Finds the group and the value in a message.

use super::group::KeyBuffer;
use crate::{
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        path::Path,
        template::DEFAULT_NAME,
        text::{Quoted, excerpt, quoted_list},
        time::Timestamp,
    },
    plan::Reading,
};

/// One value on its way into a window.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub key: &'a [u8],
    pub time: Timestamp,
    pub value: f64,
    /// What the result is to say about the message, as `last::describe` wrote it.
    pub about: &'a [u8],
}

pub fn read_key(reading: &Reading, message: &Json<'_>, key: &mut KeyBuffer) -> Result<(), Rejection> {
    let source = reading.source.as_ref().and_then(|path| Some((path, path.get(message)?)));
    let name = match source {
        Some((path, found @ (Json::Array(_) | Json::Object(_)))) => {
            return Err(Reason::BadSource.because(is(path, found)));
        }
        Some((_, found)) => found.scalar_text().filter(|text| !text.is_empty()),
        None => None,
    };
    key.set_name(name.as_deref().unwrap_or(DEFAULT_NAME));
    Ok(())
}

pub fn read_value(reading: &Reading, message: &Json<'_>) -> Result<f64, Rejection> {
    let Some(found) = reading.value.get(message) else {
        let wanted = Quoted(reading.value.as_str());
        return Err(Reason::NoValue.because(format!("no {wanted} in a message with {}", properties(message))));
    };
    number(found).ok_or_else(|| Reason::BadValue.because(is(&reading.value, found)))
}

fn number(value: &Json<'_>) -> Option<f64> {
    match value {
        Json::Number(number) => number.as_f64(),
        Json::Bool(flag) => Some(f64::from(*flag)),
        Json::Text(text) => {
            let text = text.trim();
            let word = [("true", 1.0), ("on", 1.0), ("false", 0.0), ("off", 0.0)]
                .into_iter()
                .find(|(word, _)| word.eq_ignore_ascii_case(text));
            word.map(|(_, value)| value).or_else(|| text.parse().ok().filter(|value: &f64| value.is_finite()))
        }
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    }
}

fn is(path: &Path, found: &Json<'_>) -> String {
    let found = match found {
        Json::Array(_) => "an array".into(),
        Json::Object(_) => format!("an object with {}", properties(found)),
        Json::Text(text) => Quoted(text).to_string(),
        scalar => excerpt(&scalar.to_string()),
    };
    format!("{} is {found}", Quoted(path.as_str()))
}

/// The first few keys, from which a user can see what the path should have been.
fn properties(message: &Json<'_>) -> String {
    const SHOWN: usize = 8;
    match message {
        Json::Object(entries) if !entries.is_empty() => {
            let more = if entries.len() > SHOWN { ", …" } else { "" };
            quoted_list(entries.iter().take(SHOWN).map(|(key, _)| key)) + more
        }
        _ => "no properties".into(),
    }
}
