//! A pipeline as it is written in MongoDB's shell.

use crate::model::{
    json::{Json, extended},
    text::{Quoted, excerpt},
};

/// What Extended JSON has in the place of a regular expression.
pub const REGEX: &str = "$regularExpression";

/// Each with its key in Extended JSON.
const CONSTRUCTORS: [(&str, &str); 11] = [
    ("ISODate", "$date"),
    ("Date", "$date"),
    ("NumberLong", "$numberLong"),
    ("Long", "$numberLong"),
    ("NumberInt", "$numberInt"),
    ("Int32", "$numberInt"),
    ("Double", "$numberDouble"),
    ("NumberDecimal", "$numberDecimal"),
    ("Decimal128", "$numberDecimal"),
    ("ObjectId", "$oid"),
    ("UUID", "$uuid"),
];

/// Options of `aggregate` that do not change its rows.
const IDLE_OPTIONS: [&str; 6] = ["allowDiskUse", "batchSize", "comment", "cursor", "hint", "maxTimeMS"];

pub fn read(text: &str) -> Result<Json<'static>, String> {
    let Some(arguments) = arguments_of_call(text) else { return value(text) };
    let arguments = value(&format!("[{arguments}]"))?;
    let Some([stages @ Json::Array(_), options @ ..]) = arguments.items() else { return Ok(arguments) };
    let mut keys = options.iter().flat_map(|options| options.entries().unwrap_or_default()).map(|(key, _)| key);
    let unknown = keys.find(|key| !IDLE_OPTIONS.contains(&key.as_ref()));
    unknown.map_or(Ok(stages.clone()), |key| Err(format!("the option {} is not supported", Quoted(key))))
}

fn value(text: &str) -> Result<Json<'static>, String> {
    let mut json: Json<'static> = json5::from_str(&as_json(text)?)
        .map_err(|error| format!("it is not JSON, even with bare keys: {}", excerpt(&error.to_string())))?;
    extended::read_within(&mut json)?;
    Ok(json)
}

/// Whether the start of a pipeline leaves quotes open.
pub fn ends_in_text(start: &str) -> bool {
    tokens(&format!("{start}_")).last().is_some_and(|(_, token)| token.starts_with(['"', '\'']))
}

/// For use between either kind of quotes.
pub fn escaped(text: &str) -> String {
    let quoted = Json::text(text).to_string();
    quoted[1..quoted.len() - 1].replace('\'', "\\'")
}

/// Those of `db.orders.aggregate(…)`, if nothing follows it that would change its rows.
fn arguments_of_call(text: &str) -> Option<&str> {
    let is_blank = |token: &str| token.trim().is_empty() || token.starts_with("//") || token.starts_with("/*");
    let tokens: Vec<_> = tokens(text).filter(|(_, token)| !is_blank(token)).collect();
    tokens.first().filter(|(_, token)| *token == "db")?;
    let opening = tokens.windows(2).position(|pair| [pair[0].1, pair[1].1] == ["aggregate", "("])? + 1;
    let mut depth = 0;
    let closing = opening
        + tokens[opening..].iter().position(|(_, token)| {
            depth += i32::from(*token == "(") - i32::from(*token == ")");
            depth == 0
        })?;
    let is_idle = |(_, token): &(usize, &str)| [".", "(", ")", ";", "pretty", "toArray"].contains(token);
    tokens[closing..].iter().all(is_idle).then(|| &text[tokens[opening].0 + 1..tokens[closing].0])
}

/// Each with its offset.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let token_at = |at: usize| Some((at, &text[at..at + token_length(&text[at..], text[at..].chars().next()?)]));
    std::iter::successors(token_at(0), move |(at, token)| token_at(at + token.len()))
}

/// Respells the shell's values as Extended JSON.
fn as_json(mut rest: &str) -> Result<String, String> {
    let mut json = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(rest, first));
        rest = after;
        let arguments = after.trim_start().strip_prefix('(').filter(|_| first.is_alphabetic());
        if let Some(arguments) = arguments {
            let Some((_, key)) = CONSTRUCTORS.iter().find(|(name, _)| *name == token) else {
                let known = CONSTRUCTORS.map(|(name, _)| name).join(" ");
                return Err(format!("{} is not supported; there are {known}", Quoted(token)));
            };
            if arguments.trim_start().starts_with(')') {
                return Err(format!("{token}() needs a value, since a pipeline is read only once"));
            }
            json += &format!("{{\"{key}\":");
            rest = arguments;
        } else if let Some((pattern, options)) = regex(token) {
            json += &format!("{{\"{REGEX}\":{{pattern:{},options:{}}}}}", Json::text(pattern), Json::text(options));
        } else if token == "*" {
            return Err("arithmetic is not worked out here; write the number itself, or use $multiply".into());
        } else if token != "new" || !after.trim_start().starts_with(char::is_alphabetic) {
            json += if token == ")" { "}" } else { token };
        }
    }
    Ok(json)
}

fn regex(token: &str) -> Option<(&str, &str)> {
    token.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '*']))?.rsplit_once('/')
}

/// Of a text, a comment, a regular expression, a word, or else one character.
fn token_length(text: &str, first: char) -> usize {
    let word_from =
        |from: usize| text[from..].find(|it: char| !it.is_alphanumeric()).map_or(text.len(), |at| from + at);
    let through = |end: &str| text[2..].find(end).map_or(text.len(), |at| 2 + at + end.len());
    match first {
        '/' if text.starts_with("//") => through("\n"),
        '/' if text.starts_with("/*") => through("*/"),
        '/' => word_from(closed_at(text, first)),
        '"' | '\'' => closed_at(text, first),
        _ => word_from(0).max(first.len_utf8()),
    }
}

/// Where what `mark` opens has ended. In a regular expression, a class does not close it.
fn closed_at(text: &str, mark: char) -> usize {
    let (mut characters, mut in_class) = (text.char_indices().skip(1), false);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | ']' if mark == '/' => in_class = character == '[',
            _ if character == mark && !in_class => return at + 1,
            _ => {}
        }
    }
    text.len()
}
