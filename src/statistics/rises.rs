//! The sum of a counter's rises.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Feeding, Rules, Statistic, total::Total};
use crate::model::json::Json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rises(Total);

impl Accumulate for Rises {
    const KIND: &str = "rises";
    const STATISTICS: &[Statistic] = &[Statistic::new("increase").fed(Feeding::Rises)];

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        self.0.add(entry, rules);
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.0.merge(&later.0, rules);
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        // A field that an edit has added may have had a rise taken back that it never got.
        Json::float(self.0.sum().max(0.0))
    }
}
