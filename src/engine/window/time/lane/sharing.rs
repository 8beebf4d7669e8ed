//! `interpolate`: shares each rise among the windows that it spans, which wait on the shelf until they have theirs.

use super::Lane;
use crate::{
    engine::{
        calculator::Way,
        context::Context,
        group::{Change, GroupId, Rise, Tracks},
        result::Row,
        window::time::shelf::Shelved,
    },
    model::time::{Millis, Timestamp},
};

/// Stands for a window's end in a call that is only to book a reading.
pub const NO_WINDOW: Timestamp = Timestamp::MAX;

impl Lane {
    /// Gives the earlier windows their shares of `rise`, and returns what is left for that of the sample which settled
    /// it. Windows up to `closed` have closed.
    pub(super) fn share(
        &mut self,
        id: GroupId,
        (change, rise, way): (Change<'_>, Rise, &Way),
        (wait, closed): (Millis, Timestamp),
        context: &mut Context<'_>,
    ) -> f64 {
        let [from, to, now] = [rise.from, rise.to, change.time].map(|time| time + self.course.lead);
        let (own_start, own_end) = self.calendar.window_around(now - self.rules.end_shift);
        if from >= own_start {
            return rise.amount;
        }
        let gone_until = self.shelf.floor.unwrap_or(Timestamp::MIN).max(now.max(closed) - wait);
        let part_until =
            |end| if end >= to { rise.amount } else { rise.amount * ((end - from) as f64 / (to - from) as f64) };
        let mut gap = self.calendar.window.end_after(from) <= gone_until;
        let (mut end, mut given) = (self.calendar.window.end_after(from.max(gone_until)), 0.0);
        while end < own_end {
            let Some(window) = self.shelve_empty(id, end, false, context) else {
                gap = true;
                break;
            };
            context.calculator.add_rise(&mut window.cell, (change.track, way), part_until(end) - given, context.budget);
            window.gap |= std::mem::take(&mut gap) && rise.amount > 0.0;
            given = part_until(end);
            end = if end >= to { own_end } else { self.calendar.window.end_after(end) };
        }
        if gap && rise.amount > given {
            self.shelve_empty(id, own_end, true, context).into_iter().for_each(|window| window.gap = true);
        }
        rise.amount - given
    }

    /// Finds out when the group next needs a look: when its oldest window has waited for long enough, or a reading
    /// that may settle a window has had its grace.
    pub fn review_wait(&mut self, id: GroupId, tracks: &Tracks) {
        if self.rules.wait_for_shares.is_none() && self.shelf.is_empty() && self.shelf.waits.first().is_none() {
            return;
        }
        let (lead, wait) = (self.course.lead, self.rules.wait_for_shares.filter(|_| !self.gives_up_waiting));
        let settled = tracks.settled_until().map(|time| time + lead).zip(wait);
        let oldest = self.shelf.of(id).next().filter(|(_, window)| window.is_waiting()).map(|(end, _)| end);
        let release =
            oldest.map(|end| (settled.filter(|(time, _)| *time < end).map_or(end, |(_, wait)| end + wait), end));
        let booking = settled.and_then(|(time, _)| {
            let end = self.calendar.window_end_after(time - self.rules.end_shift);
            tracks.waiting_times().map(|time| time + lead).filter(|&time| time >= end).min()
        });
        self.shelf.set_wait(id, release.into_iter().chain(booking.map(|time| (time + 1, NO_WINDOW))).min());
    }

    /// The group's window on the shelf, which is put there if there is room, or `at_any_cost`.
    fn shelve_empty(
        &mut self,
        id: GroupId,
        end: Timestamp,
        at_any_cost: bool,
        context: &mut Context<'_>,
    ) -> Option<&mut Shelved> {
        if self.shelf.get(id, end).is_none() {
            let window = Shelved::new(context.calculator.empty().clone(), self.series(id).latest().clone(), false);
            let weight = window.weight(self.rules.pane_weight);
            (at_any_cost || context.budget.has_spare(weight)).then_some(())?;
            context.budget.charge(weight);
            self.shelf.put(id, end, window);
        }
        self.shelf.get_mut(id, end)
    }
}

impl super::Keeper<'_> {
    /// Puts a window that has just closed on the shelf, with the shares that it has there. Returns false if it is to be
    /// published at once.
    pub fn keep_waiting(&mut self, id: GroupId, end: Timestamp, row: Row<'_>, context: &mut Context<'_>) -> bool {
        let (shares, pane_weight) = (self.shelf.take(id, end), self.rules.pane_weight);
        if shares.is_none() && self.rules.wait_for_shares.is_none() {
            return false;
        }
        let mut window = Shelved::new(row.cell.clone(), row.last.clone(), row.partial);
        if let Some(shares) = shares {
            context.budget.release(shares.weight(pane_weight));
            context.calculator.merge(&mut window.cell, &shares.cell);
            (window.gap, window.partial) = (shares.gap, window.partial || shares.partial);
        } else if !context.budget.has_spare(window.weight(pane_weight)) && self.shelf.of(id).next().is_none() {
            self.shelf.raise_floor(end, pane_weight, context.budget);
            return false;
        }
        context.budget.charge(window.weight(pane_weight));
        self.shelf.put(id, end, window);
        true
    }
}
