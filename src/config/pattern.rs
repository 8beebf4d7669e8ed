//! `$regex`. MongoDB reads a pattern as PCRE does, so what the regex crate would read otherwise is respelt.

use regex::Regex;

use crate::{expr::Pattern, model::json::Json};

pub fn compile(text: &Json<'_>, options: Option<&Json<'_>>) -> Result<Pattern, String> {
    let text = text.as_str().ok_or("$regex needs text")?;
    let options =
        options.map_or(Some(""), Json::as_str).filter(|options| options.chars().all(|flag| "imsxu".contains(flag)));
    let flags: String =
        options.ok_or("$options may hold only i, m, s, x and u")?.chars().map(|flag| format!("(?{flag})")).collect();
    Regex::new(&(flags + &respelt(text))).map(Pattern).map_err(|error| Pattern::problem(text, &error))
}

fn respelt(mut rest: &str) -> String {
    let (mut out, mut in_class) = (String::new(), false);
    while !rest.is_empty() {
        let token = first_token(rest, in_class);
        // In a class, these stand for themselves.
        out.extend((in_class && matches!(token, "[" | "&" | "~" | " " | "#")).then_some('\\'));
        out += match (token, in_class) {
            // Digits, spaces and words are ASCII.
            (r"\d", _) => "[[:digit:]]",
            (r"\D", _) => "[[:^digit:]]",
            (r"\s", _) => "[[:space:]]",
            (r"\S", _) => "[[:^space:]]",
            (r"\w", _) => "[[:word:]]",
            (r"\W", _) => "[[:^word:]]",
            (r"\b", false) => r"(?-u:\b)",
            (r"\B", false) => r"(?-u:\B)",
            // The end may be before a last line break.
            ("$", false) => r"(?:\n?$)",
            (r"\Z", false) => r"(?:\n?\z)",
            (r"\<" | r"\>", _) => &token[1..],
            _ => token,
        };
        in_class = if in_class { token != "]" } else { token.starts_with('[') };
        rest = &rest[token.len()..];
    }
    out
}

/// A character, an escape, a name such as `[:alpha:]`, or the start of a class, where `]` does not yet end it.
fn first_token(text: &str, in_class: bool) -> &str {
    let characters = if text.starts_with('\\') { 2 } else { 1 };
    let longer = match in_class {
        true => text.strip_prefix("[:").and_then(|name| name.find(":]")).map(|length| length + "[::]".len()),
        false => ["[]", "[^]"].into_iter().find(|start| text.starts_with(start)).map(str::len),
    };
    &text[..longer.unwrap_or_else(|| text.chars().take(characters).map(char::len_utf8).sum())]
}
