//! How far a destination has come in the outbox.
//!
//! It has had all results before one point, except on the topics that it refuses. Those wait where they are, each topic
//! from a point of its own, while the others pass.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// It is stored as it is here.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    pub next: u64,
    held: BTreeMap<String, Held>,
    /// How many results before `next` are held. `None` if they have to be counted.
    #[serde(skip)]
    pub held_results: Option<u64>,
    /// Whether any topic is on trial.
    #[serde(skip)]
    is_sweeping: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Held {
    /// No earlier result on the topic waits.
    from: u64,
    /// Its results are being sent again, until one is refused.
    #[serde(skip)]
    is_on_trial: bool,
}

impl Place {
    pub fn at(next: u64) -> Self {
        Place { next, ..Place::default() }
    }

    /// No earlier result waits.
    pub fn oldest(&self) -> u64 {
        self.held.values().map(|held| held.from).fold(self.next, u64::min)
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
        if self.is_sweeping { 0 } else { self.next }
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
        match from {
            Some(from) => self.held.insert(topic.into(), Held { from, is_on_trial: false }),
            None => self.held.remove(topic),
        };
    }

    /// No result on `topic` waits before `from` any more.
    pub fn advance(&mut self, topic: &str, from: u64) {
        self.held.get_mut(topic).into_iter().for_each(|held| held.from = from);
    }

    /// All held results are due again.
    pub fn begin_sweep(&mut self) {
        self.held.values_mut().for_each(|held| held.is_on_trial = true);
        self.is_sweeping = true;
    }

    /// Returns the topics on which nothing was refused.
    pub fn end_sweep(&mut self) -> Vec<String> {
        let on_trial = self.held.iter().filter(|(_, held)| held.is_on_trial).map(|(topic, _)| topic.clone());
        if std::mem::take(&mut self.is_sweeping) { on_trial.collect() } else { Vec::new() }
    }

    pub fn is_sweeping(&self) -> bool {
        self.is_sweeping
    }
}
