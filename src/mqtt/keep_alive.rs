//! Pings when either side has been silent, and notices a link that has died.

use std::{task::Context, time::Duration};

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::Error;

/// Ticks twice per keep-alive period.
pub struct KeepAlive {
    ticks: Interval,
    sent: bool,
    silent_ticks: u8,
}

impl KeepAlive {
    pub fn new(period: Duration) -> Self {
        let mut ticks = interval_at(Instant::now() + period / 2, period / 2);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        KeepAlive { ticks, sent: false, silent_ticks: 0 }
    }

    pub fn has_sent(&mut self) {
        self.sent = true;
    }

    pub fn has_heard(&mut self) {
        self.silent_ticks = 0;
    }

    /// Returns whether to ping.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Result<bool, Error> {
        let mut is_due = false;
        while self.ticks.poll_tick(context).is_ready() {
            if self.silent_ticks >= 3 {
                return Err(Error::NoAnswer);
            }
            is_due |= !self.sent || self.silent_ticks > 0;
            self.sent = false;
            self.silent_ticks += 1;
        }
        Ok(is_due)
    }
}
