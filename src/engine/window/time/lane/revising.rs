//! `revise_for`: closed windows stay on the shelf, take late samples, and are published again.

use super::{Keeper, Lane};
use crate::{
    engine::{
        budget::Budget,
        calculator::Cell,
        context::Context,
        group::{GroupId, Last},
        window::{interface::Sample, time::shelf::Shelved, timeline::Timeline},
    },
    model::time::Timestamp,
};

/// Closed windows leave this share of `max_memory` to groups and open windows.
const ROOM_DIVISOR: u64 = 4;

impl Lane {
    /// The closed windows that end after this take late samples.
    pub(super) fn revisable_after(&self, timeline: &Timeline) -> Option<Timestamp> {
        let by_age = timeline.time()? - self.rules.revise_for?;
        Some(self.shelf.floor.map_or(by_age, |floor| floor.max(by_age)))
    }

    /// The end of the window of `time`, if that is closed, and is to be revised.
    pub(super) fn revised_end(&mut self, time: Timestamp, timeline: &Timeline) -> Option<Timestamp> {
        self.rules.revise_for?;
        self.closed_end(time, timeline)
    }

    pub(super) fn add_late(
        &mut self,
        id: GroupId,
        (sample, end): (Sample<'_>, Timestamp),
        timeline: &Timeline,
        context: &mut Context<'_>,
    ) {
        let mut window = self.shelf.take(id, end).unwrap_or_else(|| {
            let partial = self.span(self.calendar.bounds(end), timeline).partial;
            let window = Shelved::new(context.calculator.empty().clone(), Last::default(), partial);
            context.budget.charge(window.weight(self.rules.pane_weight));
            window
        });
        sample.add_to(&mut window.cell, &mut window.last, context);
        window.due.get_or_insert(timeline.gateway() + timeline.grace());
        self.shelf.put(id, end, window);
    }

    /// Gives the group's window of `time` another `cell`, which has been charged for.
    pub fn rework(
        &mut self,
        id: GroupId,
        (time, cell): (Timestamp, Cell),
        timeline: &Timeline,
        context: &mut Context<'_>,
    ) {
        let Some(end) = self.revised_end(time, timeline) else {
            let place = self.place(time, timeline);
            let (window, end) = (self.calendar.window_around(place), self.calendar.pane_end_after(place));
            self.series[id.index()].rework(window, (end, time, cell), &self.rules, context);
            return self.visit_by(id, end);
        };
        let Some(mut window) = self.shelf.take(id, end) else { return context.budget.release(cell.gathered()) };
        context.budget.release(std::mem::replace(&mut window.cell, cell).gathered());
        window.due.get_or_insert(timeline.gateway() + timeline.grace());
        self.shelf.put(id, end, window);
    }
}

impl Keeper<'_> {
    /// Keeps a window that has just been published. Where there is no room, the oldest go first.
    pub fn keep_published(&mut self, id: GroupId, end: Timestamp, window: Shelved, budget: &mut Budget) {
        let (pane_weight, weight) = (self.rules.pane_weight, window.weight(self.rules.pane_weight));
        while self.shelf.floor < Some(end) && budget.room() < budget.limit() / ROOM_DIVISOR + weight {
            self.shelf.raise_floor(self.shelf.oldest_end().map_or(end, |oldest| oldest.min(end)), pane_weight, budget);
        }
        if self.shelf.floor < Some(end) {
            budget.charge(weight);
            self.shelf.put(id, end, Shelved { results: window.results + 1, due: None, ..window });
        }
    }
}
