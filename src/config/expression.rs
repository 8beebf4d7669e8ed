//! A pipeline's expressions.

use std::borrow::Cow;

use crate::{
    expr::{Comparison, Expression, Operator},
    model::{json::Json, text::Quoted},
};

const SUPPORTED: &str = "$literal $add $subtract $multiply $divide $round $cond $ifNull $eq $ne $gt $gte $lt $lte";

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
    let (operator, counts) = match (name, Comparison::named(name)) {
        (_, Some(comparison)) => (Operator::Compare(comparison), 2..=2),
        ("$literal", _) => return Ok(Expression::Constant(arguments.clone())),
        ("$add", _) => (Operator::Add, 0..=usize::MAX),
        ("$subtract", _) => (Operator::Subtract, 2..=2),
        ("$multiply", _) => (Operator::Multiply, 0..=usize::MAX),
        ("$divide", _) => (Operator::Divide, 2..=2),
        ("$round", _) => (Operator::Round, 1..=2),
        ("$cond", _) => (Operator::Cond, 3..=3),
        ("$ifNull", _) => (Operator::IfNull, 2..=usize::MAX),
        _ => return Err(format!("the expression {} is not supported; there are {SUPPORTED}", Quoted(name))),
    };
    let arguments: Vec<&Json<'static>> = match arguments {
        Json::Array(items) => items.iter().collect(),
        Json::Object(entries) if operator == Operator::Cond => {
            let parts = ["if", "then", "else"].iter().map(|part| arguments.member(part)).collect::<Option<_>>();
            parts.filter(|_| entries.len() == 3).ok_or("$cond needs just if, then and else")?
        }
        single => vec![single],
    };
    if !counts.contains(&arguments.len()) {
        return Err(format!("{name} cannot take {} arguments", arguments.len()));
    }
    Ok(Expression::Apply(operator, arguments.into_iter().map(compile).collect::<Result<_, _>>()?))
}
