//! `sample_mode`, and the settings that go with each mode.

use std::ops::RangeInclusive;

use super::{
    condition,
    error::Fault,
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    model::{
        schedule::Schedule,
        time::{DAY, MINUTE, Millis, SECOND, Zone, spell},
    },
    plan::{Continuous, Mode, Reading, Rhythm, Windows},
};

const INTERVALS: RangeInclusive<Millis> = SECOND..=DAY;
const DEFAULT_INTERVAL: Millis = 30 * SECOND;
const DEFAULT_COUNT: u64 = 100;
const TIME_MODE_ONLY: &[&str] = &["emit_every", "progress_every", "grace", "sort", "limit", "nest"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Time,
    Count,
    Continuous,
}

pub fn read(table: &Table<'_>, reading: &Reading, zone: &Zone) -> Result<Mode, Fault> {
    let kinds = [("time", Kind::Time), ("count", Kind::Count), ("continuous", Kind::Continuous)];
    let kind = table.read("sample_mode", |mode| mode.choice(&kinds))?.unwrap_or(Kind::Time);
    let interval = table.read("sample_interval", sample_interval)?.unwrap_or(DEFAULT_INTERVAL);
    let count = table.read("sample_count", |count| count.whole(1..=1_000_000))?.unwrap_or(DEFAULT_COUNT);
    let publish_empty = !table.flag("ignore_empty_measurements", true)?;
    let schedule = Schedule { interval, zone: zone.clone() };
    if kind != Kind::Continuous {
        table.refuse(&["record_key", "delete_when"], "unless sample_mode is \"continuous\"")?;
    }
    if kind == Kind::Time {
        let usual_grace = if reading.time.is_some() { (interval / 10).clamp(5 * SECOND, 5 * MINUTE) } else { 0 };
        let grace = table.read("grace", |grace| grace.duration(0..=LONGEST_DURATION))?.unwrap_or(usual_grace);
        return Ok(Mode::Time(Windows { rhythm: rhythm(table, &schedule)?, schedule, publish_empty, grace }));
    }
    let when = if kind == Kind::Count { "in count mode" } else { "in continuous mode" };
    table.refuse(TIME_MODE_ONLY, when)?;
    if publish_empty {
        table.refuse(&["ignore_empty_measurements"], when)?;
    }
    if kind == Kind::Count {
        return table.refuse(&["pipeline"], when).map(|()| Mode::Count(count));
    }
    table.refuse(&["time_property"], when)?;
    let record_key = table.read("record_key", |paths| paths.distinct_list(Setting::path))?.ok_or_else(|| {
        table.fault("record_key", "continuous mode must know what tells records apart", "add record_key = \"id\"")
    })?;
    Ok(Mode::Continuous(Continuous { schedule, record_key, delete_when: table.read("delete_when", condition::read)? }))
}

/// Whether `sample_interval` or `sample_count` is as it would be if it were not set.
pub fn has_default(table: &Table<'_>, key: &str) -> bool {
    table.get(key).is_none_or(|setting| match key {
        "sample_count" => setting.as_integer() == Some(DEFAULT_COUNT as i64),
        _ => sample_interval(setting).is_ok_and(|interval| interval == DEFAULT_INTERVAL),
    })
}

fn rhythm(table: &Table<'_>, window: &Schedule) -> Result<Rhythm, Fault> {
    const MAX_PANES: Millis = 1440;
    let schedule = |setting: Setting<'_>| Ok(Schedule { interval: setting.duration(INTERVALS)?, ..window.clone() });
    if let Some(every) = table.read("emit_every", schedule)? {
        table.refuse(&["progress_every"], "beside emit_every")?;
        return match (window.interval / every.interval, window.interval % every.interval) {
            (1, 0) => Ok(Rhythm::Once),
            (panes @ 2..=MAX_PANES, 0) => Ok(Rhythm::Sliding { every, panes: panes as u32 }),
            _ => {
                let problem =
                    format!("sample_interval, {}, must be a whole 1 to 1,440 times as long", spell(window.interval));
                Err(table.fault("emit_every", &problem, "choose a duration that divides it"))
            }
        };
    }
    match table.read("progress_every", schedule)? {
        None => Ok(Rhythm::Once),
        Some(every) if every.interval < window.interval => Ok(Rhythm::Progress(every)),
        Some(_) => {
            Err(table.fault("progress_every", "it is not shorter than sample_interval", "shorten it, or remove it"))
        }
    }
}

fn sample_interval(setting: Setting<'_>) -> Result<Millis, Fault> {
    match setting.as_integer() {
        None => setting.duration(INTERVALS),
        Some(millis) if INTERVALS.contains(&millis) => Ok(millis),
        Some(millis) => {
            let meant = if (1..SECOND).contains(&millis) { millis * SECOND } else { 30 * SECOND };
            let fix = format!("write a duration from \"1s\" to \"24h\", such as \"{}\"", spell(meant));
            Err(setting.fault("a bare number is milliseconds, and this is out of range", &fix))
        }
    }
}
