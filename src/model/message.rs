//! What goes into the engine, and the results that come out.

use twox_hash::XxHash3_64;

use super::{json::Json, time::Timestamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload<'a> {
    Bytes(&'a [u8]),
    /// The size of a payload that was passed over unread.
    TooLarge(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    /// `None` in a plain replay, where every aggregate gets every message.
    pub topic: Option<&'a str>,
    pub payload: Payload<'a>,
    /// Sent because we subscribed, and not because it is new.
    pub retained: bool,
    pub qos: Qos,
    /// It may have been counted before.
    pub is_doubtful: bool,
}

impl<'a> Message<'a> {
    /// One that is new, and that no broker has queued.
    pub fn live(topic: Option<&'a str>, payload: Payload<'a>) -> Self {
        Message { topic, payload, retained: false, qos: Qos::AtMostOnce, is_doubtful: false }
    }
}

/// Everything that can change the engine's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input<'a> {
    Message(Message<'a>),
    /// Time has passed.
    Timeout,
    /// Messages flow. If `resumed`, the broker kept those that came meanwhile, and sends them first.
    Listening {
        resumed: bool,
    },
    /// The connection to the broker is gone.
    Disconnected,
    /// The broker may just have lost or doubled messages that this filter matches.
    Doubt(&'a str),
    /// A new process has taken over; its monotonic clock has a new origin, and it is not listening yet.
    Started,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Qos {
    AtMostOnce,
    AtLeastOnce,
}

impl Qos {
    /// Only a message at QoS 0 has no packet id.
    pub fn of_packet(packet_id: Option<u16>) -> Self {
        if packet_id.is_some() { Qos::AtLeastOnce } else { Qos::AtMostOnce }
    }
}

/// A result as it leaves the engine.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    /// The name of its aggregate.
    pub aggregate: &'a str,
    pub kind: Kind,
    /// The name of its group, and the group's `field`. A message of rows has neither.
    pub group: Option<&'a str>,
    pub field: Option<&'a str>,
    /// Its `timestamp`.
    pub time: Timestamp,
    /// Null is an empty payload.
    pub body: &'a Json<'a>,
    /// The body with what `omit` has taken out, if that is set.
    pub whole: Option<&'a Json<'a>>,
    pub topic: &'a str,
    pub qos: Qos,
    pub retain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Result,
    /// It goes to brokers only.
    Progress,
    /// For Home Assistant's discovery.
    Announcement,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Result, Kind::Progress, Kind::Announcement];
}

impl Finding<'_> {
    /// For a broker, with the payload written into `room`.
    pub fn render<'r>(&'r self, room: &'r mut Vec<u8>) -> Publication<'r> {
        room.clear();
        if !matches!(self.body, Json::Null) {
            self.body.write(room);
        }
        Publication { topic: self.topic, payload: room, qos: self.qos, retain: self.retain }
    }
}

/// A message for a broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Publication<'a> {
    pub topic: &'a str,
    pub payload: &'a [u8],
    pub qos: Qos,
    pub retain: bool,
}

/// It is stored, so it must not change.
pub fn fingerprint(topic: &str, payload: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(topic.as_bytes()), payload)
}
