//! `[[aggregate]]`: what to read, and how to cut it into windows.

use super::{
    error::Fault,
    output,
    setting::{Setting, Table},
    zone,
};
use crate::{
    model::{
        path::Path,
        schedule::Schedule,
        template::DEFAULT_NAME,
        text::Quoted,
        time::{DAY, HOUR, Millis, SECOND, Zone, spell},
        topic::Filter,
    },
    plan::{Aggregate, Mode, Reading, Route, Statistic, Windows},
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
];

pub const LONGEST_DURATION: Millis = 36_500 * DAY;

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
    let statistics = [
        ("min", Statistic::Min),
        ("max", Statistic::Max),
        ("average", Statistic::Average),
        ("count", Statistic::Count),
    ];
    Ok(Aggregate {
        name: name.into(),
        route: route(table)?,
        reading: reading(table)?,
        mode: mode(table, &zone)?,
        statistics: statistics.map(|(name, statistic)| (name.into(), statistic)).into(),
        output: output::read(table, name, zone)?,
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

fn route(table: &Table<'_>) -> Result<Route, Fault> {
    let filter = |setting: Setting<'_>| {
        setting.parsed("write a topic filter, such as \"sensors/#\" or \"home/+/temperature\"", |text| match text {
            _ if text.contains(['{', '}']) => Err("this version has no captures"),
            _ if text.starts_with("$share/") => Err("this version has no shared subscriptions"),
            _ => Filter::parse(text),
        })
    };
    let subscribe = table.read("subscribe", |list| list.filled_list(filter))?;
    let subscribe = subscribe.unwrap_or_else(|| Filter::parse("sensors/#").into_iter().collect());
    let exclude = table.read("exclude", |list| list.list(filter))?.unwrap_or_default();
    if subscribe.iter().all(|wanted| exclude.iter().any(|excluded| excluded.covers(wanted))) {
        return Err(table.fault("exclude", "it leaves nothing of subscribe", "exclude less"));
    }
    Ok(Route { subscribe, exclude })
}

fn reading(table: &Table<'_>) -> Result<Reading, Fault> {
    let value = table.read("value_property", Setting::path)?.unwrap_or_else(|| Path::new("value"));
    if value.as_str().ends_with('*') {
        return Err(table.fault("value_property", "this version has no wildcards", "name one property"));
    }
    let source = table.read("source_property", Setting::optional_path)?;
    Ok(Reading { source: source.unwrap_or_else(|| Some(Path::new("name"))), value })
}

fn mode(table: &Table<'_>, zone: &Zone) -> Result<Mode, Fault> {
    let interval = table.read("sample_interval", sample_interval)?.unwrap_or(30 * SECOND);
    let count = table.read("sample_count", |count| count.whole(1..=1_000_000))?.unwrap_or(100);
    let publish_empty = !table.flag("ignore_empty_measurements", true)?;
    let is_count = table.read("sample_mode", |mode| mode.choice(&[("time", false), ("count", true)]))?;
    if is_count != Some(true) {
        return Ok(Mode::Time(Windows { schedule: Schedule { interval, zone: zone.clone() }, publish_empty }));
    }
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
