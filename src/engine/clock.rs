//! The gateway's clock as the engine sees it: it runs forward, except at a step.

use std::io;

use crate::{
    model::time::{MINUTE, Millis, Now, SECOND, Timestamp},
    snapshot::{self, Stored},
};

/// A smaller difference between the two clocks is a correction, and is absorbed.
const LARGEST_CORRECTION: Millis = 2 * SECOND;
/// A smaller step back has set the clock right, and is not made up for later.
const FAR_BEHIND: Millis = MINUTE;

#[derive(Clone, Copy, Default)]
pub struct Clock {
    last: Option<Now>,
    time: Timestamp,
    /// How far it has been set back, and not forward again.
    behind: Millis,
}

/// What lies between two inputs besides the passing of time, each as from and to.
#[derive(Default)]
pub struct Tick {
    /// The clock would show the first time, but was set to the second.
    pub step: Option<(Timestamp, Timestamp)>,
    /// No process ran. It comes after the step.
    pub downtime: Option<(Timestamp, Timestamp)>,
}

impl Clock {
    pub fn time(&self) -> Timestamp {
        self.time
    }

    pub fn has_begun(&self) -> bool {
        self.last.is_some()
    }

    pub fn step(&self, now: Now) -> Option<Millis> {
        let last = self.last?;
        let step = (now.wall - last.wall) - (now.monotonic - last.monotonic);
        (step.abs() > LARGEST_CORRECTION).then_some(step)
    }

    pub fn advance(&mut self, now: Now, new_process: bool) -> Tick {
        let (from, to) = (self.time, now.wall);
        let tick = match self.last {
            None => {
                self.time = to;
                Tick::default()
            }
            Some(_) if new_process && to < from - LARGEST_CORRECTION => Tick { step: Some((from, to)), downtime: None },
            // Across processes a step forward looks like downtime, unless it mostly makes up for a step back: a boot
            // in 1970 and the next with the right time are not decades apart.
            Some(_) if new_process && self.behind > FAR_BEHIND && to - from > self.behind / 2 => {
                let set_to = to.min(from + self.behind);
                Tick { step: Some((from, set_to)), downtime: Some((set_to, to)) }
            }
            Some(_) if new_process => Tick { step: None, downtime: Some((from, to.max(from))) },
            Some(_) => Tick { step: self.step(now).map(|step| (from.max(to - step), to)), downtime: None },
        };
        if let Some((from, to)) = tick.step {
            (self.time, self.behind) = (to, (self.behind + from - to).max(0));
        }
        (self.time, self.last) = (self.time.max(to), Some(now));
        tick
    }
}

impl Stored for Clock {
    type Form = snapshot::Clock;

    fn store(&self) -> Self::Form {
        snapshot::Clock { last: self.last.map(|now| (now.monotonic, now.wall)), time: self.time, behind: self.behind }
    }

    fn restore(snapshot::Clock { last, time, behind }: Self::Form) -> io::Result<Self> {
        Ok(Clock { last: last.map(|(monotonic, wall)| Now { monotonic, wall }), time, behind })
    }
}
