//! Results wait here, in order, until the broker has answered for them.

use std::collections::VecDeque;

use crate::model::message::{Publication, Qos};

const MAX_BYTES: usize = 256 * 1024 * 1024;

struct Entry {
    topic: Box<str>,
    payload: Box<[u8]>,
    qos: Qos,
    retain: bool,
}

#[derive(Default)]
pub struct Outbox {
    entries: VecDeque<Entry>,
    /// The sequence number of the oldest entry.
    first: u64,
    bytes: usize,
    dropped: u64,
}

impl Outbox {
    /// A full outbox drops its oldest results.
    pub fn push(&mut self, result: Publication<'_>) {
        let Publication { topic, payload, qos, retain } = result;
        self.bytes += topic.len() + payload.len();
        self.entries.push_back(Entry { topic: topic.into(), payload: payload.into(), qos, retain });
        while self.bytes > MAX_BYTES {
            self.settle(self.first);
            self.dropped += 1;
        }
    }

    /// The oldest result whose sequence number is at least `from`.
    pub fn peek(&mut self, from: u64) -> Option<(u64, Publication<'_>)> {
        let sequence = from.max(self.first);
        let Entry { topic, payload, qos, retain } = self.entries.get((sequence - self.first) as usize)?;
        Some((sequence, Publication { topic, payload, qos: *qos, retain: *retain }))
    }

    /// Removes the results up to and including `sequence`.
    pub fn settle(&mut self, sequence: u64) {
        while self.first <= sequence
            && let Some(entry) = self.entries.pop_front()
        {
            self.bytes -= entry.topic.len() + entry.payload.len();
            self.first += 1;
        }
    }

    /// The number of results dropped for want of room since the last call.
    pub fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.dropped)
    }
}
