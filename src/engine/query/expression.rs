//! The value of an expression. `None` is MongoDB's "missing", which is less than null.

use super::arithmetic;
use crate::{
    model::{json::Json, order::compare, outcome::Rejection},
    plan::{Expression, Operator},
};

pub fn evaluate<'a>(expression: &'a Expression, root: &Json<'a>) -> Result<Option<Json<'a>>, Rejection> {
    Ok(match expression {
        Expression::Constant(constant) => Some(constant.borrowed()),
        Expression::Field(keys) => field(root, keys),
        Expression::Object(fields) => {
            let mut entries = Vec::with_capacity(fields.len());
            for (key, expression) in fields {
                entries.extend(evaluate(expression, root)?.map(|value| (key.into(), value)));
            }
            Some(Json::Object(entries))
        }
        Expression::Array(items) => {
            let items = items.iter().map(|item| Ok(evaluate(item, root)?.unwrap_or_default()));
            Some(Json::Array(items.collect::<Result<_, Rejection>>()?))
        }
        Expression::Apply(operator, arguments) => return apply(*operator, arguments, root),
    })
}

/// A path through an array gives an array of what it finds in each object there.
fn field<'a>(json: &Json<'a>, keys: &[String]) -> Option<Json<'a>> {
    let Some((key, rest)) = keys.split_first() else { return Some(json.clone()) };
    match json {
        Json::Array(items) => {
            let objects = items.iter().filter(|item| matches!(item, Json::Object(_)));
            Some(Json::Array(objects.filter_map(|item| field(item, keys)).collect()))
        }
        _ => field(json.member(key)?, rest),
    }
}

/// The config has checked the number of arguments.
fn apply<'a>(operator: Operator, arguments: &'a [Expression], root: &Json<'a>) -> Result<Option<Json<'a>>, Rejection> {
    let argument = |index: usize| evaluate(&arguments[index], root);
    let values = arguments.iter().map(|argument| evaluate(argument, root).map(Option::unwrap_or_default));
    match operator {
        Operator::Cond => argument(if argument(0)?.is_some_and(|test| test.is_truthy()) { 1 } else { 2 }),
        Operator::IfNull => {
            for index in 0..arguments.len() - 1 {
                if let Some(value) = argument(index)?.filter(|value| *value != Json::Null) {
                    return Ok(Some(value));
                }
            }
            argument(arguments.len() - 1)
        }
        Operator::Compare(comparison) => {
            let order = match (argument(0)?, argument(1)?) {
                (Some(a), Some(b)) => compare(&a, &b),
                (a, b) => a.is_some().cmp(&b.is_some()),
            };
            Ok(Some(Json::Bool(comparison.holds(order))))
        }
        Operator::Add => arithmetic::add(values).map(Some),
        Operator::Multiply => arithmetic::multiply(values).map(Some),
        Operator::Subtract | Operator::Divide | Operator::Round => {
            let values = values.collect::<Result<Vec<_>, _>>()?;
            let (a, b) = (&values[0], values.get(1));
            match (operator, b) {
                (Operator::Subtract, Some(b)) => arithmetic::subtract(a, b),
                (Operator::Divide, Some(b)) => arithmetic::divide(a, b),
                _ => arithmetic::round(a, b),
            }
            .map(Some)
        }
    }
}
