//! A broker, and the results on their way to it.

use std::time::Duration;

use tracing::warn;

use super::{outlets::BrokerOutlet, peer::Peer, throttle::Throttle};
use crate::{
    config::MQTT,
    model::time::{Millis, Now},
    mqtt::{Code, Error},
    store::Store,
};

pub struct Line {
    /// As a destination.
    pub name: &'static str,
    pub peer: Peer,
    pub outlet: BrokerOutlet,
    refused_notices: Throttle,
}

impl Line {
    pub fn new(name: &'static str, peer: Peer, store: &mut Store) -> Self {
        let outlet = BrokerOutlet::new(name, &peer.link.options().broker, &mut store.queue(name));
        Line { name, peer, outlet, refused_notices: Throttle::default() }
    }

    /// Keeps its connection, and sends from its oldest result.
    pub fn start_over(&mut self, store: &mut Store) {
        self.peer.link.connection().into_iter().for_each(|connection| connection.abandon_results());
        self.outlet = BrokerOutlet::new(self.name, &self.peer.link.options().broker, &mut store.queue(self.name));
    }

    /// Returns false if `other` has to take its place.
    pub fn follow(&mut self, other: &Peer) -> bool {
        self.outlet.follow(&other.link.options().broker);
        self.peer.follow(other)
    }

    /// Returns when to call again, if only time stands in the way, and for how long the thread may pause.
    pub fn send(&mut self, store: &mut Store, now: Now) -> (Option<Millis>, Duration) {
        let Some(connection) = self.peer.link.connection() else { return (None, Duration::MAX) };
        self.outlet.send(&mut store.queue(self.name), (connection, self.name == MQTT), now)
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, store: &mut Store, now: Now) {
        self.outlet.settled(sequence, refusal, &mut store.queue(self.name), now);
    }

    pub fn lost(&mut self, error: &Error, store: &mut Store, now: Now) {
        let in_flight = self.peer.lost(error);
        self.outlet.connection_lost(error, (in_flight, self.name == MQTT), &mut store.queue(self.name), now);
    }

    pub fn notice_refused(&mut self, code: &Code, now: Now) {
        if let Some(more) = self.refused_notices.pass(now.monotonic) {
            warn!("the broker refused a message on status_topic or reject_topic: {code}{more}");
        }
    }
}
