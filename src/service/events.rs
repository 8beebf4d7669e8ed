//! What the service does with each thing that happens on a link.

use super::{Role, Service};
use crate::{
    model::{message::Input, time::Now},
    mqtt::{self, Connection, Event, Incoming, Received},
    store::Fate,
};

impl Service {
    pub(super) fn handle_event(&mut self, role: Role, event: Event) {
        let now = self.clock.now();
        self.note_clock_step(now);
        let outcome = match event {
            Event::Connected => {
                self.line(role).0.peer.connected();
                if role == Role::Source {
                    self.begin_session(now);
                }
                self.show_status();
                self.take_incoming(role, now)
            }
            Event::Exchanged => self.take_incoming(role, now),
            Event::Failed(error) => {
                self.line(role).0.peer.failed(&error);
                return self.show_status();
            }
            Event::Lost(error) => Err(error),
        };
        let Err(error) = outcome else { return };
        let (line, store) = self.line(role);
        line.lost(&error, store, now);
        self.show_status();
        if role == Role::Source {
            self.tally.not_listening();
            self.give(now, Input::Disconnected);
        }
    }

    pub(super) fn show_status(&mut self) {
        let uplink =
            self.uplink.as_mut().map(|uplink| format!("; uplink {}", uplink.peer.describe())).unwrap_or_default();
        self.systemd.set_status(self.source.peer.describe() + &uplink);
    }

    fn begin_session(&mut self, now: Now) {
        let Some(connection) = self.source.peer.link.connection() else { return };
        self.refused_subscriptions.clear();
        let is_resumed = connection.session_present();
        let is_lost = !is_resumed && self.store.begin_session();
        self.subscriptions.request(connection, self.store.stale_filters());
        if is_lost {
            self.source.peer.session_lost();
            self.give(now, Input::Doubt("#"));
        }
        if is_resumed {
            // The backlog comes at once, ahead of the answers to our subscriptions.
            self.give(now, Input::Listening { resumed: true });
        }
        if is_resumed && self.store.has_unconfirmed() {
            // Some brokers deal what a worker has not acknowledged to another, which then counts it too.
            for filter in self.config.plan.shared_filters() {
                self.give(now, Input::Doubt(&filter));
            }
        }
    }

    fn take_incoming(&mut self, role: Role, now: Now) -> Result<(), mqtt::Error> {
        while let Some(incoming) = self.connection(role).map(Connection::next_incoming).transpose()?.flatten() {
            match incoming {
                Incoming::Message(_) | Incoming::Released(_) | Incoming::Confirmed(_) if role == Role::Uplink => {}
                Incoming::Message(received) => self.receive(&received, now),
                Incoming::Released(packet_id) => self.store.release(packet_id),
                Incoming::Confirmed(latest) => self.store.confirm(latest, now),
                Incoming::Settled { sequence, refusal } => {
                    let (line, store) = self.line(role);
                    line.settled(sequence, refusal, store, now)
                }
                Incoming::NoticeRefused(code) => self.line(role).0.notice_refused(&code, now),
                Incoming::TagRefused => self.subscriptions.handover.doubt(),
                Incoming::Unsubscribed { filter } => {
                    let is_last = self.connection(role).is_some_and(|connection| !connection.is_unsubscribing());
                    self.subscriptions.handover.unsubscribed(&filter, is_last, now.monotonic);
                    self.store.forget_stale_filter(&filter);
                }
                Incoming::Subscribed { filter, answer } => {
                    self.refused_subscriptions
                        .extend(answer.as_ref().err().map(|code| (filter.clone(), code.to_string())));
                    if self.subscriptions.answered(filter, answer) {
                        self.tally.listening(now.monotonic);
                        self.give(now, Input::Listening { resumed: false });
                    }
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, received: &Received, now: Now) {
        let message = received.message();
        let topic = message.topic.unwrap_or_default();
        let is_copy = self.subscriptions.handover.is_copy(&message, received.tag);
        let fate = if self.config.monitoring.is_own_topic(topic) {
            self.store.pass_over(received.packet_id);
            None
        } else if is_copy {
            self.store.pass_over(received.packet_id);
            Some(Fate::Repeated)
        } else {
            let count = &mut |aggregate, outcome| self.tally.count(aggregate, outcome, Some(&message), now);
            Some(match received.packet_id.filter(|_| received.is_qos_2) {
                Some(packet_id) => self.store.receive_once(now, message, packet_id, count),
                None => self.store.receive(now, message, received.packet_id, received.has_dup, count),
            })
        };
        if let (Some(traffic), Some(Fate::Routed | Fate::Doubtful | Fate::Unrouted)) = (&self.servers.traffic, fate) {
            traffic.lock().expect("a panic aborts").record(now.wall, &message);
        }
        self.tally.count_message(fate, topic, now);
    }

    /// Gives a step an input of its own, which logs it.
    fn note_clock_step(&mut self, now: Now) {
        if self.store.engine().clock_step(now).is_some() {
            self.give(now, Input::Timeout);
        }
    }
}
