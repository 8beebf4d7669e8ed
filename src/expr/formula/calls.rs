//! The functions that a formula may call, and what each must be given.

use regex::RegexBuilder;

use super::tokens::Slip;
use crate::{
    expr::tree::{Expression, Function, Operator, Pattern},
    model::{
        spelling::{closest, did_you_mean},
        text::{Quoted, counted},
        time_text,
    },
};

const MAX_REGEX_BYTES: usize = 2 << 20;
const ANY: usize = usize::MAX;

enum Callee {
    Function(Function),
    Operator(Operator),
    /// Their last argument is compiled.
    Extract,
    FormatTime,
}

/// How each is called, with its least and most arguments.
const CALLEES: &[(&str, usize, usize, Callee)] = &[
    ("if(test, a, b)", 3, 3, Callee::Operator(Operator::Cond)),
    ("coalesce(a, b, …)", 2, ANY, Callee::Operator(Operator::IfNull)),
    ("min(a, b, …)", 2, ANY, Callee::Function(Function::Min)),
    ("max(a, b, …)", 2, ANY, Callee::Function(Function::Max)),
    ("abs(x)", 1, 1, Callee::Function(Function::Abs)),
    ("round(x) or round(x, places)", 1, 2, Callee::Function(Function::Round)),
    ("floor(x)", 1, 1, Callee::Function(Function::Floor)),
    ("ceil(x)", 1, 1, Callee::Function(Function::Ceil)),
    ("sqrt(x)", 1, 1, Callee::Function(Function::Sqrt)),
    ("pow(x, y)", 2, 2, Callee::Function(Function::Pow)),
    ("exp(x)", 1, 1, Callee::Function(Function::Exp)),
    ("ln(x)", 1, 1, Callee::Function(Function::Ln)),
    ("log10(x)", 1, 1, Callee::Function(Function::Log10)),
    ("sin(radians)", 1, 1, Callee::Function(Function::Sin)),
    ("cos(radians)", 1, 1, Callee::Function(Function::Cos)),
    ("atan2(y, x)", 2, 2, Callee::Function(Function::Atan2)),
    ("bit(x, n)", 2, 2, Callee::Function(Function::Bit)),
    ("number(text)", 1, 1, Callee::Function(Function::Number)),
    ("hex(text)", 1, 1, Callee::Function(Function::Hex)),
    ("extract(text, 'regex')", 2, 2, Callee::Extract),
    ("concat(a, b, …)", 1, ANY, Callee::Function(Function::Concat)),
    ("lower(text)", 1, 1, Callee::Function(Function::Lower)),
    ("time(x)", 1, 1, Callee::Function(Function::Time)),
    ("format_time(seconds, 'pattern')", 2, 2, Callee::FormatTime),
    ("hour(seconds), as in hour(now())", 1, 1, Callee::Function(Function::Hour)),
    ("weekday(seconds), as in weekday(now())", 1, 1, Callee::Function(Function::Weekday)),
    ("now()", 0, 0, Callee::Function(Function::Now)),
    ("elapsed()", 0, 0, Callee::Function(Function::Elapsed)),
];
const STATISTICS: [&str; 6] = ["sum", "avg", "average", "mean", "count", "increase"];

fn name_in(usage: &str) -> &str {
    usage.split('(').next().unwrap_or_default()
}

pub fn name_of(function: &Function) -> &'static str {
    let found = CALLEES.iter().find(|(.., callee)| matches!(callee, Callee::Function(other) if other == function));
    found.map_or("", |(usage, ..)| name_in(usage))
}

/// `name` stands `at` that place, and the last argument at `last_at`.
pub fn call(name: &str, (at, last_at): (usize, usize), mut arguments: Vec<Expression>) -> Result<Expression, Slip> {
    let found = CALLEES.iter().find(|(usage, ..)| name_in(usage).eq_ignore_ascii_case(name));
    let (usage, least, most, callee) = found.ok_or_else(|| unknown(name, at))?;
    if !(*least..=*most).contains(&arguments.len()) {
        let problem = format!("{name} cannot take {}", counted(arguments.len() as u64, "argument"));
        return Err(Slip::new(at, problem, format!("write {usage}")));
    }
    let mut literal = || match arguments.pop() {
        Some(Expression::Constant(text)) if text.as_str().is_some() => Ok(text.as_str().unwrap_or_default().to_owned()),
        _ => Err(Slip::new(last_at, "this must be text in quotes", format!("write {usage}"))),
    };
    let function = match callee {
        Callee::Operator(operator) => return Ok(Expression::Apply(operator.clone(), arguments)),
        Callee::Function(function) => function.clone(),
        Callee::Extract => {
            const FIX: &str = "put parentheses round the part to take, as in 'id=(\\w+)'";
            let pattern = regex(&literal()?).map_err(|problem| Slip::new(last_at, problem, FIX))?;
            if pattern.0.captures_len() < 2 {
                return Err(Slip::new(last_at, "the regex has no group", FIX));
            }
            Function::Extract(pattern)
        }
        Callee::FormatTime => {
            let slip = |problem| Slip::new(last_at, problem, "write a strftime pattern, such as '%Y-%m-%d %H:%M'");
            Function::FormatTime(time_text::Pattern::unchecked(&literal()?).map_err(slip)?)
        }
    };
    Ok(Expression::Call(function, arguments))
}

/// It matches in linear time. An error is the problem with it.
pub fn regex(text: &str) -> Result<Pattern, String> {
    let built = RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build();
    built.map(Pattern).map_err(|error| Pattern::problem(text, &error))
}

fn unknown(name: &str, at: usize) -> Slip {
    let names = || CALLEES.iter().map(|(usage, ..)| name_in(usage));
    let advice = match closest(name, names()) {
        _ if STATISTICS.contains(&name.to_lowercase().as_str()) => {
            "take the statistic in calculate, and use its name in derive_result; ".into()
        }
        _ if name.eq_ignore_ascii_case("log") => "did you mean ln or log10? ".into(),
        likely => did_you_mean(likely),
    };
    let fix = format!("{advice}the functions are {}", names().collect::<Vec<_>>().join(", "));
    Slip::new(at, format!("there is no function {}", Quoted(name)), fix)
}
