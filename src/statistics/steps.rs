//! The sums of a gauge's upward and downward steps.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Feeding, Rules, Statistic, total::Total};
use crate::model::json::Json;

const RISES: Statistic = Statistic::new("rises").fed(Feeding::Steps);
const FALLS: Statistic = Statistic::new("falls").fed(Feeding::Steps);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    up: Total,
    down: Total,
}

impl Accumulate for Steps {
    const KIND: &str = "steps";
    const STATISTICS: &[Statistic] = &[RISES, FALLS];
    const FIXED_WEIGHT: u64 = 80;

    fn add(&mut self, entry: Entry<'_>, _: &Rules) {
        if let Some(step) = entry.value.as_f64() {
            (if step < 0.0 { &mut self.down } else { &mut self.up }).add_sum(1, step.abs());
        }
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.up.merge(&later.up, rules);
        self.down.merge(&later.down, rules);
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        Json::float(if statistic == RISES { self.up.sum() } else { self.down.sum() })
    }
}
