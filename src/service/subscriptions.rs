//! Keeps the broker's session subscribed to what the config asks for, and to nothing else.

use tracing::{error, info, warn};

use super::handover::Handover;
use crate::{
    model::{
        message::Qos,
        text::{Quoted, quoted_list},
    },
    mqtt::{Code, Connection},
    plan::Plan,
};

pub struct Subscriptions {
    pub handover: Handover,
    wanted: Vec<String>,
    with_retained: bool,
    granted: Vec<String>,
    unanswered: usize,
}

impl Subscriptions {
    pub fn new(plan: &Plan) -> Self {
        Subscriptions {
            handover: Handover::default(),
            wanted: plan.subscriptions(),
            with_retained: plan.wants_retained(),
            granted: Vec::new(),
            unanswered: 0,
        }
    }

    pub fn follow(&mut self, plan: &Plan) {
        (self.wanted, self.with_retained) = (plan.subscriptions(), plan.wants_retained());
    }

    /// Asks even if the session goes on, since the broker may have rolled back. The session may hold `stale` filters.
    pub fn request(&mut self, connection: &mut Connection, stale: &[String]) {
        let to_drop = self.handover.begin(connection, stale, &self.wanted);
        self.wanted.iter().for_each(|filter| connection.subscribe(filter, self.with_retained));
        to_drop.iter().for_each(|filter| connection.unsubscribe(filter));
        self.granted.clear();
        self.unanswered = connection.unanswered_subscriptions();
    }

    /// Returns true when this was the last answer, and there is something to listen to.
    pub fn answered(&mut self, filter: String, answer: Result<Qos, Code>) -> bool {
        match answer {
            Ok(qos) => {
                self.handover.subscribed(&filter);
                if qos == Qos::AtMostOnce {
                    warn!("the broker grants only QoS 0 for {}, so samples may be lost", Quoted(&filter));
                }
                // An answer may be to the request of an earlier reload.
                self.granted.retain(|other| *other != filter);
                self.granted.extend(self.wanted.contains(&filter).then_some(filter));
            }
            Err(code) => error!("the broker refused the subscription to {}: {code}", Quoted(&filter)),
        }
        self.unanswered -= 1;
        let is_listening = self.unanswered == 0 && !self.granted.is_empty();
        if is_listening {
            info!("listening to {}", quoted_list(&self.granted));
        }
        is_listening
    }
}
