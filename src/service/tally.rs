//! Counts what became of each message, and tells the user when an aggregate is getting nowhere.

use std::collections::BTreeMap;

use tracing::{info, warn};

use super::throttle::Throttle;
use crate::{
    model::{
        outcome::{Outcome, Reason},
        text::{Quoted, quoted_list},
        time::{MINUTE, Millis},
        topic::Filter,
    },
    plan::{Aggregate, Plan},
};

/// So many rejections with nothing accepted are no accident.
const REJECTIONS_FOR_ADVICE: u64 = 10;

pub struct Tally {
    aggregates: Vec<Counts>,
    /// When to look for aggregates that have had nothing: a minute after listening began.
    review_at: Option<Millis>,
}

#[derive(Default)]
struct Counts {
    name: String,
    subscribe: String,
    accepted: u64,
    filtered: u64,
    ignored: u64,
    forgotten: u64,
    rejected: BTreeMap<Reason, (u64, Throttle)>,
    forgetting: Throttle,
    /// Rejections since the last accepted sample, and when they began.
    streak: u64,
    streak_since: Millis,
    advised: bool,
}

impl Tally {
    pub fn new(plan: &Plan) -> Self {
        let mut tally = Tally { aggregates: Vec::new(), review_at: None };
        tally.follow(plan);
        tally
    }

    /// An aggregate keeps its counts for as long as it keeps its name.
    pub fn follow(&mut self, plan: &Plan) {
        let mut earlier = std::mem::take(&mut self.aggregates);
        let counts = |aggregate: &Aggregate| {
            let name = Quoted(&aggregate.name).to_string();
            let counts = earlier.extract_if(.., |counts| counts.name == name).next().unwrap_or_default();
            Counts { name, subscribe: quoted_list(aggregate.route.filters().map(Filter::to_string)), ..counts }
        };
        self.aggregates = plan.aggregates.iter().map(counts).collect();
    }

    pub fn count(&mut self, aggregate: usize, outcome: Outcome, topic: &str, monotonic: Millis) {
        let counts = &mut self.aggregates[aggregate];
        match outcome {
            Outcome::Accepted => {
                counts.accepted += 1;
                (counts.streak, counts.advised) = (0, false);
            }
            Outcome::Filtered => counts.filtered += 1,
            Outcome::Ignored(_) => counts.ignored += 1,
            Outcome::Forgotten(samples) => {
                counts.forgotten += samples;
                if let Some(more) = counts.forgetting.pass(monotonic) {
                    warn!(
                        "aggregate {}: forget_after dropped {samples} samples of unfinished batches{more}",
                        counts.name
                    );
                }
            }
            Outcome::Rejected(rejection) => {
                let (count, throttle) = counts.rejected.entry(rejection.reason).or_default();
                *count += 1;
                if let Some(more) = throttle.pass(monotonic) {
                    let what =
                        if topic.is_empty() { "a row".into() } else { format!("a message on {}", Quoted(topic)) };
                    warn!("aggregate {} rejected {what}: {rejection}{more}", counts.name);
                }
                if counts.streak == 0 {
                    counts.streak_since = monotonic;
                }
                counts.streak += 1;
                let has_lasted = counts.accepted == 0 || monotonic - counts.streak_since >= MINUTE;
                if counts.streak >= REJECTIONS_FOR_ADVICE && has_lasted {
                    counts.advise(rejection.reason);
                }
            }
        }
    }

    pub fn listening(&mut self, monotonic: Millis) {
        self.review_at = Some(monotonic + MINUTE);
    }

    pub fn not_listening(&mut self) {
        self.review_at = None;
    }

    pub fn review_at(&self) -> Option<Millis> {
        self.review_at
    }

    pub fn review(&mut self, monotonic: Millis) {
        if self.review_at.take_if(|at| *at <= monotonic).is_none() {
            return;
        }
        for counts in self.aggregates.iter_mut().filter(|counts| counts.accepted == 0) {
            match counts.rejected.iter().max_by_key(|(_, (count, _))| count) {
                Some((&reason, _)) => counts.advise(reason),
                None if counts.filtered > 0 => {
                    warn!("aggregate {}: every message is being filtered out; check match", counts.name)
                }
                None => warn!(
                    "aggregate {}: nothing has arrived on {} in a minute{}; check subscribe, and url in [mqtt]",
                    counts.name,
                    counts.subscribe,
                    if counts.ignored > 0 { " that could be a sample" } else { "" },
                ),
            }
        }
    }

    pub fn log_totals(&self) {
        for counts in &self.aggregates {
            let rejected =
                counts.rejected.iter().map(|(reason, (count, _))| format!(", {count} rejected ({})", reason.label()));
            let Counts { name, accepted, filtered, ignored, forgotten, .. } = counts;
            let rejected: String = rejected.collect();
            info!(
                "aggregate {name}: {accepted} accepted, {filtered} filtered, {ignored} ignored, {forgotten} forgotten{rejected}"
            );
        }
    }
}

impl Counts {
    fn advise(&mut self, reason: Reason) {
        if !std::mem::replace(&mut self.advised, true) {
            warn!("aggregate {}: every message is being rejected ({}); {}", self.name, reason.label(), reason.advice());
        }
    }
}
