//! The results that an aggregate has published on topics that it reads itself, so that it knows them when they return.

use std::{collections::VecDeque, io};

use crate::{
    model::{message::fingerprint, time::Timestamp},
    snapshot::{self, Stored},
};

const REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Echoes {
    /// The hash and the timestamp of each, oldest first.
    recent: VecDeque<(u64, Timestamp)>,
    /// A result up to this timestamp can be known only by its looks.
    forgotten_until: Option<Timestamp>,
    /// A capture holds the results of another run, whose bytes may differ.
    pub goes_by_looks: bool,
}

impl Echoes {
    pub fn expect(&mut self, topic: &str, payload: &[u8], time: Timestamp) {
        self.recent.push_back((fingerprint(topic, payload), time));
        if self.recent.len() > REMEMBERED || self.goes_by_looks {
            self.forgotten_until = self.forgotten_until.max(self.recent.pop_front().map(|(_, time)| time));
        }
    }

    pub fn remembers(&self, topic: &str, payload: &[u8]) -> bool {
        if self.recent.is_empty() {
            return false;
        }
        let hash = fingerprint(topic, payload);
        self.recent.iter().any(|(own, _)| *own == hash)
    }

    pub fn forgotten_until(&self) -> Option<Timestamp> {
        self.forgotten_until
    }

    pub fn forget_until(&mut self, time: Timestamp) {
        self.forgotten_until = self.forgotten_until.max(Some(time));
    }

    /// Stored state of an earlier format remembers none, but has published nothing after `time`.
    pub fn begin_at(&mut self, time: Timestamp) {
        self.forgotten_until = self.forgotten_until.map(|until| if until == Timestamp::MAX { time } else { until });
    }
}

impl Stored for Echoes {
    type Form = snapshot::Echoes;

    fn store(&self) -> Self::Form {
        snapshot::Echoes { recent: self.recent.iter().copied().collect(), forgotten_until: self.forgotten_until }
    }

    fn restore(snapshot::Echoes { recent, forgotten_until }: Self::Form) -> io::Result<Self> {
        Ok(Echoes { recent: recent.into(), forgotten_until, goes_by_looks: false })
    }
}
