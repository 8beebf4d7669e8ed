//! Every value, or the first few in some order. Values are held as text.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Growth, Rules, Statistic, Takes};
use crate::model::{json::Json, order::compare_keys};

pub const PUSH: Statistic = Statistic::new("push").taking(Takes::AllInOrder);
/// A list of the first so many in order.
pub const TOP: Statistic = Statistic::new("top").taking(Takes::AllInOrder).with(1.0);

const ITEM_WEIGHT: u64 = 96;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    order: Json<'static>,
    text: Box<str>,
}

impl Item {
    fn weight(&self) -> u64 {
        ITEM_WEIGHT + self.order.heap_weight() + self.text.len() as u64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// Among those with the same order, by arrival.
    items: Vec<Item>,
    gathered: u64,
    truncated: bool,
}

/// How many are wanted, unless all are.
fn wanted(rules: &Rules) -> Option<u64> {
    rules.variant?.argument.map(|wanted| wanted as u64)
}

impl List {
    pub fn texts(&self, rules: &Rules) -> Vec<&str> {
        let mut items: Vec<&Item> = self.items.iter().collect();
        items.sort_by(|a, b| compare_keys(&a.order, &b.order, &rules.descending));
        items.into_iter().zip(0..wanted(rules).unwrap_or(u64::MAX)).map(|(item, _)| &*item.text).collect()
    }

    fn push(&mut self, item: impl FnOnce() -> Item, room: u64, rules: &Rules) {
        match wanted(rules) {
            // Thinning out only now and then keeps the cost of a value constant.
            Some(wanted) if self.items.len() as u64 >= 2 * wanted => {
                self.items.sort_by(|a, b| compare_keys(&a.order, &b.order, &rules.descending));
                self.gathered -= self.items.drain(wanted as usize..).map(|item| item.weight()).sum::<u64>();
            }
            Some(_) => {}
            _ if self.truncated || self.items.len() as u64 >= rules.max_values => return self.truncated = true,
            _ => {}
        }
        let item = item();
        if item.weight() > room {
            return self.truncated = true;
        }
        self.gathered += item.weight();
        self.items.push(item);
    }
}

impl Accumulate for List {
    const KIND: &str = "list";
    const STATISTICS: &[Statistic] = &[PUSH, TOP];
    const GROWTH: Growth = Growth::WithSamples;
    const FIXED_WEIGHT: u64 = 48;

    fn add(&mut self, Entry { value, order, room }: Entry<'_>, rules: &Rules) {
        self.push(|| Item { order: order.owned(), text: value.to_string().into() }, room, rules);
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        later.items.iter().for_each(|item| self.push(|| item.clone(), u64::MAX, rules));
        self.truncated |= later.truncated;
    }

    fn read(&self, _: Statistic, rules: &Rules) -> Json<'static> {
        Json::Array(self.texts(rules).into_iter().map(|text| Json::parse_own(text).owned()).collect())
    }

    fn gathered(&self) -> u64 {
        self.gathered
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }
}
