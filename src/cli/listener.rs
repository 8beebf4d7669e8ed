//! A connection that only listens. It has its own client id and no session, so it cannot disturb the service.

use std::time::Duration;

use crate::{
    config::Broker,
    model::{message::Message, text::Quoted},
    mqtt::{Error, Event, Incoming, Link, Options},
    store::new_producer,
};

pub enum Heard<'a> {
    Message(Message<'a>),
    Listening,
    /// In plain words. It goes on trying.
    Trouble(String),
}

pub struct Listener {
    link: Link,
    filters: Vec<String>,
}

/// Under an id of its own, and with no session, so that it cannot disturb the service.
pub fn stranger(broker: &Broker, max_payload_bytes: u64) -> Options {
    Options {
        broker: broker.clone(),
        client_id: format!("windrow{:016x}", new_producer()),
        keep_session: false,
        status_topic: None,
        max_payload_bytes,
        retry_every: Duration::from_secs(3),
    }
}

impl Listener {
    pub fn new(broker: &Broker, filters: Vec<String>, max_payload_bytes: u64) -> Self {
        Listener { link: Link::new(stranger(broker, max_payload_bytes)), filters }
    }

    /// Waits for something to happen, and tells `hear` of it. Cancel-safe.
    pub async fn listen(&mut self, hear: &mut dyn FnMut(Heard<'_>)) {
        let event = self.link.wait(Duration::ZERO).await;
        let address = self.link.options().broker.address.clone();
        let outcome = match event {
            Event::Failed(error) => return hear(Heard::Trouble(format!("cannot connect to {address}: {error}"))),
            Event::Lost(error) => Err(error),
            Event::Connected => self.exchange(true, hear),
            Event::Exchanged => self.exchange(false, hear),
        };
        if let Err(error) = outcome {
            hear(Heard::Trouble(format!("connection lost to {address}: {error}")));
            self.link.reconnect();
        }
    }

    fn exchange(&mut self, is_new: bool, hear: &mut dyn FnMut(Heard<'_>)) -> Result<(), Error> {
        let Some(connection) = self.link.connection() else { return Ok(()) };
        self.filters.iter().filter(|_| is_new).for_each(|filter| connection.subscribe(filter, true));
        while let Some(incoming) = connection.next_incoming()? {
            match incoming {
                Incoming::Message(received) => hear(Heard::Message(received.message())),
                Incoming::Subscribed { answer: Ok(_), .. } => hear(Heard::Listening),
                Incoming::Subscribed { filter, answer: Err(code) } => {
                    hear(Heard::Trouble(format!("the broker refused the subscription to {}: {code}", Quoted(&filter))))
                }
                Incoming::Settled { .. }
                | Incoming::Unsubscribed { .. }
                | Incoming::Released(_)
                | Incoming::Confirmed(_)
                | Incoming::TagRefused
                | Incoming::NoticeRefused(_) => {}
            }
        }
        Ok(())
    }
}
