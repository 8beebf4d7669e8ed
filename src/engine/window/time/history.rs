//! A group's closed panes that still belong to an open window.
//!
//! A sliding window is two stacks, so that each pane is merged a fixed number of times however long the window is: new
//! panes go on one stack with a running total; when the oldest must leave, they all move to the other, each merged with
//! all that are newer. A window with progress results needs only the running total.

use std::io;

use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell},
    },
    model::time::{Millis, Timestamp},
    snapshot,
};

#[derive(Default)]
pub struct History {
    /// By end, the oldest last. Each includes those before it in the list.
    leaving: Vec<(Timestamp, Cell)>,
    /// By end, the newest last.
    entering: Vec<(Timestamp, Cell)>,
    /// The total of `entering`, or of all panes of the window that ends at this time.
    running: Option<(Timestamp, Cell)>,
    /// A pane with this end had no room, so windows that hold it are truncated.
    lost: Option<Timestamp>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.leaving.is_empty() && self.entering.is_empty() && self.running.is_none()
    }

    /// The end of the window whose progress is held.
    pub fn window_end(&self) -> Option<Timestamp> {
        self.so_far().and(self.running.as_ref().map(|(end, _)| *end))
    }

    pub fn so_far(&self) -> Option<&Cell> {
        self.running.as_ref().filter(|_| self.entering.is_empty()).map(|(_, cell)| cell)
    }

    /// Adds a pane to the window that ends at `window_end`.
    pub fn accumulate(&mut self, window_end: Timestamp, cell: &Cell, calculator: &Calculator, budget: &mut Budget) {
        let (_, total) = self.running.get_or_insert_with(|| (window_end, calculator.empty().clone()));
        calculator.merge_charging(total, cell, budget);
    }

    pub fn end_window(&mut self, budget: &mut Budget) {
        budget.release(self.running.take().map_or(0, |(_, cell)| cell.gathered()));
    }

    /// Adds a pane to a sliding window, if there is room.
    pub fn push(
        &mut self,
        end: Timestamp,
        mut cell: Cell,
        pane_weight: u64,
        calculator: &Calculator,
        budget: &mut Budget,
    ) {
        cell.forget_origins();
        if budget.require(pane_weight + cell.gathered(), "a pane").is_err() {
            self.lost = Some(end);
            return;
        }
        // Merged copies of what grows would take its memory many times over, so such panes are merged when read.
        if calculator.is_fixed_size() {
            self.accumulate(end, &cell, calculator, budget);
        }
        self.entering.push((end, cell));
    }

    /// The sliding window so far, and whether it is whole.
    pub fn total(&self, start: Timestamp, calculator: &Calculator) -> (Cell, bool) {
        let mut total = self.leaving.last().map_or(calculator.empty(), |(_, cell)| cell).clone();
        let newer = if self.running.is_some() { self.running.as_slice() } else { &self.entering };
        newer.iter().for_each(|(_, cell)| calculator.merge(&mut total, cell));
        (total, self.lost.is_none_or(|end| end <= start))
    }

    /// Drops the panes of a sliding window that end at or before `start`.
    pub fn drop_until(&mut self, start: Timestamp, pane_weight: u64, calculator: &Calculator, budget: &mut Budget) {
        let has_left = |(end, _): &(Timestamp, Cell)| *end <= start;
        while self.leaving.pop_if(|pane| has_left(pane)).is_some() {
            budget.release(pane_weight);
        }
        let gone = self.entering.partition_point(has_left);
        self.entering.drain(..gone).for_each(|(_, cell)| budget.release(pane_weight + cell.gathered()));
        if gone > 0 && self.running.take().is_some() {
            self.leaving = std::mem::take(&mut self.entering);
            self.leaving.reverse();
            for older in 1..self.leaving.len() {
                let (newer, older) = self.leaving.split_at_mut(older);
                calculator.merge(&mut older[0].1, &newer[newer.len() - 1].1);
            }
        }
        if self.leaving.capacity() > 4 * self.leaving.len() {
            self.leaving.shrink_to_fit();
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.leaving.iter().chain(&self.entering).chain(&self.running).map(|(_, cell)| cell)
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.panes_mut().for_each(|(end, _)| *end += step);
        self.lost = self.lost.map(|end| end + step);
    }

    /// Follows an edit. The budget is not told.
    pub fn carry(&mut self, carry: &Carry<'_>, slides: bool) {
        self.panes_mut().for_each(|(_, cell)| carry.cell(cell));
        // The fields may have become such as grow, or ceased to be. What has been merged stays so.
        if slides {
            self.running = None;
            for (end, cell) in self.entering.iter().filter(|_| carry.calculator.is_fixed_size()) {
                carry
                    .calculator
                    .merge(&mut self.running.get_or_insert_with(|| (*end, carry.calculator.empty().clone())).1, cell);
            }
        }
    }

    pub fn store(&self) -> snapshot::History {
        let store = |(end, cell): &(Timestamp, Cell)| (*end, cell.store());
        snapshot::History {
            leaving: self.leaving.iter().map(store).collect(),
            entering: self.entering.iter().map(store).collect(),
            running: self.running.as_ref().map(store),
            lost: self.lost,
        }
    }

    pub fn restore(stored: &snapshot::History, carry: &Carry<'_>) -> io::Result<Self> {
        let restore = |(end, cell): &(Timestamp, snapshot::Cell)| carry.restore_cell(cell).map(|cell| (*end, cell));
        Ok(History {
            leaving: stored.leaving.iter().map(restore).collect::<io::Result<_>>()?,
            entering: stored.entering.iter().map(restore).collect::<io::Result<_>>()?,
            running: stored.running.as_ref().map(restore).transpose()?,
            lost: stored.lost,
        })
    }

    fn panes_mut(&mut self) -> impl Iterator<Item = &mut (Timestamp, Cell)> {
        self.leaving.iter_mut().chain(&mut self.entering).chain(&mut self.running)
    }

    /// What it has charged to the budget.
    pub fn weight(&self, pane_weight: u64) -> u64 {
        let cells = self.entering.iter().chain(&self.running);
        (self.leaving.len() + self.entering.len()) as u64 * pane_weight
            + cells.map(|(_, cell)| cell.gathered()).sum::<u64>()
    }
}
