//! Variance and standard deviation of a sample, and the root of the mean square.
//!
//! It is worked out at twice a double's precision, so that neither a large offset nor the order of merging shows in the
//! result.

use serde::{Deserialize, Serialize};
use twofloat::TwoFloat;

use super::{Accumulate, Entry, Rules, Statistic, shared};
use crate::model::json::Json;

pub const STDDEV: Statistic = Statistic::new("stddev");
/// Its argument is what is taken off the count.
pub const STDDEV_OF_POPULATION: Statistic = STDDEV.with(0.0);
const RMS: Statistic = Statistic::new("rms");
const VARIANCE: Statistic = Statistic::new("variance");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    count: u64,
    /// Each is the sum of its two parts.
    mean: (f64, f64),
    squared_deviations: (f64, f64),
}

fn wide((high, low): (f64, f64)) -> TwoFloat {
    TwoFloat::new_add(high, low)
}

impl Accumulate for Spread {
    const KIND: &str = "spread";
    const STATISTICS: &[Statistic] = &[STDDEV, VARIANCE, RMS];
    const FIXED_WEIGHT: u64 = 48;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        if let Some(value) = entry.value.as_f64() {
            self.merge(&Spread { count: 1, mean: (value, 0.0), ..Spread::default() }, rules);
        }
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        if self.count == 0 {
            self.clone_from(later);
        } else if later.count > 0 {
            let (own, count) = (self.count as f64, self.count + later.count);
            let difference = wide(later.mean) - wide(self.mean);
            let shift = difference * later.count as f64 / count as f64;
            let squares = wide(self.squared_deviations) + wide(later.squared_deviations) + difference * shift * own;
            *self = Spread { count, mean: (wide(self.mean) + shift).into(), squared_deviations: squares.into() };
        }
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        if statistic == RMS {
            let deviation = (wide(self.squared_deviations) / self.count as f64).hi().sqrt();
            return Json::float(libm::hypot(self.mean.0, deviation));
        }
        let divisor = self.count as f64 - statistic.argument.unwrap_or(1.0);
        if divisor < 1.0 {
            return Json::Null;
        }
        let variance = (wide(self.squared_deviations) / divisor).hi();
        Json::float(if statistic == VARIANCE { variance } else { variance.sqrt() })
    }

    fn share(&self) -> Json<'static> {
        shared::counted(self.count, &[self.mean.0, self.mean.1, self.squared_deviations.0, self.squared_deviations.1])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        // Null is a spread that overflowed, and stays null.
        let (count, [mean, mean_rest, squares, squares_rest]) = shared::read_counted(json, Some(f64::NAN))?;
        let spread = Spread { count, mean: (mean, mean_rest), squared_deviations: (squares, squares_rest) };
        (!(squares + squares_rest).is_sign_negative() || squares.is_nan()).then_some(spread)
    }

    fn count(&self) -> Option<u64> {
        Some(self.count)
    }
}
