//! Where one series of windows stands in time. That is the aggregate's time, except after a step back: the open windows
//! then go on as if the clock had not been set, until they end.

use crate::engine::window::timeline::{EVER, Timeline};
use crate::{
    model::time::{Millis, Timestamp},
    snapshot::{self, stored_as},
};

#[derive(Clone, Copy, Default)]
pub struct Course {
    /// How far it is ahead of the gateway's clock. The other times here, and those of panes, include this.
    pub lead: Millis,
    /// Where the lead ends.
    pub held_until: Timestamp,
    /// Windows up to here have been published, whatever the clock or `grace` says now.
    pub floor: Option<Timestamp>,
    /// A window that starts before this is partial.
    pub unsure_until: Option<Timestamp>,
    /// The latest stretch in which no process ran, or which the clock jumped over.
    pub skipped: Option<(Timestamp, Timestamp)>,
}

stored_as!(Course => struct snapshot::Course { lead, held_until, floor, unsure_until, skipped });

impl Course {
    pub fn time(&self, timeline: &Timeline) -> Option<Timestamp> {
        timeline
            .time()
            .map(|time| time - timeline.end_shift())
            .map(|time| if self.lead > 0 { self.held_until.min(time + self.lead) } else { time })
    }

    /// The windows that end at or before this are closed.
    pub fn closed_until(&self, timeline: &Timeline) -> Timestamp {
        self.time(timeline).map(|time| time - timeline.grace()).max(self.floor).unwrap_or(EVER)
    }

    /// Marks the windows that have begun by `time`.
    pub fn doubt(&mut self, time: Timestamp) {
        self.unsure_until = self.unsure_until.max(Some(time + 1));
    }

    pub fn is_unsure(&self, start: Timestamp) -> bool {
        Some(start) < self.unsure_until
    }

    pub fn skip(&mut self, from: Timestamp, to: Timestamp) {
        self.skipped = Some((self.skipped.filter(|(_, end)| *end == from).map_or(from, |(start, _)| start), to));
    }

    /// Where time went on, if the window lies wholly inside what was skipped.
    pub fn skipped_around(&self, start: Timestamp, end: Timestamp) -> Option<Timestamp> {
        self.skipped.filter(|&(from, to)| from < start && end <= to).map(|(_, to)| to)
    }
}
