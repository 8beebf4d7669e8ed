//! What other aggregates' results said of themselves, and in a roll-up which they were, so that a repeat counts once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Rules, Statistic};
use crate::model::json::Json;

const ID_WEIGHT: u64 = 24;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins {
    pub ids: BTreeSet<u64>,
    pub partial: bool,
    pub truncated: bool,
}

impl Accumulate for Origins {
    const KIND: &str = "origins";
    const STATISTICS: &[Statistic] = &[];
    const FIXED_WEIGHT: u64 = 144;

    /// An entry stands for a partial result.
    fn add(&mut self, _: Entry<'_>, _: &Rules) {
        self.partial = true;
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        self.ids.extend(&later.ids);
        self.partial |= later.partial;
        self.truncated |= later.truncated;
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        Json::Null
    }

    fn gathered(&self) -> u64 {
        self.ids.len() as u64 * ID_WEIGHT
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }
}
