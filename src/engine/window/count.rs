//! Count mode: a result for every so many samples of a group, in order of arrival.

use std::io;

use serde::{Deserialize, Serialize};

use super::Context;
use crate::{
    engine::{
        Loader, Saver,
        budget::Budget,
        group::{GroupId, Groups, Limits},
        key::Key,
        last::Last,
        sample::{Content, Sample},
        shape::{Row, Shaper, Span},
        statistics::{Cell, Tracks},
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
    #[serde(default)]
    tracks: Tracks,
}

pub struct Batches {
    size: u64,
    has_own_time: bool,
    /// Silence is measured by arrival, whatever time the samples carry.
    gateway_time: Timestamp,
    groups: Groups<Batch>,
}

impl Batches {
    pub fn new(size: u64, has_own_time: bool, limits: Limits) -> Self {
        Batches { size, has_own_time, gateway_time: 0, groups: Groups::new(limits) }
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
        if let Content::Inputs(inputs) = sample.content {
            context.calculator.add(&mut batch.cell, inputs, context.budget);
            // Arrivals are in order whatever the gateway's clock does.
            let time = if self.has_own_time { sample.time } else { 0 };
            batch.tracks.add(context.calculator, inputs, time, 0, &mut batch.cell, context.budget);
        }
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
            budget.release(batch.cell.gathered());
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

    pub fn end_step(&mut self, from: Timestamp, to: Timestamp, _: &mut Budget) {
        self.groups.shift_time(to - from);
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        self.groups.save(saver)
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        self.groups.load(loader)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.groups.iter().map(|(_, group)| &group.key)
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(|batch| batch.last.weight() + batch.cell.gathered())
    }

    pub fn unfinished_samples(&self) -> u64 {
        self.groups.iter().map(|(_, group)| group.state.samples).sum()
    }

    fn publish(&mut self, id: GroupId, partial: bool, context: &mut Context<'_>) {
        let group = &mut self.groups[id];
        let batch = &mut group.state;
        let mut shaper = Shaper::new(
            Span { start: batch.first_time, end: batch.last_time, partial, is_open: false, cut_at: None },
            context,
        );
        shaper.take(Row { key: &group.key, cell: &batch.cell, last: &batch.last, is_whole: true }, context);
        context.budget.release(std::mem::take(&mut batch.cell).gathered());
        batch.samples = 0;
    }
}
