//! What a roll-up asks of its windows besides its groups.

use super::{TimeWindows, contributors::Contributions, lane::Lane, timeline::EVER};
use crate::{
    engine::{budget::Budget, calculator::Cell, window::interface::Sample},
    model::{
        outcome::{Reason, Rejection},
        time::Timestamp,
    },
};

impl TimeWindows {
    /// Rejects a result that covers `start` to `end` unless one window holds all of that.
    pub fn check_fit(&mut self, start: Timestamp, end: Timestamp) -> Result<(), Rejection> {
        self.lanes.iter_mut().try_for_each(|Lane { calendar, .. }| {
            let boundary = calendar.window_end_after(start);
            if boundary >= end {
                return Ok(());
            }
            let [start, end, boundary] = [start, end, boundary].map(|time| calendar.window.zone.format(time));
            Err(Reason::Unmergeable
                .because(format!("it runs from {start} to {end}, and straddles the window's end at {boundary}")))
        })
    }

    /// Whether an open window has merged the result that `cell` came from.
    pub fn has_merged(&mut self, sample: Sample<'_>, cell: &Cell) -> bool {
        let Some(id) = self.groups.find(sample.key) else { return false };
        self.lanes.iter_mut().any(|lane| {
            // An edit of `progress_every` may have moved it to any pane of its window.
            let to = lane.calendar.window_end_after(sample.time);
            let from = lane.calendar.bounds(to).hold_from + 1;
            lane.series(id).has_merged(cell, from, to)
        })
    }

    /// A producer has reached `time` with nothing to merge.
    pub fn observe(&mut self, time: Timestamp) {
        self.timeline.observe(time);
    }

    /// `producer` has given a result that ends at `end`.
    pub fn note_contributor(&mut self, producer: u64, end: Timestamp, budget: &mut Budget) {
        for lane in &mut self.lanes {
            let (end, closed_until) =
                (lane.calendar.window_end_after(end - 1), lane.course.closed_until(&self.timeline));
            if closed_until != EVER {
                // Windows with only empty results close unseen.
                let first_open = lane.next_end().map_or(closed_until, |next| closed_until.min(next - 1));
                lane.contributors.forget_before(lane.calendar.bounds_after(first_open).hold_from, budget);
            }
            if end > closed_until {
                lane.contributors.note(producer, end, budget);
            }
        }
    }

    pub fn contributors(&self) -> Contributions {
        let (lane, mut calendar) = (&self.lanes[0], self.lanes[0].calendar.clone());
        let closed_until = lane.course.closed_until(&self.timeline);
        let time = if closed_until == EVER { self.timeline.latest() - 1 } else { closed_until };
        let end = calendar.window_end_after(time);
        let open = lane.contributors.0.range(end..).next().map_or(end, |(end, _)| *end);
        Contributions {
            previous: lane.contributors.count(calendar.bounds(end).hold_from),
            so_far: lane.contributors.count(open),
        }
    }
}
