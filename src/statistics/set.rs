//! Each distinct value, in order of first appearance.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Growth, Rules, Statistic, Takes};
use crate::model::{json::Json, order::identity};

pub const ADD_TO_SET: Statistic = Statistic::new("add_to_set").taking(Takes::AllDistinct);

const ITEM_WEIGHT: u64 = 128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Set {
    /// From each value's identity to its text as it first came.
    items: IndexMap<String, String>,
    gathered: u64,
    truncated: bool,
}

impl Set {
    fn insert(&mut self, identity: String, text: impl FnOnce() -> String, room: u64, rules: &Rules) {
        if self.truncated || self.items.contains_key(&identity) {
            return;
        }
        let text = text();
        let weight = ITEM_WEIGHT + (identity.len() + text.len()) as u64;
        self.truncated = self.items.len() as u64 >= rules.max_values || weight > room;
        if !self.truncated {
            self.gathered += weight;
            self.items.insert(identity, text);
        }
    }
}

impl Accumulate for Set {
    const KIND: &str = "set";
    const STATISTICS: &[Statistic] = &[ADD_TO_SET];
    const GROWTH: Growth = Growth::WithSamples;
    const FIXED_WEIGHT: u64 = 96;

    fn add(&mut self, Entry { value, room, .. }: Entry<'_>, rules: &Rules) {
        self.insert(identity(value), || value.to_string(), room, rules);
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        later.items.iter().for_each(|(identity, text)| self.insert(identity.clone(), || text.clone(), u64::MAX, rules));
        self.truncated |= later.truncated;
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        Json::Array(self.items.values().map(|text| Json::parse_own(text).owned()).collect())
    }

    fn gathered(&self) -> u64 {
        self.gathered
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }
}
