//! A link to a broker that logs each change of its state once.

use tracing::{info, warn};

use crate::mqtt::{Error, Link, Options};

pub struct Peer {
    pub link: Link,
    /// Why the latest attempt failed.
    failure: Option<String>,
}

impl Peer {
    pub fn new(options: Options) -> Self {
        Peer { link: Link::new(options), failure: None }
    }

    pub fn connected(&mut self) {
        self.failure = None;
        let address = self.link.options().broker.address.clone();
        let Some(connection) = self.link.connection() else { return };
        let session = if connection.session_present() { ", and the session goes on" } else { "" };
        info!("connected to {address} with {}{session}", connection.protocol());
        for feature in connection.lacks() {
            warn!("{address} does not offer {feature}, so results go without it");
        }
    }

    pub fn failed(&mut self, error: &Error) {
        let failure = error.to_string();
        if self.failure.as_ref() != Some(&failure) {
            warn!("cannot connect to {}: {failure}; trying again", self.link.options().broker.address);
        }
        self.failure = Some(failure);
    }

    /// Returns the number of results that were in flight.
    pub fn lost(&mut self, error: &Error) -> usize {
        warn!("connection lost to {}: {error}; reconnecting", self.link.options().broker.address);
        let in_flight = self.link.connection().map_or(0, |connection| connection.results_in_flight());
        self.link.reconnect();
        in_flight
    }
}
