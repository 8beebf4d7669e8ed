//! The journal's records, and their MessagePack form.

use rmp::encode;
use serde::Deserialize;

use super::{place::PlaceId, redelivery::Mark};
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
    /// A place's results before this sequence number need no sending. `all` says that there were no others.
    Settled {
        place: PlaceId,
        before: u64,
        all: bool,
    },
    /// The broker has had all acknowledgements but the `latest`. If that `settles` them, none will be resent.
    Confirmed {
        latest: u64,
        settles: bool,
    },
    /// A message at QoS 2 has been counted.
    Unreleased(Mark),
    Released(u16),
    /// The results on a topic wait from this sequence number on, or with `None` no longer.
    Held {
        place: PlaceId,
        topic: &'a str,
        from: Option<u64>,
    },
}

impl Record<'_> {
    /// Losing the others only repeats results, or adds a doubt.
    pub fn is_worth_a_sync(self) -> bool {
        !matches!(self, Record::Settled { .. } | Record::Confirmed { .. } | Record::Held { .. })
    }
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
const DOUBTFUL_MESSAGE: u8 = 10;
const CONFIRMED: u8 = 11;
const UNRELEASED: u8 = 12;
const RELEASED: u8 = 13;
const HELD: u8 = 14;

/// One layout for all kinds. What a kind does not use is zero, which compresses to almost nothing.
#[derive(Default, Deserialize)]
struct Fields<'a> {
    /// Monotonic time since the frame's previous input.
    elapsed: Millis,
    /// How much more the wall clock moved.
    drift: Millis,
    /// Or a place in the outbox.
    packet_id: Option<u16>,
    kind: u8,
    flag: bool,
    number: u64,
    topic: &'a str,
    #[serde(with = "serde_bytes")]
    payload: &'a [u8],
}

impl Fields<'_> {
    /// The usual small numbers are written here, since a call for each would be a twentieth of a message's cost.
    fn write(&self, out: &mut Vec<u8>) {
        const ARRAY_OF_8: u8 = 0x98;
        const NIL: u8 = 0xc0;
        const FALSE: u8 = 0xc2;
        const UINT_16: u8 = 0xcd;
        let integer = |out: &mut Vec<u8>, number: i64| match number {
            0..128 => out.push(number as u8),
            _ => _ = encode::write_sint(out, number),
        };
        out.push(ARRAY_OF_8);
        integer(out, self.elapsed);
        integer(out, self.drift);
        match self.packet_id.map(u16::to_be_bytes) {
            Some([high, low]) => out.extend([UINT_16, high, low]),
            None => out.push(NIL),
        }
        out.extend([self.kind, FALSE + u8::from(self.flag)]);
        if self.number == 0 {
            out.push(0)
        } else {
            _ = encode::write_uint(out, self.number)
        }
        // A Vec takes every write.
        _ = encode::write_str(out, self.topic).and_then(|()| encode::write_bin(out, self.payload));
    }
}

/// Times are differences, so each frame of the journal needs a new codec.
#[derive(Default)]
pub struct Codec {
    previous: Now,
}

impl Codec {
    pub fn encode(&mut self, record: Record<'_>, out: &mut Vec<u8>) {
        let plain = |kind, flag, number| Fields { kind, flag, number, ..Fields::default() };
        let fields = match record {
            Record::PassedOver(count) => plain(PASSED_OVER, false, count),
            Record::SessionLost => plain(SESSION_LOST, false, 0),
            Record::Settled { place, before, all } => Fields { packet_id: Some(place), ..plain(SETTLED, all, before) },
            Record::Confirmed { latest, settles } => plain(CONFIRMED, settles, latest),
            Record::Unreleased(Mark(mark)) => plain(UNRELEASED, false, mark),
            Record::Released(packet_id) => plain(RELEASED, false, packet_id.into()),
            Record::Held { place, topic, from } => {
                Fields { topic, packet_id: Some(place), ..plain(HELD, from.is_some(), from.unwrap_or(0)) }
            }
            Record::Input { now, input, packet_id } => {
                let fields = match input {
                    Input::Message(Message { topic, payload, retained, is_doubtful, .. }) => {
                        let (topic, kind) =
                            (topic.unwrap_or_default(), if is_doubtful { DOUBTFUL_MESSAGE } else { MESSAGE });
                        match payload {
                            Payload::Bytes(payload) => Fields { topic, payload, ..plain(kind, retained, 0) },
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
        fields.write(out);
    }

    /// The records in `bytes`, up to one that is cut off.
    pub fn decode(bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
        let mut now = Now::default();
        std::iter::from_fn(move || {
            let Fields { elapsed, drift, packet_id, kind, flag, number, topic, payload } =
                Fields::deserialize(&mut deserializer).ok()?;
            let (qos, is_doubtful) = (Qos::of_packet(packet_id), kind == DOUBTFUL_MESSAGE);
            let message =
                |payload| Input::Message(Message { topic: Some(topic), payload, retained: flag, qos, is_doubtful });
            let place = packet_id.unwrap_or(0);
            let input = match kind {
                MESSAGE | DOUBTFUL_MESSAGE => message(Payload::Bytes(payload)),
                OVERSIZED => message(Payload::TooLarge(number)),
                TIMEOUT => Input::Timeout,
                LISTENING => Input::Listening { resumed: flag },
                DISCONNECTED => Input::Disconnected,
                STARTED => Input::Started,
                DOUBT => Input::Doubt(topic),
                PASSED_OVER => return Some(Record::PassedOver(number)),
                SESSION_LOST => return Some(Record::SessionLost),
                SETTLED => return Some(Record::Settled { place, before: number, all: flag }),
                CONFIRMED => return Some(Record::Confirmed { latest: number, settles: flag }),
                UNRELEASED => return Some(Record::Unreleased(Mark(number))),
                RELEASED => return Some(Record::Released(number as u16)),
                HELD => return Some(Record::Held { place, topic, from: flag.then_some(number) }),
                _ => return None,
            };
            now = Now { monotonic: now.monotonic + elapsed, wall: now.wall + elapsed + drift };
            Some(Record::Input { now, input, packet_id })
        })
    }
}
