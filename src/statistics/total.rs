//! Count, sum and average, with Neumaier's compensation and without overflow.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Rules, Statistic, Takes, shared};
use crate::model::json::Json;

pub const AVERAGE: Statistic = Statistic::new("average");
pub const COUNT: Statistic = Statistic::new("count").taking(Takes::Presence);
pub const SUM: Statistic = Statistic::new("sum");

/// A power of two, so that scaling is exact, and large enough that no count of finite values overflows.
const SCALE: f64 = 18_446_744_073_709_551_616.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    count: u64,
    sum: f64,
    /// What rounding has taken from `sum`.
    compensation: f64,
    /// Whether both are held divided by `SCALE`.
    scaled: bool,
}

impl Accumulate for Total {
    const KIND: &str = "total";
    const STATISTICS: &[Statistic] = &[AVERAGE, COUNT, SUM];

    fn serves(statistic: Statistic, is_plain: bool) -> bool {
        statistic == COUNT || is_plain && Self::STATISTICS.contains(&statistic)
    }

    fn add(&mut self, entry: Entry<'_>, _: &Rules) {
        if let Some(value) = entry.value.as_f64() {
            self.add_sum(1, value);
        }
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        self.count += later.count;
        for part in [later.sum, later.compensation] {
            if later.scaled {
                self.scale();
                self.add_as_held(part);
            } else {
                self.add_sum(0, part);
            }
        }
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        if statistic == COUNT {
            return Json::whole(self.count);
        }
        Json::float(if statistic == SUM { self.sum() } else { self.average() })
    }

    fn share(&self) -> Json<'static> {
        shared::counted(self.count, &[self.sum, self.compensation, if self.scaled { SCALE } else { 1.0 }])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let (count, [sum, compensation, scale]) = shared::read_counted(json, None)?;
        let total = Total { count, sum, compensation, scaled: scale == SCALE };
        ((scale == 1.0 || total.scaled) && total.average().is_finite()).then_some(total)
    }

    fn count(&self) -> Option<u64> {
        Some(self.count)
    }
}

impl Total {
    /// Adds `count` values that add up to `sum`.
    pub fn add_sum(&mut self, count: u64, sum: f64) {
        self.count += count;
        if (self.sum + sum).abs() > f64::MAX / 2.0 {
            self.scale();
        }
        self.add_as_held(if self.scaled { sum / SCALE } else { sum });
    }

    /// Adds what the product's rounding loses too, so that the weighted average of equal values is that value.
    pub fn add_product(&mut self, value: f64, weight: f64) {
        let product = value * weight;
        self.add_sum(0, product);
        self.add_sum(0, value.mul_add(weight, -product));
    }

    fn scale(&mut self) {
        if !self.scaled {
            *self = Total { sum: self.sum / SCALE, compensation: self.compensation / SCALE, scaled: true, ..*self };
        }
    }

    fn add_as_held(&mut self, value: f64) {
        let sum = self.sum + value;
        self.compensation +=
            if self.sum.abs() >= value.abs() { self.sum - sum + value } else { value - sum + self.sum };
        self.sum = sum;
    }

    pub fn samples(&self) -> u64 {
        self.count
    }

    /// Infinite if it is too large to hold.
    pub fn sum(&self) -> f64 {
        self.unscaled(self.sum + self.compensation)
    }

    /// NaN while empty.
    pub fn average(&self) -> f64 {
        self.divided_by(self.count as f64)
    }

    pub fn divided_by(&self, divisor: f64) -> f64 {
        let rough = self.sum / divisor;
        // Dividing the remainder too makes the average of equal values that value.
        let remainder = (-rough).mul_add(divisor, self.sum) + self.compensation;
        self.unscaled(rough + remainder / divisor)
    }

    fn unscaled(&self, value: f64) -> f64 {
        if self.scaled { value * SCALE } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(values: impl IntoIterator<Item = f64>) -> Total {
        let mut total = Total::default();
        values.into_iter().for_each(|value| total.add_sum(1, value));
        total
    }

    #[test]
    fn the_average_of_equal_values_is_that_value() {
        for value in [0.1, 21.7, -1e-300, 1.5e308, f64::MAX, f64::MIN] {
            for count in 1..200 {
                assert_eq!(total(vec![value; count]).average(), value, "{count} times {value}");
            }
        }
    }

    #[test]
    fn cancellation_loses_nothing() {
        assert_eq!(total([1e16, 3.0, -1e16]).average(), 1.0);
        assert_eq!(total([1.5e308, 1.5e308, 5.0, -1.5e308, -1.5e308]).average(), 1.0);
    }
}
