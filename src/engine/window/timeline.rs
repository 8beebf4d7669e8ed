//! An aggregate's time, and the stretches of it that went unheard.

use serde::{Deserialize, Serialize};

use crate::model::time::Timestamp;

/// Beyond this many, the two oldest gaps are taken as one, which can only mark more windows partial.
const MAX_GAPS: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    time: Timestamp,
    /// `None` while listening.
    deaf_since: Option<Timestamp>,
    /// Stretches in which nothing was heard, oldest first. A step of the clock is one of no length.
    gaps: Vec<(Timestamp, Timestamp)>,
    /// The latest stretch in which no process ran.
    downtime: Option<(Timestamp, Timestamp)>,
}

impl Default for Timeline {
    fn default() -> Self {
        Timeline { time: 0, deaf_since: Some(Timestamp::MIN), gaps: Vec::new(), downtime: None }
    }
}

impl Timeline {
    pub fn time(&self) -> Timestamp {
        self.time
    }

    pub fn run_to(&mut self, time: Timestamp) {
        self.time = time;
    }

    pub fn listen(&mut self) {
        let Some(since) = self.deaf_since.take() else { return };
        self.gaps.push((since, self.time));
        if self.gaps.len() > MAX_GAPS {
            self.gaps[0].1 = self.gaps.remove(1).1;
        }
    }

    pub fn stop_listening(&mut self) {
        self.deaf_since.get_or_insert(self.time);
    }

    pub fn assume_listening(&mut self) {
        self.deaf_since = None;
    }

    /// No process ran from `from` to `to`.
    pub fn skip(&mut self, from: Timestamp, to: Timestamp) {
        self.deaf_since.get_or_insert(from);
        self.downtime = Some((from, to));
    }

    /// Time goes on from `time`, and nothing is known of what lies before it.
    pub fn restart(&mut self, time: Timestamp) {
        let deaf_since = self.deaf_since.map(|_| Timestamp::MIN);
        *self = Timeline { time, deaf_since, gaps: vec![(Timestamp::MIN, time + 1)], downtime: None };
    }

    /// Whether part of the window went unheard.
    pub fn is_partial(&self, start: Timestamp, end: Timestamp) -> bool {
        self.deaf_since.is_some_and(|since| since < end) || self.gaps.iter().any(|&(from, to)| from < end && to > start)
    }

    /// When the process came back, if the window lies wholly inside a downtime.
    pub fn downtime_around(&self, start: Timestamp, end: Timestamp) -> Option<Timestamp> {
        self.downtime.filter(|&(from, to)| from < start && end <= to).map(|(_, to)| to)
    }
}
