//! What a pipeline keeps for each window as a whole, apart from its groups.

use std::collections::BTreeMap;

use crate::{
    engine::{budget::Budget, group::Last},
    model::time::{Millis, Timestamp},
    snapshot::{self, stored_as},
};

/// Beside its text.
const ORIGINAL_WEIGHT: u64 = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pulse {
    /// For each open window in which a `$limit` has let documents through: how many, for each stage.
    pub passed: BTreeMap<Timestamp, Vec<u64>>,
    /// The next end that gives a result even with no rows.
    due: Option<Timestamp>,
    /// The time of the newest message, or of the start.
    last_heard: Option<Timestamp>,
    /// The last message of each open window, with `keep_properties`.
    pub originals: BTreeMap<Timestamp, Last>,
}

stored_as!(Pulse => struct snapshot::Pulse { passed, due, last_heard, originals });

impl Pulse {
    /// A step is no silence.
    pub fn shift_silence(&mut self, step: Millis) {
        self.last_heard = self.last_heard.map(|time| time + step);
    }

    /// After an edit. `next_end` is `None` if results with no rows are not wanted.
    pub fn follow(&mut self, next_end: Option<Timestamp>) {
        (self.due, self.last_heard) = (self.due.and(next_end), next_end.and(self.last_heard));
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        self.passed.keys().take(1).chain(self.originals.keys().take(1)).copied().chain(self.due).min()
    }

    /// Time begins anew. What is charged for stays until its window closes.
    pub fn restart(&mut self) {
        *self = Pulse { originals: std::mem::take(&mut self.originals), ..Pulse::default() };
    }

    pub fn keep_original(&mut self, window_end: Timestamp, about: &[u8], budget: &mut Budget) {
        let original = self.originals.entry(window_end).or_insert_with(|| {
            budget.charge(ORIGINAL_WEIGHT);
            Last::default()
        });
        original.replace(0, about, budget);
    }

    pub fn weight(&self) -> u64 {
        self.originals.values().map(|original| ORIGINAL_WEIGHT + original.weight()).sum()
    }

    pub fn has_begun(&self) -> bool {
        self.last_heard.is_some()
    }

    pub fn is_due(&self, end: Timestamp) -> bool {
        self.due == Some(end)
    }

    /// `end` is that of the pane that holds `time`.
    pub fn hear(&mut self, time: Timestamp, end: Timestamp) {
        self.last_heard = self.last_heard.max(Some(time));
        self.due = Some(self.due.map_or(end, |due| due.min(end)));
    }

    /// Goes on from `end` to `next_end`, unless that is over `lifetime` after the last message.
    pub fn close(&mut self, end: Timestamp, next_end: Timestamp, lifetime: Millis, budget: &mut Budget) {
        self.passed.remove(&end);
        self.originals.remove(&end).into_iter().for_each(|it| budget.release(ORIGINAL_WEIGHT + it.weight()));
        if self.is_due(end) {
            self.due = self.last_heard.filter(|heard| next_end <= heard + lifetime).map(|_| next_end);
        }
    }
}
