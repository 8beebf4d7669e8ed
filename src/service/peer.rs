//! A link to a broker that logs each change of its state once.

use std::time::Duration;

use tracing::{info, warn};

use super::{identity, wall_time};
use crate::{
    config::{Broker, Config, MQTT, UPLINK},
    model::time::{Millis, SECOND, Zone, spell},
    monitor::{self, Fault},
    mqtt::{Error, Link, Options},
};

/// Most brokers give no reason when another client takes the session over, but so many hang-ups in a row suggest it.
const HANG_UPS_OF_A_TAKEOVER: u32 = 3;
/// After so many hang-ups in a row on a notice, `reject_topic` is given up, and after twice as many `status_topic`.
const HANG_UPS_ON_NOTICES: u32 = 2;
const SESSION_LOST: &str = "does not have our session, so what came while we were away is lost; unless the broker or \
    client_id is new, have it keep sessions over its restarts and for long enough";

pub struct Peer {
    pub link: Link,
    /// Why the latest attempt failed.
    failure: Option<String>,
    /// Outlasts a new connection.
    last_error: Option<Fault>,
    /// In a row, each soon after connecting and with no result to object to.
    quick_hang_ups: u32,
    hang_ups_on_notices: u32,
    /// What the broker does otherwise than asked, as of the latest connection.
    shortcomings: Vec<String>,
    sessions_lost: u64,
    session_lost_at: Option<String>,
}

impl Peer {
    pub fn source(config: &Config) -> Self {
        let options = options(config, &config.mqtt, MQTT);
        Peer::new(Options {
            status_topic: options.status_topic.filter(|_| config.uplink.is_none() || config.sends_to(MQTT)),
            ..options
        })
    }

    pub fn uplink(config: &Config) -> Option<Self> {
        let options = options(config, config.uplink.as_ref()?, UPLINK);
        // The outbox alone decides what is sent again, so there is nothing for a session to keep.
        Some(Peer::new(Options { keep_session: false, retry_every: Duration::from_secs(30), ..options }))
    }

    fn new(options: Options) -> Self {
        Peer {
            link: Link::new(options),
            failure: None,
            last_error: None,
            quick_hang_ups: 0,
            hang_ups_on_notices: 0,
            shortcomings: Vec::new(),
            sessions_lost: 0,
            session_lost_at: None,
        }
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
        let (address, keep_session) = (self.link.options().broker.address.clone(), self.link.options().keep_session);
        let takes_notices = self.takes_notices();
        let Some(connection) = self.link.connection() else { return };
        let session = if connection.session_present() { ", and the session goes on" } else { "" };
        info!("connected to {address} with {}{session}", connection.protocol());
        let lacking = connection.lacks().map(|feature| format!("does not offer {feature}, so results go without it"));
        let expiry = connection.session_expiry().filter(|_| keep_session).map(|seconds| {
            let length = spell(Millis::from(seconds) * SECOND);
            format!("shortens the session's expiry to {length}, so a longer outage loses samples; raise its limit")
        });
        let muted = "hangs up on status_topic or reject_topic, so they are not published; check its access list";
        let others = [expiry, connection.will_fault().map(String::from), (!takes_notices).then(|| muted.into())];
        let all: Vec<_> = lacking.chain(others.into_iter().flatten()).map(|what| format!("{address} {what}")).collect();
        all.iter().filter(|new| !self.shortcomings.contains(new)).for_each(|new| warn!("{new}"));
        self.shortcomings = all;
        connection.announce(self.hang_ups_on_notices < 2 * HANG_UPS_ON_NOTICES);
    }

    pub fn takes_notices(&self) -> bool {
        self.hang_ups_on_notices < HANG_UPS_ON_NOTICES
    }

    pub fn session_lost(&mut self) {
        warn!("{} {SESSION_LOST}", self.link.options().broker.address);
        self.sessions_lost += 1;
        self.session_lost_at = Some(Zone::UTC.format(wall_time()));
    }

    /// What to change about the broker.
    pub fn advice(&self) -> impl Iterator<Item = String> {
        let address = &self.link.options().broker.address;
        let lost = self.session_lost_at.iter().map(move |time| format!("at {time}, {address} {SESSION_LOST}"));
        self.shortcomings.iter().cloned().chain(lost)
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
        self.hang_ups_on_notices = match self.hang_ups_on_notices {
            count if suspect => count.saturating_add(1),
            // The rules may have changed in so long a time.
            _ if self.link.is_steady() => 0,
            count => count,
        };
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
        let keep_session = self.link.options().keep_session;
        let session_expiry_seconds = self.link.connection().filter(|_| keep_session).and_then(|it| it.session_expiry());
        monitor::Connection {
            role: role.into(),
            url: self.link.options().broker.address.to_string(),
            connected: protocol.is_some(),
            protocol,
            last_error: self.last_error.clone(),
            session_expiry_seconds,
            sessions_lost: self.sessions_lost,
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
