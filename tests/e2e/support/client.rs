//! The sensors' side and the readers' side of a broker, over MQTT 3.1.1 unless named otherwise.
//! Neither outlives its connection.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use bytes::Bytes;
use rumqttc::{Client, Event, MqttOptions, Packet, QoS, v5};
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
    /// Null if it is no JSON.
    pub payload: Value,
    pub bytes: Bytes,
    /// The user property `id`, which only MQTT 5 carries.
    pub id: Option<String>,
}

impl Received {
    fn new(topic: String, bytes: Bytes, id: Option<String>) -> Self {
        Self { topic, payload: serde_json::from_slice(&bytes).unwrap_or_default(), bytes, id }
    }

    /// `timestamp`, in Unix seconds.
    pub fn time(&self) -> i64 {
        let text = self.payload["timestamp"].as_str().expect("a result has a timestamp");
        chrono::DateTime::parse_from_rfc3339(text).unwrap().timestamp()
    }

    pub fn is_partial(&self) -> bool {
        self.payload["partial"] == true
    }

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

/// Collects messages in the background, and hands them out in order of arrival.
pub struct Subscriber {
    messages: Receiver<Received>,
    /// A connection ends with its client.
    _client: Box<dyn Send>,
}

impl Subscriber {
    pub fn connect(broker: SocketAddr, filter: &str) -> Self {
        let link = Link::open(broker);
        link.client.subscribe(filter, QoS::AtLeastOnce).unwrap();
        while !matches!(link.next("the subscription"), Packet::SubAck(_)) {}
        let packets = link.incoming.into_iter().map_while(Result::ok);
        Self::collect(
            link.client,
            packets.filter_map(|packet| {
                let Packet::Publish(message) = packet else { return None };
                Some(Received::new(message.topic, message.payload, None))
            }),
        )
    }

    pub fn connect_with_mqtt_5(broker: SocketAddr, filter: &str) -> Self {
        use v5::mqttbytes::{QoS, v5::Packet};

        let options = v5::MqttOptions::new(new_client_id(), broker.ip().to_string(), broker.port());
        let (client, mut connection) = v5::Client::new(options, 1);
        client.subscribe(filter, QoS::AtLeastOnce).unwrap();
        while !matches!(connection.recv_timeout(PATIENCE).unwrap().unwrap(), v5::Event::Incoming(Packet::SubAck(_))) {}
        let events = std::iter::from_fn(move || connection.recv().ok()?.ok());
        Self::collect(
            client,
            events.filter_map(|event| {
                let v5::Event::Incoming(Packet::Publish(message)) = event else { return None };
                let mut properties = message.properties.into_iter().flat_map(|properties| properties.user_properties);
                let id = properties.find_map(|(key, value)| (key == "id").then_some(value));
                Some(Received::new(String::from_utf8(message.topic.into()).unwrap(), message.payload, id))
            }),
        )
    }

    fn collect(client: impl Send + 'static, mut incoming: impl Iterator<Item = Received> + Send + 'static) -> Self {
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || incoming.try_for_each(|message| sender.send(message).ok()));
        Self { messages, _client: Box::new(client) }
    }

    #[track_caller]
    pub fn next(&self) -> Received {
        self.messages.recv_timeout(PATIENCE).expect("a result arrives")
    }

    /// The messages that are here already.
    pub fn take_arrived(&self) -> Vec<Received> {
        self.messages.try_iter().collect()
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

fn new_client_id() -> String {
    static OPENED: AtomicU32 = AtomicU32::new(0);
    format!("test-{}", OPENED.fetch_add(1, Ordering::Relaxed))
}

struct Link {
    client: Client,
    incoming: Receiver<Result<Packet, String>>,
}

impl Link {
    fn open(broker: SocketAddr) -> Self {
        let mut options = MqttOptions::new(new_client_id(), broker.ip().to_string(), broker.port());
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
