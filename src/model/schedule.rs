//! Where windows begin and end.
//!
//! An interval that divides 24 hours ends whenever the local clock shows a multiple of it, or jumps forward over one.
//! Other intervals count from the Unix epoch. A zone is taken to change its offset at most once in 24 hours.

use super::{
    period::Period,
    time::{DAY, Millis, Timestamp, Zone, spell},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// For a period, how long it is at most.
    pub interval: Millis,
    pub zone: Zone,
    pub period: Option<Period>,
}

impl Schedule {
    pub fn every(interval: Millis, zone: &Zone) -> Self {
        Schedule { interval, zone: zone.clone(), period: None }
    }

    pub fn of(period: Period, zone: &Zone) -> Self {
        Schedule { interval: period.length(), zone: zone.clone(), period: Some(period) }
    }

    /// Whether both would cut time alike in one zone.
    pub fn has_bounds_of(&self, other: &Schedule) -> bool {
        let plain_day = Period::Day { starts: 0 };
        match [self, other].map(|schedule| schedule.calendar().filter(|period| **period != plain_day)) {
            [None, None] => self.interval == other.interval,
            [own, other] => own.zip(other).is_some_and(|(own, other)| own.has_bounds_of(other)),
        }
    }

    /// The period's name, or else the interval.
    pub fn name(&self) -> String {
        self.period.as_ref().map_or_else(|| spell(self.interval), |period| period.name().into())
    }

    /// The first boundary after `time`: the end of the window that holds it.
    pub fn end_after(&self, time: Timestamp) -> Timestamp {
        if let Some(period) = self.calendar() {
            return period.around(time, &self.zone).1;
        }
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
        if let Some(period) = self.calendar() {
            return period.around(time, &self.zone).0;
        }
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

    fn offset_change(&self, from: Timestamp, to: Timestamp) -> Option<Timestamp> {
        if DAY % self.interval == 0 { self.zone.offset_change(from, to) } else { None }
    }

    /// The period, unless the interval gives its bounds.
    fn calendar(&self) -> Option<&Period> {
        self.period.as_ref().filter(|period| **period != Period::Hour)
    }

    fn is_boundary(&self, change: Timestamp) -> bool {
        let after = self.offset(change);
        let skipped = (after - self.offset(change - 1)).max(0);
        change - self.floor(change, after) <= skipped
    }
}
