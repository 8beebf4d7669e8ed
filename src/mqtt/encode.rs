//! The packets that we send, in either protocol version.

use bytes::{BufMut, BytesMut};
use rumqttc::{
    mqttbytes::{QoS as QoS311, v4 as v311},
    v5::mqttbytes::{QoS as QoS5, v5},
};

use super::{Options, decode::PUBLISH};
use crate::{
    config::Protocol,
    model::{
        message::{Publication, Qos},
        time::SECOND,
    },
};

/// How many messages an MQTT 5 broker may send ahead of our acknowledgements. Its queue limit applies only beyond
/// these. It must stay well below the length of the redelivery table.
pub const RECEIVE_MAXIMUM: u16 = 8192;
pub const SESSION_NEVER_EXPIRES: u32 = u32::MAX;
/// The user property that carries a result's id.
const ID_PROPERTY: &str = "id";
const USER_PROPERTY: u8 = 0x26;
/// Of a packet without its first byte and its length.
const LONGEST_BODY: usize = (1 << 28) - 1;
pub const ONLINE: &str = "online";
pub const OFFLINE: &str = "offline";
const FITS: &str = "the config's limits keep it below MQTT's largest packet";

/// How `status_topic` is published, by us and as our last will.
#[derive(Clone, Copy, PartialEq)]
pub struct Will {
    pub qos_1: bool,
    pub retain: bool,
}

pub fn connect(protocol: Protocol, will: Option<Will>, options: &Options, out: &mut BytesMut) {
    let broker = &options.broker;
    let (keep_alive, client_id) = ((broker.keep_alive / SECOND) as u16, options.client_id.clone());
    let password = broker.password.as_ref().map_or("", |password| password.reveal());
    let will = options.status_topic.as_ref().zip(will);
    match protocol {
        Protocol::V311 => {
            let login = broker.username.as_ref().map(|username| v311::Login::new(username, password));
            let clean_session = !options.keep_session;
            let last_will = will.map(|(topic, Will { qos_1, retain })| {
                v311::LastWill::new(
                    topic,
                    OFFLINE,
                    if qos_1 { QoS311::AtLeastOnce } else { QoS311::AtMostOnce },
                    retain,
                )
            });
            v311::Connect { keep_alive, clean_session, login, last_will, ..v311::Connect::new(client_id) }
                .write(out)
                .expect(FITS);
        }
        Protocol::V5 => {
            let login = broker.username.as_ref().map(|username| v5::Login::new(username, password));
            // No Maximum Packet Size: mosquitto leaks an in-flight slot for each message that it drops for it.
            let properties = Some(v5::ConnectProperties {
                session_expiry_interval: options.keep_session.then_some(SESSION_NEVER_EXPIRES),
                receive_maximum: Some(RECEIVE_MAXIMUM),
                ..v5::ConnectProperties::new()
            });
            let connect = v5::Connect { keep_alive, client_id, clean_start: !options.keep_session, properties };
            let last_will = will.map(|(topic, Will { qos_1, retain })| {
                v5::LastWill::new(
                    topic,
                    OFFLINE,
                    if qos_1 { QoS5::AtLeastOnce } else { QoS5::AtMostOnce },
                    retain,
                    None,
                )
            });
            connect.write(&last_will, &login, out).expect(FITS);
        }
    }
}

/// Always at QoS 1: QoS 2 would double the packets, and few devices publish at it.
pub fn subscribe(protocol: Protocol, packet_id: u16, filter: &str, with_retained: bool, out: &mut BytesMut) {
    match protocol {
        Protocol::V311 => {
            v311::Subscribe { pkid: packet_id, ..v311::Subscribe::new(filter, QoS311::AtLeastOnce) }
                .write(out)
                .expect(FITS);
        }
        Protocol::V5 => {
            let retain_forward_rule =
                if with_retained { v5::RetainForwardRule::OnEverySubscribe } else { v5::RetainForwardRule::Never };
            let filter = v5::Filter { retain_forward_rule, ..v5::Filter::new(filter, QoS5::AtLeastOnce) };
            v5::Subscribe { pkid: packet_id, ..v5::Subscribe::new(filter, None) }.write(out).expect(FITS);
        }
    }
}

/// Only MQTT 5 has this. It asks for no retained messages.
pub fn subscribe_with_tag(packet_id: u16, filters: &[String], tag: u32, out: &mut BytesMut) {
    let filter = |text| v5::Filter {
        retain_forward_rule: v5::RetainForwardRule::Never,
        ..v5::Filter::new(text, QoS5::AtLeastOnce)
    };
    let properties = Some(v5::SubscribeProperties { id: Some(tag as usize), user_properties: Vec::new() });
    v5::Subscribe { pkid: packet_id, filters: filters.iter().map(filter).collect(), properties }
        .write(out)
        .expect(FITS);
}

pub fn unsubscribe(protocol: Protocol, packet_id: u16, filter: &str, out: &mut BytesMut) {
    match protocol {
        Protocol::V311 => {
            v311::Unsubscribe { pkid: packet_id, ..v311::Unsubscribe::new(filter) }.write(out).expect(FITS)
        }
        Protocol::V5 => {
            v5::Unsubscribe { pkid: packet_id, ..v5::Unsubscribe::new(filter, None) }.write(out).expect(FITS)
        }
    };
}

/// Returns false, and writes nothing, if the packet would be larger than `max_bytes`. Only MQTT 5 carries an `id`.
///
/// It is put together here, because rumqttc wants a copy of each part, and a close may give 100,000 results.
pub fn publish(
    protocol: Protocol,
    packet_id: u16,
    Publication { topic, payload, qos, retain }: Publication<'_>,
    id: Option<&str>,
    max_bytes: usize,
    out: &mut BytesMut,
) -> bool {
    let (is_v5, at_least_once) = (protocol == Protocol::V5, qos == Qos::AtLeastOnce);
    let id = id.filter(|_| is_v5);
    let properties = id.map_or(0, |id| 1 + 2 + ID_PROPERTY.len() + 2 + id.len());
    let length = (2 + topic.len())
        + if at_least_once { 2 } else { 0 }
        + if is_v5 { variable_integer(properties).count() + properties } else { 0 }
        + payload.len();
    if length > LONGEST_BODY || 1 + variable_integer(length).count() + length > max_bytes {
        return false;
    }
    out.put_u8(PUBLISH << 4 | u8::from(at_least_once) << 1 | u8::from(retain));
    variable_integer(length).for_each(|byte| out.put_u8(byte));
    put_text(topic, out);
    if at_least_once {
        out.put_u16(packet_id);
    }
    if is_v5 {
        variable_integer(properties).for_each(|byte| out.put_u8(byte));
    }
    if let Some(id) = id {
        out.put_u8(USER_PROPERTY);
        put_text(ID_PROPERTY, out);
        put_text(id, out);
    }
    out.put_slice(payload);
    true
}

fn put_text(text: &str, out: &mut BytesMut) {
    out.put_u16(text.len().try_into().expect(FITS));
    out.put_slice(text.as_bytes());
}

fn variable_integer(value: usize) -> impl Iterator<Item = u8> {
    let parts = std::iter::successors(Some(value), |rest| Some(rest >> 7).filter(|&rest| rest > 0));
    parts.map(|rest| rest as u8 & 0x7f | if rest > 0x7f { 0x80 } else { 0 })
}

// The short forms of these are the same in both versions.

pub fn acknowledge(packet_id: u16, out: &mut BytesMut) {
    v311::PubAck::new(packet_id).write(out).expect(FITS);
}

/// The first of the two answers at QoS 2.
pub fn receipt(packet_id: u16, out: &mut BytesMut) {
    v311::PubRec::new(packet_id).write(out).expect(FITS);
}

pub fn completion(packet_id: u16, out: &mut BytesMut) {
    v311::PubComp::new(packet_id).write(out).expect(FITS);
}

pub fn ping(out: &mut BytesMut) {
    v311::PingReq.write(out).expect(FITS);
}

pub fn disconnect(out: &mut BytesMut) {
    v311::Disconnect.write(out).expect(FITS);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_publish_has_the_bytes_that_rumqttc_gives_and_is_refused_just_past_the_limit() {
        for size in (0..140).chain(16_360..16_390).chain([2_097_152]) {
            let (topic, payload, retain) = ("état/a", vec![b'x'; size], size % 2 == 0);
            for (qos, old_qos, new_qos, pkid) in [
                (Qos::AtMostOnce, QoS311::AtMostOnce, QoS5::AtMostOnce, 0),
                (Qos::AtLeastOnce, QoS311::AtLeastOnce, QoS5::AtLeastOnce, 258),
            ] {
                let id = (size % 3 > 0).then_some("a-1");
                let user_properties = id.into_iter().map(|id| ("id".into(), id.into())).collect();
                let properties = Some(v5::PublishProperties { user_properties, ..Default::default() });
                let (mut old, mut new) = (BytesMut::new(), BytesMut::new());
                v311::Publish { pkid, retain, ..v311::Publish::new(topic, old_qos, payload.clone()) }
                    .write(&mut old)
                    .unwrap();
                v5::Publish { pkid, retain, ..v5::Publish::new(topic, new_qos, payload.clone(), properties) }
                    .write(&mut new)
                    .unwrap();
                for (protocol, expected) in [(Protocol::V311, old), (Protocol::V5, new)] {
                    let (result, mut out) = (Publication { topic, payload: &payload, qos, retain }, BytesMut::new());
                    assert!(!publish(protocol, pkid, result, id, expected.len() - 1, &mut out));
                    assert!(publish(protocol, pkid, result, id, expected.len(), &mut out));
                    assert!(out == expected, "{protocol}, {size} bytes, {qos:?}");
                }
            }
        }
    }
}
