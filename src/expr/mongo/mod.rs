//! MongoDB's paths and operators, with its answers and its failures.

mod arithmetic;
mod conversions;
pub mod dates;

use super::tree::{MAX_VALUE_BYTES, Operator};
use crate::model::{
    json::Json,
    order::compare,
    outcome::{Reason, Rejection},
    time::Timestamp,
};

type Calculated = Result<Json<'static>, Rejection>;

pub fn failure(detail: impl Into<String>) -> Rejection {
    Reason::QueryFailed.because(detail)
}

fn date(time: Timestamp) -> Calculated {
    Json::date(time).ok_or_else(|| failure("a date is out of range"))
}

/// A path through an array gives an array of what it finds in each object there.
pub fn field<'a>(json: &Json<'a>, keys: &[String]) -> Option<Json<'a>> {
    let Some((key, rest)) = keys.split_first() else { return Some(json.clone()) };
    match json {
        Json::Array(items) => {
            let objects = items.iter().filter(|item| matches!(item, Json::Object(_)));
            Some(Json::Array(objects.filter_map(|item| field(item, keys)).collect()))
        }
        _ => field(json.member(key)?, rest),
    }
}

/// For the operators that give null for a missing value what they give for null. The config has checked the number of
/// `values`.
pub fn apply<'a>(operator: &Operator, values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    let values: Vec<_> = match operator {
        Operator::Add => return arithmetic::add(values),
        Operator::Multiply => return arithmetic::multiply(values),
        Operator::Concat => return concat(values),
        _ => values.collect::<Result<_, _>>()?,
    };
    match (operator, &values[..]) {
        (Operator::StdDevSamp | Operator::StdDevPop, _) => {
            arithmetic::deviation(&values, *operator == Operator::StdDevSamp)
        }
        (Operator::Subtract, [a, b]) => arithmetic::subtract(a, b),
        (Operator::Divide, [a, b]) => arithmetic::divide(a, b),
        (Operator::Round, [value, places @ ..]) => arithmetic::round(value, places.first()),
        (Operator::Size, [list]) => Ok(Json::whole(items(list, "$size")?.len())),
        (_, [Json::Null]) => Ok(Json::Null),
        (Operator::Abs, [value]) => arithmetic::abs(value),
        (Operator::Sqrt, [value]) => arithmetic::sqrt(value),
        (Operator::Floor, [value]) => arithmetic::to_whole(value, "$floor", f64::floor),
        (Operator::Ceil, [value]) => arithmetic::to_whole(value, "$ceil", f64::ceil),
        (Operator::DateToString(format, zone), [value]) => dates::to_string(value, format, &zone.0),
        (Operator::DateTrunc(bin, zone), [value]) => dates::truncate(value, *bin, &zone.0),
        _ => conversions::convert(operator, &values[0]),
    }
}

/// `None` is missing, which equals nothing in a list.
pub fn is_in(sought: Option<&Json<'_>>, list: &Json<'_>) -> Result<bool, Rejection> {
    Ok(items(list, "$in")?.iter().any(|item| sought.is_some_and(|sought| compare(sought, item).is_eq())))
}

fn items<'j, 'a>(list: &'j Json<'a>, operator: &str) -> Result<&'j [Json<'a>], Rejection> {
    list.items().ok_or_else(|| failure(format!("{operator} takes an array, not {}", list.excerpt())))
}

fn concat<'a>(values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    let mut joined = String::new();
    for value in values {
        match value? {
            Json::Null => return Ok(Json::Null),
            Json::Text(text) if (joined.len() + text.len()) as u64 <= MAX_VALUE_BYTES => joined += &text,
            Json::Text(_) => return Err(failure("$concat gives over 4 MiB")),
            other => return Err(failure(format!("$concat takes texts, not {}; use $toString", other.excerpt()))),
        }
    }
    Ok(Json::text(joined))
}
