//! Integers stay exact until they overflow, and null in gives null out.

use super::{Calculated, failure};
use crate::model::{json::Json, outcome::Rejection};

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

    fn millis(self) -> Result<i64, Rejection> {
        match self {
            Number::Whole(whole) => Ok(whole),
            Number::Double(double) if double.abs() < i64::MAX as f64 => Ok(double.round() as i64),
            Number::Double(_) => Err(failure("a date is out of range")),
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

/// Stops at the first null, as `multiply` does, so that what follows it cannot fail. With a date, numbers are
/// milliseconds.
pub fn add<'a>(values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    let (mut total, mut is_date) = (Number::Whole(0), false);
    for value in values {
        let term = match value? {
            Json::Null => return Ok(Json::Null),
            Json::Date(time) if !std::mem::replace(&mut is_date, true) => Number::Whole(time),
            value => Number::of(&value, "$add")?,
        };
        total = match is_date {
            true => Number::Whole(total.millis()?.saturating_add(term.millis()?)),
            false => total.combine(term, i64::checked_add, |a, b| a + b),
        };
    }
    if is_date { super::date(total.millis()?) } else { total.json() }
}

/// A product that cannot stay exact is taken over doubles from the first factor on.
pub fn multiply<'a>(values: impl Iterator<Item = Result<Json<'a>, Rejection>>) -> Calculated {
    let (mut product, mut inexact) = (Number::Whole(1), 1.0);
    for value in values {
        let factor = match value? {
            Json::Null => return Ok(Json::Null),
            value => Number::of(&value, "$multiply")?,
        };
        inexact *= factor.double();
        product = product.combine(factor, i64::checked_mul, |_, _| inexact);
    }
    product.json()
}

pub fn abs(value: &Json<'_>) -> Calculated {
    match Number::of(value, "$abs")? {
        Number::Whole(whole) => whole.checked_abs().map(Json::whole).ok_or_else(|| failure("$abs overflows")),
        Number::Double(double) => Ok(Json::float(double.abs())),
    }
}

pub fn sqrt(value: &Json<'_>) -> Calculated {
    let number = Number::of(value, "$sqrt")?.double();
    if number < 0.0 { Err(failure(format!("$sqrt cannot take {number}"))) } else { Ok(Json::float(number.sqrt())) }
}

/// For `$floor` and `$ceil`.
pub fn to_whole(value: &Json<'_>, operator: &str, neighbour: fn(f64) -> f64) -> Calculated {
    match Number::of(value, operator)? {
        Number::Double(double) => Ok(Json::float(neighbour(double))),
        whole => whole.json(),
    }
}

/// Of the numbers among `values`, by Welford's method. A sample has `one_less` to divide by.
pub fn deviation(values: &[Json<'_>], one_less: bool) -> Calculated {
    let values = if let [Json::Array(items)] = values { items } else { values };
    let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
    for value in values.iter().filter_map(Json::as_f64) {
        let difference = value - mean;
        count += 1.0;
        mean += difference / count;
        squares += difference * (value - mean);
    }
    let divisor = count - f64::from(u8::from(one_less));
    if divisor > 0.0 { Number::Double((squares / divisor).sqrt()).json() } else { Ok(Json::Null) }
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
    match (a, b) {
        (Json::Date(a), Json::Date(b)) => return Ok(Json::whole(a - b)),
        (Json::Date(a), Json::Number(_)) => {
            return super::date(a.saturating_sub(Number::of(b, "$subtract")?.millis()?));
        }
        _ => {}
    }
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
