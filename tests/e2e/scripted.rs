//! Answers that mosquitto cannot be made to give, from a broker that speaks MQTT 5 by a script.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, SubAck, Subscribe, SubscribeReasonCode};
use rumqttc::v5::mqttbytes::{Error, QoS};

use crate::support::{EACH_SAMPLE, Service, accept, sample, wait_until};

const GRANTED: SubscribeReasonCode = SubscribeReasonCode::Success(QoS::AtLeastOnce);

#[test]
fn a_refused_subscription_is_logged_with_its_filter() {
    let (service, listener) = start("");
    let mut broker = Broker::accept(&listener, &[]);
    broker.answer_subscription(SubscribeReasonCode::NotAuthorized);
    assert!(service.process.wait_for_log("refused").contains("sensors/#"));
    assert_eq!(service.process.times_logged("listening to"), 0);
}

#[test]
fn a_server_keep_alive_of_zero_leaves_our_own() {
    const SERVER_KEEP_ALIVE: u8 = 0x13;
    let (service, listener) = start("keep_alive = '2s'");
    let mut broker = Broker::accept(&listener, &[SERVER_KEEP_ALIVE, 0, 0]);
    broker.answer_subscription(GRANTED);
    assert!(matches!(broker.receive(), Packet::PingReq(_)));
    service.assert_stayed_connected();
}

#[test]
fn a_ping_whose_answer_waits_behind_a_backlog_is_no_lost_connection() {
    let (service, listener) = start("keep_alive = '1s'");
    let mut broker = Broker::accept(&listener, &[]);
    broker.answer_subscription(GRANTED);
    let mut backlog = Broker { stream: broker.stream.try_clone().unwrap(), unread: BytesMut::new() };
    std::thread::scope(|scope| {
        let pings = scope.spawn(|| (0..3).for_each(|_| while !matches!(broker.receive(), Packet::PingReq(_)) {}));
        wait_until("three pings", || {
            backlog.send_sample();
            pings.is_finished()
        });
    });
    service.assert_stayed_connected();
}

#[test]
fn an_unacknowledged_result_is_sent_again_in_a_new_session() {
    let (_service, listener) = start(EACH_SAMPLE);
    let mut first = Broker::accept(&listener, &[]);
    first.answer_subscription(GRANTED);
    first.send_sample();
    let result = first.next_result();
    drop(first);
    let repeat = Broker::accept(&listener, &[]).next_result();
    assert_eq!((repeat.topic, repeat.payload), (result.topic, result.payload));
}

fn start(settings: &str) -> (Service, TcpListener) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    (Service::start(listener.local_addr().unwrap(), "5", settings), listener)
}

/// The broker's end of one connection.
struct Broker {
    stream: TcpStream,
    unread: BytesMut,
}

impl Broker {
    /// Takes the next connection, and answers its CONNECT with no session and these CONNACK properties.
    fn accept(listener: &TcpListener, properties: &[u8]) -> Self {
        let mut broker = Self { stream: accept(listener), unread: BytesMut::new() };
        assert!(matches!(broker.receive(), Packet::Connect(..)));
        let length = u8::try_from(properties.len()).unwrap();
        broker.stream.write_all(&[&[0x20, 3 + length, 0, 0, length], properties].concat()).unwrap();
        broker
    }

    fn next_result(&mut self) -> Publish {
        loop {
            match self.receive() {
                Packet::Publish(result) => return result,
                Packet::Subscribe(request) => self.answer(&request, GRANTED),
                other => panic!("{other:?} is no result"),
            }
        }
    }

    fn answer_subscription(&mut self, code: SubscribeReasonCode) {
        let Packet::Subscribe(request) = self.receive() else { panic!("the service did not subscribe") };
        self.answer(&request, code);
    }

    fn answer(&mut self, request: &Subscribe, code: SubscribeReasonCode) {
        self.send(&Packet::SubAck(SubAck { pkid: request.pkid, return_codes: vec![code], properties: None }));
    }

    fn send_sample(&mut self) {
        self.send(&Packet::Publish(Publish::new("sensors/a", QoS::AtMostOnce, sample("a", 1), None)));
    }

    fn send(&mut self, packet: &Packet) {
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, None).unwrap();
        self.stream.write_all(&bytes).expect("the service stays connected");
    }

    fn receive(&mut self) -> Packet {
        loop {
            match Packet::read(&mut self.unread, None) {
                Err(Error::InsufficientBytes(_)) => {
                    let mut byte = [0];
                    self.stream.read_exact(&mut byte).expect("the service sends a packet");
                    self.unread.extend(byte);
                }
                packet => return packet.unwrap(),
            }
        }
    }
}
