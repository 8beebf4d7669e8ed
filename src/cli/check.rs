//! `windrow check`: says in plain words what a config will do.

use std::io::{self, Write};

use bytesize::ByteSize;

use super::{ConfigFile, Failure};
use crate::{
    config::{Broker, Config, Storage},
    model::{
        message::Qos,
        text::{Quoted, quoted_list},
        time::spell,
        topic::Filter,
    },
    plan::{Aggregate, Keep, Mode},
};

pub fn check(file: &ConfigFile) -> Result<(), Failure> {
    let config = file.load()?;
    let heading = match file.path() {
        Some(path) => format!("{} is valid.", path.display()),
        None => "There is no config file, so the defaults apply.".into(),
    };
    writeln!(io::stdout(), "{heading}\n\n{}", describe(&config)).map_err(Failure::Output)
}

/// What an aggregate does, in one line.
pub fn summary(aggregate: &Aggregate) -> String {
    format!(
        "{} reads {} and publishes {} to {}",
        Quoted(&aggregate.name),
        filters(&aggregate.route.subscribe),
        rhythm(aggregate),
        Quoted(aggregate.output.topic.as_str()),
    )
}

fn describe(config: &Config) -> String {
    let subscriptions = quoted_list(config.plan.subscriptions());
    let mut lines = vec![format!("Windrow connects to {}, and subscribes to {subscriptions}.", broker(&config.mqtt))];
    if let Some(uplink) = &config.uplink {
        lines.push(format!("Results go to {}.", broker(uplink)));
    }
    if let Some(rate) = config.uplink.as_ref().unwrap_or(&config.mqtt).max_rate {
        lines.push(format!("It publishes at most {rate} results a second."));
    }
    let Storage { state_dir, sync_interval, max_outbox_bytes } = &config.storage;
    let at_risk = if *sync_interval == 0 { "nothing".into() } else { format!("at most {}", spell(*sync_interval)) };
    lines.push(format!(
        "It keeps its state, and up to {} of waiting results, in {}. A power cut loses {at_risk}.",
        ByteSize(*max_outbox_bytes),
        state_dir.display(),
    ));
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
    let grouping = match &reading.source {
        Some(source) => format!("with a group for each {}", Quoted(source.as_str())),
        None => "all in one group".into(),
    };
    vec![
        format!("reads messages on {}{except}", filters(&route.subscribe)),
        format!("takes the number in {}, {grouping}", Quoted(reading.value.as_str())),
        format!(
            "keeps up to {} groups, and forgets one after {} of silence",
            aggregate.max_groups,
            spell(aggregate.forget_after)
        ),
    ]
}

fn output(aggregate: &Aggregate) -> Vec<String> {
    let output = &aggregate.output;
    let statistics = quoted_list(aggregate.statistics.iter().map(|(name, _)| name));
    let target = output.target.as_ref().map(|path| format!(" under {}", Quoted(path.as_str()))).unwrap_or_default();
    let mut lines =
        vec![format!("writes {statistics}{target} {}, with times in {}", rhythm(aggregate), output.zone.name())];
    if matches!(&aggregate.mode, Mode::Time(windows) if windows.publish_empty) {
        lines.push("reports a known group even in a window with no sample".into());
    }
    match &output.keep {
        Keep::Nothing => {}
        Keep::Everything => lines.push("adds the properties of the last message".into()),
        Keep::Only(paths) => lines.push(format!("adds {} from the last message", quoted_list(paths))),
    }
    let qos = u8::from(output.qos == Qos::AtLeastOnce);
    let retained = if output.retain { ", retained" } else { "" };
    lines.push(format!("publishes to {} at QoS {qos}{retained}", Quoted(output.topic.as_str())));
    lines
}

fn rhythm(aggregate: &Aggregate) -> String {
    match &aggregate.mode {
        Mode::Time(windows) => format!("every {}", spell(windows.schedule.interval)),
        Mode::Count(1) => "for every sample".into(),
        Mode::Count(samples) => format!("for every {samples} samples of a group"),
    }
}

fn filters(filters: &[Filter]) -> String {
    quoted_list(filters.iter().map(Filter::to_string))
}
