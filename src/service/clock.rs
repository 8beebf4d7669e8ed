//! The gateway's clocks, as the engine and the store are told them.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::model::time::{Millis, Now, Timestamp};

pub fn wall_time() -> Timestamp {
    match SystemTime::now().duration_since(UNIX_EPOCH) {
        Ok(since) => since.as_millis() as Timestamp,
        Err(before) => -(before.duration().as_millis() as Timestamp),
    }
}

pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Clock(Instant::now())
    }

    pub fn now(&self) -> Now {
        loop {
            let (before, wall, monotonic) = (self.elapsed(), wall_time(), self.elapsed());
            // A process that was frozen between the readings would see a step that never happened.
            if monotonic - before < 100 {
                return Now { monotonic, wall };
            }
        }
    }

    fn elapsed(&self) -> Millis {
        self.0.elapsed().as_millis() as Millis
    }
}
