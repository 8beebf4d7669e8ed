//! A payload as text: whole, or as the matches of a pattern.

use std::ops::ControlFlow;

use regex::{Captures, Regex};

use super::{Document, Visit, json, unreadable};
use crate::{
    expr::Pattern,
    model::{
        json::Json,
        outcome::{Ignored, Outcome},
        text::{excerpt, trim_payload},
    },
};

/// One search takes linear time, but each of many may read on to the end. Once they may have read this much, they look
/// only a [`REACH`] beyond the start of a match.
const FULL_SEARCH_BYTES: usize = 16 * 1024 * 1024;
const REACH: usize = 1024;

pub fn messages(bytes: &[u8], pattern: Option<&Pattern>, visit: Visit<'_>) -> ControlFlow<()> {
    let text = String::from_utf8_lossy(bytes);
    match (trim_payload(&text), pattern) {
        ("", _) => visit(Err(Outcome::Ignored(Ignored::Empty))),
        (text, None) => json::messages(&Json::text(text), None, visit),
        (text, Some(Pattern(regex))) => {
            let mut matches = Matches { regex, text, at: 0, searched: 0 }.peekable();
            if matches.peek().is_none() {
                return visit(Err(unreadable(format!("pattern does not match {}", excerpt(text))).into()));
            }
            matches.try_for_each(|found| {
                let groups = regex.capture_names().zip(found.iter());
                let entries = groups.filter_map(|(name, group)| Some((name?.into(), Json::text(group?.as_str()))));
                visit(Ok(Document::new(&Json::Object(entries.collect()))))
            })
        }
    }
}

/// Those that are not empty.
struct Matches<'a> {
    regex: &'a Regex,
    text: &'a str,
    at: usize,
    searched: usize,
}

impl<'a> Iterator for Matches<'a> {
    type Item = Captures<'a>;

    fn next(&mut self) -> Option<Captures<'a>> {
        while self.at < self.text.len() {
            let reach = if self.searched < FULL_SEARCH_BYTES { self.text.len() } else { REACH };
            let [last_start, end] = [reach, 2 * reach].map(|bytes| self.text.ceil_char_boundary(self.at + bytes));
            self.searched = self.searched.saturating_add(end - self.at);
            match self.regex.captures_at(&self.text[..end], self.at).filter(|it| it.get_match().start() < last_start) {
                None => self.at = last_start,
                Some(found) if found.get_match().is_empty() => {
                    self.at = self.text.ceil_char_boundary(found.get_match().end() + 1);
                }
                Some(found) => {
                    self.at = found.get_match().end();
                    return Some(found);
                }
            }
        }
        None
    }
}
