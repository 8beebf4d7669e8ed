//! Closing windows: on time, at the end of the input, and when the clock steps.

use std::collections::HashMap;

use super::TimeWindows;
use crate::{
    engine::{
        budget::Budget,
        group::GroupId,
        shape::{Shaper, Span},
        window::{Context, calendar::Bounds, pulse::Pulse, series::Visit},
    },
    model::time::Timestamp,
};

/// The most empty windows that a group gives when sample time jumps.
const MAX_EMPTY_PER_JUMP: u32 = 1000;

/// Windows are closing before their time.
#[derive(Clone, Copy)]
pub struct EarlyClose {
    last_end: Timestamp,
    cut_short: bool,
}

impl TimeWindows {
    /// The gateway's time at which there is work to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.timeline.deadline(self.next_end())
    }

    /// The end of the next pane, if it is to close now.
    pub fn due_end(&self) -> Option<Timestamp> {
        self.next_end().filter(|&end| end <= self.last_due_end())
    }

    pub fn close_next(&mut self, context: &mut Context<'_>) {
        let Some(end) = self.next_end() else { return };
        let mut ids = self.agenda.remove(&end).unwrap_or_default();
        ids.retain(|&id| self.groups.get(id).is_some_and(|group| group.state.due == Some(end)));
        self.groups.sort(&mut ids);
        ids.dedup();
        let bounds = self.calendar.bounds(end);
        let (visit, next) = self.plan_visit(bounds, &ids);
        // The windows that are still within grace lie inside the jump too.
        let jump_end = self.last_due_end().max(self.timeline.time().unwrap_or(end));
        let after_jump = (!self.empty_in_jump.is_empty()).then(|| self.calendar.bounds_after(jump_end));
        let mut shaper = Shaper::new(self.span(bounds), context);
        for &id in &ids {
            let has_had_enough = self.count_empty(Some(id), self.groups[id].state.is_idle(bounds, &self.rules));
            let group = &mut self.groups[id];
            group.state.close(&group.key, &visit, &self.rules, &mut shaper, context);
            let due = group.state.move_on(next, after_jump.filter(|_| has_had_enough), &self.rules, context);
            self.schedule(id, due);
        }
        let has_had_enough = self.pulse_for.is_some() && self.count_empty(None, ids.is_empty());
        if let Some(pulse) = &mut self.pulse {
            pulse.close(
                end,
                after_jump.filter(|_| has_had_enough).unwrap_or(next).end,
                self.pulse_for.unwrap_or_default(),
            );
        }
        shaper.finish(self.pulse_for.is_some() && visit.publishes && visit.publishes_idle, context);
        if self.due_end().is_none() {
            self.empty_in_jump = HashMap::new();
        }
    }

    /// Makes every window due that has begun or holds a sample. Of sliding windows that are `cut_short`, only the next
    /// one is.
    pub fn close_early(&mut self, cut_short: bool) {
        let holding = self.groups.iter().filter_map(|(_, group)| group.state.last_end()).max().map(|end| end - 1);
        self.early_close = self.timeline.time().max(holding).map(|time| {
            let end = self.calendar.window_end_after(time);
            EarlyClose { last_end: if cut_short { end } else { self.calendar.last_end_holding(end) }, cut_short }
        });
    }

    pub fn end_step(&mut self, from: Timestamp, to: Timestamp, budget: &mut Budget) {
        if self.timeline.has_own_time() {
            self.timeline.step_under_own_time(to)
        } else {
            self.restart(from, to, budget)
        }
    }

    /// Sample time has stepped.
    pub(super) fn start_again(&mut self, from: Timestamp, to: Timestamp, context: &mut Context<'_>) {
        self.close_early(true);
        while self.due_end().is_some() {
            self.close_next(context);
        }
        self.restart(from, to, context.budget);
    }

    /// Goes on at `to` after the windows were cut short at `from`.
    fn restart(&mut self, from: Timestamp, to: Timestamp, budget: &mut Budget) {
        self.early_close = None;
        self.timeline.restart(to);
        self.groups.shift_time(to - from);
        self.agenda.clear();
        self.pulse = self.pulse.take().map(|_| Pulse::default());
        let next = self.calendar.bounds_after(to);
        for id in self.groups.ids() {
            let due = self.groups[id].state.restart(to - from, next, &self.rules, budget);
            self.schedule(id, due);
        }
    }

    /// Who publishes at this end, and which end comes next.
    fn plan_visit(&mut self, bounds: Bounds, ids: &[GroupId]) -> (Visit, Bounds) {
        let Bounds { start, end, window_end, .. } = bounds;
        let back_at = self.timeline.downtime_around(start, end);
        let has_begun = self.timeline.time().is_some_and(|time| start <= time);
        // Progress is news only at its own time: not after a downtime, and not ahead of the clock.
        let missed_until = match end < window_end {
            true if end > self.timeline.closed_until() => Some(window_end),
            true => self.timeline.downtime_around(end - 1, end),
            false => None,
        };
        let visit = Visit {
            bounds,
            hold_to: self.cut_at().map_or(end, |time| time.min(end)),
            publishes: missed_until.is_none() && back_at.is_none(),
            publishes_idle: has_begun || ids.iter().any(|&id| self.groups[id].state.holds(end)),
        };
        let resume_at = back_at.or(missed_until.map(|time| time.min(window_end - 1))).unwrap_or(end);
        (visit, self.calendar.bounds_after(resume_at))
    }

    fn span(&self, Bounds { start, end, window_end, .. }: Bounds) -> Span {
        let cut_at = self.cut_at();
        Span {
            start,
            end,
            partial: cut_at.is_some() || self.timeline.is_partial(start, end),
            is_open: end < window_end,
            cut_at,
        }
    }

    fn cut_at(&self) -> Option<Timestamp> {
        self.early_close.filter(|early| early.cut_short).map(|early| self.timeline.time().unwrap_or(early.last_end))
    }

    /// Counts towards the limit for one jump of sample time. Returns whether that is reached.
    fn count_empty(&mut self, id: Option<GroupId>, is_empty: bool) -> bool {
        if is_empty && self.timeline.has_own_time() {
            *self.empty_in_jump.entry(id).or_default() += 1;
        }
        self.empty_in_jump.get(&id).is_some_and(|&count| count >= MAX_EMPTY_PER_JUMP)
    }

    fn last_due_end(&self) -> Timestamp {
        self.early_close.map_or(self.timeline.closed_until(), |early| early.last_end)
    }
}
