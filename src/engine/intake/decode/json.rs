//! JSON as devices write it: with NUL bytes after it, `nan` inside it, or as a bare number or word.

use std::{cell::OnceCell, ops::ControlFlow};

use super::{Document, Visit, unreadable};
use crate::{
    model::{
        json::{Json, MAX_DEPTH},
        outcome::{Ignored, Outcome, Reason},
        text::{excerpt, payload_text},
    },
    plan::Reading,
};

pub struct Parsed<'a> {
    pub json: Json<'a>,
    text: &'a str,
    /// Several bare words, which are a value only if `value_map` has them.
    is_phrase: bool,
}

pub fn parse<'a>(bytes: &'a [u8], repaired: &'a OnceCell<String>) -> Result<Parsed<'a>, Outcome> {
    let mut text = payload_text(bytes).map_err(|error| {
        unreadable(format!("not UTF-8 from byte {} on; it may be binary, UTF-16 or ANSI", error.valid_up_to()))
    })?;
    if text.is_empty() {
        return Err(Outcome::Ignored(Ignored::Empty));
    }
    let mut parsed = Json::parse(text);
    if parsed.is_err() && !text.starts_with(['{', '[']) {
        let is_phrase = text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        return Ok(Parsed { json: Json::text(text), text, is_phrase });
    }
    if parsed.as_ref().is_err_and(|error| !error.is_data()) {
        text = repaired.get_or_init(|| with_null_for_non_numbers(text));
        parsed = Json::parse(text);
    }
    match parsed {
        Ok(json) => Ok(Parsed { json, text, is_phrase: false }),
        Err(error) if error.is_data() => Err(Reason::TooDeep.because(format!("more than {MAX_DEPTH} levels")).into()),
        Err(error) => Err(unreadable(format!("not JSON ({error}): {}", excerpt(text))).into()),
    }
}

impl Parsed<'_> {
    pub fn messages(&self, reading: &Reading, visit: Visit<'_>) -> ControlFlow<()> {
        match &self.json {
            json @ Json::Object(_) => visit(Ok(Document { text: Some(self.text), ..Document::new(json) })),
            Json::Array(items) if items.is_empty() => visit(Err(Outcome::Ignored(Ignored::Empty))),
            Json::Array(items) => items.iter().try_for_each(|item| as_message(item, visit)),
            _ if self.is_phrase && reading.numbers.word(self.text).is_none() => {
                visit(Err(unreadable(format!("not JSON, a number or a word: {}", excerpt(self.text))).into()))
            }
            scalar => as_message(scalar, &mut |message| visit(message.map(|it| Document { is_bare: true, ..it }))),
        }
    }
}

fn as_message(json: &Json<'_>, visit: Visit<'_>) -> ControlFlow<()> {
    match json {
        Json::Object(_) => visit(Ok(Document::new(json))),
        value => visit(Ok(Document::new(&Json::Object(vec![("value".into(), value.clone())])))),
    }
}

/// Replaces `nan`, `inf`, `Infinity` and numbers too large to hold, wherever they stand outside quotes.
fn with_null_for_non_numbers(text: &str) -> String {
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
    let (mut repaired, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let mut escaped = false;
        let ends_quote = |c| {
            !std::mem::replace(&mut escaped, false) && {
                escaped = c == '\\';
                c == '"'
            }
        };
        let length = match first {
            '"' => rest[1..].find(ends_quote).map_or(rest.len(), |at| at + 2),
            _ if is_in_token(first) => rest.find(|c| !is_in_token(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        repaired += if token.parse().is_ok_and(|number: f64| !number.is_finite()) { "null" } else { token };
    }
    repaired
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_bare_non_numbers_become_null() {
        let text = r#"{"nan":-nan,"a\"nan\\":[+Infinity,inf,NaN,1e999,1e9,true],"é":"inf"}"#;
        let repaired = r#"{"nan":null,"a\"nan\\":[null,null,null,null,1e9,true],"é":"inf"}"#;
        assert_eq!(super::with_null_for_non_numbers(text), repaired);
    }
}
