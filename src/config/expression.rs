//! A pipeline's expressions.

use std::{borrow::Cow, ops::RangeInclusive};

use super::dates;
use crate::{
    expr::{Comparison, Expression, Operator},
    model::{json::Json, text::Quoted},
};

const ANY: RangeInclusive<usize> = 0..=usize::MAX;
/// Those that take a list, with how long it may be.
const LISTED: [(&str, Operator, RangeInclusive<usize>); 21] = [
    ("$add", Operator::Add, ANY),
    ("$subtract", Operator::Subtract, 2..=2),
    ("$multiply", Operator::Multiply, ANY),
    ("$divide", Operator::Divide, 2..=2),
    ("$round", Operator::Round, 1..=2),
    ("$abs", Operator::Abs, 1..=1),
    ("$sqrt", Operator::Sqrt, 1..=1),
    ("$floor", Operator::Floor, 1..=1),
    ("$ceil", Operator::Ceil, 1..=1),
    ("$stdDevSamp", Operator::StdDevSamp, ANY),
    ("$stdDevPop", Operator::StdDevPop, ANY),
    ("$cond", Operator::Cond, 3..=3),
    ("$ifNull", Operator::IfNull, 2..=usize::MAX),
    ("$in", Operator::In, 2..=2),
    ("$size", Operator::Size, 1..=1),
    ("$concat", Operator::Concat, ANY),
    ("$toDouble", Operator::ToDouble, 1..=1),
    ("$toInt", Operator::ToInt, 1..=1),
    ("$toLong", Operator::ToLong, 1..=1),
    ("$toString", Operator::ToString, 1..=1),
    ("$toDate", Operator::ToDate, 1..=1),
];
const OTHERS: &str = "$dateToString $dateTrunc $switch $and $or $not $eq $ne $gt $gte $lt $lte $literal";

pub fn compile(json: &Json<'static>) -> Result<Expression, String> {
    match json {
        Json::Text(text) if text == "$$ROOT" => Ok(Expression::Field(Vec::new())),
        Json::Text(text) if text.starts_with("$$") => match text.strip_prefix("$$ROOT.") {
            Some(path) => keys(path).map(Expression::Field),
            None => Err(format!("the variable {} is not supported; there is $$ROOT", Quoted(text))),
        },
        Json::Text(text) if text.starts_with('$') => keys(&text[1..]).map(Expression::Field),
        Json::Array(items) => items.iter().map(compile).collect::<Result<_, _>>().map(Expression::Array),
        Json::Object(entries) => match &entries[..] {
            [(operator, arguments)] if operator.starts_with('$') => apply(operator, arguments),
            _ => {
                let field = |(key, value): &(Cow<'_, str>, _)| Ok((plain_key(key)?, compile(value)?));
                entries.iter().map(field).collect::<Result<_, String>>().map(Expression::Object)
            }
        },
        constant => Ok(Expression::Constant(constant.clone())),
    }
}

/// The keys of a dotted field path.
pub fn keys(path: &str) -> Result<Vec<String>, String> {
    let is_valid = path.split('.').all(|key| !key.is_empty() && !key.starts_with('$'));
    if is_valid {
        Ok(path.split('.').map(String::from).collect())
    } else {
        Err(format!("{} is not a field's path", Quoted(path)))
    }
}

pub fn plain_key(key: &str) -> Result<String, String> {
    match &keys(key)?[..] {
        [key] => Ok(key.clone()),
        _ => Err(format!("the name {} cannot hold a dot here", Quoted(key))),
    }
}

fn apply(name: &str, arguments: &Json<'static>) -> Result<Expression, String> {
    let listed = |counts: RangeInclusive<usize>| match arguments.items().unwrap_or(std::slice::from_ref(arguments)) {
        items if counts.contains(&items.len()) => items.iter().map(compile).collect::<Result<Vec<_>, _>>(),
        items => Err(format!("{name} cannot take {} arguments", items.len())),
    };
    let (operator, arguments) = match name {
        "$literal" => return Ok(Expression::Constant(arguments.clone())),
        "$and" => return listed(ANY).map(Expression::All),
        "$or" => return listed(ANY).map(Expression::Any),
        "$not" => return Ok(Expression::Not(Box::new(listed(1..=1)?.remove(0)))),
        "$cond" if arguments.entries().is_some() => {
            (Operator::Cond, named(name, arguments, &["if", "then", "else"], &[])?)
        }
        "$switch" => (Operator::Switch, switch(arguments)?),
        "$dateToString" => {
            let mut parts = named(name, arguments, &["date"], &["format", "timezone", "onNull"])?;
            parts.extend(arguments.member("onNull").map(compile).transpose()?);
            (dates::to_string(arguments)?, parts)
        }
        "$dateTrunc" => {
            let parts = named(name, arguments, &["date"], &["unit", "binSize", "timezone", "startOfWeek"])?;
            (dates::truncate(arguments)?, parts)
        }
        _ => match (Comparison::named(name), LISTED.into_iter().find(|(known, ..)| *known == name)) {
            (Some(comparison), _) => (Operator::Compare(comparison), listed(2..=2)?),
            (_, Some((_, operator, counts))) => (operator, listed(counts)?),
            _ => {
                let known = LISTED.map(|(name, ..)| name).join(" ");
                return Err(format!("the expression {} is not supported; there are {known} {OTHERS}", Quoted(name)));
            }
        },
    };
    Ok(Expression::Apply(operator, arguments))
}

/// The `needed` members of an object that has no others but `further`.
fn named(name: &str, object: &Json<'static>, needed: &[&str], further: &[&str]) -> Result<Vec<Expression>, String> {
    let mut keys = object.entries().unwrap_or_default().iter().map(|(key, _)| &**key);
    if let Some(key) = keys.find(|key| !needed.contains(key) && !further.contains(key)) {
        return Err(format!("{name} takes {}, and not {}", [needed, further].concat().join(", "), Quoted(key)));
    }
    needed.iter().map(|key| compile(object.member(key).ok_or_else(|| format!("{name} needs {key}"))?)).collect()
}

fn switch(arguments: &Json<'static>) -> Result<Vec<Expression>, String> {
    let mut parts = named("$switch", arguments, &[], &["branches", "default"])?;
    let branches = arguments.member("branches").and_then(Json::items).filter(|branches| !branches.is_empty());
    for branch in branches.ok_or("$switch needs a list of branches")? {
        parts.extend(named("a branch of $switch", branch, &["case", "then"], &[])?);
    }
    parts.extend(arguments.member("default").map(compile).transpose()?);
    Ok(parts)
}
