//! What a pipeline keeps for each window as a whole, apart from its groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    /// For each open window that a message has fallen in: how many documents each `$limit` has let through.
    pub passed: BTreeMap<Timestamp, Vec<u64>>,
    /// The next end that gives a result even with no rows.
    pub due: Option<Timestamp>,
    /// The time of the newest message, or of the start.
    pub last_heard: Option<Timestamp>,
}

impl Pulse {
    pub fn next_end(&self) -> Option<Timestamp> {
        self.passed.keys().next().copied().into_iter().chain(self.due).min()
    }
}
