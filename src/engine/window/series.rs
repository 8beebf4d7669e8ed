//! One group's samples in time mode, in a pane for each open window.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Context;
use crate::{
    engine::{
        key::Key,
        last::Last,
        sample::Sample,
        shape::{Row, Shaper},
        statistics::Cell,
    },
    model::{
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
};

/// A pane without its accumulators and kept properties.
pub const PANE_WEIGHT: u64 = 112;

/// What all series of an aggregate have in common.
pub struct Rules {
    /// For how long after its last sample a group gives empty windows, if it does.
    pub empty_for: Option<Millis>,
    /// So many panes are charged with the group itself.
    pub reserved_panes: usize,
    pub pane_weight: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pane {
    end: Timestamp,
    cell: Cell,
    last: Last,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// In order of their ends.
    panes: SmallVec<[Pane; 1]>,
    /// Where the group stands on the agenda.
    pub due: Option<Timestamp>,
    /// From the latest closed pane, for the empty windows after it.
    before: Last,
}

impl Series {
    pub fn add(
        &mut self,
        sample: Sample<'_>,
        end: Timestamp,
        rules: &Rules,
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let index = match self.panes.binary_search_by_key(&end, |pane| pane.end) {
            Ok(index) => index,
            Err(index) => {
                if self.panes.len() >= rules.reserved_panes {
                    context.budget.require(rules.pane_weight, "another open window")?;
                }
                let cell = context.calculator.empty().clone();
                self.panes.insert(index, Pane { end, cell, last: Last::starting_at(sample.time) });
                index
            }
        };
        if self.due.is_none_or(|due| due >= end) {
            // No empty window comes before this one.
            self.before.clear(context.budget);
        }
        let pane = &mut self.panes[index];
        context.calculator.add(&mut pane.cell, sample.inputs, context.budget);
        pane.last.replace(sample.time, sample.about, context.budget);
        Ok(())
    }

    /// Whether it has a sample in the window that is to close at `end`.
    pub fn holds(&self, end: Timestamp) -> bool {
        self.panes.first().is_some_and(|pane| pane.end == end)
    }

    pub fn last_end(&self) -> Option<Timestamp> {
        self.panes.last().map(|pane| pane.end)
    }

    pub fn close(
        &mut self,
        key: &Key,
        end: Timestamp,
        rules: &Rules,
        shaper: &mut Shaper<'_>,
        context: &mut Context<'_>,
    ) {
        if !self.holds(end) {
            return shaper.take(Row { key, cell: context.calculator.empty(), last: &self.before }, context);
        }
        let pane = self.panes.remove(0);
        shaper.take(Row { key, cell: &pane.cell, last: &pane.last }, context);
        self.before.clear(context.budget);
        self.before = pane.last;
        context.budget.release(pane.cell.gathered());
        if self.panes.len() >= rules.reserved_panes {
            context.budget.release(rules.pane_weight);
        }
        if self.panes.capacity() > 2 * (self.panes.len() + rules.reserved_panes) {
            self.panes.shrink_to_fit();
        }
    }

    /// The first end, from `next_end` on, at which the group has a result.
    pub fn next_visit(&self, next_end: Timestamp, rules: &Rules) -> Option<Timestamp> {
        let empty = rules.empty_for.filter(|time| next_end <= self.before.time + time).map(|_| next_end);
        empty.into_iter().chain(self.panes.first().map(|pane| pane.end)).min()
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.before.time += step;
    }

    /// What it has charged beyond the group's own weight.
    pub fn weight(&self, rules: &Rules) -> u64 {
        let extra_panes = self.panes.len().saturating_sub(rules.reserved_panes) as u64;
        extra_panes * rules.pane_weight
            + self.before.weight()
            + self.panes.iter().map(|pane| pane.last.weight() + pane.cell.gathered()).sum::<u64>()
    }
}
