//! Pings when either side has been silent, and notices a link that has died.

use std::{task::Context, time::Duration};

use bytes::BytesMut;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::{Error, encode};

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

    pub fn poll(&mut self, context: &mut Context<'_>, unsent: &mut BytesMut) -> Result<(), Error> {
        while self.ticks.poll_tick(context).is_ready() {
            if self.silent_ticks >= 3 {
                return Err(Error::NoAnswer);
            }
            if !self.sent || self.silent_ticks > 0 {
                encode::ping(unsent);
            }
            self.sent = false;
            self.silent_ticks += 1;
        }
        Ok(())
    }
}
