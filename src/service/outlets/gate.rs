//! `batch_every`: results gather until the oldest has waited so long.

use crate::{
    model::time::{Millis, Now},
    store::Queue,
};

pub struct Gate {
    every: Option<Millis>,
    /// Results before this one may go.
    open_before: u64,
    opens_at: Option<Millis>,
}

impl Gate {
    /// What waits already may go at once.
    pub fn new(every: Option<Millis>, queue: &Queue<'_>) -> Self {
        Gate { every, open_before: if every.is_some() { queue.next_sequence() } else { u64::MAX }, opens_at: None }
    }

    /// For the oldest result that has not been sent. The error says when it may go.
    pub fn admit(&mut self, sequence: u64, queue: &Queue<'_>, now: Now) -> Result<(), Millis> {
        let Some(every) = self.every.filter(|_| !self.is_open(sequence)) else { return Ok(()) };
        let opens_at = *self.opens_at.get_or_insert(now.monotonic + every);
        if now.monotonic < opens_at {
            return Err(opens_at);
        }
        (self.open_before, self.opens_at) = (queue.next_sequence(), None);
        Ok(())
    }

    pub fn is_open(&self, sequence: u64) -> bool {
        sequence < self.open_before
    }

    pub fn gathers(&self) -> bool {
        self.every.is_some()
    }
}
