//! A link to a broker that logs each change of its state once.

use std::time::Duration;

use tracing::{info, warn};

use super::{identity, wall_time};
use crate::{
    config::{Broker, Config},
    model::time::Zone,
    monitor::{self, Fault},
    mqtt::{Error, Link, Options},
};

/// Most brokers give no reason when another client takes the session over, but so many hang-ups in a row suggest it.
const HANG_UPS_OF_A_TAKEOVER: u32 = 3;

pub struct Peer {
    pub link: Link,
    /// Why the latest attempt failed.
    failure: Option<String>,
    /// Outlasts a new connection.
    last_error: Option<Fault>,
    /// In a row, each soon after connecting and with no result to object to.
    quick_hang_ups: u32,
}

impl Peer {
    pub fn source(config: &Config) -> Self {
        let options = options(config, &config.mqtt, "mqtt");
        Peer::new(Options { status_topic: options.status_topic.filter(|_| config.uplink.is_none()), ..options })
    }

    pub fn uplink(config: &Config) -> Option<Self> {
        let options = options(config, config.uplink.as_ref()?, "uplink");
        // The outbox alone decides what is sent again, so there is nothing for a session to keep.
        Some(Peer::new(Options { keep_session: false, retry_every: Duration::from_secs(30), ..options }))
    }

    fn new(options: Options) -> Self {
        Peer { link: Link::new(options), failure: None, last_error: None, quick_hang_ups: 0 }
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
        self.note_error(failure.clone());
        self.failure = Some(failure);
    }

    /// Returns the number of results in flight that the broker may have hung up on.
    pub fn lost(&mut self, error: &Error) -> usize {
        let (results, has_notice) = self
            .link
            .connection()
            .map_or((0, false), |connection| (connection.results_in_flight(), connection.has_notice_in_flight()));
        let suspect = has_notice && error.may_be_objection();
        let is_quick_hang_up = error.may_be_objection() && results == 0 && !self.link.is_steady();
        self.quick_hang_ups = if is_quick_hang_up { self.quick_hang_ups.saturating_add(1) } else { 0 };
        let hint = match self.quick_hang_ups {
            _ if suspect => " (it may not allow status_topic or reject_topic)",
            HANG_UPS_OF_A_TAKEOVER.. => " (another client may have the same id; give each its own client_id)",
            _ => "",
        };
        warn!("connection lost to {}: {error}{hint}; reconnecting", self.link.options().broker.address);
        self.note_error(format!("{error}{hint}"));
        self.link.reconnect();
        if suspect { 0 } else { results }
    }

    pub fn report(&mut self, role: &str) -> monitor::Connection {
        let protocol = self.link.connection().map(|connection| connection.protocol().to_string());
        monitor::Connection {
            role: role.into(),
            url: self.link.options().broker.address.to_string(),
            connected: protocol.is_some(),
            protocol,
            last_error: self.last_error.clone(),
            ..monitor::Connection::default()
        }
    }

    fn note_error(&mut self, message: String) {
        self.last_error = Some(Fault { time: Zone::UTC.format(wall_time()), message });
    }
}

fn options(config: &Config, broker: &Broker, role: &str) -> Options {
    Options {
        broker: broker.clone(),
        client_id: broker.client_id.clone().unwrap_or_else(|| identity::client_id(&config.storage.state_dir, role)),
        keep_session: true,
        status_topic: config.monitoring.status_topic.clone(),
        max_payload_bytes: config.plan.max_payload_bytes,
        retry_every: Duration::from_secs(3),
    }
}
