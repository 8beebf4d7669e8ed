//! The order and equality of JSON values, as MongoDB has them: null, numbers, text, objects, arrays, booleans, dates.

use std::{cmp::Ordering, fmt::Write};

use serde_json::Number;

use super::json::Json;

/// Whose rules apply where ours and MongoDB's differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Text may be a number, a key may hold dots, and null sorts last.
    Sensor,
    Mongo,
}

/// Values of different ranks are of different types.
pub fn rank(value: &Json<'_>) -> u8 {
    match value {
        Json::Null => 0,
        Json::Number(_) => 1,
        Json::Text(_) => 2,
        Json::Object(_) => 3,
        Json::Array(_) => 4,
        Json::Bool(_) => 5,
        Json::Date(_) => 6,
    }
}

pub fn compare(a: &Json<'_>, b: &Json<'_>) -> Ordering {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => compare_numbers(a, b),
        (Json::Text(a), Json::Text(b)) => a.cmp(b),
        (Json::Bool(a), Json::Bool(b)) => a.cmp(b),
        (Json::Date(a), Json::Date(b)) => a.cmp(b),
        (Json::Array(a), Json::Array(b)) => in_turn(a, b, compare),
        (Json::Object(a), Json::Object(b)) => in_turn(a, b, |(a_key, a), (b_key, b)| {
            rank(a).cmp(&rank(b)).then_with(|| a_key.cmp(b_key)).then_with(|| compare(a, b))
        }),
        _ => rank(a).cmp(&rank(b)),
    }
}

/// Compares two sort keys: arrays with one part for each of `descending`. With no parts named, it is [`compare`].
pub fn compare_keys(a: &Json<'_>, b: &Json<'_>, descending: &[bool]) -> Ordering {
    let (Json::Array(a), Json::Array(b), false) = (a, b, descending.is_empty()) else { return compare(a, b) };
    let part = |((a, b), &descending)| if descending { compare(b, a) } else { compare(a, b) };
    a.iter().zip(b).zip(descending).map(part).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Text that is the same for two values exactly when they compare as equal.
pub fn identity(value: &Json<'_>) -> String {
    let mut text = String::new();
    write_identity(value, &mut text);
    text
}

fn write_identity(value: &Json<'_>, out: &mut String) {
    let _ = match value {
        Json::Number(number) => match whole(number) {
            Some(whole) => write!(out, "{whole}"),
            None => write!(out, "{number}"),
        },
        Json::Array(items) => {
            out.push('[');
            for item in items {
                write_identity(item, out);
                out.push(',');
            }
            write!(out, "]")
        }
        Json::Object(entries) => {
            out.push('{');
            for (key, value) in entries {
                let _ = write!(out, "{}:", Json::text(key.as_ref()));
                write_identity(value, out);
                out.push(',');
            }
            write!(out, "}}")
        }
        scalar => write!(out, "{scalar}"),
    };
}

fn in_turn<A, B>(a: &[A], b: &[B], compare: impl Fn(&A, &B) -> Ordering) -> Ordering {
    a.iter().zip(b).map(|(a, b)| compare(a, b)).find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
}

/// Exact even where an integer has no double of its own.
#[inline(always)]
pub fn compare_numbers(a: &Number, b: &Number) -> Ordering {
    // Rounding keeps the order, so only doubles that are equal need a closer look.
    let (x, y) = (a.as_f64().unwrap_or_default(), b.as_f64().unwrap_or_default());
    x.partial_cmp(&y).filter(|order| order.is_ne()).unwrap_or_else(|| compare_close(a, b))
}

#[inline(never)]
fn compare_close(a: &Number, b: &Number) -> Ordering {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
    }
}

fn whole(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 1e20).map(|n| n as i128))
}
