//! Mends the slips that devices make in JSON, where the meaning is beyond doubt.

use std::fmt::Write;

use crate::model::json::Json;

/// `nan`, `inf` and numbers too large to hold become null, and `007`, `+5` and `.5` the numbers that they mean. Inside
/// quotes, control characters and stray backslashes become part of the text.
pub fn repair(text: &str) -> String {
    respell(text, token)
}

/// Puts each integer in quotes that neither 64 bits nor a double can hold. `None` if there is none.
pub fn quote_long_integers(text: &str) -> Option<String> {
    let mut has_any = false;
    let respelt = respell(text, |token, out| {
        let is_long = matches!(Json::long_integer(token), Some(Json::Text(_)));
        has_any |= is_long;
        out.extend(if is_long { ["\"", token, "\""] } else { ["", token, ""] });
    });
    has_any.then_some(respelt)
}

/// `token` writes each word or number that is outside quotes.
fn respell(text: &str, mut token: impl FnMut(&str, &mut String)) -> String {
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
    let (mut repaired, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => quoted(rest, &mut repaired),
            _ if is_in_token(first) => {
                let length = rest.find(|c| !is_in_token(c)).unwrap_or(rest.len());
                token(&rest[..length], &mut repaired);
                length
            }
            _ => {
                repaired.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    repaired
}

fn token(token: &str, repaired: &mut String) {
    let _ = match (token.parse::<i128>(), token.parse::<f64>()) {
        (Ok(whole), _) => write!(repaired, "{whole}"),
        (_, Ok(number)) if number.is_finite() => write!(repaired, "{number:?}"),
        (_, Ok(_)) => write!(repaired, "null"),
        _ => write!(repaired, "{token}"),
    };
}

/// Copies the quoted text that `text` begins with, and returns its length.
fn quoted(text: &str, repaired: &mut String) -> usize {
    repaired.push('"');
    let mut at = 1;
    while let Some(next) = text[at..].chars().next() {
        let escape = escape_length(&text[at..]);
        let _ = match (next, escape) {
            (_, Some(length)) => write!(repaired, "{}", &text[at..at + length]),
            ('\\' | '\0'..' ', None) => write!(repaired, "\\u{:04x}", u32::from(next)),
            _ => write!(repaired, "{next}"),
        };
        at += escape.unwrap_or(next.len_utf8());
        if next == '"' {
            break;
        }
    }
    at
}

/// Of the escape that `text` begins with, if JSON has such a one. Half of a surrogate pair is none.
fn escape_length(text: &str) -> Option<usize> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u").filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    };
    match (text.strip_prefix('\\')?.chars().next()?, unit(0), unit(6)) {
        ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't', ..) => Some(2),
        (_, Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => Some(12),
        (_, Some(..0xD800 | 0xE000..), _) => Some(6),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::repair;

    #[test]
    fn only_bare_non_numbers_become_null() {
        let text = r#"{"nan":-nan,"a\"nan\\":[+Infinity,inf,NaN,1e999,1e9,true],"é":"inf"}"#;
        assert_eq!(repair(text), r#"{"nan":null,"a\"nan\\":[null,null,null,null,1000000000.0,true],"é":"inf"}"#);
    }

    #[test]
    fn padded_numbers_keep_their_values() {
        assert_eq!(
            repair(r#"[00.0,-007,+5,.5,018446744073709551615,"007"]"#),
            r#"[0.0,-7,5,0.5,18446744073709551615,"007"]"#
        );
    }

    #[test]
    fn a_text_keeps_what_json_forbids_in_it() {
        let repaired = repair("[\"a\u{1}\n\\x\\ud800\\ud83d\\ude00\\u00e9\\n\"]");
        assert_eq!(serde_json::from_str::<Vec<String>>(&repaired).unwrap(), ["a\u{1}\n\\x\\ud800😀é\n"]);
    }
}
