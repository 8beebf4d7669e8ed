//! How numbers are held in a tree, and so how they are spelt.

use serde_json::Number;

use super::Json;

/// Up to here, each whole number has a double of its own.
const LAST_EXACT: u64 = 1 << 53;

impl Json<'_> {
    /// Null unless `value` is finite.
    #[inline]
    pub fn float(value: f64) -> Self {
        Number::from_f64(value).map_or(Json::Null, Json::Number)
    }

    /// As [`Json::float`], but a whole number is spelt `5`, and not `5.0`.
    #[inline]
    pub fn simplest(value: f64) -> Self {
        simplest_number(value).map_or(Json::Null, Json::Number)
    }

    /// Whether it is a number that [`Json::simplest`] would give again.
    #[inline]
    pub fn is_simplest(&self) -> bool {
        let Json::Number(number) = self else { return false };
        match number.as_i64() {
            Some(whole) => whole.unsigned_abs() <= LAST_EXACT,
            None => number.is_f64() && !number.as_f64().is_some_and(is_exactly_whole),
        }
    }

    /// The same value, with a whole number spelt as one.
    pub fn simplified(self) -> Self {
        match &self {
            Json::Number(number) if number.is_f64() => number.as_f64().map_or(Json::Null, Json::simplest),
            _ => self,
        }
    }

    /// By way of text, so that a sensor's 21.1 does not become 21.100000381469727.
    pub fn single(value: f32) -> Self {
        value.to_string().parse().map_or(Json::Null, Json::float)
    }

    #[inline]
    pub fn whole(number: impl Into<Number>) -> Self {
        Json::Number(number.into())
    }

    /// Whether it is a double so large that it may have been written as an integer of over 64 bits.
    pub fn is_beyond_64_bits(&self) -> bool {
        matches!(self, Json::Number(number) if number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64))
    }

    /// An integer with all its digits: as text, if neither 64 bits nor a double can hold it.
    pub fn long_integer(spelling: &str) -> Option<Json<'static>> {
        let whole = spelling.parse::<i64>().map(Json::whole).or_else(|_| spelling.parse::<u64>().map(Json::whole));
        let is_integer = spelling.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let is_long = || is_integer && spelling.parse::<f64>().is_ok_and(|double| double.to_string() != spelling);
        whole.ok().or_else(|| is_long().then(|| Json::text(spelling.to_owned())))
    }
}

#[inline(always)]
pub fn simplest_number(value: f64) -> Option<Number> {
    if is_exactly_whole(value) { Some((value as i64).into()) } else { Number::from_f64(value) }
}

#[inline]
fn is_exactly_whole(value: f64) -> bool {
    value.abs() <= LAST_EXACT as f64 && value as i64 as f64 == value
}
