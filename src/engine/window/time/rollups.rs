//! What a roll-up asks of its windows besides its groups.

use super::{TimeWindows, among, contributors::Contributions, lane::Lane};
use crate::{
    engine::{
        budget::Budget,
        calculator::Cell,
        result::MergeState,
        window::{interface::Sample, timeline::EVER},
    },
    model::{
        outcome::{Reason, Rejection},
        period::Period,
        time::Timestamp,
    },
};

impl TimeWindows {
    /// A bit for each lane that is to take a result. One of several periods counts only where its period is the lane's
    /// own, or else the producer's shortest. It is rejected unless one window holds it in each of those.
    pub fn lanes_for(&mut self, state: &MergeState<'_>) -> Result<u8, Rejection> {
        let mut lanes = 0;
        for (index, Lane { calendar, .. }) in self.lanes.iter_mut().enumerate() {
            if !state.is_meant_for(calendar.window.period.as_ref().map(Period::name)) {
                continue;
            }
            let boundary = calendar.window_end_after(state.start);
            if boundary < state.end {
                let [start, end, boundary] =
                    [state.start, state.end, boundary].map(|time| calendar.window.zone.format(time));
                return Err(Reason::Unmergeable
                    .because(format!("it runs from {start} to {end}, and straddles the window's end at {boundary}")));
            }
            lanes |= 1 << index;
        }
        Ok(lanes)
    }

    /// Whether an open window has merged the result that `cell` came from.
    pub fn has_merged(&mut self, sample: Sample<'_>, cell: &Cell) -> bool {
        let Some(id) = self.groups.find(sample.key) else { return false };
        among(&mut self.lanes, sample.lanes()).any(|lane| lane.has_merged(id, sample.time, cell))
    }

    /// A producer has reached `time` with nothing to merge.
    pub fn observe(&mut self, time: Timestamp) {
        self.timeline.observe(time);
    }

    /// `producer` has given a result that ends at `end`.
    pub fn note_contributor(&mut self, producer: u64, end: Timestamp, lanes: u8, budget: &mut Budget) {
        for lane in among(&mut self.lanes, lanes) {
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
