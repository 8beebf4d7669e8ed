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
/// In a flood there is one after so many acknowledgements, since each has to be remembered until it is confirmed.
const MOST_UNCOVERED: u64 = 4096;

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

    /// Returns how many there have been.
    pub fn count_acknowledgement(&mut self) -> u64 {
        self.acknowledgements += 1;
        self.acknowledgements
    }

    pub fn send(&mut self, unsent: &mut BytesMut) {
        encode::ping(unsent);
        self.covered = self.acknowledgements;
        self.unanswered.push_back(self.covered);
    }

    /// It rides along with acknowledgements, and never has a packet or a timer of its own.
    pub fn send_if_due(&mut self, unsent: &mut BytesMut) {
        if self.acknowledgements - self.covered >= MOST_UNCOVERED {
            self.send(unsent);
        } else if self.covered < self.acknowledgements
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
