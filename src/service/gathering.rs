//! Several reads in one turn, for a stream that allows only short pauses. Each journals and acknowledges, and leaves the
//! rest of the event loop alone, whose code would be cold each time.

use super::{Role, Service};
use crate::{
    model::time::{Millis, to_duration},
    plan::Haste,
};

/// For how long the event loop has nothing to do but read.
pub struct Leave {
    /// On the monotonic clock.
    pub until: Millis,
    /// A further result ends it.
    pub results_made: u64,
}

impl Service {
    pub(super) fn gather(&mut self, Leave { until, results_made }: Leave) {
        if self.patience.haste < Haste::Working {
            self.store.put_off_work();
        }
        loop {
            let (now, engine, link) = (self.clock.now(), self.store.engine(), &mut self.source.peer.link);
            let left = (until - now.monotonic).min(engine.time_until_due(now).unwrap_or(Millis::MAX));
            let is_calm = left > 0 && self.store.results_made() == results_made && engine.clock_step(now).is_none();
            if !(is_calm && link.connection().is_some_and(|it| it.wakes_cold_within(to_duration(left)))) {
                break;
            }
            self.store.write_journal(now);
            let Some(event) = link.wait_directly() else { break };
            self.handle_event(Role::Source, event);
        }
        self.store.work_off(|aggregate, outcome, message, now| self.tally.count(aggregate, outcome, message, now));
    }
}
