//! `[[aggregate]]`: what to read, and how to cut it into windows.

use super::{
    error::Fault,
    output, reading, route,
    setting::{LONGEST_DURATION, Setting, Table},
    statistics, zone,
};
use crate::{
    model::{
        schedule::Schedule,
        template::DEFAULT_NAME,
        text::Quoted,
        time::{DAY, HOUR, MINUTE, Millis, SECOND, Zone, spell},
    },
    plan::{Aggregate, Format, Mode, Reading, Windows},
};

pub const KEYS: &[&str] = &[
    "name",
    "subscribe",
    "exclude",
    "publish",
    "qos",
    "retain",
    "source_property",
    "value_property",
    "target_property",
    "keep_properties",
    "ignore_empty_measurements",
    "sample_mode",
    "sample_interval",
    "sample_count",
    "timezone",
    "include_start",
    "forget_after",
    "max_groups",
    "format",
    "unwind",
    "keep_empty_arrays",
    "value_map",
    "decimal_comma",
    "time_property",
    "time_format",
    "grace",
    "max_ahead",
    "statistics",
];

pub fn read_all(tables: &[Table<'_>]) -> Result<Vec<Aggregate>, Fault> {
    let mut aggregates: Vec<Aggregate> = Vec::new();
    for table in tables {
        let aggregate = read(table)?;
        if aggregates.iter().any(|earlier| earlier.name == aggregate.name) {
            let problem = format!("another aggregate is called {} too", Quoted(&aggregate.name));
            return Err(table.fault("name", &problem, "give each [[aggregate]] its own name"));
        }
        aggregates.push(aggregate);
    }
    Ok(aggregates)
}

fn read(table: &Table<'_>) -> Result<Aggregate, Fault> {
    let name = table.read("name", name)?.unwrap_or(DEFAULT_NAME);
    let zone = table.read("timezone", zone::read)?.unwrap_or(Zone::UTC);
    let (route, reading) = (route::read(table)?, reading::read(table)?);
    if reading.format == Format::Sparkplug {
        route::require_births(&route, table)?;
    }
    Ok(Aggregate {
        name: name.into(),
        mode: mode(table, &reading, &zone)?,
        statistics: statistics::read(table)?,
        output: output::read(table, name, &reading, zone)?,
        route,
        reading,
        forget_after: table
            .read("forget_after", |after| after.duration(SECOND..=LONGEST_DURATION))?
            .unwrap_or(48 * HOUR),
        max_groups: table.read("max_groups", |groups| groups.whole(1..=1_000_000_000))?.unwrap_or(250_000),
    })
}

fn name(setting: Setting<'_>) -> Result<&str, Fault> {
    setting.parsed("give a name of 1 to 64 characters", |name| match name.chars().count() {
        0 => Err("it is empty"),
        1..=64 => Ok(name),
        _ => Err("it is too long"),
    })
}

fn mode(table: &Table<'_>, reading: &Reading, zone: &Zone) -> Result<Mode, Fault> {
    let interval = table.read("sample_interval", sample_interval)?.unwrap_or(30 * SECOND);
    let count = table.read("sample_count", |count| count.whole(1..=1_000_000))?.unwrap_or(100);
    let publish_empty = !table.flag("ignore_empty_measurements", true)?;
    let is_count = table.read("sample_mode", |mode| mode.choice(&[("time", false), ("count", true)]))?;
    if is_count != Some(true) {
        let usual_grace = if reading.time.is_some() { (interval / 10).clamp(5 * SECOND, 5 * MINUTE) } else { 0 };
        let grace = table.read("grace", |grace| grace.duration(0..=LONGEST_DURATION))?.unwrap_or(usual_grace);
        return Ok(Mode::Time(Windows { schedule: Schedule { interval, zone: zone.clone() }, publish_empty, grace }));
    }
    table.refuse(&["grace"], "in count mode")?;
    if publish_empty {
        table.refuse(&["ignore_empty_measurements"], "in count mode, where no batch is empty")?;
    }
    Ok(Mode::Count(count))
}

fn sample_interval(setting: Setting<'_>) -> Result<Millis, Fault> {
    const RANGE: std::ops::RangeInclusive<Millis> = SECOND..=DAY;
    match setting.as_integer() {
        None => setting.duration(RANGE),
        Some(millis) if RANGE.contains(&millis) => Ok(millis),
        Some(millis) => {
            let meant = if (1..SECOND).contains(&millis) { millis * SECOND } else { 30 * SECOND };
            let fix = format!("write a duration from \"1s\" to \"24h\", such as \"{}\"", spell(meant));
            Err(setting.fault("a bare number is milliseconds, and this is out of range", &fix))
        }
    }
}
