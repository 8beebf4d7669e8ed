//! MongoDB's paths and arithmetic: integers stay exact until they overflow, and null in gives null out.

use crate::model::{
    json::Json,
    outcome::{Reason, Rejection},
};

type Calculated = Result<Json<'static>, Rejection>;

fn failure(detail: impl Into<String>) -> Rejection {
    Reason::QueryFailed.because(detail)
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

#[derive(Clone, Copy)]
enum Number {
    Whole(i64),
    Double(f64),
}

impl Number {
    fn of(value: &Json<'_>, operator: &str) -> Result<Self, Rejection> {
        let Json::Number(number) = value else {
            return Err(failure(format!("{operator} takes numbers, not {}", value.excerpt())));
        };
        Ok(number.as_i64().map_or(Number::Double(number.as_f64().unwrap_or_default()), Number::Whole))
    }

    fn double(self) -> f64 {
        match self {
            Number::Whole(whole) => whole as f64,
            Number::Double(double) => double,
        }
    }

    fn combine(self, other: Number, exact: fn(i64, i64) -> Option<i64>, inexact: impl Fn(f64, f64) -> f64) -> Self {
        let whole = if let (Number::Whole(a), Number::Whole(b)) = (self, other) { exact(a, b) } else { None };
        whole.map_or_else(|| Number::Double(inexact(self.double(), other.double())), Number::Whole)
    }

    fn json(self) -> Calculated {
        match self {
            Number::Whole(whole) => Ok(Json::whole(whole)),
            Number::Double(double) if double.is_finite() => Ok(Json::float(double)),
            Number::Double(_) => Err(failure("a number is too large for JSON")),
        }
    }
}

/// Stops at the first null, so that what follows it cannot fail.
fn fold<'a>(
    operator: &str,
    values: impl Iterator<Item = Result<Json<'a>, Rejection>>,
    start: i64,
    mut step: impl FnMut(Number, Number) -> Number,
) -> Calculated {
    let mut total = Number::Whole(start);
    for value in values {
        match value? {
            Json::Null => return Ok(Json::Null),
            value => total = step(total, Number::of(&value, operator)?),
        }
    }
    total.json()
}

pub fn add<'a>(values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    fold("$add", values, 0, |total, value| total.combine(value, i64::checked_add, |a, b| a + b))
}

/// A product that cannot stay exact is taken over doubles from the first factor on.
pub fn multiply<'a>(values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    let mut inexact = 1.0;
    fold("$multiply", values, 1, |total, value| {
        inexact *= value.double();
        total.combine(value, i64::checked_mul, |_, _| inexact)
    })
}

/// `None` if either is null.
fn pair(a: &Json<'_>, b: &Json<'_>, operator: &str) -> Result<Option<(Number, Number)>, Rejection> {
    if *a == Json::Null || *b == Json::Null {
        Ok(None)
    } else {
        Ok(Some((Number::of(a, operator)?, Number::of(b, operator)?)))
    }
}

pub fn subtract(a: &Json<'_>, b: &Json<'_>) -> Calculated {
    pair(a, b, "$subtract")?.map_or(Ok(Json::Null), |(a, b)| a.combine(b, i64::checked_sub, |a, b| a - b).json())
}

pub fn divide(a: &Json<'_>, b: &Json<'_>) -> Calculated {
    match pair(a, b, "$divide")? {
        None => Ok(Json::Null),
        Some((_, b)) if b.double() == 0.0 => Err(failure("$divide by zero")),
        Some((a, b)) => Number::Double(a.double() / b.double()).json(),
    }
}

/// Halves go to the even neighbour.
pub fn round(value: &Json<'_>, places: Option<&Json<'_>>) -> Calculated {
    if *value == Json::Null {
        return Ok(Json::Null);
    }
    let value = Number::of(value, "$round")?;
    let places = match places {
        None => 0.0,
        Some(Json::Null) => return Ok(Json::Null),
        Some(places) => Number::of(places, "$round")?.double(),
    };
    if places.fract() != 0.0 || !(-20.0..=100.0).contains(&places) {
        return Err(failure("$round takes whole places from -20 to 100"));
    }
    let unit = 10_i128.pow(-places.min(0.0) as u32);
    match value {
        Number::Whole(whole) => {
            let (units, rest) = (i128::from(whole).div_euclid(unit), i128::from(whole).rem_euclid(unit));
            let rounded = (units + i128::from(2 * rest + units.rem_euclid(2) > unit)) * unit;
            i64::try_from(rounded).map(Number::Whole).map_err(|_| failure("$round overflows"))?
        }
        Number::Double(double) if places < 0.0 => {
            Number::Double((double / unit as f64).round_ties_even() * unit as f64)
        }
        // Formatting rounds the exact binary value, where multiplying would round twice.
        Number::Double(double) => Number::Double(format!("{double:.*}", places as usize).parse().unwrap_or(double)),
    }
    .json()
}
