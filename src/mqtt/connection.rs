//! One live connection: what it has yet to send, and what has arrived on it.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::{
    Code, Error, Options, Received,
    decode::{Decoder, Packet},
    encode::{self, Will},
    flights::{Flights, State},
    inlet::{Inlet, Wire},
    keep_alive::KeepAlive,
    pings::Pings,
};
use crate::{
    config::Protocol,
    model::{
        message::{Publication, Qos},
        time::to_duration,
    },
    net::Socket,
};

/// No result is added to more unsent bytes than this, so that acknowledgements never wait long.
const MAX_UNSENT_FOR_RESULTS: usize = 64 * 1024;
/// Reading stops at this many unsent bytes: a broker that takes no acknowledgements gets no more.
const MAX_UNSENT_FOR_READING: usize = 1024 * 1024;
/// The lowest limit among the large cloud brokers, which on 3.1.1 cannot announce it.
const MAX_IN_FLIGHT: usize = 100;
/// For the acknowledgement of packet id 1. A broker that resends from there looks like one that numbers anew, and then
/// nothing that was counted behind it could be told from a new message.
const HEAD_START: Duration = Duration::from_millis(10);

pub enum Incoming {
    /// It has been acknowledged, which the broker hears at the next [`super::Link::wait`].
    Message(Received),
    /// The broker will not send the message at QoS 2 with this packet id again.
    Released(u16),
    /// The broker has had all our acknowledgements but so many of the latest.
    Confirmed(u64),
    Subscribed {
        filter: String,
        answer: Result<Qos, Code>,
    },
    Unsubscribed {
        filter: String,
    },
    /// The broker has refused a part of what [`Connection::tag`] asked for.
    TagRefused,
    /// The broker has answered for a result. These come in the order in which the results were published.
    Settled {
        sequence: u64,
        refusal: Option<Code>,
    },
    NoticeRefused(Code),
}

/// What an MQTT 5 server allows.
struct Limits {
    in_flight: usize,
    packet_bytes: usize,
    qos_1: bool,
    retain: bool,
    tags: bool,
}

pub struct Connection {
    socket: Socket,
    protocol: Protocol,
    session_present: bool,
    session_expiry: Option<u32>,
    limits: Limits,
    decoder: Decoder,
    inlet: Inlet,
    unsent: BytesMut,
    keep_alive: KeepAlive,
    pings: Pings,
    /// Nothing more is taken until the [`HEAD_START`] is over.
    is_holding_back: bool,
    last_packet_id: u16,
    subscribing: Vec<(u16, String)>,
    unsubscribing: Vec<(u16, String)>,
    in_flight: Flights,
    status_topic: Option<String>,
    will: Option<Will>,
}

impl Connection {
    pub(super) async fn establish(
        socket: Socket,
        wire: Wire,
        protocol: Protocol,
        will: Option<Will>,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut connection = Connection {
            socket,
            protocol,
            session_present: false,
            session_expiry: None,
            limits: Limits {
                in_flight: MAX_IN_FLIGHT,
                packet_bytes: usize::MAX,
                // On 3.1.1, the will that it takes is the only sign.
                qos_1: protocol == Protocol::V5 || will.is_none_or(|will| will.qos_1),
                retain: protocol == Protocol::V5 || will.is_none_or(|will| will.retain),
                tags: protocol == Protocol::V5,
            },
            decoder: Decoder::new(protocol, options.max_payload_bytes as usize),
            inlet: Inlet::new(wire, protocol),
            unsent: BytesMut::new(),
            keep_alive: KeepAlive::new(to_duration(options.broker.keep_alive)),
            pings: Pings::new(),
            is_holding_back: false,
            last_packet_id: 0,
            subscribing: Vec::new(),
            unsubscribing: Vec::new(),
            in_flight: Flights::default(),
            status_topic: options.status_topic.clone(),
            will,
        };
        encode::connect(protocol, will, options, &mut connection.unsent);
        let properties = loop {
            connection.exchange(Duration::ZERO).await?;
            match connection.decoder.next(&mut connection.inlet.received)? {
                None => {}
                Some(Packet::Accepted { session_present, properties }) => {
                    connection.session_present = session_present;
                    break properties;
                }
                Some(_) => return Err(Error::malformed("no CONNACK")),
            }
        };
        if let Some(server) = properties {
            connection.limits = Limits {
                in_flight: server.receive_max.map_or(MAX_IN_FLIGHT, usize::from).clamp(1, MAX_IN_FLIGHT),
                packet_bytes: server.max_packet_size.map_or(usize::MAX, |bytes| bytes as usize),
                qos_1: server.max_qos != Some(0),
                retain: server.retain_available != Some(0),
                tags: server.subscription_identifiers_available != Some(0),
            };
            connection.session_expiry =
                server.session_expiry_interval.filter(|&it| it != encode::SESSION_NEVER_EXPIRES);
            // With 0 the server asks for no pings, but we still want to notice a dead link.
            if let Some(seconds) = server.server_keep_alive.filter(|&seconds| seconds > 0) {
                connection.keep_alive = KeepAlive::new(Duration::from_secs(seconds.into()));
            }
        }
        Ok(connection)
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn session_present(&self) -> bool {
        self.session_present
    }

    /// In seconds after a connection's end, if the broker does not keep the session for good.
    pub fn session_expiry(&self) -> Option<u32> {
        self.session_expiry
    }

    /// What is amiss with `status_topic`, since the broker would not have it otherwise.
    pub fn will_fault(&self) -> Option<&'static str> {
        match self.status_topic.as_ref().map(|_| self.will)? {
            None => Some("refuses a last will on status_topic, so that stays online after a kill"),
            Some(Will { retain: false, .. }) => Some("refuses to retain status_topic, so late subscribers miss it"),
            Some(Will { qos_1: false, .. }) => Some("takes status_topic only at QoS 0"),
            Some(_) => None,
        }
    }

    /// Says that we are online, or with `false` keeps silent on `status_topic` for good.
    pub fn announce(&mut self, is_allowed: bool) {
        self.status_topic.take_if(|_| !is_allowed);
        self.publish_status(encode::ONLINE);
    }

    /// What the broker cannot do, and results therefore go without.
    pub fn lacks(&self) -> impl Iterator<Item = &'static str> {
        [("QoS 1", self.limits.qos_1), ("retain", self.limits.retain)]
            .into_iter()
            .filter(|(_, has)| !has)
            .map(|(what, _)| what)
    }

    /// On 3.1.1, retained messages come whether wanted or not.
    pub fn subscribe(&mut self, filter: &str, with_retained: bool) {
        let packet_id = self.next_packet_id();
        encode::subscribe(self.protocol, packet_id, filter, with_retained, &mut self.unsent);
        self.subscribing.push((packet_id, filter.into()));
    }

    pub fn unsubscribe(&mut self, filter: &str) {
        let packet_id = self.next_packet_id();
        encode::unsubscribe(self.protocol, packet_id, filter, &mut self.unsent);
        self.unsubscribing.push((packet_id, filter.into()));
    }

    /// Whether messages can say which subscription brought them.
    pub fn has_tags(&self) -> bool {
        self.limits.tags
    }

    /// Subscribes to all of `filters` at once, and has their messages come with `tag`.
    pub fn tag(&mut self, filters: &[String], tag: u32) {
        encode::subscribe_with_tag(self.next_packet_id(), filters, tag, &mut self.unsent);
    }

    pub fn is_unsubscribing(&self) -> bool {
        !self.unsubscribing.is_empty()
    }

    pub fn unanswered_subscriptions(&self) -> usize {
        self.subscribing.len()
    }

    fn acknowledge(&mut self, message: &Received) {
        let Some(packet_id) = message.packet_id else { return };
        let answer = if message.is_qos_2 { encode::receipt } else { encode::acknowledge };
        answer(packet_id, &mut self.unsent);
        self.is_holding_back = self.pings.count_acknowledgement() == 1 && packet_id == 1;
    }

    /// For how long messages may wait to be read, where that is longer than usual.
    pub fn set_patience(&mut self, patience: Duration) {
        self.inlet.cadence.patience = patience;
    }

    pub(super) fn set_max_payload(&mut self, bytes: u64) {
        self.decoder.max_payload_bytes = bytes as usize;
    }

    /// No answer for the results in flight will be reported.
    pub fn abandon_results(&mut self) {
        self.in_flight.abandon_results();
    }

    pub fn results_in_flight(&self) -> usize {
        self.in_flight.results()
    }

    pub fn has_notice_in_flight(&self) -> bool {
        self.in_flight.results() < self.in_flight.count()
    }

    pub fn can_publish(&self) -> bool {
        self.in_flight.count() < self.limits.in_flight && self.unsent.len() < MAX_UNSENT_FOR_RESULTS
    }

    /// Only MQTT 5 carries the `id`.
    pub fn publish(&mut self, sequence: u64, result: Publication<'_>, id: &str) {
        self.send(Some(sequence), result, Some(id));
    }

    /// A message about the service itself, which is sent once and not again.
    pub fn publish_notice(&mut self, topic: &str, payload: &[u8]) {
        self.send(None, Publication { topic, payload, qos: Qos::AtLeastOnce, retain: false }, None);
    }

    fn publish_status(&mut self, word: &str) {
        if let Some(topic) = self.status_topic.clone() {
            let Will { qos_1, retain } = self.will.unwrap_or(Will { qos_1: true, retain: true });
            let qos = if qos_1 { Qos::AtLeastOnce } else { Qos::AtMostOnce };
            self.send(None, Publication { topic: &topic, payload: word.as_bytes(), qos, retain }, None);
        }
    }

    fn send(&mut self, sequence: Option<u64>, result: Publication<'_>, id: Option<&str>) {
        let qos = if self.limits.qos_1 { result.qos } else { Qos::AtMostOnce };
        let result = Publication { qos, retain: result.retain && self.limits.retain, ..result };
        let packet_id = if qos == Qos::AtLeastOnce { self.next_packet_id() } else { 0 };
        let fits = encode::publish(self.protocol, packet_id, result, id, self.limits.packet_bytes, &mut self.unsent);
        let state = match qos {
            _ if !fits => State::Settled(Some(Code::PACKET_TOO_LARGE)),
            Qos::AtMostOnce => State::Unwritten,
            Qos::AtLeastOnce => State::Unacknowledged(packet_id),
        };
        self.in_flight.push(sequence, state);
    }

    /// The next thing that has arrived. It never waits.
    pub fn next_incoming(&mut self) -> Result<Option<Incoming>, Error> {
        loop {
            match self.in_flight.pop_settled() {
                Some((Some(sequence), refusal)) => return Ok(Some(Incoming::Settled { sequence, refusal })),
                Some((None, Some(code))) => return Ok(Some(Incoming::NoticeRefused(code))),
                Some((None, None)) => continue,
                None if self.is_holding_back => return Ok(None),
                None => {}
            }
            match self.decoder.next(&mut self.inlet.received)? {
                None => return Ok(None),
                Some(Packet::Publish(message)) => {
                    self.inlet.count(message.packet_id.is_some());
                    self.acknowledge(&message);
                    return Ok(Some(Incoming::Message(message)));
                }
                Some(Packet::Released { packet_id }) => {
                    encode::completion(packet_id, &mut self.unsent);
                    return Ok(Some(Incoming::Released(packet_id)));
                }
                Some(Packet::Pong) => {
                    if let Some(latest) = self.pings.answered() {
                        return Ok(Some(Incoming::Confirmed(latest)));
                    }
                }
                Some(Packet::Acknowledged { packet_id, code }) => {
                    self.inlet.count(false);
                    self.in_flight.acknowledged(packet_id, code);
                }
                Some(Packet::Subscribed { packet_id, code }) => {
                    if let Some((_, filter)) = self.subscribing.extract_if(.., |(id, _)| *id == packet_id).next() {
                        let answer = match code.number {
                            _ if code.is_failure() => Err(code),
                            0 => Ok(Qos::AtMostOnce),
                            _ => Ok(Qos::AtLeastOnce),
                        };
                        return Ok(Some(Incoming::Subscribed { filter, answer }));
                    } else if code.is_failure() {
                        return Ok(Some(Incoming::TagRefused));
                    }
                }
                Some(Packet::Unsubscribed { packet_id }) => {
                    if let Some((_, filter)) = self.unsubscribing.extract_if(.., |(id, _)| *id == packet_id).next() {
                        return Ok(Some(Incoming::Unsubscribed { filter }));
                    }
                }
                Some(Packet::Accepted { .. }) => return Err(Error::malformed("a second CONNACK")),
                Some(Packet::Other) => {}
            }
        }
    }

    /// Waits until the broker has had all acknowledgements. Messages that arrive from now on stay with the broker, so
    /// nothing but [`Connection::close`] may follow.
    pub async fn confirm(&mut self) -> Result<(), Error> {
        self.pings.send(&mut self.unsent);
        while !self.pings.is_answered() {
            match self.decoder.next(&mut self.inlet.received)? {
                Some(Packet::Pong) => drop(self.pings.answered()),
                Some(_) => {}
                None => self.exchange(Duration::ZERO).await?,
            }
        }
        Ok(())
    }

    /// Sends what is waiting, says goodbye, and waits for the broker to hang up: closing a socket that has unread
    /// input could discard the last acknowledgements. Messages that arrive now stay with the broker.
    pub async fn close(&mut self) -> Result<(), Error> {
        // A goodbye cancels the will.
        self.publish_status(encode::OFFLINE);
        encode::disconnect(&mut self.unsent);
        self.socket.write_all_buf(&mut self.unsent).await?;
        self.socket.shutdown().await?;
        tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await?;
        Ok(())
    }

    /// Writes and reads until the caller has something to do. Cancel-safe.
    pub(super) async fn exchange(&mut self, mut longest_pause: Duration) -> Result<(), Error> {
        if self.is_holding_back {
            poll_fn(|context| self.poll_write(context)).await?;
            std::thread::sleep(HEAD_START);
            self.is_holding_back = false;
            return Ok(());
        }
        self.inlet.make_way().await;
        self.pings.send_if_due(&mut self.unsent);
        poll_fn(|context| {
            // First, so that a flood of input cannot starve it.
            if self.keep_alive.poll(context)? {
                self.pings.send(&mut self.unsent);
            }
            let was_held_up = !self.can_publish();
            let is_written = self.poll_write(context)?.is_ready();
            if is_written {
                self.in_flight.all_written();
            }
            let has_news = self.in_flight.is_oldest_settled() || was_held_up && self.can_publish();
            let longest_pause = std::mem::take(&mut longest_pause);
            if is_written && !has_news {
                self.inlet.pause(longest_pause);
            }
            let may_read = self.unsent.len() < MAX_UNSENT_FOR_READING;
            if may_read && self.inlet.poll_read(&mut self.socket, context)?.is_ready() {
                self.keep_alive.has_heard();
            } else if !has_news {
                return Poll::Pending;
            }
            Poll::Ready(Ok(()))
        })
        .await
    }

    /// Whether it has only to read, and the next read will be a small one with cold caches, and come within `time`.
    pub fn wakes_cold_within(&mut self, time: Duration) -> bool {
        !self.is_holding_back && self.in_flight.count() == 0 && self.inlet.wakes_cold_within(time)
    }

    /// As [`Connection::exchange`], without the runtime. Returns false if it has read nothing.
    pub(super) fn exchange_directly(&mut self) -> Result<bool, Error> {
        self.pings.send_if_due(&mut self.unsent);
        if self.poll_write(&mut Context::from_waker(Waker::noop()))?.is_pending() {
            return Ok(false);
        }
        self.inlet.pause(Duration::MAX);
        let has_read = self.inlet.read_directly(&mut self.socket)?;
        if has_read {
            self.keep_alive.has_heard();
        }
        Ok(has_read)
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(Error::Closed)),
                written => self.unsent.advance(written),
            }
            self.keep_alive.has_sent();
        }
        Pin::new(&mut self.socket).poll_flush(context).map_err(Error::from)
    }

    fn next_packet_id(&mut self) -> u16 {
        self.last_packet_id = self.last_packet_id % u16::MAX + 1;
        self.last_packet_id
    }
}
