//! The smallest and the largest value.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Rules, Statistic, Takes};
use crate::model::json::Json;

pub const MIN: Statistic = Statistic::new("min").taking(Takes::NumbersOrText);
pub const MAX: Statistic = Statistic::new("max").taking(Takes::NumbersOrText);

/// Infinite while empty, which a result shows as null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    min: f64,
    max: f64,
}

impl Default for Range {
    fn default() -> Self {
        Range { min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Accumulate for Range {
    const KIND: &str = "range";
    const STATISTICS: &[Statistic] = &[MIN, MAX];

    fn serves(statistic: Statistic, is_plain: bool) -> bool {
        is_plain && Self::STATISTICS.contains(&statistic)
    }

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        if let Some(value) = entry.value.as_f64() {
            self.merge(&Range { min: value, max: value }, rules);
        }
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        // `f64::min` may pick either of 0 and -0, and a replayed result must have the same bytes.
        if later.min < self.min {
            self.min = later.min;
        }
        if later.max > self.max {
            self.max = later.max;
        }
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        Json::float(if statistic == MIN { self.min } else { self.max })
    }

    fn share(&self) -> Json<'static> {
        Json::Array(vec![Json::float(self.min), Json::float(self.max)])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let [min, max] = json.items()? else { return None };
        Some(Range { min: min.as_f64()?, max: max.as_f64()? }).filter(|range| range.min <= range.max)
    }
}
