//! The area under a value that holds until the next: the time-weighted average and the integral.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Feeding, Rules, Statistic, Stretch, total::Total};
use crate::model::{
    json::Json,
    time::{HOUR, Millis},
};

const TIME_WEIGHTED_AVERAGE: Statistic = Statistic::new("time_weighted_average").fed(Feeding::Holds);
const INTEGRAL: Statistic = Statistic::new("integral").fed(Feeding::Holds);

/// A power of two, so that dividing by it is exact. No value overflows in so long a time.
const UNIT_MILLIS: f64 = (1 << 28) as f64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Area {
    /// In value times `UNIT_MILLIS`.
    area: Total,
    /// The time for which a value was known.
    covered: Millis,
    stale: bool,
}

impl Accumulate for Area {
    const KIND: &str = "area";
    const STATISTICS: &[Statistic] = &[TIME_WEIGHTED_AVERAGE, INTEGRAL];
    const FIXED_WEIGHT: u64 = 96;

    fn hold(&mut self, Stretch { value, length, ran_out }: Stretch) {
        let units = length as f64 / UNIT_MILLIS;
        let pieces = if (value * units).is_finite() { 1.0 } else { units.abs().ceil() };
        (0..pieces as u32).for_each(|_| self.area.add_sum(0, value * (units / pieces)));
        self.covered += length;
        self.stale |= ran_out;
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.area.merge(&later.area, rules);
        self.covered += later.covered;
        self.stale |= later.stale;
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        let time = if statistic == INTEGRAL { HOUR } else { self.covered };
        if self.covered > 0 { Json::float(self.area.divided_by(time as f64 / UNIT_MILLIS)) } else { Json::Null }
    }

    fn is_stale(&self) -> bool {
        self.stale
    }
}
