//! `$dateToString` and `$dateTrunc`.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::{Calculated, date, failure};
use crate::{
    expr::tree::Bin,
    model::{
        json::Json,
        outcome::Rejection,
        time::{DAY, MINUTE, Millis, Timestamp, Zone},
    },
};

/// 2000-01-01T00:00
const ORIGIN: Timestamp = 946_684_800_000;

pub fn check_format(format: &str) -> Result<(), String> {
    spell(format, NaiveDateTime::default(), 0).map(drop)
}

pub fn to_string(value: &Json<'_>, format: &str, zone: &Zone) -> Calculated {
    let time = time_of(value, "$dateToString")?;
    spell(format, local(time, zone)?, zone.offset(time)).map(Json::text).map_err(failure)
}

pub fn truncate(value: &Json<'_>, bin: Bin, zone: &Zone) -> Calculated {
    let time = time_of(value, "$dateTrunc")?;
    let floor = |value: i64, step: i64| value - value.rem_euclid(step);
    let midnight = match bin {
        Bin::Elapsed(length) => {
            let origin = zone.first_showing(ORIGIN);
            return date(origin + floor(time - origin, length));
        }
        Bin::Days { count, after } => {
            let origin = ORIGIN + after * DAY;
            Some(origin + floor(time + zone.offset(time) - origin, count * DAY))
        }
        Bin::Months(count) => {
            let local = local(time, zone)?;
            let months = floor(i64::from(local.year() - 2000) * 12 + i64::from(local.month0()), count);
            let first =
                NaiveDate::from_ymd_opt(2000 + months.div_euclid(12) as i32, months.rem_euclid(12) as u32 + 1, 1);
            first.map(|day| NaiveDateTime::from(day).and_utc().timestamp_millis())
        }
    };
    date(midnight.map_or(Timestamp::MAX, |midnight| zone.first_showing(midnight)))
}

fn time_of(value: &Json<'_>, operator: &str) -> Result<Timestamp, Rejection> {
    let Json::Date(time) = value else {
        return Err(failure(format!("{operator} takes a date, not {}; use $toDate", value.excerpt())));
    };
    Ok(*time)
}

fn local(time: Timestamp, zone: &Zone) -> Result<NaiveDateTime, Rejection> {
    let local = DateTime::from_timestamp_millis(time + zone.offset(time));
    local.map(|it| it.naive_utc()).ok_or_else(|| failure("a date is out of range"))
}

fn spell(format: &str, local: NaiveDateTime, offset: Millis) -> Result<String, String> {
    let (mut text, mut characters, minutes) = (String::new(), format.chars(), offset / MINUTE);
    while let Some(character) = characters.next() {
        if character != '%' {
            text.push(character);
            continue;
        }
        text += &match characters.next() {
            Some('Y' | 'G') if !(0..10_000).contains(&local.year()) => return Err("a year has over four digits".into()),
            Some(code) if "bBdGHjmMSuUVY%".contains(code) => local.format(&format!("%{code}")).to_string(),
            Some('L') => local.format("%3f").to_string(),
            Some('w') => local.weekday().number_from_sunday().to_string(),
            Some('z') => {
                format!("{}{:02}{:02}", if offset < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
            }
            Some('Z') => minutes.to_string(),
            _ => return Err("a % in a format needs one of b B d G H j L m M S u U V w Y z Z % after it".into()),
        };
    }
    Ok(text)
}
