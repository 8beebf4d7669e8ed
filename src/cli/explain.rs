//! What an aggregate does, in plain words.

use chrono::{Month, Weekday};

use crate::{
    model::{
        message::Qos,
        period::Period,
        schedule::Schedule,
        text::{Quoted, quoted_list},
        time::{HOUR, MINUTE, Millis, spell},
        topic::Filter,
    },
    plan::{
        Aggregate, Calculation, Derived, Episodes, Field, Format, Keep, Mode, Operand, Order, Reading, Rhythm,
        Selector, Sources, Stage, Values,
    },
};

/// What an aggregate does, in one line.
pub fn summary(aggregate: &Aggregate) -> String {
    let Aggregate { name, route, output, .. } = aggregate;
    let source = if aggregate.is_reader() { results_of(aggregate) } else { filters(route.filters()) };
    match output.is_published() {
        true => format!(
            "{} reads {source} and publishes {} to {}",
            Quoted(name),
            rhythm(aggregate),
            Quoted(output.topic.as_str())
        ),
        false => {
            format!("{} reads {source} and gives results {}, for other aggregates", Quoted(name), rhythm(aggregate))
        }
    }
}

fn results_of(reader: &Aggregate) -> String {
    format!("the results of {}", quoted_list(&reader.route.from))
}

/// In the order in which they happen.
pub fn steps(aggregate: &Aggregate) -> impl Iterator<Item = String> {
    input(aggregate).into_iter().chain(output(aggregate))
}

fn input(aggregate: &Aggregate) -> Vec<String> {
    let Aggregate { route, reading, .. } = aggregate;
    let except = if route.exclude.is_empty() { String::new() } else { format!(", except {}", filters(&route.exclude)) };
    let format = match reading.format {
        Format::Json => "messages",
        Format::Senml => "SenML",
        Format::Sparkplug => "Sparkplug B",
        Format::Mergeable => "mergeable results",
        Format::Text => "text",
        Format::Influx => "line protocol",
        Format::Msgpack => "MessagePack",
        Format::Cbor => "CBOR",
        Format::Binary => "binary payloads",
    };
    let mut lines = vec![match aggregate.is_reader() {
        true => format!("reads {}, each at its timestamp", results_of(aggregate)),
        false => format!("reads {format} on {}{except}", filters(route.filters())),
    }];
    lines.extend(decoding(reading).into_iter().flatten());
    for subscription in route.subscribe.iter().filter(|subscription| !subscription.captures.is_empty()) {
        let names = quoted_list(subscription.captures.iter().map(|(_, name)| name));
        lines.push(format!("takes {names} from the topic {}", filters([&subscription.filter])));
    }
    lines.extend(reading.decoding.is_extended.then(|| "reads MongoDB's Extended JSON".into()));
    lines.extend(
        (!reading.zip.is_empty())
            .then(|| format!("makes one message for each position of {}", quoted_list(&reading.zip))),
    );
    lines.extend(reading.unwind.iter().map(|step| {
        let place = step.path.as_ref().map_or("the message".into(), |path| Quoted(path.as_str()).to_string());
        let (part, also) =
            (if step.entries { "entry" } else { "element" }, if step.is_sibling { ", apart from those" } else { "" });
        format!("makes one message for each {part} of {place}{also}")
    }));
    lines.extend(
        reading.pivot.iter().map(|path| format!("puts \"value\" under the name in {} too", Quoted(path.as_str()))),
    );
    if !reading.carry.is_empty() {
        let limit = at_most(aggregate.calculation.max_hold);
        lines.push(format!("fills in {} from the group's earlier messages{limit}", quoted_list(&reading.carry)));
    }
    lines.extend(reading.derive.iter().map(|derived| sets("message", derived)));
    let grouping = match &reading.sources {
        Sources::None => "all in one group".into(),
        sources => format!("with a group for each {}", quoted_list(sources.paths())),
    };
    lines.extend(aggregate.filter.as_ref().map(|filter| format!("takes only messages where {filter}")));
    if let Mode::Continuous(continuous) = &aggregate.mode {
        let until = if continuous.delete_when.is_some() { ", until one meets delete_when" } else { "" };
        let verb = if continuous.merges_updates {
            "lays each message over the earlier ones"
        } else {
            "keeps the newest message"
        };
        lines.push(format!("{verb} for each {}{until}", quoted_list(&continuous.record_key)));
    }
    lines.extend(aggregate.episodes().into_iter().flat_map(steering));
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
    lines.extend(reading.time.as_ref().filter(|_| !aggregate.is_reader()).map(|time| {
        let ahead = time.max_ahead.map_or("any time".into(), |most| format!("up to {}", spell(most)));
        let grace = aggregate.windows().map(|it| it.grace).or(aggregate.episodes().map(|it| it.grace));
        let grace = grace.map(|grace| format!(", and waits {} for late ones", spell(grace))).unwrap_or_default();
        format!("takes each sample's time from {}, {ahead} ahead of the gateway's{grace}", Quoted(time.path.as_str()))
    }));
    lines.extend(reading.ignore_repeats.map(|within| format!("ignores a sample's repeats within {}", spell(within))));
    let what = if aggregate.is_continuous() { "a record" } else { "one" };
    let silence = aggregate.forget_after.filter(|_| aggregate.is_continuous() || aggregate.pipeline.is_none());
    let forgetting = silence.map(|silence| format!(", and forgets {what} after {} of silence", spell(silence)));
    lines.push(format!("keeps up to {} groups{}", aggregate.max_groups, forgetting.unwrap_or_default()));
    lines
}

fn steering(rules: &Episodes) -> Vec<String> {
    if let Some(length) = rules.start_when_silent {
        return vec![format!(
            "starts an episode when a group is silent for {}, and ends it at its next sample",
            spell(length)
        )];
    }
    let lasting = |wait: Millis| if wait > 0 { format!(", and that lasts for {}", spell(wait)) } else { String::new() };
    let start = rules.start_when.as_ref().map_or("at any sample".into(), |condition| format!("where {condition}"));
    let end = rules.end_when.as_ref().map(|condition| format!("where {condition}"));
    let end = end.or(rules.start_when.as_ref().map(|_| "where that is no longer so".into()));
    let lines = [
        Some(format!("starts an episode {start}{}", lasting(rules.start_after))),
        end.map(|end| format!("ends it {end}{}", lasting(rules.end_after))),
        rules.end_on_change.as_ref().map(|path| format!("ends it when {} changes", Quoted(path.as_str()))),
        rules.max_gap.map(|gap| format!("ends it at its last sample after {} of silence", spell(gap))),
    ];
    lines.into_iter().flatten().collect()
}

fn decoding(Reading { decoding, .. }: &Reading) -> [Option<String>; 4] {
    let bytes: usize = decoding.layout.iter().map(|(_, packed)| usize::from(packed.bytes)).sum();
    let names = quoted_list(decoding.layout.iter().map(|(name, _)| name));
    [
        decoding.is_gzipped.then(|| "first unpacks each payload from gzip".into()),
        decoding.pattern.as_ref().map(|pattern| {
            format!(
                "makes a message with {} of each match of pattern",
                quoted_list(pattern.0.capture_names().flatten())
            )
        }),
        (bytes > 0).then(|| format!("takes {names} from the first {bytes} bytes")),
        decoding.has_text_readings.then(|| "takes texts as readings too".into()),
    ]
}

fn sets(what: &str, (path, formula): &Derived) -> String {
    format!("sets {} of each {what} to {formula}", Quoted(path.as_str()))
}

fn at_most(limit: Option<Millis>) -> String {
    limit.map(|most| format!(", for at most {}", spell(most))).unwrap_or_default()
}

/// For a field of `calculate`.
fn describe_field(field: &Field, calculation: &Calculation) -> String {
    let (Field { statistic, options, .. }, counter) = (field, field.options.counter.unwrap_or_default());
    let function = statistic.argument.map_or(statistic.name.into(), |percent| format!("p{percent}"));
    let operand = match &field.operand {
        Operand::Property(path) => format!(" of {}", Quoted(path.as_str())),
        Operand::Properties(paths) => format!(" of {}", quoted_list(paths)),
        _ if statistic.holds_values() => String::new(),
        _ => " of messages".into(),
    };
    let order = if let Order::Property(path) = &field.order { Some(path) } else { None };
    let parts = [
        options.weight.as_ref().map(|path| format!(", weighted by {}", Quoted(path.as_str()))),
        order.map(|path| format!(", in order of {}", Quoted(path.as_str()))),
        options.gate.only_while.as_ref().map(|condition| format!(", while {condition}")),
        options.gate.by.as_ref().map(|path| format!(", for each {}", Quoted(path.as_str()))),
        statistic
            .holds_values()
            .then(|| format!(", with each value held until the next{}", at_most(calculation.max_hold_of(field)))),
        counter.resets.then(|| ", with every large fall as a restart".into()),
        counter.wraps.map(|range| format!(", wrapping in a range of {range}")),
        counter.max_increase.map(|most| format!(", with no rise over {most}")),
        options.decimals.map(|decimals| format!(", to {decimals} decimals")),
        options.unit.as_ref().map(|unit| format!(", in {}", Quoted(unit))),
    ];
    format!("calculates {} as the {function}{operand}", Quoted(&field.name.join(".")))
        + &parts.into_iter().flatten().collect::<String>()
}

fn output(aggregate: &Aggregate) -> Vec<String> {
    let output = &aggregate.output;
    let statistics = match aggregate.pipeline {
        Some(_) => "its rows".into(),
        None if aggregate.watches_silence() => "the start and length".into(),
        None => quoted_list(aggregate.calculation.fields.iter().map(|field| field.name.join("."))),
    };
    let target = output.target.as_ref().map(|path| format!(" under {}", Quoted(path.as_str()))).unwrap_or_default();
    let mut lines =
        vec![format!("writes {statistics}{target} {}, with times in {}", rhythm(aggregate), output.zone.name())];
    if matches!(&aggregate.mode, Mode::Time(windows) if windows.publish_empty) {
        lines.push("reports a known group even in a window with no sample".into());
    }
    let calculation = &aggregate.calculation;
    if aggregate.reading.values != Values::Message {
        let held = calculation.fields.iter().filter(|field| field.statistic.holds_values());
        let mut limits: Vec<_> = held.map(|field| calculation.max_hold_of(field)).collect();
        limits.sort_unstable();
        limits.dedup();
        let except = if limits.len() > 1 { ", and without limit for duration and starts" } else { "" };
        lines.extend(limits.last().map(|limit| format!("holds each value until the next{}{except}", at_most(*limit))));
    } else if aggregate.pipeline.is_none() {
        lines.extend(calculation.fields.iter().map(|field| describe_field(field, calculation)));
    }
    lines.extend(calculation.unit.iter().map(|unit| format!("labels its numbers {}", Quoted(unit))));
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
    lines.extend(output.derive.iter().map(|derived| sets("result", derived)));
    lines.extend(output.publish_when.iter().map(|condition| format!("gives a result only where {condition}")));
    lines.extend(calculation.decimals.map(|decimals| format!("rounds to {decimals} decimals")));
    lines.extend(output.mergeable.then(|| "adds merge_state, for a roll-up".into()));
    let place = if aggregate.pipeline.is_some() { ", as \"original\"" } else { "" };
    match &output.keep {
        Keep::Nothing => {}
        Keep::Everything => lines.push(format!("adds the properties of the last message{place}")),
        Keep::Only(paths) => lines.push(format!("adds {} from the last message{place}", quoted_list(paths))),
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
        let under =
            if level.header.is_empty() { String::new() } else { format!(", under {}", quoted_list(&level.header)) };
        lines.push(format!("gathers them in a list {}{by}{under}", Quoted(level.into.as_str())));
    }
    lines.extend(output.nest.iter().filter_map(|nest| Some(format!("splits a message at {} lines", nest.max_lines?))));
    if !output.is_published() {
        lines.push("publishes nothing".into());
        return lines;
    }
    lines.extend(
        output.labels.iter().map(|(key, label)| format!("adds the label {}, as {}", Quoted(key), label.excerpt())),
    );
    lines.extend(output.deadband.iter().map(|deadband| {
        let bands = deadband.bands.iter().map(|(path, band)| format!("{} by over {band}", Quoted(path.as_str())));
        let heartbeat = deadband.heartbeat.map(|every| format!(", or after {}", spell(every))).unwrap_or_default();
        format!("publishes only if a mark has changed, or {}{heartbeat}", bands.collect::<Vec<_>>().join(" or "))
    }));
    lines.extend(output.discovery.iter().map(|_| "announces its numbers to Home Assistant".into()));
    lines.extend((!output.omit.is_empty()).then(|| format!("leaves {} out of the payload", quoted_list(&output.omit))));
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
        Mode::Episode(rules) => {
            let progress = rules.progress.as_ref().map(|every| format!(" with progress every {}", every.name()));
            format!("at each episode's start and end{}", progress.unwrap_or_default())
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
