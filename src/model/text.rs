//! Users' text: as it comes, and on its way into a log line or a terminal.

use std::{borrow::Cow, fmt, str::Utf8Error};

const MAX_QUOTED_CHARS: usize = 100;
const MAX_OPENING_BYTES: usize = 256;

/// Shows text in quotes, shortened, with control characters escaped.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(MAX_QUOTED_CHARS) {
            Some((cut, _)) => write!(f, "{:?}…", &self.0[..cut]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// Text that brings its own quotes, such as JSON or a line of a file: shortened, with control characters escaped.
pub fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == MAX_QUOTED_CHARS => return shown + "…",
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// The start of a payload as text. It is not escaped.
pub fn opening(payload: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&payload[..payload.len().min(MAX_OPENING_BYTES)])
}

/// `1 group`, `2 groups`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Quotes each item and joins them with commas.
pub fn quoted_list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| Quoted(item.as_ref()).to_string()).collect::<Vec<_>>().join(", ")
}

/// Drops the byte-order mark that Windows programs put before UTF-8.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A payload without the mark, spaces and NUL bytes that devices put around it.
pub fn payload_text(payload: &[u8]) -> Result<&str, Utf8Error> {
    str::from_utf8(payload).map(trim_payload)
}

pub fn trim_payload(text: &str) -> &str {
    without_bom(text).trim_end_matches(['\0', ' ', '\t', '\r', '\n']).trim_ascii_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_cannot_reach_a_terminal() {
        assert_eq!(Quoted("a\n\u{1b}[2J\u{202e}é").to_string(), r#""a\n\u{1b}[2J\u{202e}é""#);
        assert_eq!(excerpt("{\"a\":\"\u{1b}\"}"), r#"{"a":"\u{1b}"}"#);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(Quoted(&"é".repeat(500)).to_string(), format!("\"{}\"…", "é".repeat(100)));
        assert_eq!(excerpt(&"é".repeat(500)), format!("{}…", "é".repeat(100)));
    }
}
