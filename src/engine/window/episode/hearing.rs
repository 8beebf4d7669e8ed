//! Tells a group's silence from Windrow's own absence.

use crate::{
    model::time::{Millis, Timestamp},
    snapshot::{self, stored_as},
};

/// Beyond this many, the two oldest stretches are taken as one of their total length.
const MAX_STRETCHES: usize = 32;

/// In the aggregate's time.
#[derive(Clone, Default)]
pub struct Hearing {
    /// In which nobody listened. They are in order, and do not overlap.
    stretches: Vec<(Timestamp, Timestamp)>,
    deaf_from: Option<Timestamp>,
}

stored_as!(Hearing => struct snapshot::Hearing { stretches, deaf_from });

impl Hearing {
    pub fn stop(&mut self, time: Timestamp) {
        self.deaf_from.get_or_insert(self.resumed_at().map_or(time, |end| end.max(time)));
    }

    /// `end` is given the time at which it stopped.
    pub fn resume(&mut self, end: impl FnOnce(Timestamp) -> Timestamp) {
        let Some(from) = self.deaf_from.take() else { return };
        self.stretches.extend(Some((from, end(from))).filter(|(from, to)| from < to));
        if self.stretches.len() > MAX_STRETCHES {
            let (from, to) = self.stretches.remove(0);
            self.stretches[0].0 -= to - from;
        }
    }

    pub fn resumed_at(&self) -> Option<Timestamp> {
        self.stretches.last().map(|&(_, to)| to)
    }

    /// When it has listened for `length` from `since`. `None` if it stopped before that.
    pub fn after(&self, since: Timestamp, length: Millis) -> Option<Timestamp> {
        let later = &self.stretches[self.stretches.partition_point(|&(_, to)| to <= since)..];
        let put_off = |due, &(from, to): &(Timestamp, _)| if from < due { due + (to - from.max(since)) } else { due };
        Some(later.iter().fold(since + length, put_off)).filter(|&due| self.deaf_from.is_none_or(|from| due <= from))
    }

    /// From when it had listened for `length` at `time`.
    pub fn before(&self, time: Timestamp, length: Millis) -> Timestamp {
        let time = self.deaf_from.map_or(time, |from| from.min(time));
        let earlier = self.stretches.iter().rev().filter(|&&(from, _)| from < time);
        earlier.fold(time - length, |since, &(from, to)| if to > since { since - (to.min(time) - from) } else { since })
    }

    pub fn shift(&mut self, step: Millis) {
        let times = self.stretches.iter_mut().flat_map(|(from, to)| [from, to]).chain(&mut self.deaf_from);
        times.for_each(|time| *time += step);
    }
}
