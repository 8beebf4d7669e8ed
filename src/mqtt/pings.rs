//! A broker reads our packets in order, so the answer to a ping shows that it has had all acknowledgements before it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::BytesMut;

use super::encode;

/// The time between pings doubles up to this. The first come soon, since little is known of the broker then.
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
const FIRST_INTERVAL: Duration = Duration::from_millis(20);

pub struct Pings {
    acknowledgements: u64,
    /// How many acknowledgements went before each unanswered ping, and before the last one.
    unanswered: VecDeque<u64>,
    covered: u64,
    due: Instant,
    interval: Duration,
}

impl Pings {
    pub fn new() -> Self {
        Pings {
            acknowledgements: 0,
            unanswered: VecDeque::new(),
            covered: 0,
            due: Instant::now(),
            interval: FIRST_INTERVAL,
        }
    }

    pub fn count_acknowledgement(&mut self) {
        self.acknowledgements += 1;
    }

    pub fn send(&mut self, unsent: &mut BytesMut) {
        encode::ping(unsent);
        self.covered = self.acknowledgements;
        self.unanswered.push_back(self.covered);
    }

    /// It rides along with acknowledgements, and never has a packet or a timer of its own.
    pub fn send_if_due(&mut self, unsent: &mut BytesMut) {
        if self.covered < self.acknowledgements
            && !unsent.is_empty()
            && self.is_answered()
            && Instant::now() >= self.due
        {
            self.send(unsent);
            self.due = Instant::now() + self.interval;
            self.interval = LONGEST_INTERVAL.min(2 * self.interval);
        }
    }

    /// Returns how many acknowledgements went after the ping.
    pub fn answered(&mut self) -> Option<u64> {
        self.unanswered.pop_front().map(|before| self.acknowledgements - before)
    }

    pub fn is_answered(&self) -> bool {
        self.unanswered.is_empty()
    }
}
