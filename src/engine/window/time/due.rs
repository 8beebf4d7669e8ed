//! Does what is due in each lane, once the groups' tracks have booked all that comes before it.

use super::{
    TimeWindows,
    booker::Booker,
    lane::{Lane, Stop},
};
use crate::{
    engine::{context::Context, group::GroupId},
    model::time::Timestamp,
};

impl TimeWindows {
    /// Has the group's tracks book their samples before `time`, up to which the windows have closed.
    pub(super) fn book_before(&mut self, id: GroupId, time: Timestamp, context: &mut Context<'_>) {
        let booker = &mut Booker::new(id, &mut self.lanes, &self.timeline, Some(time - 1));
        self.groups[id].tracks.book_before(time, context, booker);
        self.review_waits(id);
    }

    /// Windows are about to close early, so they need the shares of the readings that still wait.
    pub(super) fn book_all(&mut self, ids: Vec<GroupId>, context: &mut Context<'_>) {
        let interpolates = context.plan.calculation.counter.interpolates;
        for id in ids.into_iter().filter(|_| interpolates) {
            let booker = &mut Booker::new(id, &mut self.lanes, &self.timeline, None);
            self.groups[id].tracks.book_before(Timestamp::MAX, context, booker);
            self.review_waits(id);
        }
    }

    pub(super) fn review_waits(&mut self, id: GroupId) {
        self.lanes.iter_mut().for_each(|lane| lane.review_wait(id, &self.groups[id].tracks));
    }

    pub(super) fn next_due(&self) -> Option<(Timestamp, usize, Stop)> {
        let due = |(index, lane): (usize, &Lane)| lane.due(&self.timeline).map(|(time, stop)| (time, index, stop));
        self.lanes.iter().enumerate().filter_map(due).min()
    }

    pub(super) fn close(&mut self, index: usize, end: Timestamp, context: &mut Context<'_>) {
        let lane = &mut self.lanes[index];
        let (ids, time) = (lane.take_due(end, &self.groups), end - lane.course.lead);
        let ends_window = lane.calendar.window_end_after(end - 1) == end;
        if !context.calculator.tracks().is_empty() {
            for &id in &ids {
                self.book_before(id, time + self.timeline.end_shift(), context);
                self.end_holds_if_silent(id, time, context);
                if ends_window {
                    self.groups[id].tracks.seal();
                }
            }
        }
        self.lanes[index].close(end, &ids, (&self.groups, &self.timeline, &self.additions), context);
        if !self.additions.is_empty() {
            let time = time.min(self.timeline.latest());
            let start =
                |lane: &mut Lane| lane.calendar.bounds_after(time + lane.course.lead - 1).start - lane.course.lead;
            self.additions.forget_before(self.lanes.iter_mut().map(start).fold(time, Timestamp::min));
        }
    }

    pub(super) fn release(&mut self, index: usize, for_revision: bool, context: &mut Context<'_>) {
        let lane = &self.lanes[index];
        let ((time, end), ids) = lane.called(for_revision, &self.groups);
        let until = if for_revision { end + self.timeline.end_shift() } else { time - lane.course.lead };
        ids.iter().for_each(|&id| self.book_before(id, until, context));
        self.lanes[index].release((end, &ids), (&self.groups, &self.timeline), context);
        ids.into_iter().for_each(|id| self.review_waits(id));
    }
}
