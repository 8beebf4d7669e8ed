//! A link to a broker that logs each change of its state once.

use std::time::Duration;

use tracing::{info, warn};

use super::identity;
use crate::{
    config::{Broker, Config},
    mqtt::{Error, Link, Options},
};

pub struct Peer {
    pub link: Link,
    /// Why the latest attempt failed.
    failure: Option<String>,
}

impl Peer {
    pub fn source(config: &Config) -> Self {
        Peer::new(options(config, &config.mqtt, "mqtt"))
    }

    pub fn uplink(config: &Config) -> Option<Self> {
        let options = options(config, config.uplink.as_ref()?, "uplink");
        // The outbox alone decides what is sent again, so there is nothing for a session to keep.
        Some(Peer::new(Options { keep_session: false, retry_every: Duration::from_secs(30), ..options }))
    }

    fn new(options: Options) -> Self {
        Peer { link: Link::new(options), failure: None }
    }

    pub async fn close(&mut self) {
        if let Some(connection) = self.link.connection() {
            // Whatever fails here, the next start makes good.
            let _ = connection.close().await;
        }
    }

    /// Returns false if `other` has to take its place.
    pub fn follow(&mut self, other: &Peer) -> bool {
        self.link.follow(other.link.options())
    }

    /// Says goodbye in the background.
    pub fn retire(mut self) {
        tokio::spawn(async move { tokio::time::timeout(super::STOP_PATIENCE, self.close()).await });
    }

    /// For `systemctl status`.
    pub fn describe(&mut self) -> String {
        let address = self.link.options().broker.address.clone();
        match (self.link.connection(), &self.failure) {
            (Some(_), _) => format!("connected to {address}"),
            (None, Some(failure)) => format!("cannot connect to {address}: {failure}"),
            (None, None) => format!("connecting to {address}"),
        }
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

fn options(config: &Config, broker: &Broker, role: &str) -> Options {
    Options {
        broker: broker.clone(),
        client_id: broker.client_id.clone().unwrap_or_else(|| identity::client_id(&config.storage.state_dir, role)),
        keep_session: true,
        max_payload_bytes: config.plan.max_payload_bytes,
        retry_every: Duration::from_secs(3),
    }
}
