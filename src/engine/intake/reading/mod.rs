//! Finds the group, the values and the time in a message.

pub mod source;
pub mod time;
pub mod values;

use crate::model::{
    json::Json,
    text::{Quoted, quoted_list},
};

/// Says what was found at `path`, for a rejection.
fn is(path: &str, found: &Json<'_>) -> String {
    let found = match found {
        Json::Array(_) => "an array".into(),
        Json::Object(_) => format!("an object with {}", properties(found)),
        Json::Text(text) => Quoted(text).to_string(),
        scalar => scalar.excerpt(),
    };
    format!("{} is {found}", Quoted(path))
}

/// Says that `wanted` is missing, and shows the first few keys, from which a user can see what it should have been.
fn lacks(wanted: &str, message: &Json<'_>) -> String {
    format!("no {wanted} in a message with {}", properties(message))
}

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
