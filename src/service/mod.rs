//! The service: one event loop on one thread, which gives the store messages and time, and delivers its results.
//!
//! The journal is written before each wait or direct read, and links write only then, so no acknowledgement leaves
//! before its message is journalled. A turn works off all that it has read before the next begins, so fast input is
//! slowed.

mod alarm;
mod clock;
mod destinations;
mod events;
mod gathering;
mod handover;
mod identity;
mod line;
mod notices;
mod outlets;
mod patience;
mod peer;
mod reload;
mod runtime;
mod status;
mod subscriptions;
mod systemd;
mod tally;
mod throttle;
mod unseen;

use std::{collections::BTreeMap, future::pending, io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::{Instant, timeout},
};
use tracing::{error, info, warn};

use self::{
    alarm::Alarm, clock::Clock, gathering::Leave, line::Line, outlets::Outlets, patience::Patience, peer::Peer,
    runtime::Signal, status::Servers, subscriptions::Subscriptions, systemd::Systemd, tally::Tally, unseen::UnseenLog,
};
pub use self::{
    clock::wall_time,
    runtime::{Signals, StartError, block_on},
    status::resident_bytes,
};
use crate::{
    config::{Config, ConfigError, MQTT, UPLINK},
    model::{
        message::Input,
        time::{Millis, Now, SECOND, spell, to_duration},
    },
    monitor::{self, Asker},
    mqtt::Connection,
    plan::Haste,
    store::{OpenError, RealDisk, Store, Synced},
};

/// A step of the wall clock wakes no timer, so it is looked for this often while a window is open.
const CLOCK_CHECK: Millis = SECOND;
/// How long a stop waits for each of: results on their way, and the brokers' goodbyes.
const STOP_PATIENCE: Duration = Duration::from_secs(1);
/// The answer that makes a stop exact comes behind all messages that are on their way.
const CONFIRM_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    State(#[from] OpenError),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("cannot listen on {0}: {1}; check metrics_listen")]
    Metrics(SocketAddr, io::Error),
    #[error("cannot listen on {0}: {1}; check listen in [web]")]
    Web(SocketAddr, io::Error),
    #[error("cannot write {0}: {1}; check WINDROW_ID_FILE")]
    IdFile(PathBuf, io::Error),
}

/// Runs until SIGTERM or SIGINT. At SIGHUP it follows the config that `reload` gives.
pub fn run(config: Config, reload: impl Fn() -> Result<Config, ConfigError>) -> Result<(), Error> {
    block_on(async |mut signals| {
        let (asker, mut requests) = monitor::channel();
        let mut service = Service::new(config, asker)?;
        service.show_status();
        service.systemd.ready();
        loop {
            tokio::select! {
                biased;
                signal = signals.next() => {
                    service.catch_up().await;
                    match signal {
                        Signal::Stop => break,
                        Signal::HangUp => service.reload(reload()).await,
                    }
                }
                Some(request) = requests.recv() => {
                    service.patience.interrupt(service.clock.now());
                    if request.is_personal {
                        service.outlets.hurry_history();
                    }
                    let _ = request.answer.send(service.status());
                }
                () = async { loop { service.turn().await } } => {}
            }
        }
        service.stop().await;
        Ok(())
    })?
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Uplink,
}

struct Outlook {
    next_work_in: Option<Duration>,
    longest_pause: Duration,
    leave: Leave,
}

struct Service {
    config: Config,
    systemd: Systemd,
    clock: Clock,
    alarm: Alarm,
    patience: Patience,
    /// Before the store, so that the socket is gone before the folder is unlocked.
    servers: Servers,
    store: Store,
    /// The journal is synced on another thread, because a slow card would otherwise starve the broker's window.
    syncing: Option<JoinHandle<Synced>>,
    tally: Tally,
    unseen: UnseenLog,
    outlets: Outlets,
    is_stopping: bool,
    subscriptions: Subscriptions,
    refused_subscriptions: BTreeMap<String, String>,
    source: Line,
    uplink: Option<Line>,
}

impl Service {
    fn new(config: Config, asker: Asker) -> Result<Self, Error> {
        let clock = Clock::start();
        let mut store = Store::open(&config, Arc::new(RealDisk), clock.now())?;
        identity::provide().map_err(|(path, error)| Error::IdFile(path, error))?;
        let mut outlets = Outlets::default();
        outlets.follow(&config, &mut store);
        let waiting = match config.destinations.iter().map(|it| store.queue(&it.name).waiting()).sum::<u64>() {
            0 => String::new(),
            count => format!(", with {count} results to send"),
        };
        info!("state is in {}{waiting}", config.storage.state_dir.display());
        Ok(Service {
            clock,
            alarm: Alarm::default(),
            patience: Patience::new(&config),
            servers: Servers::start(&config, asker)?,
            source: Line::new(MQTT, Peer::source(&config), &mut store),
            uplink: Peer::uplink(&config).map(|peer| Line::new(UPLINK, peer, &mut store)),
            outlets,
            is_stopping: false,
            store,
            syncing: None,
            tally: Tally::new(&config),
            unseen: UnseenLog::default(),
            refused_subscriptions: BTreeMap::new(),
            subscriptions: Subscriptions::new(&config.plan),
            systemd: Systemd::new(),
            config,
        })
    }

    /// Does what is due, then waits for one thing to happen and handles it. Cancel-safe.
    async fn turn(&mut self) {
        let Outlook { next_work_in, longest_pause, leave } = self.do_due_work();
        let deadline = next_work_in.map(|time| Instant::now() + time);
        let uplink = self.uplink.as_mut().map(|uplink| uplink.peer.link.wait(Duration::ZERO));
        // The source comes last, since in a flood it is always ready.
        tokio::select! {
            biased;
            synced = or_never(self.syncing.as_mut()) => {
                self.syncing = None;
                self.store.end_sync(synced.expect("a sync does not panic"), self.clock.now());
            }
            done = self.outlets.wait() => self.outlets.finish(done, &mut self.store, self.clock.now()),
            event = or_never(uplink) => self.handle_event(Role::Uplink, event),
            event = self.source.peer.link.wait(longest_pause) => self.gather(event, leave),
            () = self.alarm.wait(deadline) => {}
        }
    }

    /// Takes what has gathered during a pause, since that came before the signal.
    async fn catch_up(&mut self) {
        if let Ok(event) = timeout(Duration::ZERO, self.source.peer.link.wait(Duration::ZERO)).await {
            self.handle_event(Role::Source, event);
        }
    }

    fn do_due_work(&mut self) -> Outlook {
        let now = self.clock.now();
        self.subscriptions
            .handover
            .take_doubts(now.monotonic)
            .iter()
            .for_each(|filter| self.give(now, Input::Doubt(filter)));
        if self.store.engine().is_due(now) {
            self.give(now, Input::Timeout);
        }
        self.store.commit(now);
        self.tally.review(now.monotonic);
        self.unseen.review(now.monotonic, self.store.engine());
        self.outlets.log_overflows(&self.store, now);
        let (send_at, longest_pause) = if self.is_stopping {
            (self.outlets.finish_history(&mut self.store, now), Duration::ZERO)
        } else {
            self.send(now)
        };
        if self.syncing.is_none() {
            let for_results = self.store.take_wants_sync();
            self.syncing = self.store.begin_sync(now, for_results).map(|job| spawn_blocking(|| job.run()));
        }
        let store_at = self.store.deadline().filter(|_| self.syncing.is_none());
        // A checkpoint or a large close takes time.
        let now = self.clock.now();
        let engine = self.store.engine();
        let close_in = engine.time_until_due(now);
        // Neither the end of a sync nor the answer to a batch is to wait, or a backlog would drain slowly.
        let is_free = self.syncing.is_none() && !self.outlets.has_batch_under_way();
        let patience = if is_free { self.patience.at(now, close_in, &self.config.plan) } else { Duration::ZERO };
        let unread_for = if self.patience.haste == Haste::None { patience } else { Duration::ZERO };
        self.source.peer.link.connection().into_iter().for_each(|connection| connection.set_patience(unread_for));
        let close_in = close_in.map(|time| if engine.depends_on_clock() { time.min(CLOCK_CHECK) } else { time });
        let deadlines = [
            send_at,
            store_at,
            self.subscriptions.handover.deadline(),
            self.tally.review_at(),
            self.systemd.feed_watchdog(now.monotonic),
        ]
        .into_iter()
        .flatten();
        let next_work_in = deadlines.map(|at| (at - now.monotonic).max(0)).chain(close_in).min().map(to_duration);
        let longest_pause = longest_pause.min(next_work_in.unwrap_or(Duration::MAX));
        Outlook { next_work_in, longest_pause, leave: self.leave(now, longest_pause.min(patience)) }
    }

    /// Returns when to call again, if only time stands in the way, and for how long the thread may pause.
    fn send(&mut self, now: Now) -> (Option<Millis>, Duration) {
        let usual = &mut self.uplink.as_mut().unwrap_or(&mut self.source).peer;
        if usual.takes_notices() {
            usual.link.connection().into_iter().for_each(|connection| self.tally.notices.send(connection));
        }
        let (mut send_at, mut longest_pause) = (self.outlets.send(&mut self.store, now), Duration::MAX);
        for line in [&mut self.source].into_iter().chain(&mut self.uplink) {
            let (at, pause) = line.send(&mut self.store, now);
            (send_at, longest_pause) = (send_at.into_iter().chain(at).min(), longest_pause.min(pause));
        }
        (send_at, longest_pause)
    }

    fn give(&mut self, now: Now, input: Input<'_>) {
        if let Some(step) = self.store.engine().clock_step(now) {
            warn!("the clock stepped {} by {}", if step > 0 { "forward" } else { "back" }, spell(step));
        }
        self.store.handle(now, input, &mut |aggregate, outcome| self.tally.count(aggregate, outcome, None, now));
    }

    fn line(&mut self, role: Role) -> (&mut Line, &mut Store) {
        (self.uplink.as_mut().filter(|_| role == Role::Uplink).unwrap_or(&mut self.source), &mut self.store)
    }

    fn connection(&mut self, role: Role) -> Option<&mut Connection> {
        self.line(role).0.peer.link.connection()
    }

    /// Open windows are stored, and not published.
    async fn stop(mut self) {
        self.systemd.stopping();
        self.is_stopping = true;
        let settle = async {
            let has_flights = |it: &mut Connection| it.results_in_flight() > 0;
            while self.outlets.is_busy(&mut self.store)
                || [Role::Source, Role::Uplink].into_iter().any(|role| self.connection(role).is_some_and(has_flights))
            {
                self.turn().await;
            }
        };
        let _ = timeout(STOP_PATIENCE, settle).await;
        self.store.commit(self.clock.now());
        if let Some(connection) = self.source.peer.link.connection()
            && let Ok(Ok(())) = timeout(CONFIRM_PATIENCE, connection.confirm()).await
        {
            self.store.confirm(0, self.clock.now());
        }
        self.give(self.clock.now(), Input::Disconnected);
        self.unseen.tell(self.store.engine());
        self.tally.log_totals();
        Outlets::log_totals(&self.store);
        drop(self.servers);
        let is_stored = self.store.close(self.clock.now());
        let uplink = async {
            if let Some(uplink) = &mut self.uplink {
                uplink.peer.close().await
            }
        };
        let _ = timeout(STOP_PATIENCE, async { tokio::join!(self.source.peer.close(), uplink) }).await;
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
