//! The gateway's clock as the engine sees it: it runs forward, except at a step.

use serde::{Deserialize, Serialize};

use crate::model::time::{Millis, Now, SECOND, Timestamp};

/// A smaller difference between the two clocks is a correction, and is absorbed.
const LARGEST_CORRECTION: Millis = 2 * SECOND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    last: Option<Now>,
    time: Timestamp,
}

pub enum Tick {
    Ran,
    /// No process ran between these times.
    Resumed {
        from: Timestamp,
        to: Timestamp,
    },
    /// The clock would show `from`, but was set to `to`.
    Stepped {
        from: Timestamp,
        to: Timestamp,
    },
}

impl Clock {
    pub fn time(&self) -> Timestamp {
        self.time
    }

    pub fn step(&self, now: Now) -> Option<Millis> {
        let last = self.last?;
        let step = (now.wall - last.wall) - (now.monotonic - last.monotonic);
        (step.abs() > LARGEST_CORRECTION).then_some(step)
    }

    pub fn advance(&mut self, now: Now, new_process: bool) -> Tick {
        let tick = match self.last {
            None => {
                self.time = now.wall;
                Tick::Ran
            }
            // Across processes, a step forward cannot be told from downtime.
            Some(_) if new_process && now.wall >= self.time - LARGEST_CORRECTION => {
                Tick::Resumed { from: self.time, to: self.time.max(now.wall) }
            }
            Some(_) if new_process => Tick::Stepped { from: self.time, to: now.wall },
            Some(_) => match self.step(now) {
                Some(step) => Tick::Stepped { from: self.time.max(now.wall - step), to: now.wall },
                None => Tick::Ran,
            },
        };
        self.time = if let Tick::Stepped { to, .. } = tick { to } else { self.time.max(now.wall) };
        self.last = Some(now);
        tick
    }
}
