//! Answers that mosquitto cannot be made to give, from a broker that speaks MQTT 5 by a script.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAck, PubRel, Publish, SubAck, Subscribe, SubscribeReasonCode};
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

#[test]
fn a_message_at_qos_2_counts_once_until_it_is_released() {
    let (mut service, listener) = start(EACH_SAMPLE);
    let mut broker = Broker::accept(&listener, &[]);
    broker.answer_subscription(GRANTED);
    let message =
        Packet::Publish(Publish { pkid: 7, ..Publish::new("sensors/a", QoS::ExactlyOnce, sample("a", 1), None) });
    broker.send(&message);
    broker.wait_for(|packet| matches!(packet, Packet::PubRec(answer) if answer.pkid == 7));
    service.process.kill();
    service.process = service.spawn();
    let mut broker = Broker::accept_with(&listener, true, &[]);
    let release = |pkid| Packet::PubRel(PubRel::new(pkid, None));
    [&release(3), &message, &release(7), &message, &release(9)].into_iter().for_each(|packet| broker.send(packet));
    broker.wait_for(|packet| matches!(packet, Packet::PubComp(answer) if answer.pkid == 9));
    let messages = &service.status()["messages"];
    assert_eq!([&messages["repeated"], &messages["routed"], &messages["doubtful"]], [1, 1, 0]);
}

#[test]
fn one_hang_up_does_not_cost_mqtt_5() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let service = Service::start(listener.local_addr().unwrap(), "auto", "");
    Broker::greeted(&listener);
    Broker::accept(&listener, &[]).answer_subscription(GRANTED);
    assert!(service.process.wait_for_log("connected to").contains("MQTT 5"));
}

#[test]
fn a_shortened_or_lost_session_is_told_and_marks_what_is_open() {
    const SESSION_EXPIRY: u8 = 0x11;
    let (service, listener) = start("[[aggregate]]\nsample_mode = 'count'\nsample_count = 2");
    let mut broker = Broker::accept(&listener, &[SESSION_EXPIRY, 0, 0, 0x0e, 0x10]);
    broker.answer_subscription(GRANTED);
    broker.send_sample();
    assert!(service.process.wait_for_log("QoS 0").contains("queue_qos0_messages"));
    assert!(service.process.wait_for_log("expiry").contains("to 1h"));
    assert_eq!(service.process.times_logged("does not have our session"), 0);
    drop(broker);
    let mut broker = Broker::accept(&listener, &[SESSION_EXPIRY, 0, 0, 0x0e, 0x10]);
    broker.send_sample();
    assert!(String::from_utf8_lossy(&broker.next_result().payload).contains(r#""partial":true"#));
    let status = service.status();
    assert_eq!(["session_expiry_seconds", "sessions_lost"].map(|key| &status["connections"][0][key]), [3600, 1]);
    assert_eq!(status["aggregates"][0]["qos_0_topics"][0], "sensors/a");
    for words in ["expiry", "does not have our session", "queue_qos0_messages"] {
        assert!(status["advice"].to_string().contains(words), "{}", status["advice"]);
    }
}

#[test]
fn each_refusal_gives_the_brokers_own_words() {
    let reason = |words: &str| [&[3 + words.len() as u8, 0x1f, 0, words.len() as u8], words.as_bytes()].concat();
    let (service, listener) = start(EACH_SAMPLE);
    Broker::greeted(&listener).send_raw(0x20, &[&[0, 0x80], &reason("no\nlicence")[..]].concat());
    assert!(service.process.wait_for_log("cannot connect").contains(r#"it says "no\nlicence""#));
    let mut broker = Broker::accept(&listener, &[]);
    let Packet::Subscribe(request) = broker.receive() else { panic!("the service did not subscribe") };
    broker.send_raw(0x90, &[&request.pkid.to_be_bytes()[..], &reason("rule 1"), &[0x87]].concat());
    broker.send_sample();
    let result = broker.next_result();
    broker.send_raw(0x40, &[&result.pkid.to_be_bytes()[..], &[0x83], &reason("rule 2")].concat());
    broker.send_raw(0xe0, &[&[0x98], &reason("rule 3")[..]].concat());
    ["rule 1", "rule 2", "rule 3"].into_iter().for_each(|words| drop(service.process.wait_for_log(words)));
}

#[test]
fn a_topic_that_is_hung_up_on_waits_while_others_pass() {
    let (service, listener) = start(EACH_SAMPLE);
    let mut broker = Broker::accept(&listener, &[]);
    for (name, value) in [("no", 1), ("a", 2), ("no", 3), ("a", 4)] {
        broker.send(&Packet::Publish(Publish::new("sensors/a", QoS::AtMostOnce, sample(name, value), None)));
    }
    let mut taken = Vec::new();
    while taken.len() < 4 {
        let result = broker.next_result();
        if result.topic == "aggregates/no" && taken.len() < 2 {
            drop(broker);
            broker = Broker::accept_with(&listener, true, &[]);
        } else {
            taken.push(serde_json::from_slice::<serde_json::Value>(&result.payload).unwrap()["max"].as_f64().unwrap());
            broker.send(&Packet::PubAck(PubAck::new(result.pkid, None)));
        }
    }
    assert_eq!(taken, [2.0, 4.0, 1.0, 3.0]);
    wait_until("an empty outbox", || service.status()["outbox"]["results"] == 0);
    assert_eq!(service.status()["results"]["delivered"], 4);
}

#[test]
fn a_status_topic_that_is_hung_up_on_is_given_up() {
    let (service, listener) = start("[service]\nstatus_topic = 'state'");
    while matches!(Broker::accept(&listener, &[]).receive(), Packet::Publish(_)) {}
    assert!(service.status()["advice"].to_string().contains("hangs up on status_topic"));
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
        Self::accept_with(listener, false, properties)
    }

    fn accept_with(listener: &TcpListener, has_session: bool, properties: &[u8]) -> Self {
        let mut broker = Self::greeted(listener);
        broker.send_raw(0x20, &[&[has_session.into(), 0, properties.len() as u8], properties].concat());
        broker
    }

    fn greeted(listener: &TcpListener) -> Self {
        let mut broker = Self { stream: accept(listener), unread: BytesMut::new() };
        assert!(matches!(broker.receive(), Packet::Connect(..)));
        broker
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Packet) -> bool) {
        while !is_wanted(&self.receive()) {}
    }

    fn send_raw(&mut self, first: u8, body: &[u8]) {
        self.stream.write_all(&[&[first, body.len() as u8], body].concat()).unwrap();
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
