//! How a link connects.

use std::time::Duration;

use crate::config::Broker;

#[derive(Clone, PartialEq)]
pub struct Options {
    pub broker: Broker,
    pub client_id: String,
    /// Whether the broker is to keep subscriptions and messages while we are away.
    pub keep_session: bool,
    /// Holds `online` while we are connected, and otherwise `offline`.
    pub status_topic: Option<String>,
    pub max_payload_bytes: u64,
    /// The longest time between two attempts to connect.
    pub retry_every: Duration,
}
