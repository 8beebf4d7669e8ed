//! How far a destination has come in the outbox.
//!
//! It has had all results before one point, except on the topics that it refuses. Those wait where they are, each topic
//! from a point of its own, while the others pass.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::page::Page;

/// It stays the same when a destination is renamed.
pub type PlaceId = u16;

/// It is stored as it is here.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub id: PlaceId,
    pub name: String,
    pub address: String,
    pub next: u64,
    /// If its destination is no longer in the config: no result from this one on is for it.
    pub until: Option<u64>,
    held: BTreeMap<String, Held>,
    #[serde(skip)]
    pub live: Live,
}

/// What a process knows of a place beyond that.
#[derive(Default)]
pub struct Live {
    /// `None` if they have to be counted.
    pub backlog: Option<Backlog>,
    pub counts: Counts,
    /// The batch that it is reading.
    pub reading: Page,
    /// The `next` that the journal has.
    pub noted: u64,
    /// No held result is earlier. `None` if it has to be worked out.
    oldest_held: Option<u64>,
    /// Whether any topic is on trial.
    is_sweeping: bool,
}

/// How many of its results wait before `next`, and from there on.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub held: u64,
    pub ahead: u64,
}

/// How its results have left the outbox, since the start of the process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub delivered: u64,
    pub refused: u64,
    pub overflowed: u64,
    pub damaged: u64,
    pub bytes_sent: u64,
}

#[derive(Serialize, Deserialize)]
struct Held {
    /// No earlier result on the topic waits.
    from: u64,
    /// Its results are being sent again, until one is refused.
    #[serde(skip)]
    is_on_trial: bool,
}

impl Place {
    /// Nothing before `next` waits.
    pub fn start_at(&mut self, next: u64) {
        (self.next, self.held, self.live.backlog, self.live.oldest_held) = (next, BTreeMap::new(), None, None);
    }

    /// No result outside of these waits.
    pub fn needs(&mut self) -> Range<u64> {
        let held = self.held.values().map(|held| held.from);
        let oldest_held = *self.live.oldest_held.get_or_insert_with(|| held.min().unwrap_or(u64::MAX));
        oldest_held.min(self.next)..self.until.unwrap_or(u64::MAX)
    }

    pub fn awaits(&self, sequence: u64, topic: &str) -> bool {
        sequence >= self.next || self.held_from(topic).is_some_and(|from| sequence >= from)
    }

    /// Whether it is to be sent in its turn.
    pub fn is_due(&self, sequence: u64, topic: &str) -> bool {
        self.held.get(topic).map_or(sequence >= self.next, |held| held.is_on_trial && sequence >= held.from)
    }

    /// No earlier result is due.
    pub fn first_due(&self) -> u64 {
        if self.live.is_sweeping { 0 } else { self.next }
    }

    pub fn has_held(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn held_from(&self, topic: &str) -> Option<u64> {
        self.held.get(topic).map(|held| held.from)
    }

    /// Each with the point from which it waits.
    pub fn held(&self) -> impl ExactSizeIterator<Item = (&str, u64)> + Clone {
        self.held.iter().map(|(topic, held)| (topic.as_str(), held.from))
    }

    pub fn set_held(&mut self, topic: &str, from: Option<u64>) {
        self.live.oldest_held = self.live.oldest_held.zip(from).map(|(oldest, from)| oldest.min(from));
        match from {
            Some(from) => self.held.insert(topic.into(), Held { from, is_on_trial: false }),
            None => self.held.remove(topic),
        };
    }

    /// No result on `topic` waits before `from` any more.
    pub fn advance(&mut self, topic: &str, from: u64) {
        self.held.get_mut(topic).into_iter().for_each(|held| held.from = from);
    }

    /// Lets the outbox see how far the held topics have come.
    pub fn review(&mut self) {
        self.live.oldest_held = None;
    }

    /// All held results are due again.
    pub fn begin_sweep(&mut self) {
        self.held.values_mut().for_each(|held| held.is_on_trial = true);
        self.live.is_sweeping = true;
    }

    /// Returns the topics on which nothing was refused.
    pub fn end_sweep(&mut self) -> Vec<String> {
        let on_trial = self.held.iter().filter(|(_, held)| held.is_on_trial).map(|(topic, _)| topic.clone());
        if std::mem::take(&mut self.live.is_sweeping) { on_trial.collect() } else { Vec::new() }
    }

    pub fn is_sweeping(&self) -> bool {
        self.live.is_sweeping
    }
}
