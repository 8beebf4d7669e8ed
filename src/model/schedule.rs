//! Where windows begin and end.
//!
//! An interval that divides 24 hours ends whenever the local clock shows a multiple of it, or jumps forward over one.
//! Other intervals count from the Unix epoch. A zone is taken to change its offset at most once in 24 hours.

use super::time::{DAY, Millis, Timestamp, Zone};

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub interval: Millis,
    pub zone: Zone,
}

impl Schedule {
    /// The first boundary after `time`: the end of the window that holds it.
    pub fn end_after(&self, time: Timestamp) -> Timestamp {
        let offset = self.offset(time);
        let end = self.floor(time, offset) + self.interval;
        match self.offset_change(time, end) {
            None => end,
            Some(change) if self.is_boundary(change) => change,
            Some(change) => self.end_after(change),
        }
    }

    /// The last boundary before `end`: the start of the window that it ends.
    pub fn start_before(&self, end: Timestamp) -> Timestamp {
        let time = end - 1;
        let start = self.floor(time, self.offset(time));
        match self.offset_change(start, time) {
            None => start,
            Some(change) if self.is_boundary(change) => change,
            Some(change) => self.start_before(change),
        }
    }

    /// The boundary that lies `steps` before `end`.
    pub fn boundary_before(&self, end: Timestamp, steps: u32) -> Timestamp {
        let even = end - Millis::from(steps) * self.interval;
        if self.offset(even - 1) == self.offset(end) {
            even
        } else {
            (0..steps).fold(end, |end, _| self.start_before(end))
        }
    }

    fn offset(&self, time: Timestamp) -> Millis {
        if DAY % self.interval == 0 { self.zone.offset(time) } else { 0 }
    }

    fn floor(&self, time: Timestamp, offset: Millis) -> Timestamp {
        time - (time + offset).rem_euclid(self.interval)
    }

    /// The first instant of a new offset in `(from, to]`.
    fn offset_change(&self, mut from: Timestamp, mut to: Timestamp) -> Option<Timestamp> {
        let before = self.offset(from);
        if self.offset(to) == before {
            return None;
        }
        while to - from > 1 {
            let middle = from + (to - from) / 2;
            if self.offset(middle) == before { from = middle } else { to = middle }
        }
        Some(to)
    }

    fn is_boundary(&self, change: Timestamp) -> bool {
        let after = self.offset(change);
        let skipped = (after - self.offset(change - 1)).max(0);
        change - self.floor(change, after) <= skipped
    }
}
