//! The journal's records, and their MessagePack form.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::model::{
    message::{Input, Message, Payload, Qos},
    time::{Millis, Now},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    Input {
        now: Now,
        input: Input<'a>,
        packet_id: Option<u16>,
    },
    /// This many packet ids went to messages that no aggregate takes.
    PassedOver(u64),
    SessionLost,
    /// The results before this sequence number need no sending. `all` says that there were no others.
    Settled {
        before: u64,
        all: bool,
    },
}

const MESSAGE: u8 = 0;
const OVERSIZED: u8 = 1;
const TIMEOUT: u8 = 2;
const LISTENING: u8 = 3;
const DISCONNECTED: u8 = 4;
const STARTED: u8 = 5;
const PASSED_OVER: u8 = 6;
const SESSION_LOST: u8 = 7;
const SETTLED: u8 = 8;
const DOUBT: u8 = 9;

/// One layout for all kinds. What a kind does not use is zero, which compresses to almost nothing.
#[derive(Default, Serialize, Deserialize)]
struct Fields<'a> {
    /// Monotonic time since the frame's previous input.
    elapsed: Millis,
    /// How much more the wall clock moved.
    drift: Millis,
    packet_id: Option<u16>,
    kind: u8,
    flag: bool,
    number: u64,
    topic: &'a str,
    #[serde(with = "serde_bytes")]
    payload: &'a [u8],
}

/// Times are differences, so each frame of the journal needs a new codec.
#[derive(Default)]
pub struct Codec {
    previous: Now,
}

impl Codec {
    pub fn encode(&mut self, record: Record<'_>, out: &mut impl Write) -> io::Result<()> {
        let plain = |kind, flag, number| Fields { kind, flag, number, ..Fields::default() };
        let fields = match record {
            Record::PassedOver(count) => plain(PASSED_OVER, false, count),
            Record::SessionLost => plain(SESSION_LOST, false, 0),
            Record::Settled { before, all } => plain(SETTLED, all, before),
            Record::Input { now, input, packet_id } => {
                let fields = match input {
                    Input::Message(Message { topic, payload, retained, .. }) => {
                        let topic = topic.unwrap_or_default();
                        match payload {
                            Payload::Bytes(payload) => Fields { topic, payload, ..plain(MESSAGE, retained, 0) },
                            Payload::TooLarge(size) => Fields { topic, ..plain(OVERSIZED, retained, size) },
                        }
                    }
                    Input::Timeout => plain(TIMEOUT, false, 0),
                    Input::Listening { resumed } => plain(LISTENING, resumed, 0),
                    Input::Disconnected => plain(DISCONNECTED, false, 0),
                    Input::Doubt(topic) => Fields { topic, ..plain(DOUBT, false, 0) },
                    Input::Started => plain(STARTED, false, 0),
                };
                let previous = std::mem::replace(&mut self.previous, now);
                let elapsed = now.monotonic - previous.monotonic;
                Fields { elapsed, drift: now.wall - previous.wall - elapsed, packet_id, ..fields }
            }
        };
        rmp_serde::encode::write(out, &fields).map_err(io::Error::other)
    }

    /// The records in `bytes`, up to one that is cut off.
    pub fn decode(bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
        let mut now = Now::default();
        std::iter::from_fn(move || {
            let Fields { elapsed, drift, packet_id, kind, flag, number, topic, payload } =
                Fields::deserialize(&mut deserializer).ok()?;
            let qos = Qos::of_packet(packet_id);
            let message = |payload| Input::Message(Message { topic: Some(topic), payload, retained: flag, qos });
            let input = match kind {
                MESSAGE => message(Payload::Bytes(payload)),
                OVERSIZED => message(Payload::TooLarge(number)),
                TIMEOUT => Input::Timeout,
                LISTENING => Input::Listening { resumed: flag },
                DISCONNECTED => Input::Disconnected,
                STARTED => Input::Started,
                DOUBT => Input::Doubt(topic),
                PASSED_OVER => return Some(Record::PassedOver(number)),
                SESSION_LOST => return Some(Record::SessionLost),
                SETTLED => return Some(Record::Settled { before: number, all: flag }),
                _ => return None,
            };
            now = Now { monotonic: now.monotonic + elapsed, wall: now.wall + elapsed + drift };
            Some(Record::Input { now, input, packet_id })
        })
    }
}
