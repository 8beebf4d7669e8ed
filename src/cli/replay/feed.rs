//! The engine, on the clock of the messages that it is given.

use super::capture::Captured;
use crate::{
    config::{Config, Monitoring},
    engine::{Engine, Sink},
    model::{
        message::{Input, Message, Payload},
        text::Quoted,
        time::{Now, Timestamp},
    },
    service::wall_time,
};

pub struct Feed<'a> {
    pub engine: Engine,
    monitoring: &'a Monitoring,
    /// `None` before the first message.
    clock: Option<Timestamp>,
}

impl<'a> Feed<'a> {
    pub fn new(config: &'a Config, producer: u64) -> Self {
        Feed { engine: Engine::for_replay(&config.plan, producer), monitoring: &config.monitoring, clock: None }
    }

    pub fn has_begun(&self) -> bool {
        self.clock.is_some()
    }

    /// With no topic, and with the time standing still.
    pub fn take_bare(&mut self, payload: Payload<'_>, sink: &mut dyn Sink) {
        let now = Now::steady(*self.clock.get_or_insert_with(wall_time));
        self.engine.handle(now, Input::Message(Message::live(None, payload)), sink);
    }

    pub fn take(&mut self, Captured { time, topic, retained, payload }: &Captured, sink: &mut dyn Sink) {
        self.take_at(
            *time,
            Message { retained: *retained, ..Message::live(Some(topic), Payload::Bytes(payload)) },
            sink,
        );
    }

    /// Its clock never goes back.
    pub fn take_at(&mut self, time: Timestamp, message: Message<'_>, sink: &mut dyn Sink) {
        if !message.topic.is_some_and(|topic| self.monitoring.is_own_topic(topic)) {
            let time = *self.clock.insert(self.clock.map_or(time, |clock| clock.max(time)));
            self.engine.handle(Now::steady(time), Input::Message(message), sink);
        }
    }

    /// A line for each path that nothing has had.
    pub fn unseen(&self) -> impl Iterator<Item = String> {
        self.engine.plans().zip(self.engine.overviews()).flat_map(|(plan, overview)| {
            overview.unseen.into_iter().map(|unseen| format!("aggregate {}: {unseen}", Quoted(&plan.name)))
        })
    }
}
