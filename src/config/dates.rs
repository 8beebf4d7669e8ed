//! The settings of `$dateToString` and `$dateTrunc`. All but the date are constants, so that `check` can judge them.

use super::zone;
use crate::{
    expr::{Bin, DateZone, Operator, check_format},
    model::{
        json::Json,
        time::{HOUR, MINUTE, SECOND, Zone},
    },
};

const WEEKDAYS_FROM_2000: [&str; 7] = ["saturday", "sunday", "monday", "tuesday", "wednesday", "thursday", "friday"];
const MAX_BIN_SIZE: f64 = 1e6;

pub fn to_string(options: &Json<'_>) -> Result<Operator, String> {
    let zone = timezone(options)?;
    let usual = if zone.0 == Zone::UTC { "%Y-%m-%dT%H:%M:%S.%LZ" } else { "%Y-%m-%dT%H:%M:%S.%L" };
    let format = text(options, "format")?.unwrap_or(usual);
    check_format(format)?;
    Ok(Operator::DateToString(format.into(), zone))
}

pub fn truncate(options: &Json<'_>) -> Result<Operator, String> {
    let size = options.member("binSize").map_or(Some(1.0), Json::as_f64);
    let size = size.filter(|size| size.fract() == 0.0 && (1.0..=MAX_BIN_SIZE).contains(size));
    let size = size.ok_or("binSize is not supported unless it is a whole number from 1 to 1,000,000")? as i64;
    let bin = match text(options, "unit")?.unwrap_or_default() {
        "millisecond" => Bin::Elapsed(size),
        "second" => Bin::Elapsed(size * SECOND),
        "minute" => Bin::Elapsed(size * MINUTE),
        "hour" => Bin::Elapsed(size * HOUR),
        "day" => Bin::Days { count: size, after: 0 },
        "week" => {
            let first = text(options, "startOfWeek")?.unwrap_or("sunday").to_lowercase();
            let after = WEEKDAYS_FROM_2000.iter().position(|day| *day == first || day[..3] == first);
            Bin::Days { count: 7 * size, after: after.ok_or("startOfWeek needs a weekday, such as \"monday\"")? as i64 }
        }
        "month" => Bin::Months(size),
        "quarter" => Bin::Months(3 * size),
        "year" => Bin::Months(12 * size),
        _ => return Err("unit needs year, quarter, month, week, day, hour, minute, second or millisecond".into()),
    };
    Ok(Operator::DateTrunc(bin, timezone(options)?))
}

fn timezone(options: &Json<'_>) -> Result<Box<DateZone>, String> {
    let zone = text(options, "timezone")?.map_or(Ok(Zone::UTC), zone::named);
    zone.map(|zone| Box::new(DateZone(zone))).map_err(|(problem, fix)| format!("timezone: {problem}; {fix}"))
}

fn text<'j>(options: &'j Json<'_>, key: &str) -> Result<Option<&'j str>, String> {
    let constant = |value: &'j Json<'_>| value.as_str().filter(|text| !text.starts_with('$'));
    let found = options.member(key).map(constant);
    found.map(|text| text.ok_or_else(|| format!("{key} is not supported unless it is a constant text"))).transpose()
}
