//! The first or the last value in some order, with ties going by arrival.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Growth, Rules, Statistic, Takes};
use crate::model::{json::Json, order::compare_keys};

pub const FIRST: Statistic = Statistic::new("first").taking(Takes::OneInOrder);
pub const LAST: Statistic = Statistic::new("last").taking(Takes::OneInOrder);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// Its place in the order, and the value.
    held: Option<(Json<'static>, Json<'static>)>,
    gathered: u64,
    truncated: bool,
}

impl Accumulate for End {
    const KIND: &str = "end";
    const STATISTICS: &[Statistic] = &[FIRST, LAST];
    const GROWTH: Growth = Growth::WithText;
    const FIXED_WEIGHT: u64 = 96;

    fn add(&mut self, Entry { value, order, room }: Entry<'_>, rules: &Rules) {
        let is_earlier = |(held, _): &(Json<'_>, _)| compare_keys(order, held, &rules.descending).is_lt();
        if self.held.as_ref().is_some_and(|held| is_earlier(held) != (rules.variant == Some(FIRST))) {
            return;
        }
        // A value with no room reads as null, which is truer than the one before it.
        let weight = order.heap_weight() + value.heap_weight();
        self.truncated = weight > room.saturating_add(self.gathered);
        if self.truncated {
            self.held.get_or_insert_default().1 = Json::Null;
        } else {
            (self.held, self.gathered) = (Some((order.owned(), value.owned())), weight);
        }
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        let was_truncated = self.truncated;
        if let Some((order, value)) = &later.held {
            self.add(Entry { value, order, room: u64::MAX }, rules);
        }
        self.truncated = was_truncated || later.truncated;
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        self.held.as_ref().map(|(_, value)| value.clone()).unwrap_or_default()
    }

    fn reorder(&mut self, order: &Json<'_>) {
        self.held.iter_mut().for_each(|(held, _)| *held = order.owned());
    }

    fn gathered(&self) -> u64 {
        self.gathered
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }

    fn share(&self) -> Json<'static> {
        Json::Array(self.held.iter().flat_map(|(time, value)| [time.clone(), value.clone()]).collect())
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let [time, value] = json.items()? else { return None };
        Some(End { held: Some((Json::Number(time.as_i64()?.into()), Json::float(value.as_f64()?))), ..End::default() })
    }
}
