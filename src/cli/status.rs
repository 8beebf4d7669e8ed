//! `windrow status`: asks the running service, and says in plain words how it is doing.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
};

use bytesize::ByteSize;
use clap::Args;

use super::{
    ConfigFile, Failure,
    asking::{ask, state_dirs},
};
use crate::{
    config::{Config, Loading},
    model::{
        text::{Quoted, counted, excerpt, quoted_list},
        time::{Millis, SECOND, spell},
    },
    monitor::{Aggregate, Connection, Destination, Messages, Rejections, Status},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn status(arguments: &Arguments) -> Result<(), Failure> {
    let offline = Loading::FOR_STATE;
    let status = match arguments.file.load(offline) {
        Ok(config) => ask(&state_dirs(&arguments.file, &config)).map_err(Failure::Other)?,
        // A service ignores a broken file at a reload, and may well be running in the usual folder.
        Err(error) => {
            let usual = Config::load(None, offline).ok();
            let Some(mut status) = usual.and_then(|it| ask(&state_dirs(&arguments.file, &it)).ok()) else {
                return Err(error.into());
            };
            status.advice.push(format!("the config would not load now: {}", error.in_one_line()));
            status
        }
    };
    let status = Status { clock_synchronised: is_clock_synchronised(), ..status };
    let text = if arguments.json { serde_json::json!(status).to_string() } else { describe(&status) };
    writeln!(io::stdout(), "{text}").map_err(Failure::Output)
}

/// The kernel's own flag, whichever program keeps the time.
fn is_clock_synchronised() -> Option<bool> {
    let arguments = ["show", "--property=NTPSynchronized", "--value"];
    let answer = Command::new("timedatectl").args(arguments).stdin(Stdio::null()).output().ok()?;
    answer.status.success().then(|| answer.stdout.starts_with(b"yes"))
}

fn seconds(count: u64) -> String {
    spell(count as Millis * SECOND)
}

fn describe(status: &Status) -> String {
    let clock = match status.clock_synchronised {
        Some(true) => "synchronised",
        Some(false) => "NOT synchronised, so timestamps may be wrong",
        None => "not known to be synchronised (timedatectl gives no answer)",
    };
    let mut lines = vec![format!("Windrow {}, running for {}", status.version, seconds(status.uptime_seconds))];
    lines.extend(status.connections.iter().flat_map(connection));
    lines.push(format!("clock     {}, {clock}", status.time));
    lines.extend(totals(status));
    for each in &status.destinations {
        lines.push(format!("\nDestination {} at {}\n  {}", Quoted(&each.name), each.url, destination_line(each)));
        lines.extend(each.last_error.iter().map(|error| format!("  last error at {}: {}", error.time, error.message)));
    }
    for each in &status.aggregates {
        lines.push(format!("\nAggregate {} on {}", Quoted(&each.name), quoted_list(&each.subscribe)));
        lines.extend(aggregate(each).into_iter().map(|line| format!("  {line}")));
    }
    if !status.advice.is_empty() {
        lines.push("\nTo look at".into());
        lines.extend(status.advice.iter().map(|advice| format!("  - {advice}")));
    }
    // A broker's words and the system's paths come unescaped.
    lines.join("\n").replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

fn connection(Connection { role, url, protocol, last_error, .. }: &Connection) -> Vec<String> {
    let state = protocol.as_ref().map_or("NOT connected".into(), |protocol| format!("connected with {protocol}"));
    let error = last_error.as_ref().map(|error| format!("          last error at {}: {}", error.time, error.message));
    [format!("{role:9} {url}, {state}")].into_iter().chain(error).collect()
}

pub fn destination_line(each: &Destination) -> String {
    let others = any_of([(each.held, "held"), (each.refused + each.overflowed + each.damaged, "dropped")]);
    format!("{} delivered in {}, {} waiting{others}", each.delivered, ByteSize(each.bytes_sent), each.waiting)
}

/// Each of `counts` that is not 0, with a comma before it.
fn any_of<const N: usize>(counts: [(u64, &str); N]) -> String {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect()
}

fn totals(Status { messages, results, outbox, memory, disk, .. }: &Status) -> [String; 5] {
    let Messages { received, unrouted, repeated, doubtful, own, latest_unrouted_topic, .. } = messages;
    let topic = Quoted(latest_unrouted_topic.as_deref().unwrap_or_default());
    let for_none = format!("for no aggregate (latest on {topic})");
    let passed_over = any_of([
        (*unrouted, &for_none),
        (*repeated, "repeated by the broker"),
        (*doubtful, "perhaps counted twice"),
        (*own, "our own"),
    ]);
    let dropped = any_of([
        (results.refused, "refused"),
        (results.overflowed, "dropped from a full outbox"),
        (results.damaged, "damaged"),
    ]);
    let size =
        |bytes: Option<u64>, what| bytes.map(|bytes| format!(", {} {what}", ByteSize(bytes))).unwrap_or_default();
    let age = outbox.oldest_age_seconds.map(|age| format!(", the oldest from {} ago", seconds(age)));
    let [held, most] = [outbox.bytes, outbox.max_bytes].map(ByteSize);
    let [state, most_state] = [memory.state_bytes, memory.max_state_bytes].map(ByteSize);
    [
        format!("messages  {received} received{passed_over}"),
        format!("results   {} delivered{dropped}", results.delivered),
        format!("outbox    {} waiting, {held} of {most}{}", outbox.results, age.unwrap_or_default()),
        format!("memory    {state} of {most_state} for state{}", size(memory.resident_bytes, "resident in all")),
        format!("disk      {} in {}{}", ByteSize(disk.used_bytes), disk.state_dir, size(disk.free_bytes, "free")),
    ]
}

fn aggregate(aggregate: &Aggregate) -> Vec<String> {
    let Aggregate { received, accepted, filtered, rejected, .. } = aggregate;
    let ignored: String =
        aggregate.ignored_by_reason.iter().map(|(reason, count)| format!(", {count} ignored ({reason})")).collect();
    let forgotten = any_of([(aggregate.forgotten, "forgotten")]);
    let next_close = aggregate.next_close.as_ref().map(|time| format!(", next close at {time}"));
    let mut lines = vec![
        format!(
            "{received} received: {accepted} accepted, {filtered} filtered, {rejected} rejected{ignored}{forgotten}"
        ),
        counted(aggregate.groups, "group") + &next_close.unwrap_or_default(),
    ];
    if let Some(open) = &aggregate.open_episodes {
        lines.push(counted(open.count, "open episode"));
        lines
            .extend(open.oldest.iter().map(|episode| format!("    {} since {}", Quoted(&episode.name), episode.start)));
        let more = open.count.saturating_sub(open.oldest.len() as u64);
        lines.extend((more > 0).then(|| format!("    and {more} more")));
    }
    lines.extend(aggregate.contributors.as_ref().map(|all| {
        format!("{} to the last window, and {} to the open one", counted(all.previous, "contributor"), all.so_far)
    }));
    lines.extend(
        aggregate.set_aside.iter().map(|(why, count)| format!("{} set aside ({why})", counted(*count, "reading"))),
    );
    for Rejections { reason, count, latest, .. } in &aggregate.rejections {
        lines.push(format!("{count} {reason}; the latest at {}", latest.time));
        if !latest.topic.is_empty() {
            lines.push(format!("    {} {}", Quoted(&latest.topic), excerpt(&latest.excerpt)));
        }
    }
    lines
}
