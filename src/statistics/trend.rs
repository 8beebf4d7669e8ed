//! The slope of the least-squares line through the samples.
//!
//! Times and values count from the first sample's, so that neither offset costs precision.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Rules, Statistic, Takes, shared};
use crate::model::{json::Json, time::HOUR};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    count: u64,
    /// Each of these is a time in milliseconds, and a value.
    origin: (f64, f64),
    mean: (f64, f64),
    /// Sums over the deviations from the mean: of time by time, and of time by value.
    squares: f64,
    products: f64,
}

impl Accumulate for Trend {
    const KIND: &str = "trend";
    const STATISTICS: &[Statistic] = &[Statistic::new("slope").taking(Takes::TimedNumbers)];
    const FIXED_WEIGHT: u64 = 64;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        if let Some(origin) = entry.order.as_f64().zip(entry.value.as_f64()) {
            self.merge(&Trend { count: 1, origin, ..Trend::default() }, rules);
        }
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        if self.count == 0 {
            self.clone_from(later);
        } else if later.count > 0 {
            let time = later.origin.0 - self.origin.0 + later.mean.0 - self.mean.0;
            let value = later.origin.1 - self.origin.1 + later.mean.1 - self.mean.1;
            let (own, share) = (self.count as f64, later.count as f64 / (self.count + later.count) as f64);
            self.squares += later.squares + time * time * share * own;
            self.products += later.products + time * value * share * own;
            self.mean = (self.mean.0 + time * share, self.mean.1 + value * share);
            self.count += later.count;
        }
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        Json::float(self.products * HOUR as f64 / self.squares + 0.0)
    }

    fn share(&self) -> Json<'static> {
        let Trend { count, origin, mean, squares, products } = *self;
        shared::counted(count, &[origin.0, origin.1, mean.0, mean.1, squares, products])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        // Null is what has overflowed, and stays null.
        let (count, [time, value, mean_time, mean_value, squares, products]) =
            shared::read_counted(json, Some(f64::NAN))?;
        let trend = Trend { count, origin: (time, value), mean: (mean_time, mean_value), squares, products };
        (squares >= 0.0).then_some(trend)
    }

    fn count(&self) -> Option<u64> {
        Some(self.count)
    }
}
