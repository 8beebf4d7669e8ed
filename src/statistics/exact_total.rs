//! A sum and average in which integers stay exact, as order numbers and byte counts need.

use serde::{Deserialize, Serialize};

use super::{
    Accumulate, Entry, Rules, Statistic,
    total::{AVERAGE, SUM, Total},
};
use crate::model::json::Json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExactTotal {
    whole_count: u64,
    whole_sum: i128,
    fractions: Total,
}

impl Accumulate for ExactTotal {
    const KIND: &str = "exact_total";
    const STATISTICS: &[Statistic] = &[AVERAGE, SUM];
    const FIXED_WEIGHT: u64 = 80;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        match entry.value {
            Json::Number(number) if !number.is_f64() => {
                self.whole_count += 1;
                self.whole_sum += number.as_i128().unwrap_or_default();
            }
            _ => self.fractions.add(entry, rules),
        }
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.whole_count += later.whole_count;
        self.whole_sum += later.whole_sum;
        self.fractions.merge(&later.fractions, rules);
    }

    fn read(&self, statistic: Statistic, rules: &Rules) -> Json<'static> {
        match i64::try_from(self.whole_sum) {
            Ok(sum) if statistic == SUM && self.fractions.samples() == 0 => Json::whole(sum),
            _ => self.rounded().read(statistic, rules),
        }
    }

    fn share(&self) -> Json<'static> {
        self.rounded().share()
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        Some(ExactTotal { fractions: Total::from_shared(json)?, ..ExactTotal::default() })
    }
}

impl ExactTotal {
    fn rounded(&self) -> Total {
        let (mut total, rounded) = (self.fractions.clone(), self.whole_sum as f64);
        total.add_sum(self.whole_count, rounded);
        total.add_sum(0, (self.whole_sum - rounded as i128) as f64);
        total
    }
}
