//! `[[aggregate]]`: puts the parts together, and refuses those that do not go together.

use std::sync::Arc;

use super::{
    calculation, chain, condition, episode,
    error::Fault,
    field::follows_state,
    idle, mode, names, output, pipeline, reading, rollup, route,
    setting::{LONGEST_DURATION, Setting},
    slips,
    table::Table,
    zone,
};
use crate::{
    model::{
        path::Path,
        template::DEFAULT_NAME,
        text::Quoted,
        time::{DAY, HOUR, Millis, SECOND, Zone},
    },
    plan::{
        Aggregate, Calculation, DEFAULT_MAX_GROUPS, Format, Keep, Mode, Output, Pipeline, Reading, Sources, Stage,
        Statistic, WITHOUT_LIMIT, derives,
    },
    statistics::Feeding,
};

/// A pipeline does all this in its own way.
const NOT_WITH_PIPELINE: &[&str] = &[
    "source_property",
    "value_property",
    "statistics",
    "calculate",
    "match",
    "unwind",
    "sort",
    "limit",
    "value_map",
    "decimal_comma",
    "emit_every",
    "decimals",
    "ignore_repeats",
    "revise_for",
    "carry",
    "unit",
];

const READ_TEXTS: &[&str] = &["derive", "calculate", "start_when", "end_when", "end_on_change"];

pub fn read_all(tables: &[Table<'_>], service: &Table<'_>) -> Result<Vec<Aggregate>, Fault> {
    let general_labels = output::labels(service, &[])?;
    let mut aggregates: Vec<Aggregate> = Vec::new();
    for table in tables {
        let mut aggregate = read(table, table.read("timezone", zone::read)?.unwrap_or(Zone::UTC), &aggregates)?;
        let labels = output::labels(table, &general_labels)?;
        names::check_labels(&aggregate, &labels, if table.get("labels").is_some() { table } else { service })?;
        aggregate.output.labels = labels;
        check_chain(&aggregate, &aggregates, table)?;
        check_carry(&aggregate, table)?;
        if aggregate.reading.format == Format::Sparkplug {
            route::require_births(&aggregate.route, table)?;
        }
        rollup::check(&aggregate, table)?;
        check_waiting(&aggregate, table)?;
        episode::check(&aggregate, table)?;
        names::check(&aggregate, table)?;
        idle::refuse(&aggregate, table)?;
        slips::refuse(table)?;
        if aggregates.iter().any(|earlier| earlier.name == aggregate.name) {
            let problem = format!("another aggregate is called {} too", Quoted(&aggregate.name));
            return Err(table.fault("name", &problem, "give each [[aggregate]] its own name"));
        }
        aggregates.push(aggregate);
    }
    Ok(aggregates)
}

/// What the settings mean, whether or not they go together.
pub fn read(table: &Table<'_>, zone: Zone, earlier: &[Aggregate]) -> Result<Aggregate, Fault> {
    let name = table.read("name", name)?.unwrap_or(DEFAULT_NAME);
    let from = chain::read(table, earlier)?;
    let (route, mut reading) = (route::read(table, &from)?, reading::read(table, &from)?);
    let mode = mode::read(table, &reading, &from, &zone)?;
    // A record has no time.
    reading.time.take_if(|_| matches!(mode, Mode::Continuous(_)));
    let max_groups = table.read("max_groups", |groups| groups.whole(1..=1_000_000_000))?.unwrap_or(DEFAULT_MAX_GROUPS);
    let mut output = output::read(table, name, &reading, &mode, zone)?;
    let (pipeline, calculation) = query(table, &mode, max_groups, &mut reading, &mut output)?;
    let forget_after = table.read("forget_after", |after| after.duration(SECOND..=LONGEST_DURATION))?;
    let mut aggregate = Aggregate {
        name: name.into(),
        filter: table.read("match", condition::read)?,
        forget_after: forget_after.or(usual_silence(&mode, &calculation)),
        route,
        reading: Arc::new(reading),
        mode,
        pipeline,
        calculation,
        output,
        max_groups,
    };
    let named = aggregate.message_paths();
    let by_formula = |(setting, path): &(&str, Path)| READ_TEXTS.contains(setting) && path.as_str() == "value";
    let (has_episodes, is_silence) = (aggregate.episodes().is_some(), aggregate.watches_silence());
    let Reading { format, decoding, derive, pivot, carry, .. } = Arc::make_mut(&mut aggregate.reading);
    decoding.reads_sum = *format == Format::Senml && named.has("sum");
    // Only with a setting that takes texts, since to any other a phrase is no reading.
    let takes_texts = !derive.is_empty() || !carry.is_empty() || aggregate.calculation.gates().next().is_some();
    let is_read = pivot.is_some() || named.0.iter().any(by_formula);
    decoding.reads_phrases = (takes_texts || has_episodes) && is_read || is_silence;
    Ok(aggregate)
}

fn check_chain(aggregate: &Aggregate, earlier: &[Aggregate], table: &Table<'_>) -> Result<(), Fault> {
    let from = chain::read(table, earlier)?;
    if aggregate.is_reader() && !from.interpolate() && !aggregate.calculation.counter.interpolates {
        table.refuse(&["interpolate"], "without the statistic increase, here or in from")?;
    }
    from.check(aggregate, table)
}

/// A message's group and time must be known before anything is carried into it.
fn check_carry(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let reading = &aggregate.reading;
    if aggregate.route.subscribe.iter().any(|subscription| subscription.share.is_some()) {
        table.refuse(&["carry"], "with $share, which gives each message to one worker")?;
    }
    let time = reading.time.iter().map(|time| ("time_property", &time.path));
    for (key, path) in reading.sources.paths().iter().map(|path| ("source_property", path)).chain(time) {
        if !reading.carry.is_empty()
            && (derives(&reading.derive, path) || reading.carry.iter().any(|it| it.overlaps(path)))
        {
            let problem =
                format!("it needs {key} first, so {} can be neither derived nor carried", Quoted(path.as_str()));
            return Err(table.fault("carry", &problem, &format!("set {key} to a property that every message has")));
        }
    }
    Ok(())
}

/// With `interpolate` or `revise_for`, a window's groups are not published together.
fn check_waiting(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    const TOGETHER: &[&str] = &["emit_every", "sort", "limit", "nest"];
    let Some(windows) = aggregate.windows() else { return Ok(()) };
    if aggregate.calculation.counter.interpolates {
        table.refuse(TOGETHER, "beside interpolate")?;
        table.refuse(if windows.revise_for.is_some() { &["revise_for"] } else { &[] }, "beside interpolate")?;
    }
    if windows.revise_for.is_some() {
        table.refuse(TOGETHER, "beside revise_for")?;
        table.refuse(if aggregate.output.mergeable { &["mergeable"] } else { &[] }, "beside revise_for")?;
        if let Some(field) = aggregate.calculation.find(Statistic::holds_values) {
            table.refuse(&["revise_for"], &format!("beside {}", field.statistic.name))?;
        }
    }
    let mut on_arrival = aggregate.pipeline.iter().flat_map(|pipeline| &pipeline.stages);
    if !windows.further.is_empty() && on_arrival.any(|stage| matches!(stage, Stage::Limit(_))) {
        let problem = "a $limit before $sort or $group counts in one window, and not in several";
        return Err(table.fault("period", problem, "give each period an aggregate of its own"));
    }
    Ok(())
}

/// The default `forget_after`.
fn usual_silence(mode: &Mode, calculation: &Calculation) -> Option<Millis> {
    // A meter that is forgotten loses its baseline, a machine its state, and a slow sensor would never fill its batch.
    let looks_back = |it: Statistic| it.reads_counter() || it.feeding == Feeding::Steps || follows_state(it);
    let is_patient = matches!(mode, Mode::Count(_) | Mode::Episode(_)) || calculation.find(looks_back).is_some();
    let silence = if is_patient { 90 * DAY } else { 48 * HOUR };
    let of_windows = match mode {
        Mode::Time(windows) => windows.periods().fold(0, |most, period| most.max(2 * period.length())),
        Mode::Count(_) => 0,
        Mode::Episode(rules) => 2 * rules.max_gap.or(rules.start_when_silent).unwrap_or(0),
        Mode::Continuous(_) => return None,
    };
    let holds = calculation.fields.iter().filter_map(|field| field.options.max_hold).chain(calculation.max_hold);
    Some(holds.filter(|most| *most != WITHOUT_LIMIT).fold(silence.max(of_windows), Millis::max))
}

fn query(
    table: &Table<'_>,
    mode: &Mode,
    max_rows: u64,
    reading: &mut Reading,
    output: &mut Output,
) -> Result<(Option<Pipeline>, Calculation), Fault> {
    let Some(setting) = table.get("pipeline") else {
        if table.get("calculate").is_some() {
            table.refuse(&["statistics", "value_property"], "beside calculate")?;
        }
        return Ok((None, calculation::read(table, reading)?));
    };
    table.refuse(NOT_WITH_PIPELINE, "beside a pipeline")?;
    if matches!(mode, Mode::Time(windows) if !windows.publish_empty) {
        table.refuse(&["forget_after"], "beside a pipeline, whose groups last for one window")?;
    }
    let is_continuous = matches!(mode, Mode::Continuous(_));
    let compiled = pipeline::read(
        setting,
        &pipeline::Limits { max_values: calculation::max_values(table)?, max_rows, is_continuous },
    )?;
    calculation::refuse_unused(table, &compiled.calculation)?;
    if !compiled.has_lists {
        calculation::refuse_max_values(table)?;
    }
    (reading.sources, output.stages) = (Sources::None, compiled.at_close);
    if table.get("keep_properties").is_none() {
        output.keep = Keep::Nothing;
    }
    Ok((Some(compiled.on_arrival), compiled.calculation))
}

fn name(setting: Setting<'_>) -> Result<&str, Fault> {
    setting.parsed("give a name of 1 to 64 characters", |name| match name.chars().count() {
        0 => Err("it is empty"),
        1..=64 => Ok(name),
        _ => Err("it is too long"),
    })
}
