//! The averages that take a `weight`.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Gives, Rules, Statistic, Takes, angles, total::Total};
use crate::model::json::Json;

pub const WEIGHTED_AVERAGE: Statistic = Statistic::new("weighted average").taking(Takes::WeightedNumbers);
pub const WEIGHTED_DIRECTION: Statistic =
    Statistic::new("weighted circular_average").taking(Takes::WeightedNumbers).giving(Gives::Degrees);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weighted {
    weights: Total,
    /// Each times its weight: the values, or their sines and cosines.
    parts: [Total; 2],
}

impl Accumulate for Weighted {
    const KIND: &str = "weighted";
    const STATISTICS: &[Statistic] = &[WEIGHTED_AVERAGE, WEIGHTED_DIRECTION];
    const FIXED_WEIGHT: u64 = 112;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        let weight = entry.order.as_f64().filter(|weight| *weight >= 0.0);
        let Some((value, weight)) = entry.value.as_f64().zip(weight) else { return };
        let parts = if rules.variant == Some(WEIGHTED_DIRECTION) { angles::vector(value) } else { (value, 0.0) };
        self.weights.add_sum(1, weight);
        self.parts[0].add_product(parts.0, weight);
        self.parts[1].add_product(parts.1, weight);
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.weights.merge(&later.weights, rules);
        self.parts.iter_mut().zip(&later.parts).for_each(|(own, later)| own.merge(later, rules));
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        let [first, second] = self.parts.each_ref().map(|part| part.divided_by(self.weights.sum()));
        if statistic == WEIGHTED_DIRECTION { angles::direction(first, second) } else { Json::float(first) }
    }
}
