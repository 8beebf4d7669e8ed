//! `period`, and the settings that move its bounds.

use chrono::{NaiveTime, Timelike};

use super::{error::Fault, setting::Setting, table::Table};
use crate::model::{
    period::Period,
    text::Quoted,
    time::{Millis, SECOND},
};

pub const BOUNDS: &[&str] = &["day_starts", "week_starts", "month_starts", "year_starts", "shifts"];
const SHIFTS_FIX: &str =
    "give each shift's start, as in shifts = { early = \"06:00\", late = \"14:00\", night = \"22:00\" }";
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// In the order of the file. None if `period` is not set.
pub fn read(table: &Table<'_>) -> Result<Vec<Period>, Fault> {
    let starts = table.read("day_starts", time_of_day)?.unwrap_or(0);
    let weekday = table.read("week_starts", |day| position(day, &WEEKDAYS))?.unwrap_or(0);
    let day = table.read("month_starts", |day| day.whole(1..=31))?.unwrap_or(1) as u8;
    let month = table.read("year_starts", |month| position(month, &MONTHS))?.unwrap_or(0);
    let months = |length| Period::Months { starts, length, first: month % length, day };
    let shifts = Period::Shift(table.read("shifts", shifts)?.unwrap_or_default());
    let all = [
        Period::Hour,
        shifts,
        Period::Day { starts },
        Period::Week { starts, weekday },
        months(1),
        months(3),
        months(12),
    ];
    let choices = all.each_ref().map(|period| (period.name(), period));
    let periods = table.read("period", |list| list.distinct_list(|name| name.choice(&choices).cloned()))?;
    let periods = periods.unwrap_or_default();
    if periods.contains(&Period::Shift(Vec::new())) {
        return Err(table.fault("period", "it needs shifts", SHIFTS_FIX));
    }
    let uses: [&[&str]; 5] = [
        &["day", "week", "month", "quarter", "year"],
        &["week"],
        &["month", "quarter", "year"],
        &["quarter", "year"],
        &["shift"],
    ];
    for (key, names) in BOUNDS.iter().zip(uses) {
        if let Some(setting) = table.get(key).filter(|_| !periods.iter().any(|period| names.contains(&period.name()))) {
            let fix = format!("add {} to period, or remove {key}", Quoted(names[0]));
            return Err(setting.fault("it moves no period's bounds", &fix));
        }
    }
    Ok(periods)
}

fn position(setting: Setting<'_>, names: &[&str]) -> Result<u8, Fault> {
    setting.choice(&names.iter().copied().zip(0..).collect::<Vec<_>>())
}

fn time_of_day(setting: Setting<'_>) -> Result<Millis, Fault> {
    let text = setting.clock_time().unwrap_or_default();
    let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|form| NaiveTime::parse_from_str(text.trim(), form).ok());
    time.map(|time| Millis::from(time.num_seconds_from_midnight()) * SECOND).ok_or_else(|| {
        setting.fault("it is not a time of day", "write just the start, from \"00:00\" to \"23:59\", such as \"06:00\"")
    })
}

fn shifts(setting: Setting<'_>) -> Result<Vec<(Millis, String)>, Fault> {
    let mut shifts: Vec<(Millis, String)> = Vec::new();
    for entry in setting.entries(SHIFTS_FIX)? {
        let starts = time_of_day(entry)?;
        if let Some((_, other)) = shifts.iter().find(|(other, _)| *other == starts) {
            let problem = format!("in shifts, it overlaps {}, which starts then too", Quoted(other));
            return Err(entry.fault(&problem, "give each shift its own start; it lasts until the next"));
        }
        shifts.push((starts, entry.key.into()));
    }
    shifts.sort();
    if shifts.is_empty() { Err(setting.fault("it has no shift", SHIFTS_FIX)) } else { Ok(shifts) }
}
