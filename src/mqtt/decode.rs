//! The packets that we receive, in either protocol version.
//!
//! A PUBLISH is taken apart here and not by rumqttc, so that a payload over the limit is dropped as it arrives, and so
//! that a publisher's odd properties cannot end the connection each time the message is redelivered. Reason codes are
//! read here because mosquitto sends some that rumqttc takes for a fault.

use bytes::{Buf, BytesMut};
use rumqttc::v5::mqttbytes::v5;

use super::{
    Code, Error,
    properties::{self, variable_integer},
};
use crate::{
    config::Protocol,
    model::message::{Message, Payload, Qos},
};

/// Room for the longest topic and the packet id, and the most that any packet other than a PUBLISH may take.
const LONGEST_HEAD: usize = 128 * 1024;

const CONNACK: u8 = 2;
pub const PUBLISH: u8 = 3;
const PUBACK: u8 = 4;
const PUBREC: u8 = 5;
const PUBREL: u8 = 6;
const PUBCOMP: u8 = 7;
const SUBACK: u8 = 9;
const UNSUBACK: u8 = 11;
const PINGRESP: u8 = 13;
const DISCONNECT: u8 = 14;

pub enum Packet {
    Accepted {
        session_present: bool,
        properties: Option<Box<v5::ConnAckProperties>>,
    },
    Publish(Received),
    Acknowledged {
        packet_id: u16,
        code: Code,
    },
    /// `code` is the QoS that was granted, or a failure.
    Subscribed {
        packet_id: u16,
        code: Code,
    },
    Unsubscribed {
        packet_id: u16,
    },
    /// The second step of a message at QoS 2.
    Released {
        packet_id: u16,
    },
    Pong,
    /// An answer that asks nothing of us.
    Other,
}

pub struct Received {
    /// From its topic on.
    bytes: BytesMut,
    topic_length: usize,
    /// Or its size, if it was too large to hold.
    payload_start: Result<usize, u64>,
    retained: bool,
    /// `None` at QoS 0.
    pub packet_id: Option<u16>,
    /// We never ask for QoS 2, but a session that another client has left may bring it.
    pub is_qos_2: bool,
    /// The broker may have sent it before.
    pub has_dup: bool,
    /// The identifier of the subscription that brought it, if there is just one.
    pub tag: Option<u32>,
}

impl Received {
    pub fn topic(&self) -> &str {
        // Brokers pass only UTF-8 on.
        str::from_utf8(&self.bytes[..self.topic_length]).unwrap_or_default()
    }

    pub fn message(&self) -> Message<'_> {
        let payload = self.payload_start.map_or_else(Payload::TooLarge, |start| Payload::Bytes(&self.bytes[start..]));
        Message {
            retained: self.retained,
            qos: Qos::of_packet(self.packet_id),
            ..Message::live(Some(self.topic()), payload)
        }
    }
}

pub struct Decoder {
    protocol: Protocol,
    pub max_payload_bytes: usize,
    /// A message whose payload is being dropped, and the bytes of it that are still to come.
    skipping: Option<(Received, usize)>,
}

impl Decoder {
    pub fn new(protocol: Protocol, max_payload_bytes: usize) -> Self {
        Decoder { protocol, max_payload_bytes, skipping: None }
    }

    /// Takes one packet off `buffer`, if all of it is there.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Result<Option<Packet>, Error> {
        if let Some((_, remaining)) = &mut self.skipping {
            let skipped = buffer.len().min(*remaining);
            buffer.advance(skipped);
            *remaining -= skipped;
            return Ok(self
                .skipping
                .take_if(|(_, remaining)| *remaining == 0)
                .map(|(message, _)| Packet::Publish(message)));
        }
        let Some((&first, rest)) = buffer.split_first() else { return Ok(None) };
        let kind = first >> 4;
        if ![CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBACK, UNSUBACK, PINGRESP, DISCONNECT].contains(&kind)
        {
            return Err(Error::malformed(format!("a packet of type {kind}")));
        }
        let Some((length, length_bytes)) = variable_integer(rest)? else { return Ok(None) };
        if kind != PUBLISH && length > LONGEST_HEAD {
            return Err(Error::malformed(format!("a packet of {length} bytes")));
        }
        let held = if length > self.max_payload_bytes + LONGEST_HEAD { LONGEST_HEAD } else { length };
        let head = 1 + length_bytes;
        if buffer.len() < head + held {
            return Ok(None);
        }
        let mut frame = buffer.split_to(head + held);
        if kind == CONNACK {
            return self.connect_answer(frame, head).map(Some);
        }
        frame.advance(head);
        if kind != PUBLISH {
            return answer(kind, &frame, self.protocol).map(Some);
        }
        let mut message = self.publish(first, frame).ok_or_else(|| Error::malformed("a broken PUBLISH"))?;
        if held == length {
            return Ok(Some(Packet::Publish(message)));
        }
        let begun = message.payload_start.map_or(0, |start| message.bytes.len() - start);
        message.payload_start = Err((begun + length - held) as u64);
        self.skipping = Some((message, length - held));
        self.next(buffer)
    }

    fn publish(&self, flags: u8, mut bytes: BytesMut) -> Option<Received> {
        let topic_length = usize::from(bytes.try_get_u16().ok()?);
        let mut body = bytes.get(topic_length..)?;
        let packet_id = match flags >> 1 & 3 {
            0 => None,
            1 | 2 => Some(body.try_get_u16().ok()?),
            _ => return None,
        };
        let mut tag = None;
        if self.protocol == Protocol::V5 {
            let (length, length_bytes) = variable_integer(body).ok()??;
            tag = body.get(length_bytes..length_bytes + length).and_then(properties::only_tag);
            body.advance(body.len().min(length + length_bytes));
        }
        let [retained, is_qos_2, has_dup] = [1, 4, 8].map(|bit| flags & bit != 0);
        let payload_start = Ok(bytes.len() - body.len());
        Some(Received { bytes, topic_length, payload_start, retained, packet_id, is_qos_2, has_dup, tag })
    }

    /// A broker that knows only 3.1.1 answers in that version, whatever it was asked in.
    fn connect_answer(&self, mut frame: BytesMut, head: usize) -> Result<Packet, Error> {
        let (session_present, has_properties) = match frame[head..] {
            [flags, 0, ..] => (flags & 1 != 0, self.protocol == Protocol::V5),
            [_, code, ref rest @ ..] => {
                return Err(Error::Refused(Code { reason: properties::reason(rest), ..Code::of_connect(code) }));
            }
            _ => return Err(Error::malformed("a short CONNACK")),
        };
        let properties = match has_properties.then(|| v5::Packet::read(&mut frame, None)).transpose() {
            Ok(Some(v5::Packet::ConnAck(answer))) => answer.properties.map(Box::new),
            Ok(_) => None,
            Err(error) => return Err(Error::malformed(error)),
        };
        Ok(Packet::Accepted { session_present, properties })
    }
}

fn answer(kind: u8, body: &[u8], protocol: Protocol) -> Result<Packet, Error> {
    let id = |high: &u8, low: &u8| u16::from_be_bytes([*high, *low]);
    let first_code = |rest: &[u8]| match rest {
        [number, properties @ ..] => Code { number: *number, reason: properties::reason(properties) },
        [] => Code::new(0),
    };
    match (kind, body) {
        (PUBACK, [high, low, rest @ ..]) => {
            Ok(Packet::Acknowledged { packet_id: id(high, low), code: first_code(rest) })
        }
        (SUBACK, [high, low, rest @ ..]) if !rest.is_empty() => {
            let properties = if protocol == Protocol::V5 { variable_integer(rest)? } else { None };
            let codes =
                rest.get(properties.map_or(0, |(length, length_bytes)| length + length_bytes)..).unwrap_or(rest);
            // Any failure is greater than any QoS.
            let (number, reason) =
                (codes.iter().copied().max().unwrap_or(0), properties.and_then(|_| properties::reason(rest)));
            Ok(Packet::Subscribed { packet_id: id(high, low), code: Code { number, reason } })
        }
        (UNSUBACK, [high, low, ..]) => Ok(Packet::Unsubscribed { packet_id: id(high, low) }),
        (DISCONNECT, _) => Err(Error::Disconnected(first_code(body))),
        (PUBREL, [high, low, ..]) => Ok(Packet::Released { packet_id: id(high, low) }),
        // For what the session's earlier owner published.
        (PUBREC | PUBCOMP, _) => Ok(Packet::Other),
        (PINGRESP, _) => Ok(Packet::Pong),
        _ => Err(Error::malformed(format!("a short packet of type {kind}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::encode, *};
    use crate::model::message::Publication;

    #[test]
    fn an_oversized_payload_is_dropped_as_it_arrives_and_the_next_message_is_whole() {
        for protocol in [Protocol::V311, Protocol::V5] {
            let mut wire = BytesMut::new();
            for (packet_id, payload) in [(1, vec![b'x'; 3_000_000]), (2, b"{}".to_vec())] {
                let message = Publication { topic: "état", payload: &payload, qos: Qos::AtLeastOnce, retain: false };
                assert!(encode::publish(protocol, packet_id, message, Some("id"), usize::MAX, &mut wire));
            }
            let (mut decoder, mut buffer, mut received) = (Decoder::new(protocol, 1000), BytesMut::new(), Vec::new());
            for chunk in wire.chunks(999) {
                buffer.extend_from_slice(chunk);
                assert!(buffer.len() < 2 * LONGEST_HEAD);
                while let Some(Packet::Publish(message)) = decoder.next(&mut buffer).unwrap() {
                    received.push(message);
                }
            }
            let seen: Vec<_> = received.iter().map(|r| (r.packet_id, r.topic(), r.message().payload)).collect();
            assert_eq!(
                seen,
                [(Some(1), "état", Payload::TooLarge(3_000_000)), (Some(2), "état", Payload::Bytes(b"{}"))]
            );
        }
    }

    #[test]
    fn no_bytes_from_a_broker_cause_a_panic() {
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..50_000 {
            let length = random.u8(..12);
            let body = (0..length).map(|_| if random.bool() { random.u8(..) } else { random.u8(..4) }).collect();
            let mut buffer = BytesMut::from(&[vec![random.u8(..), length], body].concat()[..]);
            let mut decoder = Decoder::new(if round % 2 == 0 { Protocol::V5 } else { Protocol::V311 }, 4);
            assert!(!matches!(decoder.next(&mut buffer), Ok(None)), "a whole frame is a packet or an error");
        }
    }
}
