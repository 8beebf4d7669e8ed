//! What `windrow status --json` prints. Scripts depend on these names, so fields are only ever added.
//!
//! Counts are since the start of the process, and times are RFC 3339 in UTC.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub time: String,
    pub uptime_seconds: u64,
    /// Filled in by whoever asks, since the service's sandbox hides it.
    pub clock_synchronised: Option<bool>,
    /// What to change, in plain words.
    pub advice: Vec<String>,
    /// `[mqtt]` comes first.
    pub connections: Vec<Connection>,
    pub messages: Messages,
    pub aggregates: Vec<Aggregate>,
    pub destinations: Vec<Destination>,
    /// Of all destinations together, as is the outbox's number.
    pub results: Results,
    pub outbox: Outbox,
    pub memory: Memory,
    pub disk: Disk,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Connection {
    /// `mqtt` or `uplink`.
    pub role: String,
    pub url: String,
    pub connected: bool,
    pub protocol: Option<String>,
    pub last_error: Option<Fault>,
    /// Each filter with the broker's reason.
    pub refused_subscriptions: BTreeMap<String, String>,
    /// For how long the broker keeps the session, if it has said that it will not for good.
    pub session_expiry_seconds: Option<u32>,
    pub sessions_lost: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fault {
    pub time: String,
    pub message: String,
}

/// `received` is the sum of the other four.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Messages {
    pub received: u64,
    pub routed: u64,
    pub unrouted: u64,
    pub repeated: u64,
    /// On `status_topic` or `reject_topic`.
    pub own: u64,
    pub latest_unrouted_topic: Option<String>,
    /// Those of `routed` that may have been counted before.
    pub doubtful: u64,
}

/// Each message that is `received` is at least one of accepted, filtered, ignored and rejected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aggregate {
    pub name: String,
    pub subscribe: Vec<String>,
    pub received: u64,
    pub accepted: u64,
    pub filtered: u64,
    pub ignored: u64,
    pub rejected: u64,
    pub forgotten: u64,
    pub ignored_by_reason: BTreeMap<String, u64>,
    /// The readings that `increase` has not believed, by reason.
    pub set_aside: BTreeMap<String, u64>,
    pub rejections: Vec<Rejections>,
    pub groups: u64,
    pub next_close: Option<String>,
    /// Only a roll-up has these.
    pub contributors: Option<Contributors>,
    /// Up to five of the topics that have come at QoS 0.
    pub qos_0_topics: Vec<String>,
    /// Only in episode mode.
    pub open_episodes: Option<OpenEpisodes>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenEpisodes {
    pub count: u64,
    pub oldest: Vec<OpenEpisode>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenEpisode {
    pub name: String,
    pub start: String,
}

/// How many producers have given results to the window that closed last, and to the open one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contributors {
    pub previous: u64,
    pub so_far: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rejections {
    pub reason: String,
    pub count: u64,
    pub advice: String,
    pub latest: Example,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Example {
    pub time: String,
    /// Empty for a row of a pipeline.
    pub topic: String,
    pub detail: String,
    pub excerpt: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Destination {
    pub name: String,
    pub url: String,
    /// From the config.
    #[serde(rename = "gone")]
    pub is_gone: bool,
    #[serde(rename = "failing")]
    pub is_failing: bool,
    pub waiting: u64,
    /// Those of `waiting` whose topic the broker refuses.
    pub held: u64,
    pub oldest_age_seconds: Option<u64>,
    pub delivered: u64,
    pub refused: u64,
    pub overflowed: u64,
    pub damaged: u64,
    /// Of payloads or bodies, after compression and with repeats.
    pub bytes_sent: u64,
    pub last_error: Option<Fault>,
}

/// `queued` is the sum of the others and of what is in the outbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    /// With those that were waiting at the start.
    pub queued: u64,
    pub delivered: u64,
    pub refused: u64,
    pub overflowed: u64,
    pub damaged: u64,
    /// Those in the outbox whose topic the broker refuses.
    pub held: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outbox {
    pub results: u64,
    pub bytes: u64,
    pub max_bytes: u64,
    /// Since the `timestamp` of the first result that waits.
    pub oldest_age_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    pub state_bytes: u64,
    pub max_state_bytes: u64,
    pub resident_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Disk {
    pub state_dir: String,
    pub used_bytes: u64,
    pub free_bytes: Option<u64>,
    /// Why nothing can be stored.
    pub error: Option<String>,
}

impl Status {
    /// Why samples are not being received and stored, if they are not. An uplink that is down loses nothing.
    pub fn illness(&self) -> Option<&'static str> {
        match self.connections.first().filter(|source| source.connected) {
            None => Some("not connected to the broker"),
            Some(source) if !source.refused_subscriptions.is_empty() => Some("a subscription was refused"),
            Some(_) => self.disk.error.as_ref().map(|_| "state cannot be stored"),
        }
    }
}
