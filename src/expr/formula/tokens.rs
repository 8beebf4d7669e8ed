//! The words and signs of a formula.

use crate::{
    expr::tree::{Arithmetic, Comparison},
    model::{json::Json, text::Quoted},
};

pub const COMPARISONS: &[(&str, Comparison)] = &[
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];
pub const ARITHMETIC: &[(&str, Arithmetic)] = &[
    ("+", Arithmetic::Add),
    ("-", Arithmetic::Subtract),
    ("*", Arithmetic::Multiply),
    ("/", Arithmetic::Divide),
    ("%", Arithmetic::Remainder),
];
/// The longer ones first.
const SIGNS: [&str; 16] = ["==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "(", ")", "[", "]", ","];
/// Signs of other languages that begin as one of ours does.
const LONG_STRANGERS: &[(&str, &str)] = &[
    ("===", "write =="),
    ("!==", "write !="),
    ("<>", "write !="),
    ("=>", "write >="),
    ("=<", "write <="),
    ("**", "write pow(x, y)"),
    ("//", "write floor(x / y)"),
    ("<<", "multiply by a power of 2"),
    (">>", "write bit(x, n) for one bit, or floor(x / 256)"),
    ("&&", "write and"),
    ("||", "write or"),
];
const STRANGERS: &[(&str, &str)] = &[
    ("=", "write == to compare"),
    ("!", "write not"),
    ("&", "write and, or bit(x, n) for one bit"),
    ("|", "write or"),
    ("^", "write pow(x, y)"),
    ("?", "write if(test, a, b)"),
    (";", "put commas between arguments"),
    ("$", "write a path without $"),
    ("{}", "write a path without braces"),
    ("‘’“”", "use straight quotes, as in 'text'"),
    ("−–—", "write - for minus"),
    ("×·", "write *"),
];

/// What is wrong with a formula, and where.
#[derive(Debug, PartialEq)]
pub struct Slip {
    /// In bytes.
    pub at: usize,
    pub problem: String,
    pub fix: String,
}

impl Slip {
    pub fn new(at: usize, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Slip { at, problem: problem.into(), fix: fix.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Literal(Json<'static>),
    /// A path, a function or an operator such as `and`.
    Word,
    /// What stood between backticks.
    Path(String),
    Sign,
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'t> {
    pub at: usize,
    pub text: &'t str,
    pub kind: Kind,
}

impl Token<'_> {
    pub fn is(&self, spelling: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign) && self.text.eq_ignore_ascii_case(spelling)
    }

    /// For an error.
    pub fn shown(&self) -> String {
        if self.kind == Kind::End { "the end".into() } else { Quoted(self.text).to_string() }
    }
}

/// The last is [`Kind::End`].
pub fn split(formula: &str) -> Result<Vec<Token<'_>>, Slip> {
    let (mut tokens, mut rest) = (Vec::new(), formula.trim_start());
    loop {
        let at = formula.len() - rest.len();
        let (length, kind) = first_token(rest).map_err(|(problem, fix)| Slip::new(at, problem, fix))?;
        tokens.push(Token { at, text: &rest[..length], kind });
        if length == 0 {
            return Ok(tokens);
        }
        rest = rest[length..].trim_start();
    }
}

/// Whether it can be written without backticks.
pub fn is_bare_path(path: &str) -> bool {
    let is_operator = ["and", "or", "not"].iter().any(|word| word.eq_ignore_ascii_case(path));
    !is_operator && first_token(path) == Ok((path.len(), Kind::Word))
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// Its length and kind, or a problem and its fix.
fn first_token(text: &str) -> Result<(usize, Kind), (String, &'static str)> {
    let Some(first) = text.chars().next() else { return Ok((0, Kind::End)) };
    let stranger = |sign: &str, fix| Err((format!("{} is not part of a formula", Quoted(sign)), fix));
    if let Some((sign, fix)) = LONG_STRANGERS.iter().find(|(sign, _)| text.starts_with(sign)) {
        return stranger(sign, *fix);
    }
    if let Some(sign) = SIGNS.iter().find(|sign| text.starts_with(**sign)) {
        return Ok((sign.len(), Kind::Sign));
    }
    match first {
        '\'' | '"' | '`' => {
            let unclosed = || ("this quote is never closed".into(), "close it; a quote inside is written twice");
            let (length, inside) = quoted(text, first).ok_or_else(unclosed)?;
            Ok((length, if first == '`' { Kind::Path(inside) } else { Kind::Literal(Json::text(inside)) }))
        }
        _ if is_in_word(first) => word(text),
        _ => {
            let fix = STRANGERS.iter().find(|(signs, _)| signs.contains(first)).map(|(_, fix)| *fix);
            let otherwise = "put a path with such a character between backticks, and text between quotes";
            stranger(&text[..first.len_utf8()], fix.unwrap_or(otherwise))
        }
    }
}

/// The length with both quotes, and what is between them.
fn quoted(text: &str, quote: char) -> Option<(usize, String)> {
    let (mut inside, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest.split_once(quote)?;
        inside += part;
        let Some(after) = after.strip_prefix(quote) else { return Some((text.len() - after.len(), inside)) };
        inside.push(quote);
        rest = after;
    }
}

fn word(text: &str) -> Result<(usize, Kind), (String, &'static str)> {
    let end_from = |from: usize| text[from..].find(|c| !is_in_word(c)).map_or(text.len(), |length| from + length);
    let length = end_from(0);
    let word = &text[..length];
    if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        let has_sign = word.ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']);
        let spelling = &text[..if has_sign { end_from(length + 1) } else { length }];
        if let Ok(number) = spelling.parse::<f64>() {
            let exact = Json::long_integer(spelling).unwrap_or(Json::simplest(number));
            let too_large = || ("this number is too large".into(), "stay under 1e308");
            return number.is_finite().then_some((spelling.len(), Kind::Literal(exact))).ok_or_else(too_large);
        }
        if word.starts_with("0x") {
            return Err(("numbers are decimal".into(), "write hex('1A') for 0x1A, or put a path between backticks"));
        }
    }
    if word.split('.').any(str::is_empty) {
        return Err((format!("a part of the path {} is empty", Quoted(word)), "write a path such as data.celsius"));
    }
    let constants = [("true", Json::Bool(true)), ("false", Json::Bool(false)), ("null", Json::Null)];
    let constant = constants.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    Ok((length, constant.map_or(Kind::Word, |(_, value)| Kind::Literal(value))))
}
