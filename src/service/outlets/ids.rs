//! The user property `id`.

use std::fmt::Write;

/// Spells the id of each result in the same space.
pub struct Ids {
    text: String,
    prefix_bytes: usize,
}

impl Ids {
    pub fn new(producer: u64) -> Self {
        let text = format!("{producer:016x}-");
        Ids { prefix_bytes: text.len(), text }
    }

    /// The checksum keeps ids apart where damage or a full disk has made sequence numbers repeat.
    pub fn make(&mut self, sequence: u64, payload: &[u8]) -> &str {
        self.text.truncate(self.prefix_bytes);
        write!(self.text, "{sequence}-{:08x}", crc32fast::hash(payload)).expect("a String takes every write");
        &self.text
    }
}
