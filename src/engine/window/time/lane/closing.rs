//! Closing windows: on time, and before it.

use std::collections::HashMap;

use super::{Keeper, Lane};
use crate::{
    engine::{
        context::Context,
        group::{GroupId, Groups},
        result::{Shaper, Span},
        window::{
            additions::Additions,
            time::{
                calendar::Bounds,
                series::{Owner, Series, Visit},
                shelf::Shelved,
            },
            timeline::Timeline,
        },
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

/// What there is to do at some time, in the order in which to do it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Revision,
    Close,
    Wait,
    EndOfLead,
}

impl Lane {
    /// The gateway's time at which there is work to do.
    pub fn deadline(&self, timeline: &Timeline) -> Option<Timestamp> {
        let stop = self.awaited(timeline).and_then(|time| timeline.when_at(time));
        stop.into_iter().chain(self.shelf.dues.first().map(|(due, _)| due)).min()
    }

    /// The aggregate's time at which there is work to do.
    pub fn awaited(&self, timeline: &Timeline) -> Option<Timestamp> {
        self.next_stop().map(|(time, _)| time + timeline.delay() - self.course.lead)
    }

    /// The end of the first window that it has yet to publish, without the lead.
    pub fn first_owed(&self) -> Option<Timestamp> {
        let waiting = self.rules.wait_for_shares.and_then(|_| self.shelf.first_waiting_end());
        Some(self.next_end().into_iter().chain(waiting).min()? - self.course.lead)
    }

    /// What is to be done now, and where that stands among the ends.
    pub fn due(&self, timeline: &Timeline) -> Option<(Timestamp, Stop)> {
        let stop = self.next_stop().filter(|&(time, _)| time <= self.last_due_end(timeline));
        stop.into_iter().chain(self.due_revision(timeline).map(|time| (time, Stop::Revision))).min()
    }

    /// Takes the groups that are due at `end` off the agenda, in the order of their results.
    pub fn take_due(&mut self, end: Timestamp, groups: &Groups<()>) -> Vec<GroupId> {
        let mut ids = self.agenda.remove(&end).unwrap_or_default();
        ids.retain(|&id| self.series(id).due() == Some(end));
        groups.sort(&mut ids);
        ids.dedup();
        ids
    }

    /// `ids` are what [`Lane::take_due`] gave. Their tracks have booked all before `end`.
    pub fn close(
        &mut self,
        end: Timestamp,
        ids: &[GroupId],
        (groups, timeline, additions): (&Groups<()>, &Timeline, &Additions),
        context: &mut Context<'_>,
    ) {
        let bounds = self.calendar.bounds(end);
        if end == bounds.window_end && self.contributors.lack_any(bounds.hold_from, end) {
            self.course.doubt(end - 1);
        }
        self.contributors.forget_before(bounds.hold_from, context.budget);
        let (visit, next) = self.plan_visit(bounds, ids, timeline);
        // The windows that are still within grace lie inside the jump too.
        let jump_end = self.last_due_end(timeline).max(timeline.time().unwrap_or(end));
        let after_jump = (!self.empty_in_jump.is_empty()).then(|| self.calendar.bounds_after(jump_end));
        // Held values have jumped with the clock, so they reach no window before this one.
        let after_skip =
            self.course.skipped.filter(|&(_, to)| to >= next.end).map(|(_, to)| self.calendar.bounds_after(to));
        let span = self.span(bounds, timeline);
        let mut shaper = Shaper::of_schedule(span, &self.calendar.window, context);
        shaper.original = self.pulse.as_ref().and_then(|pulse| pulse.originals.get(&bounds.window_end)).cloned();
        if let Some(length) = self.rules.revise_for {
            self.shelf.raise_floor(
                end.min(self.course.closed_until(timeline)).saturating_sub(length - timeline.grace()),
                self.rules.pane_weight,
                context.budget,
            );
        }
        for &id in ids {
            let (key, running) = (&groups[id].key, self.running(groups, id));
            let is_idle = timeline.has_own_time() && self.series(id).is_idle(running, bounds, &self.rules);
            let has_had_enough = self.count_empty(Some(id), is_idle);
            let owner = Owner { key, running, partial: additions.concern(key, bounds.start - self.course.lead) };
            let series = &mut self.series[id.index()];
            let mut keeper = Keeper { shelf: &mut self.shelf, rules: &self.rules };
            series.close(owner, &visit, &self.rules, context, |row, context| {
                if !span.is_open && keeper.keep_waiting(id, end, row, context) {
                    return;
                }
                shaper.take(row, context);
                if !span.is_open && keeper.rules.revise_for.is_some() {
                    let window = Shelved::new(row.cell.clone(), row.last.clone(), row.partial || span.partial);
                    keeper.keep_published(id, end, window, context.budget);
                }
            });
            series.move_on(next, &self.rules, context);
            // A group that has had enough empty windows goes on after the jump.
            let next =
                after_jump.filter(|_| has_had_enough && series.is_idle(running, next, &self.rules)).unwrap_or(next);
            let due = [Some(next), after_skip.filter(|skip| skip.end > next.end)].into_iter().flatten();
            let due = due.filter_map(|bounds| series.next_visit(running, bounds, &self.rules)).min();
            self.schedule(id, due);
            self.review_wait(id, &groups[id].tracks);
        }
        let has_had_enough =
            self.pulse_for.is_some() && self.count_empty(None, ids.is_empty() && timeline.has_own_time());
        if let Some(pulse) = &mut self.pulse {
            let next = after_jump.filter(|_| has_had_enough).unwrap_or(next);
            pulse.close(end, next.end, self.pulse_for.unwrap_or_default(), context.budget);
        }
        shaper.finish(self.pulse_for.is_some() && visit.publishes && visit.publishes_idle, context);
        if self.rules.is_reader {
            self.course.floor = self.course.floor.max(Some(end));
        }
        if !self.empty_in_jump.is_empty() && self.next_end().is_none_or(|end| end > self.last_due_end(timeline)) {
            self.empty_in_jump = HashMap::new();
        }
    }

    /// Makes every window due that has begun or holds a sample. Of sliding windows that are `cut_short`, only the next
    /// one is.
    pub fn close_early(&mut self, cut_short: bool, groups: &Groups<()>, timeline: &Timeline) {
        self.give_up_waiting(groups);
        let holding = self.series.iter().filter_map(Series::last_end).max().map(|end| end - 1);
        self.early_close = self.course.time(timeline).max(holding).map(|time| {
            let end = self.calendar.window_end_after(time);
            EarlyClose { last_end: if cut_short { end } else { self.calendar.last_end_holding(end) }, cut_short }
        });
    }

    fn next_stop(&self) -> Option<(Timestamp, Stop)> {
        let mut stop = self.next_end().map(|end| (end, Stop::Close));
        let mut or_earlier = |other| stop = Some(stop.map_or(other, |stop| stop.min(other)));
        if let Some((time, _)) = self.shelf.waits.first() {
            or_earlier((time, Stop::Wait));
        }
        if self.course.lead > 0 && self.early_close.is_none() {
            or_earlier((self.course.held_until, Stop::EndOfLead));
        }
        stop
    }

    /// Who publishes at this end, and which end comes next.
    fn plan_visit(&mut self, bounds: Bounds, ids: &[GroupId], timeline: &Timeline) -> (Visit, Bounds) {
        let Bounds { start, end, window_end, .. } = bounds;
        // It may have a source's result, or a sample from a process that ran for just an instant.
        let is_empty = |_: &Timestamp| ids.iter().all(|&id| !self.series(id).holds(end));
        let back_at = self.course.skipped_around(start, end).filter(is_empty);
        let has_begun = self.course.time(timeline).max(self.course.floor).is_some_and(|time| start <= time);
        // Progress is news only at its own time: not after a downtime, and not ahead of the clock.
        let missed_until = match end < window_end {
            true if end > self.course.closed_until(timeline) => Some(window_end),
            true => self.course.skipped_around(end - 1, end),
            false => None,
        };
        let visit = Visit {
            bounds,
            hold_to: self.cut_at(timeline).map_or(end, |time| time.min(end)),
            publishes: missed_until.is_none() && back_at.is_none(),
            publishes_idle: has_begun || ids.iter().any(|&id| self.series(id).holds(end)),
        };
        let resume_at = back_at.or(missed_until.map(|time| time.min(window_end - 1))).unwrap_or(end);
        (visit, self.calendar.bounds_after(resume_at))
    }

    pub(super) fn span(&self, Bounds { start, end, window_end, .. }: Bounds, timeline: &Timeline) -> Span {
        let cut_at = self.cut_at(timeline);
        let partial = cut_at.is_some() || self.course.is_unsure(start) || timeline.is_partial(start, end);
        let is_open = end < window_end;
        Span { start, end, partial, is_open, is_progress: is_open, ending: None, cut_at, lead: self.course.lead }
    }

    fn cut_at(&self, timeline: &Timeline) -> Option<Timestamp> {
        let early = self.early_close.filter(|early| early.cut_short)?;
        Some(self.course.time(timeline).map_or(early.last_end, |time| time + timeline.end_shift()))
    }

    /// Counts towards the limit for one jump of sample time. Returns whether that is reached.
    fn count_empty(&mut self, id: Option<GroupId>, is_empty: bool) -> bool {
        if is_empty {
            *self.empty_in_jump.entry(id).or_default() += 1;
        }
        !self.empty_in_jump.is_empty() && self.empty_in_jump.get(&id).is_some_and(|&count| count >= MAX_EMPTY_PER_JUMP)
    }

    fn last_due_end(&self, timeline: &Timeline) -> Timestamp {
        self.early_close.map_or_else(|| self.course.closed_until(timeline), |early| early.last_end)
    }
}
