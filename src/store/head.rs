//! The first section of a checkpoint: all that is needed to make sense of the others, and of the journal.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{place::Place, routes::Routes};
use crate::{
    plan::{Aggregate, Plan},
    snapshot,
};

pub const SECTION: &str = "head";

/// An id that no other state folder or replay has.
pub fn new_producer() -> u64 {
    getrandom::u64().expect("the operating system has random numbers")
}

pub fn section_of(aggregate: &str) -> String {
    format!("aggregate {aggregate}")
}

/// It is stored as it is here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    /// Names the journal that follows.
    pub generation: u64,
    /// Drawn at random for a new state folder.
    pub producer: u64,
    pub filters: Vec<String>,
    pub stale_filters: Vec<String>,
}

impl Head {
    pub fn new(plan: &Plan) -> Self {
        Head { generation: 0, producer: new_producer(), filters: plan.subscriptions(), stale_filters: Vec::new() }
    }

    pub fn adopt(&mut self, plan: &Plan) {
        for filter in std::mem::replace(&mut self.filters, plan.subscriptions()) {
            self.stale_filters.extend(Some(filter).filter(|filter| !self.stale_filters.contains(filter)));
        }
        self.stale_filters.retain(|filter| !self.filters.contains(filter));
    }
}

/// The section as it was read, whatever its format.
pub struct Opening {
    pub head: Head,
    /// The sequence numbers of the results in the outbox.
    pub waiting: Range<u64>,
    pub places: (Vec<Place>, Routes),
    pub clock: snapshot::Clock,
    pub limits: snapshot::Limits,
    /// What the state was made under, and the journal is to be replayed under. `None` is one that makes no sense.
    pub aggregates: Vec<Option<Aggregate>>,
}

impl Opening {
    pub fn plan(&self) -> Plan {
        let snapshot::Limits { max_payload_bytes, max_memory_bytes } = self.limits;
        Plan { aggregates: self.aggregates.iter().flatten().cloned().collect(), max_payload_bytes, max_memory_bytes }
    }
}
