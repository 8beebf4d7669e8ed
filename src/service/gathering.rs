//! Several reads in one turn, for a stream that allows only short pauses. Each journals and acknowledges, and leaves the
//! rest of the event loop alone, whose code would be cold each time.

use std::{ops::Range, time::Duration};

use super::{Role, Service};
use crate::{
    model::time::{Millis, Now, to_duration},
    mqtt::Event,
    plan::Haste,
};

/// For how long the event loop has nothing to do but read.
pub struct Leave {
    /// On the monotonic clock.
    span: Range<Millis>,
    /// A further result ends it.
    results_made: u64,
    /// Its first read will be a small one with cold caches.
    begins_cold: bool,
}

impl Service {
    pub(super) fn leave(&mut self, now: Now, length: Duration) -> Leave {
        let length = length.min(self.patience.longest_leave());
        Leave {
            span: now.monotonic..now.monotonic + length.as_millis() as Millis,
            results_made: self.store.results_made(),
            begins_cold: self.wakes_cold_within(length),
        }
    }

    /// Handles `first`, and what further reads bring.
    pub(super) fn gather(&mut self, first: Event, leave: Leave) {
        if leave.begins_cold {
            self.put_off_work();
        }
        self.handle_event(Role::Source, first);
        while let Some(event) = self.read_again(&leave) {
            self.put_off_work();
            self.handle_event(Role::Source, event);
        }
        let began = self.clock.now().monotonic;
        self.store.work_off(|aggregate, outcome, message, now| self.tally.count(aggregate, outcome, message, now));
        self.patience.has_worked_off(began - leave.span.start, self.clock.now().monotonic - began);
    }

    fn put_off_work(&mut self) {
        if self.patience.haste < Haste::Working {
            self.store.put_off_work();
        }
    }

    fn read_again(&mut self, leave: &Leave) -> Option<Event> {
        let (now, engine) = (self.clock.now(), self.store.engine());
        let left = (leave.span.end - now.monotonic).min(engine.time_until_due(now).unwrap_or(Millis::MAX));
        let is_calm = left > 0 && self.store.results_made() == leave.results_made && engine.clock_step(now).is_none();
        if !(is_calm && self.wakes_cold_within(to_duration(left))) {
            return None;
        }
        self.store.write_journal(now);
        self.source.peer.link.wait_directly()
    }

    fn wakes_cold_within(&mut self, time: Duration) -> bool {
        self.source.peer.link.connection().is_some_and(|connection| connection.wakes_cold_within(time))
    }
}
