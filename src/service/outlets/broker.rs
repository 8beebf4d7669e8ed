//! A broker as a destination: of results one by one, or in bundles.

use std::time::Duration;

use super::{bundles::Bundles, delivery::Delivery, pace::Pace, refusal::Refusal};
use crate::{
    config::Broker,
    model::time::{Millis, Now},
    mqtt::{Code, Connection, Error},
    store::Queue,
};

/// A pause keeps the end of a sync, and an uplink's answers, from being seen. It is this short while a result waits.
const PAUSE_AMID_RESULTS: Duration = Duration::from_micros(500);

pub enum BrokerOutlet {
    Each(Box<Delivery>),
    Bundled(Box<Bundles>),
}

impl BrokerOutlet {
    pub fn new(name: &str, broker: &Broker, queue: &mut Queue<'_>) -> Self {
        match broker.bundling.clone() {
            None => BrokerOutlet::Each(Box::new(Delivery::new(broker, queue))),
            Some(bundling) => BrokerOutlet::Bundled(Box::new(Bundles::new(name, broker, bundling, queue))),
        }
    }

    /// For a reload that has kept the connection.
    pub fn follow(&mut self, broker: &Broker) {
        match self {
            BrokerOutlet::Each(delivery) => delivery.follow_reload(broker.max_rate),
            BrokerOutlet::Bundled(bundles) => {
                bundles.pace = Pace::new(broker.max_rate);
                bundles.batches.hurry();
            }
        }
    }

    /// Returns when to call again, if only time stands in the way, and for how long the thread may pause.
    pub fn send(
        &mut self,
        queue: &mut Queue<'_>,
        (connection, is_source): (&mut Connection, bool),
        now: Now,
    ) -> (Option<Millis>, Duration) {
        match self {
            BrokerOutlet::Each(delivery) => {
                let send_at = delivery.send(queue, connection, now);
                let pause = delivery.time_for_answers().filter(|_| is_source).unwrap_or(PAUSE_AMID_RESULTS);
                (send_at, if delivery.is_busy(send_at, queue) { pause } else { Duration::MAX })
            }
            BrokerOutlet::Bundled(bundles) => {
                let send_at = bundles.send(queue, connection, now);
                (send_at, if bundles.batches.in_flight() > 0 { PAUSE_AMID_RESULTS } else { Duration::MAX })
            }
        }
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, queue: &mut Queue<'_>, now: Now) {
        match self {
            BrokerOutlet::Each(delivery) => delivery.settled(sequence, refusal, queue, now),
            BrokerOutlet::Bundled(bundles) => bundles.settled(refusal.as_ref().map(Refusal::of), queue, now),
        }
    }

    /// `in_flight` are the messages that it may have hung up on. With `is_source`, samples came that way too.
    pub fn connection_lost(
        &mut self,
        error: &Error,
        (in_flight, is_source): (usize, bool),
        queue: &mut Queue<'_>,
        now: Now,
    ) {
        match (self, Refusal::of_hang_up(error).filter(|_| in_flight > 0)) {
            (BrokerOutlet::Each(delivery), refusal) => {
                delivery.connection_lost(refusal, (in_flight, is_source), queue, now)
            }
            (BrokerOutlet::Bundled(bundles), None) => bundles.batches.settle(0, &[], queue),
            (BrokerOutlet::Bundled(bundles), refusal) => bundles.settled(refusal, queue, now),
        }
    }

    /// Why results wait, if the broker refuses them.
    pub fn refusal(&self, queue: &Queue<'_>) -> Option<String> {
        match self {
            BrokerOutlet::Each(delivery) => {
                queue.has_held().then(|| delivery.refusal.clone().unwrap_or("it did before".into()))
            }
            BrokerOutlet::Bundled(bundles) => bundles
                .batches
                .last_error
                .as_ref()
                .filter(|_| bundles.batches.is_failing())
                .map(|it| it.message.clone()),
        }
    }
}
