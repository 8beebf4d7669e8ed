//! Count mode: a result for every so many samples of a group, in order of arrival.

use serde::{Deserialize, Serialize};

use super::Context;
use crate::{
    engine::{
        budget::Budget,
        group::{GroupId, Groups, Limits},
        last::Last,
        sample::Sample,
        shape::{Row, Span},
        statistics::Cell,
    },
    model::{outcome::Rejection, time::Timestamp},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    samples: u64,
    first_time: Timestamp,
    last_time: Timestamp,
    cell: Cell,
    last: Last,
}

pub struct Batches {
    size: u64,
    /// Silence is measured by arrival, whatever time the samples carry.
    gateway_time: Timestamp,
    pub groups: Groups<Batch>,
}

impl Batches {
    pub fn new(size: u64, limits: Limits) -> Self {
        Batches { size, gateway_time: 0, groups: Groups::new(limits) }
    }

    pub fn run_to(&mut self, time: Timestamp) {
        self.gateway_time = time;
    }

    pub fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<(), Rejection> {
        let id = match self.groups.find(sample.key) {
            Some(id) => id,
            None => self.groups.admit(sample.key, self.gateway_time, sample.about.len() as u64, context.budget)?,
        };
        let group = &mut self.groups[id];
        group.last_seen = self.gateway_time;
        let batch = &mut group.state;
        if batch.samples == 0 {
            batch.first_time = sample.time;
            batch.cell = context.calculator.empty().clone();
        }
        batch.samples += 1;
        batch.last_time = sample.time;
        batch.cell.add(sample.value);
        batch.last.replace(sample.time, sample.about, context.budget);
        if batch.samples >= self.size {
            self.publish(id, false, context);
        }
        Ok(())
    }

    /// Returns the number of samples that went with the forgotten groups.
    pub fn forget_silent(&mut self, budget: &mut Budget) -> u64 {
        let mut samples = 0;
        while let Some(mut batch) = self.groups.pop_silent(self.gateway_time, |_| None, budget) {
            batch.last.clear(budget);
            samples += batch.samples;
        }
        samples
    }

    pub fn cut_short(&mut self, context: &mut Context<'_>) {
        let mut ids = self.groups.ids();
        ids.retain(|&id| self.groups[id].state.samples > 0);
        self.groups.sort(&mut ids);
        ids.sort_by_key(|&id| self.groups[id].state.last_time);
        ids.into_iter().for_each(|id| self.publish(id, true, context));
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(|batch| batch.last.weight())
    }

    pub fn unfinished_samples(&self) -> u64 {
        self.groups.iter().map(|(_, group)| group.state.samples).sum()
    }

    fn publish(&mut self, id: GroupId, partial: bool, context: &mut Context<'_>) {
        let group = &mut self.groups[id];
        let batch = &mut group.state;
        let shaper = context.shaper(Span { start: batch.first_time, end: batch.last_time, partial });
        shaper.publish(Row { key: &group.key, cell: &batch.cell, last: &batch.last }, context.sink);
        batch.samples = 0;
    }
}
