//! JSON as devices write it: with NUL bytes after it, slips inside it, or as a bare number or word.

use std::{cell::OnceCell, ops::ControlFlow};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Document, Visit,
    repair::{quote_long_integers, repair},
    too_deep, unreadable,
};
use crate::{
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Rejection},
        text::{excerpt, payload_text, trim_payload},
    },
    plan::Aggregate,
};

pub struct Parsed<'a> {
    pub json: Json<'a>,
    text: &'a str,
    /// Several bare words, which are a value only if `value_map` has them or a formula reads them.
    is_phrase: bool,
    /// With integers of over 64 bits as texts, if it has any, so that two such ids stay apart.
    pub exact: Option<Box<Json<'static>>>,
}

pub fn parse<'a>(bytes: &'a [u8], repaired: &'a OnceCell<String>) -> Result<Parsed<'a>, Outcome> {
    let mut text = match payload_text(bytes) {
        Ok(text) => text,
        Err(error) => {
            let text = repaired.get_or_init(|| repair(trim_payload(&String::from_utf8_lossy(bytes))));
            let json = Json::parse(text).ok().filter(|_| text.starts_with(['{', '['])).ok_or_else(|| {
                unreadable(format!("not UTF-8 from byte {} on; it may be binary, UTF-16 or ANSI", error.valid_up_to()))
            })?;
            return Ok(Parsed::new(json, text));
        }
    };
    if text.is_empty() {
        return Err(Outcome::Ignored(Ignored::Empty));
    }
    let mut parsed = Json::parse(text);
    if parsed.is_err() && !text.starts_with(['{', '[']) {
        let is_phrase = text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        return Ok(Parsed { json: Json::text(text), text, is_phrase, exact: None });
    }
    if parsed.as_ref().is_err_and(|error| !error.is_data()) {
        text = repaired.get_or_init(|| repair(text));
        parsed = Json::parse(text);
    }
    match parsed {
        Ok(json) => Ok(Parsed::new(json, text)),
        Err(error) if error.is_data() => Err(too_deep().into()),
        Err(error) => Err(unreadable(format!("not JSON ({error}): {}", excerpt(text))).into()),
    }
}

impl<'a> Parsed<'a> {
    fn new(json: Json<'a>, text: &'a str) -> Self {
        let quoted = if json.has_any(&|it| it.is_beyond_64_bits()) { quote_long_integers(text) } else { None };
        Parsed { json, text, is_phrase: false, exact: quoted.map(|text| Box::new(Json::parse_own(&text).owned())) }
    }

    pub fn messages(&self, plan: &Aggregate, visit: Visit<'_>) -> ControlFlow<()> {
        let reading = &plan.reading;
        // To a pipeline, text is no number.
        if let (Some(exact), None) = (&self.exact, &plan.pipeline) {
            return messages(exact, None, visit);
        }
        if self.is_phrase && !reading.decoding.reads_phrases && reading.numbers.word(self.text).is_none() {
            return visit(Err(unreadable(format!("not JSON, a number or a word: {}", excerpt(self.text))).into()));
        }
        messages(&self.json, Some(self.text), visit)
    }
}

/// The messages in a payload that stands for `json`. `text` parses to it.
pub fn messages(json: &Json<'_>, text: Option<&str>, visit: Visit<'_>) -> ControlFlow<()> {
    match json {
        Json::Object(_) => visit(Ok(Document { text: text.map(|text| (text, 0)), ..Document::new(json) })),
        Json::Array(items) if items.is_empty() => visit(Err(Outcome::Ignored(Ignored::Empty))),
        Json::Array(items) => items.iter().try_for_each(|item| as_message(item, visit)),
        scalar => as_message(scalar, &mut |message| visit(message.map(|it| Document { is_bare: true, ..it }))),
    }
}

fn as_message(json: &Json<'_>, visit: Visit<'_>) -> ControlFlow<()> {
    match json {
        Json::Object(_) => visit(Ok(Document::new(json))),
        value => visit(Ok(Document::new(&Json::Object(vec![("value".into(), value.clone())])))),
    }
}

/// What stands for bytes, which JSON does not have.
pub fn of_bytes(bytes: &[u8]) -> Json<'static> {
    Json::text(BASE64_STANDARD.encode(bytes))
}

/// What stands for a map whose keys need not be texts. Maps as keys of each other would double in size at each level.
pub fn of_map<'a>(pairs: Vec<(Json<'a>, Json<'a>)>) -> Result<Json<'a>, Rejection> {
    let entry = |(key, value): (Json<'a>, _)| match key {
        Json::Text(text) => Ok((text, value)),
        Json::Array(_) | Json::Object(_) => Err(unreadable("a key is an array or a map, which JSON cannot have")),
        other => Ok((other.to_string().into(), value)),
    };
    pairs.into_iter().map(entry).collect::<Result<_, _>>().map(Json::with_entries)
}
