//! The sensors' side and the readers' side of a broker, over MQTT 3.1.1. Neither outlives its connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rumqttc::{Client, Event, MqttOptions, Packet, QoS};
use serde_json::Value;

use super::PATIENCE;

const MAX_PACKET_BYTES: usize = 64 << 20;

/// mosquitto takes no more than 20 unfinished QoS 2 messages from one client.
const MAX_IN_FLIGHT: u16 = 20;

pub struct Publisher {
    link: Link,
    unacknowledged: usize,
}

impl Publisher {
    pub fn connect(broker: SocketAddr) -> Self {
        Self { link: Link::open(broker), unacknowledged: 0 }
    }

    /// At QoS 1, not retained.
    pub fn publish(&mut self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.publish_with(topic, QoS::AtLeastOnce, false, payload);
    }

    pub fn publish_with(&mut self, topic: &str, qos: QoS, retain: bool, payload: impl Into<Vec<u8>>) {
        self.link.client.publish(topic, qos, retain, payload).unwrap();
        self.unacknowledged += usize::from(qos != QoS::AtMostOnce);
    }

    /// Waits until the broker has acknowledged everything.
    #[track_caller]
    pub fn flush(&mut self) {
        while self.unacknowledged > 0 {
            if let Packet::PubAck(_) | Packet::PubComp(_) = self.link.next("an acknowledgement") {
                self.unacknowledged -= 1;
            }
        }
    }
}

#[derive(Debug)]
pub struct Received {
    pub topic: String,
    pub payload: Value,
}

impl Received {
    pub fn name(&self) -> &str {
        self.payload["name"].as_str().expect("a result has a name")
    }

    pub fn count(&self) -> u64 {
        self.payload["count"].as_u64().expect("a result has a count")
    }

    pub fn number(&self, field: &str) -> f64 {
        self.payload[field].as_f64().unwrap_or_else(|| panic!("{field} is no number in {}", self.payload))
    }
}

/// Collects JSON messages in the background, and hands them out in order of arrival.
pub struct Subscriber(Link);

impl Subscriber {
    pub fn connect(broker: SocketAddr, filter: &str) -> Self {
        let link = Link::open(broker);
        link.client.subscribe(filter, QoS::AtLeastOnce).unwrap();
        while !matches!(link.next("the subscription"), Packet::SubAck(_)) {}
        Self(link)
    }

    #[track_caller]
    pub fn next(&self) -> Received {
        loop {
            if let Packet::Publish(message) = self.0.next("a result") {
                return Received { payload: serde_json::from_slice(&message.payload).unwrap(), topic: message.topic };
            }
        }
    }

    /// The messages up to and including the first that `is_last`.
    #[track_caller]
    pub fn take_through(&self, mut is_last: impl FnMut(&Received) -> bool) -> Vec<Received> {
        let mut taken = Vec::new();
        while !taken.last().is_some_and(&mut is_last) {
            taken.push(self.next());
        }
        taken
    }
}

struct Link {
    client: Client,
    incoming: Receiver<Result<Packet, String>>,
}

impl Link {
    fn open(broker: SocketAddr) -> Self {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let id = format!("test-{}", OPENED.fetch_add(1, Ordering::Relaxed));
        let mut options = MqttOptions::new(id, broker.ip().to_string(), broker.port());
        options.set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES).set_inflight(MAX_IN_FLIGHT);
        let (client, mut connection) = Client::new(options, 1000);
        connection.eventloop.network_options.set_tcp_nodelay(true);
        let (sender, incoming) = mpsc::channel();
        thread::spawn(move || {
            for event in connection.iter() {
                let packet = match event {
                    // A ping's answer would renew the patience of whoever waits for something else.
                    Ok(Event::Outgoing(_) | Event::Incoming(Packet::PingResp)) => continue,
                    Ok(Event::Incoming(packet)) => Ok(packet),
                    Err(error) => Err(error.to_string()),
                };
                let failed = packet.is_err();
                if sender.send(packet).is_err() || failed {
                    break;
                }
            }
        });
        Self { client, incoming }
    }

    #[track_caller]
    fn next(&self, what: &str) -> Packet {
        match self.incoming.recv_timeout(PATIENCE) {
            Ok(Ok(packet)) => packet,
            Ok(Err(error)) => panic!("the test's own connection failed while waiting for {what}: {error}"),
            Err(_) => panic!("gave up waiting for {what}"),
        }
    }
}
