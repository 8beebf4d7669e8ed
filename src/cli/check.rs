//! `windrow check`: says in plain words what a config will do.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use bytesize::ByteSize;
use chrono::{Month, Weekday};

use super::{ConfigFile, Failure, asking::state_dirs, report};
use crate::{
    config::{Broker, Config, Loading, Monitoring, Storage},
    model::{
        message::Qos,
        period::Period,
        schedule::Schedule,
        text::{Quoted, quoted_list},
        time::{HOUR, MINUTE, Millis, spell},
        topic::Filter,
    },
    plan::{Aggregate, Edit, Format, Keep, Mode, Rhythm, Selector, Sources, Stage, Statistic, Values},
    service::wall_time,
    store::stored_plan,
};

pub fn check(file: &ConfigFile) -> Result<(), Failure> {
    let config = file.load(Loading::default())?;
    let heading = match file.path() {
        Some(path) => format!("{} is valid.", path.display()),
        None => "There is no config file, so the defaults apply.".into(),
    };
    writeln!(io::stdout(), "{heading}\n\n{}{}", describe(&config), fate_of_state(file, &config))
        .map_err(Failure::Output)?;
    config.warnings.iter().for_each(|warning| report(format_args!("\nwarning: {warning}")));
    Ok(())
}

/// What an aggregate does, in one line.
pub fn summary(aggregate: &Aggregate) -> String {
    format!(
        "{} reads {} and publishes {} to {}",
        Quoted(&aggregate.name),
        filters(aggregate.route.filters()),
        rhythm(aggregate),
        Quoted(aggregate.output.topic.as_str()),
    )
}

/// What a reload or a restart under `config` would keep and lose, where there is stored state.
fn fate_of_state(file: &ConfigFile, config: &Config) -> String {
    let stored = |folder: PathBuf| Some((stored_plan(&folder, &config.plan).transpose()?, folder));
    let (old, folder) = match state_dirs(file, config).into_iter().find_map(stored) {
        None => return String::new(),
        Some((Ok(plan), folder)) => (plan.aggregates, folder),
        Some((Err(error), folder)) => {
            return format!("\n\nThe state in {} cannot be compared with this file: {error}.", folder.display());
        }
    };
    let new = &config.plan.aggregates;
    let mut lines = vec![format!("\n\nWith the state in {}", folder.display())];
    lines.extend(new.iter().map(|new| match old.iter().find(|old| old.name == new.name) {
        Some(old) => format!("{} {}", Quoted(&new.name), Edit::between(old, new, wall_time())),
        None => format!("{} is new, and starts empty", Quoted(&new.name)),
    }));
    let gone = old.iter().filter(|old| new.iter().all(|new| new.name != old.name));
    lines.extend(
        gone.map(|old| {
            format!("{} is gone: it publishes what is open as partial, and loses the rest", Quoted(&old.name))
        }),
    );
    lines.join("\n  - ")
}

fn describe(config: &Config) -> String {
    let subscriptions = quoted_list(config.plan.subscriptions());
    let mut lines = vec![format!("Windrow connects to {}, and subscribes to {subscriptions}.", broker(&config.mqtt))];
    if let Some(uplink) = &config.uplink {
        lines.push(format!("Results go to {}.", broker(uplink)));
    }
    if let Some(rate) = config.results_broker().max_rate {
        lines.push(format!("It publishes at most {rate} results a second."));
    }
    let Storage { state_dir, sync_interval, max_outbox_bytes } = &config.storage;
    let at_risk = if *sync_interval == 0 { "nothing".into() } else { format!("at most {}", spell(*sync_interval)) };
    lines.push(format!(
        "It keeps its state, and up to {} of waiting results, in {}. A power cut loses {at_risk}.",
        ByteSize(*max_outbox_bytes),
        state_dir.display(),
    ));
    let Monitoring { status_topic, reject_topic, metrics_listen } = &config.monitoring;
    lines.extend(status_topic.iter().map(|topic| format!("It says online or offline on {}.", Quoted(topic))));
    lines.extend(reject_topic.iter().map(|topic| format!("It reports rejections on {}.", Quoted(topic))));
    lines.extend(metrics_listen.map(|address| format!("It serves /metrics and /health on {address}.")));
    for aggregate in &config.plan.aggregates {
        lines.push(format!("\nThe aggregate {}", Quoted(&aggregate.name)));
        lines.extend(input(aggregate).into_iter().chain(output(aggregate)).map(|line| format!("  - {line}")));
    }
    lines.join("\n")
}

fn broker(broker: &Broker) -> String {
    let protocol = broker.protocol.map_or("MQTT 5, or else 3.1.1".into(), |protocol| protocol.to_string());
    let user = broker.username.as_ref().map(|name| format!(" as {}", Quoted(name))).unwrap_or_default();
    format!("{}{user} with {protocol}", broker.address)
}

fn input(aggregate: &Aggregate) -> Vec<String> {
    let Aggregate { route, reading, .. } = aggregate;
    let except = if route.exclude.is_empty() { String::new() } else { format!(", except {}", filters(&route.exclude)) };
    let format = match reading.format {
        Format::Json => "messages",
        Format::Senml => "SenML",
        Format::Sparkplug => "Sparkplug B",
        Format::Mergeable => "mergeable results",
    };
    let mut lines = vec![format!("reads {format} on {}{except}", filters(route.filters()))];
    for subscription in route.subscribe.iter().filter(|subscription| !subscription.captures.is_empty()) {
        let names = quoted_list(subscription.captures.iter().map(|(_, name)| name));
        lines.push(format!("takes {names} from the topic {}", filters([&subscription.filter])));
    }
    lines.extend(reading.unwind.iter().map(|step| {
        let place = step.path.as_ref().map_or("the message".into(), |path| Quoted(path.as_str()).to_string());
        format!("makes one message for each {} of {place}", if step.entries { "entry" } else { "element" })
    }));
    let grouping = match &reading.sources {
        Sources::None => "all in one group".into(),
        sources => format!("with a group for each {}", quoted_list(sources.paths())),
    };
    lines.extend(aggregate.filter.as_ref().map(|_| "passes over messages that do not meet match".into()));
    if let Mode::Continuous(continuous) = &aggregate.mode {
        let until = if continuous.delete_when.is_some() { ", until one meets delete_when" } else { "" };
        lines.push(format!("keeps the newest message for each {}{until}", quoted_list(&continuous.record_key)));
    }
    lines.push(match &reading.values {
        _ if reading.format == Format::Mergeable => "merges them in the groups that they have".into(),
        Values::Message if aggregate.pipeline.is_some() => "runs the pipeline over them".into(),
        Values::Message => format!("takes whole messages, {grouping}"),
        Values::One(path) => format!("takes the number in {}, {grouping}", Quoted(path.as_str())),
        Values::Many(all) => {
            format!("takes each number in {} apart, {grouping}", quoted_list(all.iter().map(Selector::to_string)))
        }
    });
    if !reading.numbers.words.is_empty() {
        lines.push(format!("reads {} as numbers", quoted_list(reading.numbers.words.iter().map(|(word, _)| word))));
    }
    lines.extend(reading.numbers.decimal_comma.then(|| "reads a comma in a number as the decimal point".into()));
    lines.extend(reading.time.as_ref().map(|time| {
        let ahead = time.max_ahead.map_or("any time".into(), |most| format!("up to {}", spell(most)));
        let grace = if let Some(windows) = aggregate.windows() {
            format!(", and waits {} for late ones", spell(windows.grace))
        } else {
            String::new()
        };
        format!("takes each sample's time from {}, {ahead} ahead of the gateway's{grace}", Quoted(time.path.as_str()))
    }));
    lines.extend(reading.ignore_repeats.map(|within| format!("ignores a sample's repeats within {}", spell(within))));
    let what = if aggregate.is_continuous() { "a record" } else { "one" };
    let silence = aggregate.forget_after.filter(|_| aggregate.is_continuous() || aggregate.pipeline.is_none());
    let forgetting = silence.map(|silence| format!(", and forgets {what} after {} of silence", spell(silence)));
    lines.push(format!("keeps up to {} groups{}", aggregate.max_groups, forgetting.unwrap_or_default()));
    lines
}

fn output(aggregate: &Aggregate) -> Vec<String> {
    let output = &aggregate.output;
    let statistics = match aggregate.pipeline {
        Some(_) => "its rows".into(),
        None => quoted_list(aggregate.calculation.fields.iter().map(|field| field.name.join("."))),
    };
    let target = output.target.as_ref().map(|path| format!(" under {}", Quoted(path.as_str()))).unwrap_or_default();
    let mut lines =
        vec![format!("writes {statistics}{target} {}, with times in {}", rhythm(aggregate), output.zone.name())];
    if matches!(&aggregate.mode, Mode::Time(windows) if windows.publish_empty) {
        lines.push("reports a known group even in a window with no sample".into());
    }
    let calculation = &aggregate.calculation;
    lines.extend(calculation.find(Statistic::holds_values).map(|_| {
        format!(
            "holds each value until the next{}",
            calculation.max_hold.map(|most| format!(", for at most {}", spell(most))).unwrap_or_default()
        )
    }));
    lines.extend(calculation.counter.resets.then(|| "takes every large fall of a counter as a restart".into()));
    lines.extend(calculation.counter.max_increase.map(|most| format!("never books a rise over {most}")));
    lines.extend(calculation.counter.wraps.map(|range| format!("lets a counter wrap, in a range of {range}")));
    lines.extend(calculation.counter.interpolates.then(|| {
        let limit = calculation.max_hold.map(|most| format!(" for up to {}", spell(most))).unwrap_or_default();
        format!("shares each rise among the windows that it spans, which wait{limit}")
    }));
    lines.extend(calculation.holds_retained.then(|| "lets a retained message start a hold".into()));
    if let Some(windows) = aggregate.windows() {
        lines.extend(windows.includes_end.then(|| "counts a sample at a window's end in that window".into()));
        lines.extend(windows.revise_for.map(|length| format!("revises a result for {} after its end", spell(length))));
    }
    lines.extend(calculation.decimals.map(|decimals| format!("rounds to {decimals} decimals")));
    lines.extend(output.mergeable.then(|| "adds merge_state, for a roll-up".into()));
    match &output.keep {
        Keep::Nothing => {}
        Keep::Everything => lines.push("adds the properties of the last message".into()),
        Keep::Only(paths) => lines.push(format!("adds {} from the last message", quoted_list(paths))),
    }
    lines.extend(output.stages.iter().filter(|_| aggregate.pipeline.is_none()).filter_map(|stage| match stage {
        Stage::Sort(sort) => Some(format!("sorts the results by {}", quoted_list(&sort.paths))),
        Stage::Limit(limit) => Some(format!("keeps the first {limit}")),
        _ => None,
    }));
    for level in output.nest.iter().flat_map(|nest| &nest.levels) {
        let by = if level.group_by.is_empty() {
            String::new()
        } else {
            format!(" for each {}", quoted_list(&level.group_by))
        };
        lines.push(format!("gathers them in a list {}{by}", Quoted(level.into.as_str())));
    }
    lines.extend(output.nest.iter().filter_map(|nest| Some(format!("splits a message at {} lines", nest.max_lines?))));
    let qos = u8::from(output.qos == Qos::AtLeastOnce);
    let retained = if output.retain { ", retained" } else { "" };
    lines.push(format!("publishes to {} at QoS {qos}{retained}", Quoted(output.topic.as_str())));
    lines
}

fn rhythm(aggregate: &Aggregate) -> String {
    match &aggregate.mode {
        Mode::Time(windows) => {
            let length = windows.schedules().map(describe_schedule).collect::<Vec<_>>().join(" and ");
            match &windows.rhythm {
                Rhythm::Once => format!("every {length}"),
                Rhythm::Sliding { every, .. } => format!("every {} over the last {length}", every.name()),
                Rhythm::Progress(every) => format!("every {length} with progress every {}", every.name()),
            }
        }
        Mode::Continuous(continuous) => {
            format!("every {} where something has changed", spell(continuous.schedule.interval))
        }
        Mode::Count(1) => "for every sample".into(),
        Mode::Count(samples) => format!("for every {samples} samples of a group"),
    }
}

/// With what moves its bounds.
fn describe_schedule(schedule: &Schedule) -> String {
    let clock = |time: &Millis| format!("{:02}:{:02}", time / HOUR, time % HOUR / MINUTE);
    let bounds = match &schedule.period {
        None | Some(Period::Hour) => return schedule.name(),
        Some(Period::Shift(shifts)) => shifts
            .iter()
            .map(|(time, name)| format!("{} from {}", Quoted(name), clock(time)))
            .collect::<Vec<_>>()
            .join(", "),
        Some(Period::Day { starts }) => format!("from {}", clock(starts)),
        Some(Period::Week { starts, weekday }) => {
            format!("from {} at {}", Weekday::try_from(*weekday).unwrap_or(Weekday::Mon), clock(starts))
        }
        Some(Period::Months { starts, length: 1, day, .. }) => format!("from day {day} at {}", clock(starts)),
        Some(Period::Months { starts, first, day, .. }) => {
            format!("from {day} {} at {}", Month::try_from(first + 1).map_or("", |month| month.name()), clock(starts))
        }
    };
    format!("{} ({bounds})", schedule.name())
}

fn filters<'a>(filters: impl IntoIterator<Item = &'a Filter>) -> String {
    quoted_list(filters.into_iter().map(Filter::to_string))
}
