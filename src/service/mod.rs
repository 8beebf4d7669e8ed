//! The service: one event loop on one thread, which gives the store messages and time, and delivers its results.
//!
//! Each turn ends in a commit of the store, and links write only while the loop waits, so no acknowledgement leaves
//! before its message is journalled. It reads from the broker only when it has worked off the last read, so fast input
//! is slowed and never buffered.

mod clock;
mod delivery;
mod identity;
mod notices;
mod pace;
mod peer;
mod reload;
mod status;
mod subscriptions;
mod systemd;
mod tally;
mod throttle;

use std::{collections::BTreeMap, future::pending, io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    task::{JoinHandle, spawn_blocking},
    time::{sleep, timeout},
};
use tracing::{error, info, warn};

pub use self::clock::wall_time;
use self::{
    clock::Clock, delivery::Delivery, peer::Peer, status::Servers, subscriptions::Subscriptions, systemd::Systemd,
    tally::Tally,
};
use crate::{
    config::{Config, ConfigError},
    model::{
        message::Input,
        time::{Millis, Now, SECOND, spell, to_duration},
    },
    monitor::{self, Asker},
    mqtt::{self, Connection, Event, Incoming, Received},
    store::{OpenError, RealDisk, Store, Synced},
};

/// A step of the wall clock wakes no timer, so it is looked for this often while a window is open.
const CLOCK_CHECK: Millis = SECOND;
/// How long a stop waits for each of: results on their way, and the brokers' goodbyes.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    State(#[from] OpenError),
    #[error("cannot start: {0}")]
    Start(#[from] io::Error),
    #[error("cannot listen on {0}: {1}; check metrics_listen")]
    Metrics(SocketAddr, io::Error),
}

/// Runs until SIGTERM or SIGINT. At SIGHUP it follows the config that `reload` gives.
pub fn run(config: Config, reload: impl Fn() -> Result<Config, ConfigError>) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hang_up = signal(SignalKind::hangup())?;
        let (asker, mut requests) = monitor::channel();
        let mut service = Service::new(config, asker)?;
        service.show_status();
        service.systemd.ready();
        loop {
            tokio::select! {
                biased;
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hang_up.recv() => service.reload(reload()).await,
                Some(request) = requests.recv() => drop(request.send(service.status())),
                () = service.turn() => {}
            }
        }
        service.stop().await;
        Ok(())
    });
    // A name lookup that hangs must not hold up the stop.
    runtime.shutdown_background();
    outcome
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Uplink,
}

struct Service {
    config: Config,
    systemd: Systemd,
    clock: Clock,
    /// Before the store, so that the socket is gone before the folder is unlocked.
    servers: Servers,
    store: Store,
    /// The journal is synced on another thread, because a slow card would otherwise starve the broker's window.
    syncing: Option<JoinHandle<Synced>>,
    tally: Tally,
    delivery: Delivery,
    subscriptions: Subscriptions,
    refused_subscriptions: BTreeMap<String, String>,
    source: Peer,
    uplink: Option<Peer>,
}

impl Service {
    fn new(config: Config, asker: Asker) -> Result<Self, Error> {
        let clock = Clock::start();
        let store = Store::open(&config, Arc::new(RealDisk), clock.now())?;
        let waiting = match store.results_waiting() {
            0 => String::new(),
            count => format!(", with {count} results to send"),
        };
        info!("state is in {}{waiting}", config.storage.state_dir.display());
        Ok(Service {
            clock,
            servers: Servers::start(&config, asker)?,
            delivery: Delivery::new(config.results_broker().max_rate, &store),
            store,
            syncing: None,
            tally: Tally::new(&config),
            refused_subscriptions: BTreeMap::new(),
            subscriptions: Subscriptions::new(&config.plan),
            source: Peer::source(&config),
            uplink: Peer::uplink(&config),
            systemd: Systemd::new(),
            config,
        })
    }

    /// Does what is due, then waits for one thing to happen and handles it. Cancel-safe.
    async fn turn(&mut self) {
        let pause = self.do_due_work();
        let uplink = self.uplink.as_mut().map(|uplink| uplink.link.wait());
        // The source comes last, since in a flood it is always ready.
        tokio::select! {
            biased;
            synced = or_never(self.syncing.as_mut()) => {
                self.syncing = None;
                self.store.end_sync(synced.expect("a sync does not panic"), self.clock.now());
            }
            event = or_never(uplink) => self.handle_event(Role::Uplink, event),
            event = self.source.link.wait() => self.handle_event(Role::Source, event),
            () = or_never(pause.map(|pause| sleep(to_duration(pause)))) => {}
        }
    }

    /// Returns how long it is until there is more.
    fn do_due_work(&mut self) -> Option<Millis> {
        let now = self.clock.now();
        if self.store.engine().is_due(now) {
            self.give(now, Input::Timeout);
        }
        self.store.commit(now);
        self.tally.review(now.monotonic);
        self.delivery.report_dropped(&mut self.store, now);
        let connection = self.uplink.as_mut().unwrap_or(&mut self.source).link.connection();
        if self.syncing.is_none() {
            self.syncing = self.store.begin_sync(now, connection.is_some()).map(|job| spawn_blocking(|| job.run()));
        }
        let send_at = connection.and_then(|connection| {
            self.tally.notices.send(connection);
            self.delivery.send(&mut self.store, connection, now)
        });
        let store_at = self.store.deadline().filter(|_| self.syncing.is_none());
        // A checkpoint or a large close takes time.
        let now = self.clock.now();
        let close_in = self.store.engine().time_until_due(now).map(|time| time.min(CLOCK_CHECK));
        let deadlines = [send_at, store_at, self.tally.review_at(), self.systemd.feed_watchdog(now.monotonic)]
            .into_iter()
            .flatten();
        deadlines.map(|at| (at - now.monotonic).max(0)).chain(close_in).min()
    }

    fn handle_event(&mut self, role: Role, event: Event) {
        let now = self.clock.now();
        self.note_clock_step(now);
        let outcome = match event {
            Event::Connected => {
                self.peer(role).connected();
                if role == Role::Source {
                    self.begin_session(now);
                }
                self.show_status();
                self.take_incoming(role, now)
            }
            Event::Exchanged => self.take_incoming(role, now),
            Event::Failed(error) => {
                self.peer(role).failed(&error);
                return self.show_status();
            }
            Event::Lost(error) => Err(error),
        };
        let Err(error) = outcome else { return };
        let in_flight = self.peer(role).lost(&error);
        self.show_status();
        if role == Role::Uplink || self.uplink.is_none() {
            self.delivery.connection_lost(&error, in_flight, &mut self.store, now);
        }
        if role == Role::Source {
            self.tally.not_listening();
            self.give(now, Input::Disconnected);
        }
    }

    fn show_status(&mut self) {
        let uplink = self.uplink.as_mut().map(|uplink| format!("; uplink {}", uplink.describe())).unwrap_or_default();
        self.systemd.set_status(self.source.describe() + &uplink);
    }

    fn begin_session(&mut self, now: Now) {
        let Some(connection) = self.source.link.connection() else { return };
        self.refused_subscriptions.clear();
        self.subscriptions.request(connection, self.store.stale_filters());
        if connection.session_present() {
            // The backlog comes at once, ahead of the answers to our subscriptions.
            self.give(now, Input::Listening { resumed: true });
        } else {
            self.store.session_lost();
        }
    }

    fn take_incoming(&mut self, role: Role, now: Now) -> Result<(), mqtt::Error> {
        while let Some(incoming) = self.connection(role).map(Connection::next_incoming).transpose()?.flatten() {
            match incoming {
                Incoming::Message(received) => {
                    if role == Role::Source {
                        self.receive(&received, now);
                    }
                    if let (Some(connection), Some(packet_id)) = (self.connection(role), received.packet_id) {
                        connection.acknowledge(packet_id);
                    }
                }
                Incoming::Settled { sequence, refusal } => {
                    self.delivery.settled(sequence, refusal, &mut self.store, now)
                }
                Incoming::NoticeRefused(code) => self.delivery.notice_refused(code, now),
                Incoming::Subscribed { filter, answer } => {
                    self.refused_subscriptions.extend(answer.err().map(|code| (filter.clone(), code.to_string())));
                    if self.subscriptions.answered(filter, answer) {
                        self.store.forget_stale_filters();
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
        let fate = if self.config.monitoring.is_own_topic(topic) {
            self.store.pass_over(received.packet_id);
            None
        } else {
            let count = &mut |aggregate, outcome| self.tally.count(aggregate, outcome, Some(&message), now);
            Some(self.store.receive(now, message, received.packet_id, received.repeated, count))
        };
        self.tally.count_message(fate, topic);
    }

    fn give(&mut self, now: Now, input: Input<'_>) {
        if let Some(step) = self.store.engine().clock_step(now) {
            warn!("the clock stepped {} by {}", if step > 0 { "forward" } else { "back" }, spell(step));
        }
        self.store.handle(now, input, &mut |aggregate, outcome| self.tally.count(aggregate, outcome, None, now));
    }

    /// Gives a step an input of its own, which logs it.
    fn note_clock_step(&mut self, now: Now) {
        if self.store.engine().clock_step(now).is_some() {
            self.give(now, Input::Timeout);
        }
    }

    /// Without an uplink, the source has both roles.
    fn peer(&mut self, role: Role) -> &mut Peer {
        self.uplink.as_mut().filter(|_| role == Role::Uplink).unwrap_or(&mut self.source)
    }

    fn connection(&mut self, role: Role) -> Option<&mut Connection> {
        self.peer(role).link.connection()
    }

    /// Open windows are stored, and not published.
    async fn stop(mut self) {
        self.systemd.stopping();
        self.delivery.send_no_more();
        let settle = async {
            while self.connection(Role::Uplink).is_some_and(|connection| connection.results_in_flight() > 0) {
                self.turn().await;
            }
        };
        let _ = timeout(STOP_PATIENCE, settle).await;
        self.give(self.clock.now(), Input::Disconnected);
        self.tally.log_totals();
        self.delivery.log_totals();
        drop(self.servers);
        let is_stored = self.store.close(self.clock.now());
        let uplink = async {
            if let Some(uplink) = &mut self.uplink {
                uplink.close().await
            }
        };
        let _ = timeout(STOP_PATIENCE, async { tokio::join!(self.source.close(), uplink) }).await;
        if is_stored {
            info!("stopped; open windows are stored");
        } else {
            error!("stopped, but open windows and waiting results could not be stored");
        }
    }
}

async fn or_never<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
