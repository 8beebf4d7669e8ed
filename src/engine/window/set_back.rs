//! Whether to believe the gateway's clock against the samples' own times, after it has been set far back.

use std::io;

use crate::{
    model::time::{Millis, Timestamp},
    snapshot::Stored,
};

/// A gateway that boots in 1970 would reject every sample as ahead. So a step back of over `max_ahead` is not believed
/// until a sample agrees with it.
#[derive(Clone, Copy, Default)]
pub struct SetBack(pub Millis);

impl SetBack {
    pub fn step(&mut self, step: Millis, max_ahead: Option<Millis>) {
        self.0 = max_ahead.map_or(0, |most| Some(self.0 - step).filter(|behind| *behind > most).unwrap_or(0));
    }

    pub fn observe(&mut self, sample_time: Timestamp, gateway: Timestamp, max_ahead: Option<Millis>) {
        if max_ahead.is_none_or(|most| sample_time - gateway <= most) {
            self.0 = 0;
        }
    }
}

impl Stored for SetBack {
    type Form = Millis;

    fn store(&self) -> Millis {
        self.0
    }

    fn restore(form: Millis) -> io::Result<Self> {
        Ok(SetBack(form))
    }
}
