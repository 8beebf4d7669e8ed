//! `windrow workbench`, which only the page's server runs: a config and messages in, and a report out.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    process, thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Failure, explain, replay::feed::Feed};
use crate::{
    config::{Config, ConfigError},
    engine::Sink,
    model::{
        message::{Finding, Kind, Message},
        outcome::{Outcome, Reason},
        time::Timestamp,
    },
    service::resident_bytes,
    web::traffic,
};

const MAX_STATE_BYTES: u64 = 16 * 1024 * 1024;
const MAX_RESIDENT_BYTES: u64 = 96 * 1024 * 1024;
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Five seconds.
const LOOKS: usize = 250;
const MAX_RESULTS: usize = 200;
const MAX_RESULT_BYTES: usize = 1024 * 1024;

#[derive(Default)]
struct Findings {
    results: Vec<Value>,
    bytes: usize,
    total: u64,
    /// Each with its count and its first detail.
    rejections: BTreeMap<Reason, (u64, String)>,
}

pub fn workbench() -> Result<(), Failure> {
    // If memory runs out after all, the kernel is to end this, and not the service.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    thread::spawn(|| {
        let fits = |_: &usize| resident_bytes() < Some(MAX_RESIDENT_BYTES);
        (0..LOOKS).take_while(fits).for_each(|_| thread::sleep(LOOK_EVERY));
        process::exit(1)
    });
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).map_err(|error| Failure::Other(error.to_string()))?;
    let (text, messages) = traffic::unpack(&input);
    let report =
        Config::parse_foreign(text).map_or_else(|error| json!({ "error": describe(&error) }), |it| run(it, messages));
    writeln!(io::stdout(), "{report}").map_err(Failure::Output)
}

fn describe(ConfigError { line, problem, fix, .. }: &ConfigError) -> Value {
    json!({ "line": line, "problem": problem, "fix": fix })
}

fn run<'m>(mut config: Config, messages: impl Iterator<Item = (Timestamp, Message<'m>)>) -> Value {
    config.plan.max_memory_bytes = config.plan.max_memory_bytes.min(MAX_STATE_BYTES);
    let (mut feed, mut found) = (Feed::new(&config, 0), Findings::default());
    let mut count = 0;
    for (time, message) in messages {
        count += 1;
        feed.take_at(time, message, &mut found);
    }
    feed.engine.finish(&mut found);
    let explanation = config
        .plan
        .aggregates
        .iter()
        .map(|it| json!({ "name": it.name, "steps": explain::steps(it).collect::<Value>() }));
    let rejections = found.rejections.iter().map(|(reason, (count, detail))| {
        json!({ "reason": reason.label(), "count": count, "detail": detail, "advice": reason.advice() })
    });
    json!({
        "error": null,
        "warnings": config.warnings.iter().map(describe).collect::<Value>(),
        "explanation": explanation.collect::<Value>(),
        "messages": count,
        "results": found.results,
        "total": found.total,
        "rejections": rejections.collect::<Value>(),
    })
}

impl Sink for Findings {
    fn result(&mut self, result: Finding<'_>) {
        if result.kind == Kind::Announcement {
            return;
        }
        self.total += 1;
        if self.results.len() < MAX_RESULTS && self.bytes < MAX_RESULT_BYTES {
            self.bytes += result.body.weight() as usize;
            self.results.push(json!({ "topic": result.topic, "payload": result.body }));
        }
    }

    fn outcome(&mut self, _: usize, outcome: Outcome) {
        if let Outcome::Rejected(rejection) = outcome {
            self.rejections.entry(rejection.reason).or_insert((0, rejection.detail)).0 += 1;
        }
    }
}
