//! A date and a time of day in text: RFC 3339 and its near spellings.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use super::time::{DAY, HOUR, MINUTE, Millis, Timestamp, Zone};

/// RFC 3339 cannot write a later time.
const YEAR_10000: Timestamp = 253_402_300_800_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    Absolute(Timestamp),
    /// What a clock in an unnamed zone showed.
    Local(Timestamp),
    /// The same, with whether that was summer time.
    Seasonal(Timestamp, bool),
}

impl Written {
    /// A local time that occurs twice is the one nearer to `near`. One that the clock skipped is read as if it had not.
    pub fn resolve(self, zone: &Zone, near: Timestamp) -> Option<Timestamp> {
        let time = match self {
            Written::Absolute(time) => time,
            Written::Local(local) => {
                let [before, after] = [-DAY, DAY].map(|side| local - zone.offset(local + side));
                let real = [after, before].into_iter().filter(|&time| time + zone.offset(time) == local);
                real.min_by_key(|time| time.abs_diff(near)).unwrap_or(before)
            }
            Written::Seasonal(local, is_summer) => {
                let offsets = [-182, -91, -1, 1, 91, 182].map(|days| zone.offset(local + days * DAY)).into_iter();
                local - if is_summer { offsets.max()? } else { offsets.min()? }
            }
        };
        (time < YEAR_10000 - 2 * DAY).then_some(time)
    }

    pub fn at(local: NaiveDateTime, offset: Option<Millis>) -> Self {
        let local = local.and_utc().timestamp_millis();
        offset.map_or(Written::Local(local), |offset| Written::Absolute(local - offset))
    }
}

/// A date as MongoDB takes it: the time of day may be left out, and with no zone it is in UTC.
pub fn in_utc(text: &str) -> Option<Timestamp> {
    let (Written::Absolute(time) | Written::Local(time) | Written::Seasonal(time, _)) =
        calendar(text.trim()).or_else(|| calendar(&format!("{} 00:00", text.trim())))?;
    Some(time)
}

pub fn calendar(text: &str) -> Option<Written> {
    // With a shorter first number, 10/03/26 would be the year 10.
    text.bytes().take(4).all(|byte| byte.is_ascii_digit()).then_some(())?;
    let text = text.replace(',', ".");
    let (date, rest) =
        ["%Y-%m-%d", "%Y/%m/%d"].iter().find_map(|form| NaiveDate::parse_and_remainder(&text, form).ok())?;
    let rest = rest.strip_prefix(['T', 't', ' '])?;
    let (time, zone) =
        ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| NaiveTime::parse_and_remainder(rest, form).ok())?;
    let offset = match zone.trim_start() {
        "" => None,
        zone => Some(offset(zone)?),
    };
    Some(Written::at(date.and_time(time), offset))
}

/// `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
pub fn offset(text: &str) -> Option<Millis> {
    if ["z", "utc", "gmt"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
        return Some(0);
    }
    let (sign, digits) = text.split_at_checked(1)?;
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    let part = |text: &str, limit: Millis| {
        text.parse::<Millis>()
            .ok()
            .filter(|part| *part < limit && text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let sign = [("+", 1), ("-", -1)].into_iter().find(|(text, _)| *text == sign)?.1;
    Some(sign * (part(hours, 24)? * HOUR + part(minutes, 60)? * MINUTE))
}
