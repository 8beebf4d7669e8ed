//! A replay that keeps what comes of it.

use std::collections::BTreeMap;

use super::rows::Published;
use crate::{
    cli::replay::{capture::Captured, feed::Feed},
    config::Config,
    engine::Sink,
    model::{
        message::{Finding, Kind, Payload},
        outcome::{Outcome, Rejection},
    },
};

pub struct Trial<'a> {
    feed: Feed<'a>,
    found: Found,
}

#[derive(Default)]
pub struct Found {
    pub results: Vec<Published>,
    /// The first for each line.
    pub rejections: BTreeMap<u64, Rejection>,
    /// What may explain a difference.
    pub hints: Vec<String>,
    line: u64,
    is_taken: bool,
}

impl<'a> Trial<'a> {
    pub fn new(config: &'a Config) -> Self {
        // Always the same producer, so that `merge_state` can be expected.
        Trial { feed: Feed::new(config, 0), found: Found::default() }
    }

    pub fn take(&mut self, message: &Captured) {
        self.found.line += 1;
        self.feed.take(message, &mut self.found);
    }

    pub fn take_bare(&mut self, line: Payload<'_>) {
        self.found.line += 1;
        if !matches!(line, Payload::Bytes([])) {
            self.feed.take_bare(line, &mut self.found);
        }
    }

    pub fn finish(mut self) -> Found {
        self.feed.engine.finish(&mut self.found);
        self.found.hints.extend(self.feed.unseen());
        self.found.hints.extend((!self.found.is_taken).then(|| "no aggregate subscribes to these topics".into()));
        self.found
    }
}

impl Sink for Found {
    fn result(&mut self, result: Finding<'_>) {
        if matches!(result.kind, Kind::Result | Kind::Progress) {
            let (topic, payload) = (Some(result.topic.into()), result.body.owned());
            self.results.push(Published { topic, retained: result.retain, payload });
        }
    }

    fn outcome(&mut self, _: usize, outcome: Outcome) {
        self.is_taken = true;
        if let Outcome::Rejected(rejection) = outcome {
            self.rejections.entry(self.line).or_insert(rejection);
        }
    }
}
