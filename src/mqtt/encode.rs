//! The packets that we send, in either protocol version.

use bytes::{Bytes, BytesMut};
use rumqttc::{
    mqttbytes::{QoS as QoS311, v4 as v311},
    v5::mqttbytes::{QoS as QoS5, v5},
};

use super::Options;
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
const SESSION_NEVER_EXPIRES: u32 = u32::MAX;
/// The user property that carries a result's id.
const ID_PROPERTY: &str = "id";
pub const ONLINE: &str = "online";
pub const OFFLINE: &str = "offline";
const FITS: &str = "the config's limits keep it below MQTT's largest packet";

pub fn connect(protocol: Protocol, options: &Options, out: &mut BytesMut) {
    let broker = &options.broker;
    let (keep_alive, client_id) = ((broker.keep_alive / SECOND) as u16, options.client_id.clone());
    let password = broker.password.as_ref().map_or("", |password| password.reveal());
    let will = options.status_topic.as_ref();
    match protocol {
        Protocol::V311 => {
            let login = broker.username.as_ref().map(|username| v311::Login::new(username, password));
            let clean_session = !options.keep_session;
            let last_will = will.map(|topic| v311::LastWill::new(topic, OFFLINE, QoS311::AtLeastOnce, true));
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
            let last_will = will.map(|topic| v5::LastWill::new(topic, OFFLINE, QoS5::AtLeastOnce, true, None));
            connect.write(&last_will, &login, out).expect(FITS);
        }
    }
}

/// Always at QoS 1: QoS 2 has a handshake that does not survive a restart.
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

/// Returns false, and writes nothing, if the packet would be larger than `max_bytes`. QoS 0 has packet id 0.
pub fn publish(
    protocol: Protocol,
    packet_id: u16,
    result: Publication<'_>,
    id: Option<String>,
    max_bytes: usize,
    out: &mut BytesMut,
) -> bool {
    let (pkid, retain, payload) = (packet_id, result.retain, Bytes::copy_from_slice(result.payload));
    let at_least_once = result.qos == Qos::AtLeastOnce;
    match protocol {
        Protocol::V311 => {
            let qos = if at_least_once { QoS311::AtLeastOnce } else { QoS311::AtMostOnce };
            let publish = v311::Publish { dup: false, qos, retain, topic: result.topic.into(), pkid, payload };
            publish.size() <= max_bytes && publish.write(out).is_ok()
        }
        Protocol::V5 => {
            let qos = if at_least_once { QoS5::AtLeastOnce } else { QoS5::AtMostOnce };
            let user_properties = id.into_iter().map(|id| (ID_PROPERTY.into(), id)).collect();
            let properties = Some(v5::PublishProperties { user_properties, ..Default::default() });
            let topic = Bytes::copy_from_slice(result.topic.as_bytes());
            let publish = v5::Publish { dup: false, qos, retain, topic, pkid, payload, properties };
            publish.size() <= max_bytes && publish.write(out).is_ok()
        }
    }
}

// The short forms of these three are the same in both versions.

pub fn acknowledge(packet_id: u16, out: &mut BytesMut) {
    v311::PubAck::new(packet_id).write(out).expect(FITS);
}

pub fn ping(out: &mut BytesMut) {
    v311::PingReq.write(out).expect(FITS);
}

pub fn disconnect(out: &mut BytesMut) {
    v311::Disconnect.write(out).expect(FITS);
}
