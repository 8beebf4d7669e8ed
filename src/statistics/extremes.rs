//! The smallest and the largest of values of any type.

use serde::{Deserialize, Serialize};

use super::{
    Accumulate, Entry, Growth, Rules, Statistic,
    range::{MAX, MIN},
};
use crate::model::{
    json::Json,
    order::{Dialect, compare, compare_numbers, rank},
};

/// Null while empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extremes {
    min: Json<'static>,
    max: Json<'static>,
    gathered: u64,
    truncated: bool,
}

impl Accumulate for Extremes {
    const KIND: &str = "extremes";
    const STATISTICS: &[Statistic] = &[MIN, MAX];
    const GROWTH: Growth = Growth::WithText;
    const FIXED_WEIGHT: u64 = 96;

    fn add(&mut self, Entry { value, mut room, .. }: Entry<'_>, rules: &Rules) {
        if let (Json::Number(min), Json::Number(value), Json::Number(max)) = (&mut self.min, value, &mut self.max) {
            if compare_numbers(value, min).is_lt() {
                *min = value.clone();
            } else if compare_numbers(value, max).is_gt() {
                *max = value.clone();
            }
            return;
        }
        for (held, beyond) in [(&mut self.min, std::cmp::Ordering::Less), (&mut self.max, std::cmp::Ordering::Greater)]
        {
            let wins = match (value, &*held) {
                (Json::Null, _) => false,
                (_, Json::Null) => true,
                // Text counts only where there is no number.
                _ if rules.dialect == Dialect::Sensor && rank(value) != rank(held) => matches!(value, Json::Number(_)),
                _ => compare(value, held) == beyond,
            };
            if wins && value.heap_weight() > room.saturating_add(held.heap_weight()) {
                self.truncated = true;
            } else if wins {
                room = room.saturating_add(held.heap_weight()) - value.heap_weight();
                self.gathered = self.gathered + value.heap_weight() - held.heap_weight();
                *held = value.owned();
            }
        }
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        for value in [&later.min, &later.max] {
            self.add(Entry { value, order: &Json::Null, room: u64::MAX }, rules);
        }
        self.truncated |= later.truncated;
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        if statistic == MIN { self.min.clone() } else { self.max.clone() }
    }

    fn share(&self) -> Json<'static> {
        Json::Array(vec![self.min.clone(), self.max.clone()])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let [min @ Json::Number(_), max] = json.items()? else { return None };
        Some(Extremes { min: min.owned(), max: max.owned(), ..Extremes::default() })
    }

    fn gathered(&self) -> u64 {
        self.gathered
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }
}
