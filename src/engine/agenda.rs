//! A time for each aggregate, so that the earliest is found without asking them all.

use std::collections::BTreeSet;

use crate::model::time::Timestamp;

pub struct Agenda {
    /// By position in the plan.
    times: Vec<Option<Timestamp>>,
    in_order: BTreeSet<(Timestamp, usize)>,
}

impl Agenda {
    pub fn new(aggregates: usize) -> Self {
        Agenda { times: vec![None; aggregates], in_order: BTreeSet::new() }
    }

    pub fn set(&mut self, index: usize, time: Option<Timestamp>) {
        let before = std::mem::replace(&mut self.times[index], time);
        if before != time {
            before.into_iter().for_each(|before| _ = self.in_order.remove(&(before, index)));
            self.in_order.extend(time.map(|time| (time, index)));
        }
    }

    pub fn first(&self) -> Option<(Timestamp, usize)> {
        self.in_order.first().copied()
    }

    /// Earliest first.
    pub fn iter(&self) -> impl Iterator<Item = (Timestamp, usize)> {
        self.in_order.iter().copied()
    }
}
