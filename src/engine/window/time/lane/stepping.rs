//! Steps of the clock. A step takes no time: it closes only the windows whose end it passes, and no value holds in it.

use super::Lane;
use crate::{
    engine::{
        budget::Budget,
        context::Context,
        group::Groups,
        window::time::{course::Course, pulse::Pulse},
    },
    model::time::{Millis, Timestamp},
};

/// A lead of under a window's length divided by this ends without going back.
const SLIGHT_LEAD_DIVISOR: Millis = 100;

impl Lane {
    /// The gateway's clock has been set from `from` to `to`. The groups' tracks have yet to follow.
    pub fn step(&mut self, from: Timestamp, to: Timestamp, groups: &Groups<()>, context: &mut Context<'_>) {
        let before = from + self.course.lead;
        let (after, open_at) = (before.max(to), before.max(self.course.floor.unwrap_or(before)));
        if after > before {
            let bounds = self.calendar.bounds_after(open_at);
            for (id, _) in groups.iter().filter(|_| self.rules.has_holds) {
                let running = self.running(groups, id);
                self.series[id.index()].pause(running, before, bounds, (context.calculator, context.budget));
            }
            self.shift_time(after - before);
            self.course.skip(before, after);
        }
        if self.course.lead == 0 && after > to {
            let end = self.calendar.window_end_after(open_at);
            self.course.held_until = if self.next_end().is_some() || !self.shelf.is_empty() {
                self.calendar.last_end_holding(end)
            } else {
                before
            };
        }
        self.course.lead = after - to;
        self.course.doubt(after.max(open_at));
    }

    /// The windows that outlasted a step back have closed, and the next go by the gateway's clock.
    pub fn end_lead(&mut self, groups: &Groups<()>) {
        let Course { lead, held_until, skipped, .. } = self.course;
        let (time, skipped) = (held_until - lead, skipped.map(|(from, to)| (from - lead, to - lead)));
        // Going back would give a day a second result, for the few seconds of a correction.
        let is_slight = lead < self.calendar.stride() / SLIGHT_LEAD_DIVISOR;
        if !is_slight && !self.shelf.is_empty() && !self.gives_up_waiting {
            return self.give_up_waiting(groups);
        }
        self.shift_time(-lead);
        if is_slight {
            self.course = Course { lead: 0, floor: Some(held_until), skipped, ..self.course };
            return;
        }
        let [old_end, new_end] = [held_until, time].map(|time| self.calendar.pane_end_after(time));
        self.series.iter_mut().for_each(|series| series.shift_history(new_end - old_end));
        self.go_on_from(time, groups);
        self.course.skipped = skipped;
    }

    /// All windows have been cut short, and time goes on from `to` as it would have from `from`. The groups' tracks
    /// have followed.
    pub fn restart(&mut self, from: Timestamp, to: Timestamp, groups: &Groups<()>, budget: &mut Budget) {
        self.shift_time(to - from - self.course.lead);
        self.series.iter_mut().for_each(|series| series.drop_history(&self.rules, budget));
        self.contributors.forget_before(Timestamp::MAX, budget);
        self.shelf.raise_floor(Timestamp::MAX, self.rules.pane_weight, budget);
        self.early_close = None;
        self.go_on_from(to, groups);
    }

    /// Revisions are due by the gateway's clock, whatever time the samples carry.
    pub fn shift_revisions(&mut self, step: Millis) {
        self.shelf.change_all(|_, window| {
            window.due = window.due.map(|due| due + step);
            true
        });
    }

    fn go_on_from(&mut self, time: Timestamp, groups: &Groups<()>) {
        self.course = Course::default();
        self.course.doubt(time);
        (self.shelf.floor, self.gives_up_waiting) = (Some(time), false);
        self.pulse.iter_mut().for_each(Pulse::restart);
        self.schedule_all(time, groups);
    }

    fn shift_time(&mut self, step: Millis) {
        self.series.iter_mut().for_each(|series| series.shift_time(step));
        self.pulse.iter_mut().for_each(|pulse| pulse.shift_silence(step));
    }
}
