//! The engine's behaviour, driven with a clock of our own.

mod chains;
mod clocks;
mod continuous;
mod edits;
mod episode_model;
mod episodes;
mod limits;
mod meters;
mod odd_input;
mod outgoing;
mod periods;
mod queries;
mod revisions;
mod rollups;
mod sample_time;
mod sparkplug;
mod statistics;
mod topics;
mod windows;

use std::path::Path;

use proptest::test_runner::{Config as Runs, RngSeed};
use serde_json::Value;

use super::{Engine, Sink};
use crate::{
    config::Config,
    model::{
        message::{Finding, Input, Message, Payload},
        outcome::{Outcome, Reason},
        time::{Millis, Now, Timestamp},
    },
    plan::Plan,
};

/// 2026-03-10T08:00:00Z
pub const EIGHT: Timestamp = 1_773_129_600_000;

pub fn seeded(cases: u32) -> Runs {
    Runs { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Runs::default() }
}

pub fn plan(config: &str) -> Plan {
    Config::parse(config, Path::new("test.toml")).unwrap_or_else(|error| panic!("{error}")).plan
}

#[derive(Debug, Default, PartialEq)]
pub struct Collected {
    pub results: Vec<(String, String)>,
    pub outcomes: Vec<Outcome>,
}

impl Sink for Collected {
    fn result(&mut self, result: Finding<'_>) {
        self.results.push((result.topic.into(), result.body.to_string()));
    }

    fn outcome(&mut self, _: usize, outcome: Outcome) {
        self.outcomes.push(outcome);
    }
}

/// The time in a result's `field`.
pub fn time_of(result: &Value, field: &str) -> Timestamp {
    chrono::DateTime::parse_from_rfc3339(result[field].as_str().unwrap()).unwrap().timestamp_millis()
}

impl Collected {
    pub fn payloads(&self) -> Vec<Value> {
        self.results.iter().map(|(_, payload)| serde_json::from_str(payload).unwrap()).collect()
    }

    pub fn rejections(&self) -> Vec<Reason> {
        let reason = |outcome: &Outcome| if let Outcome::Rejected(r) = outcome { Some(r.reason) } else { None };
        self.outcomes.iter().filter_map(reason).collect()
    }
}

/// An engine on a gateway whose clocks the test controls.
pub struct Bench {
    pub engine: Engine,
    pub now: Now,
    pub out: Collected,
}

impl Bench {
    /// One `[[aggregate]]` with `settings`, listening from `wall` on.
    pub fn new(settings: &str, wall: Timestamp) -> Self {
        Bench::with_config(&format!("[[aggregate]]\n{settings}"), wall)
    }

    pub fn with_config(config: &str, wall: Timestamp) -> Self {
        let mut bench =
            Bench { engine: Engine::new(&plan(config), 0), now: Now { monotonic: 0, wall }, out: Collected::default() };
        bench.give(Input::Started);
        bench.give(Input::Listening { resumed: false });
        bench
    }

    pub fn give(&mut self, input: Input<'_>) {
        self.engine.handle(self.now, input, &mut self.out);
    }

    /// Reloads with other `settings` for the one aggregate.
    pub fn edit(&mut self, settings: &str) {
        self.give(Input::Timeout);
        self.engine.adopt(&plan(&format!("[[aggregate]]\n{settings}")), &mut self.out);
        self.give(Input::Listening { resumed: false });
    }

    pub fn send_on(&mut self, topic: &str, payload: &[u8]) {
        self.give(Input::Message(Message::live(Some(topic), Payload::Bytes(payload))));
    }

    pub fn send(&mut self, payload: &str) {
        self.send_on("sensors/a", payload.as_bytes());
    }

    pub fn sample(&mut self, name: &str, value: f64) {
        self.send(&format!(r#"{{"name":"{name}","value":{value:?}}}"#));
    }

    pub fn sample_at(&mut self, name: &str, time: Timestamp, value: f64) {
        self.send(&format!(r#"{{"name":"{name}","t":{time},"value":{value:?}}}"#));
    }

    /// Stores the engine, and goes on with what that gives back.
    pub fn store_and_restore(&mut self, plan: &Plan) {
        let mut engine = Engine::new(plan, 0);
        engine.restore_clock(self.engine.stored_clock()).unwrap();
        for index in 0..plan.aggregates.len() {
            let mut bytes = Vec::new();
            self.engine.save_aggregate(index, &mut bytes).unwrap();
            engine.load_aggregate(index, &mut std::io::Cursor::new(bytes)).unwrap();
        }
        assert_eq!(engine.used_bytes(), self.engine.used_bytes());
        self.engine = engine;
    }

    /// Lets time pass, with a timeout whenever the engine asks for one.
    pub fn wait(&mut self, mut time: Millis) {
        while let Some(due) = self.engine.time_until_due(self.now).filter(|&due| due <= time) {
            self.jump(due);
            time -= due;
            self.give(Input::Timeout);
            assert_ne!(self.engine.time_until_due(self.now), Some(0), "the service would spin");
        }
        self.jump(time);
    }

    /// Lets time pass without telling the engine.
    pub fn jump(&mut self, time: Millis) {
        self.now = Now { monotonic: self.now.monotonic + time, wall: self.now.wall + time };
    }

    pub fn step(&mut self, step: Millis) {
        self.now.wall += step;
        if self.engine.is_due(self.now) {
            self.give(Input::Timeout);
        }
    }

    /// A new process starts when the wall clock has moved by `downtime`.
    pub fn restart(&mut self, downtime: Millis, resumed: bool) {
        self.now.wall += downtime;
        self.now.monotonic = 0;
        self.give(Input::Started);
        self.give(Input::Listening { resumed });
    }

    /// The results since the last call, each as the values of `fields`, with `-` for a missing one.
    pub fn take(&mut self, fields: &[&str]) -> Vec<String> {
        let show = |value: &Value| match value {
            Value::String(text) => text.strip_prefix("2026-03-10T").map_or(text.as_str(), |time| &time[..8]).to_owned(),
            other => other.to_string(),
        };
        let line = |result: &Value| {
            fields.iter().map(|field| result.get(field).map_or("-".into(), show)).collect::<Vec<_>>().join(" ")
        };
        let lines = self.out.payloads().iter().map(line).collect();
        self.out.results.clear();
        lines
    }

    pub fn finish(mut self) -> Collected {
        self.engine.finish(&mut self.out);
        self.out
    }
}
