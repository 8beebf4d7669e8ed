//! What the statistics that depend on order carry from window to window: a group's held values and counters, and the
//! samples that still wait for earlier ones.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Accumulator, Calculator, Cell, Entry, Input, area::Hold, calculator::Slot, counter::Counter};
use crate::{
    engine::budget::Budget,
    model::{
        json::Json,
        time::{Millis, Timestamp},
    },
};

pub const TRACK_WEIGHT: u64 = 256;
const WAITING_WEIGHT: u64 = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Track {
    /// In order of time.
    waiting: VecDeque<(Timestamp, f64)>,
    /// A sample before this is too late to be sorted in.
    open_from: Option<Timestamp>,
    hold: Option<Hold>,
    /// The area before this has been booked.
    settled_to: Option<Timestamp>,
    counter: Counter,
}

/// One for each slot that depends on order, once the group has had a sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracks(Vec<Track>);

/// Finds the cell of the pane that a time falls in.
pub trait Panes {
    fn cell_at(&mut self, time: Timestamp) -> Option<&mut Cell>;
}

impl Panes for Cell {
    fn cell_at(&mut self, _: Timestamp) -> Option<&mut Cell> {
        Some(self)
    }
}

impl Tracks {
    /// Sorts a sample in, and books those that no earlier one can overtake any more.
    pub fn add(
        &mut self,
        calculator: &Calculator,
        inputs: &[Input<'_>],
        time: Timestamp,
        grace: Millis,
        panes: &mut impl Panes,
        budget: &mut Budget,
    ) {
        self.0.resize_with(calculator.ordered().count(), Track::default);
        for (track, (index, slot)) in self.0.iter_mut().zip(calculator.ordered()) {
            let value = inputs[slot.value].get().and_then(Json::as_f64);
            let Some(value) = value.filter(|_| track.open_from <= Some(time)) else { continue };
            track.waiting.insert(track.waiting.partition_point(|(other, _)| *other <= time), (time, value));
            // Without room to wait, the oldest goes ahead.
            let oldest = track.waiting[0].0;
            let until = if budget.room() < WAITING_WEIGHT { oldest.max(time - grace) } else { time - grace };
            budget.charge(WAITING_WEIGHT);
            track.open_from = track.open_from.max(Some(until));
            track.book(until + 1, (index, slot), panes, budget);
        }
    }

    /// Books the samples before `end`, whose pane is about to close.
    pub fn book_before(
        &mut self,
        calculator: &Calculator,
        end: Timestamp,
        panes: &mut impl Panes,
        budget: &mut Budget,
    ) {
        self.0.iter_mut().zip(calculator.ordered()).for_each(|(track, slot)| track.book(end, slot, panes, budget));
    }

    /// Adds the held values to a pane that closes. It covers at most `from` to `to`.
    pub fn settle(&mut self, calculator: &Calculator, cell: &mut Cell, from: Timestamp, to: Timestamp) {
        for (track, (index, slot)) in self.0.iter_mut().zip(calculator.ordered()) {
            if let Accumulator::Area(area) = &mut cell.0[index] {
                let from = track.settled_to.replace(to).map_or(from, |settled| settled.max(from));
                track.hold = area.settle(track.hold, from, to, &slot.rules);
            }
        }
    }

    /// Whether a held value lasts into a pane that starts at `from`, or where the last one was settled.
    pub fn reach(&self, from: Timestamp, max_hold: Option<Millis>) -> bool {
        let reaches = |track: &Track| {
            track.hold.is_some_and(|hold| hold.runs_out_at(max_hold) > from.max(track.settled_to.unwrap_or(from)))
        };
        self.0.iter().any(reaches)
    }

    /// The clock has stepped, and nothing waits.
    pub fn shift_time(&mut self, step: Millis) {
        for track in &mut self.0 {
            let times =
                [track.open_from.as_mut(), track.settled_to.as_mut(), track.hold.as_mut().map(|hold| &mut hold.since)];
            times.into_iter().flatten().for_each(|time| *time += step);
        }
    }

    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.0.iter().map(|track| track.waiting.len() as u64 * WAITING_WEIGHT).sum()
    }
}

impl Track {
    fn book(&mut self, before: Timestamp, (index, slot): (usize, &Slot), panes: &mut impl Panes, budget: &mut Budget) {
        while let Some(&(time, value)) = self.waiting.front().filter(|(time, _)| *time < before) {
            self.waiting.pop_front();
            budget.release(WAITING_WEIGHT);
            self.open_from = self.open_from.max(Some(time));
            let Some(cell) = panes.cell_at(time) else { continue };
            let accumulator = &mut cell.0[index];
            let value = if matches!(accumulator, Accumulator::Area(_)) {
                value
            } else {
                self.counter.step(value, slot.rules.counter)
            };
            accumulator.add(Entry { value: &Json::float(value), order: &Json::whole(time), room: 0 }, &slot.rules);
        }
        if self.waiting.capacity() > 4 * self.waiting.len() + 8 {
            self.waiting.shrink_to(2 * self.waiting.len());
        }
    }
}
