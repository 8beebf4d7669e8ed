//! Time windows in a chain: as a source, and as a reader.

use super::{TimeWindows, lane::Lane};
use crate::{
    engine::{
        context::Context,
        window::interface::{Source, Window},
    },
    model::{
        outcome::{Reason, Rejection},
        time::{Millis, Timestamp},
    },
};

impl Source for TimeWindows {
    fn given_until(&self) -> Option<(Timestamp, Timestamp)> {
        self.timeline.time()?;
        let closed = self.lanes.iter().map(|lane| lane.course.closed_until(&self.timeline) - lane.course.lead).min()?;
        Some((self.lanes.iter().filter_map(Lane::first_owed).fold(closed, |given, end| given.min(end - 1)), closed))
    }

    fn owes(&self, end: Timestamp) -> bool {
        self.lanes.iter().filter_map(Lane::first_owed).any(|owed| owed <= end)
    }

    fn time_to_give(&self, end: Timestamp) -> Option<Timestamp> {
        let is_held = |lane: &Lane| lane.course.lead > 0 && lane.course.held_until - lane.course.lead < end;
        (!self.owes(end) && !self.lanes.iter().any(is_held)).then(|| end + self.timeline.delay())
    }

    fn when_at(&self, time: Timestamp) -> Option<Timestamp> {
        self.timeline.when_at(time)
    }

    fn is_led(&self) -> bool {
        self.timeline.is_led()
    }
}

impl TimeWindows {
    pub fn end_shift(&self) -> Millis {
        self.timeline.end_shift()
    }

    /// If its clock is led: the time on it at which there is work to do.
    pub fn awaited(&self) -> Option<Timestamp> {
        self.lanes.iter().filter(|_| self.is_led()).filter_map(|lane| lane.awaited(&self.timeline)).min()
    }

    /// Its sources have `given` all results up to there, and none has `closed` a later window than that.
    pub fn follow(&mut self, given: Timestamp, closed: Timestamp, context: &mut Context<'_>) {
        let longest = context.plan.windows().map_or(0, |windows| windows.longest());
        if let Some(time) = self.timeline.time().filter(|time| closed < time - longest) {
            // They have started again, at a time that this clock would not come back to.
            self.start_again(time, given, context);
        }
        self.timeline.lead_to(given + self.end_shift());
        Window::run_to(self, self.timeline.gateway());
    }

    /// Takes back a source's result, which is about to be revised.
    pub fn retract(&mut self, time: Timestamp, origin: u64, context: &mut Context<'_>) -> Result<(), Rejection> {
        self.check_open(time, u8::MAX, context)?;
        let (shift, Some(ledger)) = (self.timeline.end_shift(), &mut self.ledger) else { return Ok(()) };
        let bounds = |lane: &mut Lane| {
            let (start, end) = lane.calendar.window_around(time - shift);
            (start + shift, end + shift)
        };
        if self.lanes.iter_mut().any(|lane| Some(bounds(lane).0) <= ledger.lacks_until) {
            return Err(Reason::Late.because("a revision for a window that began before an edit set revise_for"));
        }
        for id in ledger.retract(time, origin, context.budget) {
            for lane in &mut self.lanes {
                let cell = ledger.total(id, bounds(lane), context);
                lane.rework(id, (time, cell), &self.timeline, context);
            }
        }
        Ok(())
    }
}
