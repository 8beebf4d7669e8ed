//! A result that has been copied out of the outbox.

use std::sync::Arc;

use super::{form::Form, time::Timestamp};

pub struct Item {
    pub sequence: u64,
    pub topic: String,
    pub payload: Vec<u8>,
    /// The payload with what `omit` has taken out. Empty if that is the same.
    pub whole: Vec<u8>,
    pub time: Timestamp,
    pub form: Option<Arc<Form>>,
}
