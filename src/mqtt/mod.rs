//! The only module that knows rumqttc, and that there are two protocol versions.
//!
//! It drives rumqttc's codec from a loop of its own, because rumqttc's event loop cannot be cancelled, flushes once per
//! acknowledgement, queues acknowledgements behind results, and must hold a packet whole however large it is. Here,
//! nothing reaches the socket except while the caller waits, so the caller can store a batch of messages after
//! acknowledging them and before the broker hears of it.

mod cadence;
mod connection;
mod decode;
mod encode;
mod error;
mod flights;
mod handshake;
mod inlet;
mod keep_alive;
mod options;
mod pings;
mod properties;
mod transport;

use std::{pin::Pin, time::Duration};

use tokio::time::{Instant, sleep};

pub use self::{
    connection::{Connection, Incoming},
    decode::Received,
    error::{Code, Error},
    options::Options,
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// A connection that ends sooner does not reset the pause, so that two clients with one id cannot spin.
const STEADY_AFTER: Duration = Duration::from_secs(5);

/// A connection to one broker that is made again whenever it ends. Each starts afresh: nothing of the last one is
/// resent or reported.
pub struct Link {
    options: Options,
    state: State,
    pause: Duration,
}

enum State {
    Connecting(Pin<Box<dyn Future<Output = Result<Connection, Error>> + Send>>),
    Up { connection: Box<Connection>, since: Instant },
}

pub enum Event {
    Connected,
    /// There may be something for [`Connection::next_incoming`].
    Exchanged,
    /// An attempt has failed, and the next is under way.
    Failed(Error),
    /// The caller must now call [`Link::reconnect`].
    Lost(Error),
}

impl Link {
    pub fn new(options: Options) -> Self {
        let state = State::Connecting(Box::pin(handshake::connect(options.clone())));
        Link { options, state, pause: FIRST_RETRY }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Takes over what can change without a new connection. Returns false if there is more to `options` than that.
    pub fn follow(&mut self, options: &Options) -> bool {
        (self.options.max_payload_bytes, self.options.broker.max_rate) =
            (options.max_payload_bytes, options.broker.max_rate);
        self.connection().into_iter().for_each(|connection| connection.set_max_payload(options.max_payload_bytes));
        // An attempt that is under way has the old options.
        self.options == *options && self.connection().is_some()
    }

    pub fn connection(&mut self) -> Option<&mut Connection> {
        if let State::Up { connection, .. } = &mut self.state { Some(connection) } else { None }
    }

    /// Sends what is waiting, until something happens. Cancel-safe.
    ///
    /// A busy link may first block the thread for up to `longest_pause`, to let messages gather.
    pub async fn wait(&mut self, longest_pause: Duration) -> Event {
        match &mut self.state {
            State::Up { connection, .. } => {
                connection.exchange(longest_pause).await.map_or_else(Event::Lost, |()| Event::Exchanged)
            }
            State::Connecting(attempt) => match attempt.await {
                Ok(connection) => {
                    self.state = State::Up { connection: Box::new(connection), since: Instant::now() };
                    Event::Connected
                }
                Err(error) => {
                    // Waiting in vain was pause enough.
                    self.connect_after(if matches!(error, Error::NoAnswer) { Duration::ZERO } else { self.pause });
                    Event::Failed(error)
                }
            },
        }
    }

    /// As [`Link::wait`], after [`Connection::wakes_cold_within`]. It blocks the thread for one pause, and keeps no timer.
    pub fn wait_directly(&mut self) -> Option<Event> {
        let has_read = self.connection()?.exchange_directly();
        has_read.map_or_else(|error| Some(Event::Lost(error)), |has_read| has_read.then_some(Event::Exchanged))
    }

    /// Whether the connection has lasted for a while.
    pub fn is_steady(&self) -> bool {
        matches!(&self.state, State::Up { since, .. } if since.elapsed() > STEADY_AFTER)
    }

    pub fn reconnect(&mut self) {
        if self.is_steady() {
            self.pause = FIRST_RETRY;
        }
        self.connect_after(self.pause);
    }

    fn connect_after(&mut self, pause: Duration) {
        self.pause = (self.pause * 2).min(self.options.retry_every * 2 / 3);
        let options = self.options.clone();
        self.state = State::Connecting(Box::pin(async move {
            sleep(pause).await;
            handshake::connect(options).await
        }));
    }
}
