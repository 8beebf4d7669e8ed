//! The smallest and the largest value.

use serde::{Deserialize, Serialize};

/// Infinite while empty, which a result shows as null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub min: f64,
    pub max: f64,
}

impl Default for Range {
    fn default() -> Self {
        Range { min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Range {
    pub fn add(&mut self, value: f64) {
        // `f64::min` may pick either of 0 and -0, and a replayed result must have the same bytes.
        if value < self.min {
            self.min = value;
        }
        if value > self.max {
            self.max = value;
        }
    }
}
