//! The clock of an aggregate whose samples carry their own time.
//!
//! It is the newest sample time, capped at the gateway's clock. It never goes back, and runs on by itself while
//! connected. While a broker's backlog drains it stands still: the cap is far ahead then, so one device with a fast
//! clock would close the windows that the others' samples are still on their way to. Nor does it outrun samples that
//! are read more slowly than they were taken, as from a burst in the broker's queue.

use crate::{
    model::time::{Millis, SECOND, Timestamp},
    snapshot::{self, stored_as},
};

/// A backlog is looked at this often.
const ROUND: Millis = 2 * SECOND;
/// The clock waits for the newest sample if it is ahead by less than this.
const LONGEST_WAIT: Millis = SECOND;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleClock {
    /// `None` until the first sample has moved it.
    time: Option<Timestamp>,
    newest: Option<Timestamp>,
    backlog: Option<Backlog>,
    /// Until it runs on.
    wait: Millis,
}

/// MQTT does not mark a backlog's end. It is over when a round brings no sample, or samples stop catching up.
#[derive(Clone, Debug, PartialEq)]
struct Backlog {
    /// The gateway's time that is left of this round.
    remaining: Millis,
    samples: u64,
    /// How far this round's samples were behind the gateway, added up.
    total_lag: f64,
    previous_mean_lag: Option<f64>,
}

stored_as!(SampleClock => struct snapshot::SampleClock { time, newest, backlog, wait });
stored_as!(Backlog => struct snapshot::Backlog { remaining, samples, total_lag, previous_mean_lag });

impl Backlog {
    fn round_after(previous_mean_lag: Option<f64>) -> Self {
        Backlog { remaining: ROUND, samples: 0, total_lag: 0.0, previous_mean_lag }
    }

    fn next_round(&self) -> Option<Backlog> {
        let mean_lag = (self.samples > 0).then(|| self.total_lag / self.samples as f64)?;
        let is_catching_up = self.previous_mean_lag.is_none_or(|previous| previous - mean_lag > (ROUND / 10) as f64);
        is_catching_up.then(|| Backlog::round_after(Some(mean_lag)))
    }
}

impl SampleClock {
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    pub fn newest(&self) -> Option<Timestamp> {
        self.newest
    }

    /// Notes a sample that was accepted. It takes effect at [`SampleClock::catch_up`].
    pub fn observe(&mut self, time: Timestamp, gateway: Timestamp) {
        if Some(time) > self.newest {
            self.newest = Some(time);
            self.wait = self.time.map(|own| own - time).filter(|lead| (0..LONGEST_WAIT).contains(lead)).unwrap_or(0);
        }
        if let Some(backlog) = &mut self.backlog {
            backlog.samples += 1;
            backlog.total_lag += (gateway - time) as f64;
        }
    }

    pub fn catch_up(&mut self, cap: Timestamp) {
        if self.backlog.is_none() {
            self.advance_towards(Timestamp::MAX, cap);
        }
    }

    /// Moves to `time`, as far as the samples and `cap` allow, even during a backlog.
    pub fn advance_towards(&mut self, time: Timestamp, cap: Timestamp) {
        self.time = self.time.max(self.newest.map(|newest| newest.min(time).min(cap)));
    }

    /// The gateway has been connected for `elapsed` more.
    pub fn run(&mut self, mut elapsed: Millis, cap: Timestamp) {
        while let Some(backlog) = self.backlog.take_if(|backlog| backlog.remaining <= elapsed) {
            elapsed -= backlog.remaining;
            self.backlog = backlog.next_round();
            self.catch_up(cap.saturating_sub(elapsed));
        }
        match &mut self.backlog {
            Some(backlog) => backlog.remaining -= elapsed,
            None => {
                let waited = self.wait.min(elapsed);
                self.wait -= waited;
                self.time = self.time.max(self.time.map(|time| (time + elapsed - waited).min(cap)));
            }
        }
        self.catch_up(cap);
    }

    pub fn lead_to(&mut self, time: Timestamp) {
        self.time = self.time.max(Some(time));
    }

    pub fn force(&mut self, elapsed: Millis) {
        self.time = self.time.max(self.time.map(|time| time + elapsed));
    }

    pub fn expect_backlog(&mut self) {
        self.backlog = Some(Backlog::round_after(None));
    }

    pub fn is_held(&self) -> bool {
        self.backlog.is_some()
    }

    /// How long it must run to reach `time`, or to its next look at the backlog.
    pub fn time_to(&self, time: Timestamp) -> Option<Millis> {
        let running = || self.time.map(|own| time - own + if time > own { self.wait } else { 0 });
        self.backlog.as_ref().map(|backlog| backlog.remaining).or_else(running)
    }
}
