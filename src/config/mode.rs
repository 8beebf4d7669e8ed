//! `sample_mode`, and the settings that go with each mode.

use std::ops::RangeInclusive;

use super::{
    chain::Sources,
    condition, episode,
    error::Fault,
    period,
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
const PERIOD_FIX: &str = "use period = \"week\", \"month\", \"quarter\" or \"year\" in its place";
const DEFAULT_COUNT: u64 = 100;
const TIME_MODE_ONLY: &[&str] =
    &["emit_every", "sort", "limit", "nest", "period", "window_includes", "revise_for", "interpolate"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Time,
    Count,
    Continuous,
    Episode,
}

pub fn read(table: &Table<'_>, reading: &Reading, from: &Sources<'_>, zone: &Zone) -> Result<Mode, Fault> {
    let kinds =
        [("time", Kind::Time), ("count", Kind::Count), ("continuous", Kind::Continuous), ("episode", Kind::Episode)];
    let kind = table.read("sample_mode", |mode| mode.choice(&kinds))?.unwrap_or(Kind::Time);
    let interval = table.read("sample_interval", sample_interval)?.unwrap_or(DEFAULT_INTERVAL);
    let count = table.read("sample_count", |count| count.whole(1..=1_000_000))?.unwrap_or(DEFAULT_COUNT);
    let publish_empty = !table.flag("ignore_empty_measurements", true)?;
    let schedule = Schedule::every(interval, zone);
    if kind != Kind::Continuous {
        table.refuse(&["record_key", "delete_when", "merge_updates"], "unless sample_mode is \"continuous\"")?;
    }
    if kind != Kind::Episode {
        episode::refuse_keys(table)?;
    }
    if kind == Kind::Time {
        let windows = windows(table, reading, schedule, publish_empty)?;
        return Ok(Mode::Time(Windows { includes_end: windows.includes_end || from.give_ends(), ..windows }));
    }
    let when = match kind {
        Kind::Count => "in count mode",
        Kind::Episode => "in episode mode",
        _ => "in continuous mode",
    };
    table.refuse(TIME_MODE_ONLY, when)?;
    table.refuse(period::BOUNDS, when)?;
    // No batch is ever empty, so in count mode either value is true of it.
    if publish_empty && kind != Kind::Count {
        table.refuse(&["ignore_empty_measurements"], when)?;
    }
    if kind == Kind::Episode {
        let progress = table.read("progress_every", |every| Ok(Schedule::every(every.duration(INTERVALS)?, zone)))?;
        return episode::read(table, reading, from, progress).map(Mode::Episode);
    }
    table.refuse(&["progress_every", "grace"], when)?;
    if kind == Kind::Count {
        return table.refuse(&["pipeline"], when).map(|()| Mode::Count(count));
    }
    table.refuse(&["time_property", "ignore_repeats", "carry"], when)?;
    let record_key = table.read("record_key", |paths| paths.distinct_list(Setting::path))?.ok_or_else(|| {
        table.fault("record_key", "continuous mode must know what tells records apart", "add record_key = \"id\"")
    })?;
    let (delete_when, merges_updates) =
        (table.read("delete_when", condition::read)?, table.flag("merge_updates", false)?);
    Ok(Mode::Continuous(Continuous { schedule, record_key, delete_when, merges_updates }))
}

/// `plain` is that of `sample_interval`.
fn windows(table: &Table<'_>, reading: &Reading, plain: Schedule, publish_empty: bool) -> Result<Windows, Fault> {
    let mut periods = period::read(table)?.into_iter().map(|period| Schedule::of(period, &plain.zone));
    let (first, further) = (periods.next(), periods.collect());
    if first.is_some() {
        table.refuse(&["sample_interval", "emit_every"], "beside period")?;
    }
    let usual_grace = match (&reading.time, &first) {
        (None, _) => 0,
        // Its sources have waited already.
        (Some(time), _) if time.is_led => 0,
        (Some(_), None) => (plain.interval / 10).clamp(5 * SECOND, 5 * MINUTE),
        (Some(_), Some(_)) => 5 * MINUTE,
    };
    let grace = table.read("grace", |grace| grace.duration(0..=LONGEST_DURATION))?.unwrap_or(usual_grace);
    let revise_for = table.read("revise_for", |length| length.duration_or_off(SECOND..=LONGEST_DURATION))?.flatten();
    if revise_for.is_some_and(|length| length <= grace) {
        let problem = format!("windows stay open for longer anyway, as grace is {}", spell(grace));
        return Err(table.fault("revise_for", &problem, "lengthen it, or shorten grace"));
    }
    let includes_end = table.read("window_includes", |bound| bound.choice(&[("start", false), ("end", true)]))?;
    let (schedule, includes_end) = (first.unwrap_or(plain), includes_end.unwrap_or(false));
    let windows = Windows { schedule, further, publish_empty, rhythm: Rhythm::Once, grace, includes_end, revise_for };
    Ok(Windows { rhythm: rhythm(table, &windows)?, ..windows })
}

/// Whether `sample_interval` or `sample_count` is as it would be if it were not set.
pub fn has_default(table: &Table<'_>, key: &str) -> bool {
    table.get(key).is_none_or(|setting| match key {
        "sample_count" => setting.as_integer() == Some(DEFAULT_COUNT as i64),
        _ => sample_interval(setting).is_ok_and(|interval| interval == DEFAULT_INTERVAL),
    })
}

fn rhythm(table: &Table<'_>, windows: &Windows) -> Result<Rhythm, Fault> {
    const MAX_PANES: Millis = 1440;
    let window = &windows.schedule;
    let schedule = |setting: Setting<'_>| Ok(Schedule::every(setting.duration(INTERVALS)?, &window.zone));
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
        Some(every) if every.interval < windows.longest() => Ok(Rhythm::Progress(every)),
        Some(every) if window.period.is_some() && windows.schedules().any(|it| divides(&every, it)) => {
            Ok(Rhythm::Progress(every))
        }
        Some(_) => {
            let length = if window.period.is_some() { "period" } else { "sample_interval" };
            Err(table.fault("progress_every", &format!("it is not shorter than {length}"), "shorten it, or remove it"))
        }
    }
}

/// Whether an end of `every` lies inside a window, as midnight does in a day from 06:00.
fn divides(every: &Schedule, window: &Schedule) -> bool {
    window.end_after(every.end_after(0) - 1) != every.end_after(0)
}

fn sample_interval(setting: Setting<'_>) -> Result<Millis, Fault> {
    match setting.as_integer() {
        None if setting.duration(DAY + 1..=Millis::MAX).is_ok() => Err(setting.fault("it is over 24h", PERIOD_FIX)),
        None => setting.duration(INTERVALS),
        Some(millis) if INTERVALS.contains(&millis) => Ok(millis),
        Some(millis) if millis > DAY => {
            Err(setting.fault("a bare number is milliseconds, and this is over 24h", PERIOD_FIX))
        }
        Some(millis) => {
            let meant = if (1..SECOND).contains(&millis) { millis * SECOND } else { 30 * SECOND };
            let fix = format!("write a duration from \"1s\" to \"24h\", such as \"{}\"", spell(meant));
            Err(setting.fault("a bare number is milliseconds, and this is out of range", &fix))
        }
    }
}
