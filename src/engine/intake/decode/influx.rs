//! InfluxDB's line protocol: `measurement,tag=text field=1.5,count=3i,state="RUN" 1767225600000000000`.

use std::{borrow::Cow, ops::ControlFlow};

use super::{Document, Visit, unreadable};
use crate::model::{
    json::Json,
    outcome::{Ignored, Outcome},
    text::{excerpt, trim_payload},
};

/// A line that cannot be read is rejected alone.
pub fn messages(bytes: &[u8], visit: Visit<'_>) -> ControlFlow<()> {
    let text = String::from_utf8_lossy(bytes);
    let (mut rest, mut has_lines) = (trim_payload(&text), false);
    while !rest.is_empty() {
        let (first_line, mut after) = rest.split_once('\n').unwrap_or((rest, ""));
        if !rest.starts_with('#') {
            has_lines = true;
            let mut line = Line { rest };
            match line.read() {
                Ok(message) => {
                    after = line.rest;
                    visit(Ok(Document::new(&message)))?;
                }
                Err(problem) => {
                    visit(Err(unreadable(format!("not line protocol ({problem}): {}", excerpt(first_line))).into()))?
                }
            }
        }
        rest = after.trim_ascii_start();
    }
    if has_lines { ControlFlow::Continue(()) } else { visit(Err(Outcome::Ignored(Ignored::Empty))) }
}

struct Line<'a> {
    rest: &'a str,
}

impl<'a> Line<'a> {
    fn read(&mut self) -> Result<Json<'a>, &'static str> {
        let mut entries = vec![("measurement".into(), Json::Text(self.word(b", ")))];
        if entries[0].1.as_str() == Some("") {
            return Err("no measurement");
        }
        while self.skip(',') {
            let key = self.key().ok_or("a tag is not key=value")?;
            entries.push((key, Json::Text(self.word(b", "))));
        }
        self.skip_spaces();
        loop {
            let key = self.key().ok_or("a field is not key=value")?;
            entries.push((key, self.value()?));
            if !self.skip(',') {
                break;
            }
        }
        self.skip_spaces();
        let time = self.word(b" ");
        if !time.is_empty() {
            entries.push(("time".into(), Json::whole(time.parse::<i64>().map_err(|_| "the time is no whole number")?)));
        }
        self.skip_spaces();
        let has_ended = self.rest.is_empty() || self.rest.starts_with(['\r', '\n']);
        if has_ended { Ok(Json::with_entries(entries)) } else { Err("something follows the time") }
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        Some(self.word(b",= ")).filter(|key| !key.is_empty() && self.skip('='))
    }

    fn value(&mut self) -> Result<Json<'a>, &'static str> {
        if self.skip('"') {
            let text = self.until(|byte| byte == b'"', b"\"\\");
            return if self.skip('"') { Ok(Json::Text(text)) } else { Err("a text has no closing quote") };
        }
        let word = self.word(b", ");
        let value = match (&*word, word.strip_suffix('i'), word.strip_suffix('u')) {
            ("t" | "T" | "true" | "True" | "TRUE", ..) => Some(Json::Bool(true)),
            ("f" | "F" | "false" | "False" | "FALSE", ..) => Some(Json::Bool(false)),
            (_, Some(digits), _) => digits.parse::<i64>().ok().map(Json::whole),
            (_, _, Some(digits)) => digits.parse::<u64>().ok().map(Json::whole),
            (number, ..) => number.parse::<i64>().map(Json::whole).or_else(|_| number.parse().map(Json::float)).ok(),
        };
        value.ok_or("a field is no number, boolean or quoted text")
    }

    /// Up to one of `ends`, or the end of the line.
    fn word(&mut self, ends: &[u8]) -> Cow<'a, str> {
        self.until(|byte| ends.contains(&byte) || matches!(byte, b'\r' | b'\n'), b",= \\")
    }

    /// A backslash makes one of `escaped` ordinary, and is otherwise ordinary itself.
    fn until(&mut self, is_end: impl Fn(u8) -> bool, escaped: &[u8]) -> Cow<'a, str> {
        let (bytes, mut unescaped, mut from, mut at) = (self.rest.as_bytes(), String::new(), 0, 0);
        while at < bytes.len() && !is_end(bytes[at]) {
            if bytes[at] == b'\\' && bytes.get(at + 1).is_some_and(|next| escaped.contains(next)) {
                unescaped += &self.rest[from..at];
                at += 1;
                from = at;
            }
            at += 1;
        }
        let last = &self.rest[from..at];
        self.rest = &self.rest[at..];
        if from == 0 { last.into() } else { (unescaped + last).into() }
    }

    fn skip(&mut self, expected: char) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches(' ');
    }
}
