//! How fast a counter goes when it is busy.

use crate::{
    model::time::{Millis, SECOND},
    snapshot::{self, stored_as},
};

/// A rise of up to so many times the pace is in keeping with it.
pub const LEEWAY: f64 = 10.0;
/// After so many rises it is trusted.
const RISES_TO_TRUST: u8 = 3;
/// What is left of the largest rise after each further one.
const FADING: f64 = 0.999;
/// The share by which one reading moves the usual interval.
const INTERVAL_GAIN: f64 = 1.0 / 16.0;

/// It is a rise per reading, not a rate, because a broker's backlog brings many readings at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// The largest recent rise in one usual interval.
    step: f64,
    /// The usual time between readings, or 0.
    interval: f64,
    rises: u8,
}

stored_as!(Pace => struct snapshot::Pace { step, interval, rises });

impl Pace {
    pub fn is_known(self) -> bool {
        self.rises > 0
    }

    pub fn is_trusted(self) -> bool {
        self.rises >= RISES_TO_TRUST
    }

    /// The rise that it gives in `time`, or in one reading if that is more. 0 if it is not known.
    pub fn rise_in(self, time: Millis) -> f64 {
        self.step * self.intervals_in(time)
    }

    /// Whether `rise` in `time` is in keeping with it.
    pub fn allows(self, rise: f64, time: Millis) -> bool {
        // Decimal readings are not exact.
        rise <= LEEWAY * self.rise_in(time) * (1.0 + 1e-6)
    }

    /// Two readings that are believed lie `time` apart.
    pub fn learn(&mut self, rise: f64, time: Millis) {
        self.interval = if self.interval == 0.0 {
            time.max(SECOND) as f64
        } else {
            let seen = (time as f64).clamp(self.interval / 2.0, self.interval * 2.0);
            (self.interval + (seen - self.interval) * INTERVAL_GAIN).max(1.0)
        };
        if rise > 0.0 {
            let step = rise / self.intervals_in(time);
            self.step = (self.step * FADING).max(if self.is_trusted() { step.min(LEEWAY * self.step) } else { step });
            self.rises = self.rises.saturating_add(1);
        }
    }

    fn intervals_in(self, time: Millis) -> f64 {
        if self.interval > 0.0 { (time as f64 / self.interval).max(1.0) } else { 1.0 }
    }
}
