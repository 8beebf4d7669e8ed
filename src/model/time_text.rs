//! Times as devices write them.

use chrono::{
    DateTime, FixedOffset, NaiveDateTime,
    format::{self, Fixed, Item, Parsed, StrftimeItems},
};

use super::{
    calendar_text::{Written, calendar},
    json::Json,
    time::{Millis, SECOND},
};

/// By `format` where that fits, and otherwise as [`parse`] does.
pub fn read(value: &Json<'_>, format: Option<&Pattern>) -> Option<Written> {
    format.and_then(|format| format.parse(value.scalar_text()?.trim())).or_else(|| parse(value))
}

/// RFC 3339 and its near spellings, or Unix time as a number or text.
pub fn parse(value: &Json<'_>) -> Option<Written> {
    match value {
        Json::Number(number) => unix(number.as_i64(), number.as_f64()?),
        Json::Text(text) => {
            let text = text.trim();
            text.parse().map_or_else(|_| calendar(text), |number| unix(text.parse().ok(), number))
        }
        Json::Date(time) => Some(Written::Absolute(*time)),
        _ => None,
    }
}

/// The size tells the unit: 10¹¹ seconds is the year 5138, and 10¹¹ milliseconds is 1973.
fn unix(whole: Option<i64>, number: f64) -> Option<Written> {
    let (_, nanos_per_unit) = [(1e11, 1_000_000_000), (1e14, 1_000_000), (1e17, 1000), (9e18, 1)]
        .into_iter()
        .find(|(most, _)| number.abs() < *most)?;
    let millis = match whole {
        Some(whole) => (i128::from(whole) * nanos_per_unit).div_euclid(1_000_000) as i64,
        // Rounded to microseconds first, because 0.37 s is a little less than that as a double.
        None => ((number * (nanos_per_unit as f64 / 1000.0)).round() as i64).div_euclid(1000),
    };
    Some(Written::Absolute(millis))
}

/// As smart meters write it: `260310091500W`, where `W` is winter and `S` is summer.
fn dsmr(text: &str) -> Option<Written> {
    let (local, season) = NaiveDateTime::parse_and_remainder(text, "%y%m%d%H%M%S").ok().filter(|_| text.len() == 13)?;
    let is_summer = season.eq_ignore_ascii_case("S");
    (is_summer || season.eq_ignore_ascii_case("W"))
        .then(|| Written::Seasonal(local.and_utc().timestamp_millis(), is_summer))
}

/// A strftime pattern that gives at least a date, or `dsmr`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    text: String,
    items: Vec<Item<'static>>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, &'static str> {
        let pattern = Pattern::unchecked(text)?;
        if pattern.is_dsmr() {
            return Ok(pattern);
        }
        if pattern.items.contains(&Item::Fixed(Fixed::TimezoneName)) {
            return Err("%Z is a zone's name, which does not tell its offset");
        }
        let time = DateTime::from_timestamp(1_773_151_650, 0).unwrap_or_default();
        match pattern.format(time.fixed_offset()).and_then(|specimen| pattern.parse(&specimen)) {
            Some(_) => Ok(pattern),
            None => Err("it does not give a whole date and time"),
        }
    }

    /// Whether or not it can read a time.
    pub fn unchecked(text: &str) -> Result<Self, &'static str> {
        // To chrono a bare %f counts nanoseconds, but those who write ".%f" mean the digits of a fraction.
        let items = StrftimeItems::new(&text.replace(".%f", "%.f")).parse_to_owned();
        Ok(Pattern { text: text.into(), items: items.map_err(|_| "it has an unknown % code")? })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_dsmr(&self) -> bool {
        self.text.eq_ignore_ascii_case("dsmr")
    }

    pub fn format(&self, time: DateTime<FixedOffset>) -> Option<String> {
        let mut text = String::new();
        time.format_with_items(self.items.iter()).write_to(&mut text).ok().map(|()| text)
    }

    pub fn parse(&self, text: &str) -> Option<Written> {
        if self.is_dsmr() {
            return dsmr(text);
        }
        let mut parsed = Parsed::new();
        format::parse(&mut parsed, text, self.items.iter()).ok()?;
        let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
        if parsed.timestamp().is_none() {
            // What the pattern leaves out at the end is zero.
            if parsed.hour_mod_12().is_none() && parsed.minute().is_none() {
                parsed.set_hour(0).ok()?;
            }
            parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
        }
        let local = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
        Some(Written::at(local, offset.map(|seconds| Millis::from(seconds) * SECOND)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::time::{HOUR, MINUTE, Timestamp, Zone};

    /// 2026-03-10T08:15:00Z
    const QUARTER_PAST: Timestamp = 1_773_130_500_000;

    fn read(json: &str) -> Option<Millis> {
        Some(parse(&Json::parse(json).unwrap())?.resolve(&Zone::Fixed(3600), 0)? - QUARTER_PAST)
    }

    #[test]
    fn near_spellings_give_the_same_time() {
        for text in [
            "2026-03-10T08:15:00.37Z",
            "2026-03-10t08:15:00.370999999z",
            "2026-03-10 09:15:00,370",
            " 2026/03/10 09:15:00.370 +0100 ",
            "2026-03-10T05:45:00.370-02:30",
            "2026-03-10 10:15:00.370+02",
            "2026-03-10 08:15:00.370 UTC",
            "1773130500.37",
            "1773130500370",
        ] {
            assert_eq!(read(&format!("\"{text}\"")), Some(370), "{text}");
        }
        for number in ["1773130500.37", "1773130500370", "1773130500370999", "1773130500370999999", "1.77313050037e12"]
        {
            assert_eq!(read(number), Some(370), "{number}");
        }
        assert_eq!(read("\"2026-03-10 09:15\""), Some(0));
    }

    #[test]
    fn what_is_ambiguous_is_no_time() {
        for text in [
            "10/03/2026 09:15",
            "10-03-26 09:15",
            "2026-03-10",
            "2026-03-10 09:15:00 PM",
            "2026-03-10T09:15:00 CET",
            "nan",
        ] {
            assert_eq!(read(&format!("\"{text}\"")), None, "{text}");
        }
        assert_eq!([read("1e300"), read("true"), read("\"2026-03-10T08:15:00+01:00x\"")], [None; 3]);
    }

    #[test]
    fn a_pattern_reads_fractions_offsets_and_dates() {
        for (pattern, text, expected) in [
            ("%d.%m.%Y %H:%M:%S.%f", "10.03.2026 08:15:00.25", Written::Local(QUARTER_PAST + 250)),
            ("%m/%d/%y %I:%M %p %z", "03/10/26 03:15 AM -0500", Written::Absolute(QUARTER_PAST)),
            ("%Y%m%d", "20260310", Written::Local(QUARTER_PAST - 8 * HOUR - 15 * MINUTE)),
            ("%s", "1773130500", Written::Absolute(QUARTER_PAST)),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().parse(text), Some(expected), "{pattern}");
        }
        for pattern in ["%H:%M", "%Q", "%F %T %Z", "%F %I:%M", "yyyy-MM-dd"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_repeated_local_hour_is_the_nearer_one() {
        let rules = Arc::new(tz::TimeZone::from_posix_tz("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
        let zone = Zone::Named { name: String::new(), rules };
        let at = |text: &str, near| calendar(text).unwrap().resolve(&zone, near).unwrap();
        let change = at("2026-10-25T01:00Z", 0);
        assert_eq!(at("2026-10-25 02:10", change - HOUR), change - 50 * MINUTE);
        assert_eq!(at("2026-10-25 02:10", change - MINUTE), change + 10 * MINUTE);
        assert_eq!(at("2026-03-29 02:10", 0), at("2026-03-29T01:10Z", 0));
    }
}
