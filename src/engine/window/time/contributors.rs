//! In a roll-up: which producers have given results to each window, so that one that is missing shows.

use std::collections::{BTreeMap, BTreeSet};

use crate::{engine::budget::Budget, model::time::Timestamp};

const PRODUCER_WEIGHT: u64 = 24;
const WINDOW_WEIGHT: u64 = 144;

/// How many producers have given results to the window that closed last, and to the next.
#[derive(Clone, Copy, Default)]
pub struct Contributions {
    pub previous: u64,
    pub so_far: u64,
}

/// By the end of their window.
#[derive(Clone, Default)]
pub struct Contributors(pub BTreeMap<Timestamp, BTreeSet<u64>>);

impl Contributors {
    pub fn note(&mut self, producer: u64, end: Timestamp, budget: &mut Budget) {
        let weight = match self.0.get(&end) {
            Some(producers) if producers.contains(&producer) => return,
            Some(_) => PRODUCER_WEIGHT,
            None => PRODUCER_WEIGHT + WINDOW_WEIGHT,
        };
        if budget.require(weight, "a producer").is_ok() {
            self.0.entry(end).or_default().insert(producer);
        }
    }

    /// Whether a producer of the window that ends at `start` has given nothing to the one that ends at `end`.
    pub fn lack_any(&self, start: Timestamp, end: Timestamp) -> bool {
        self.0.get(&start).is_some_and(|before| self.0.get(&end).is_none_or(|now| !before.is_subset(now)))
    }

    pub fn count(&self, end: Timestamp) -> u64 {
        self.0.get(&end).map_or(0, |producers| producers.len() as u64)
    }

    pub fn forget_before(&mut self, end: Timestamp, budget: &mut Budget) {
        while let Some(window) = self.0.first_entry().filter(|window| *window.key() < end) {
            budget.release(weight(&window.remove()));
        }
    }

    pub fn weight(&self) -> u64 {
        self.0.values().map(weight).sum()
    }
}

fn weight(producers: &BTreeSet<u64>) -> u64 {
    WINDOW_WEIGHT + producers.len() as u64 * PRODUCER_WEIGHT
}
