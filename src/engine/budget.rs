//! `max_memory`: the account of all that the engine holds.
//!
//! Weights are fixed estimates for a 64-bit machine and never `size_of` or a capacity, so that a journal replays to the
//! same state on every architecture, and after a restore.

use crate::model::outcome::{Reason, Rejection};

pub struct Budget {
    limit_bytes: u64,
    used_bytes: u64,
}

impl Budget {
    pub fn new(limit_bytes: u64) -> Self {
        Budget { limit_bytes, used_bytes: 0 }
    }

    /// New groups leave the last eighth to the known ones, which may need more than they hold now.
    pub fn admit_newcomer(&self, bytes: u64) -> Result<(), Rejection> {
        if !self.has_spare(bytes) {
            return Err(Reason::OutOfMemory.because("a new group or record would pass max_memory"));
        }
        Ok(())
    }

    /// Whether `bytes` more would leave the last eighth alone.
    pub fn has_spare(&self, bytes: u64) -> bool {
        bytes + self.limit_bytes / 8 <= self.room()
    }

    /// Whether the last eighth has been broken into.
    pub fn is_tight(&self) -> bool {
        self.room() < self.limit_bytes / 8
    }

    /// Charges for `what`, or rejects it.
    pub fn require(&mut self, bytes: u64, what: &str) -> Result<(), Rejection> {
        self.check(bytes, what).map(|()| self.charge(bytes))
    }

    pub fn check(&self, bytes: u64, what: &str) -> Result<(), Rejection> {
        if bytes > self.room() {
            return Err(Reason::OutOfMemory.because(format!("{what} would pass max_memory")));
        }
        Ok(())
    }

    pub fn limit(&self) -> u64 {
        self.limit_bytes
    }

    pub fn room(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.used_bytes)
    }

    pub fn charge(&mut self, bytes: u64) {
        self.used_bytes += bytes;
    }

    pub fn release(&mut self, bytes: u64) {
        debug_assert!(bytes <= self.used_bytes, "more was released than charged");
        self.used_bytes = self.used_bytes.saturating_sub(bytes);
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes
    }
}
