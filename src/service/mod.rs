//! The service: one event loop on one thread, which gives the engine messages and time, and delivers its results.
//!
//! It reads from the broker only when it has worked off the last read, so fast input is slowed and never buffered.

mod clock;
mod delivery;
mod identity;
mod peer;
mod tally;
mod throttle;

use std::{io, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tracing::{error, info, warn};

pub use self::clock::wall_time;
use self::{clock::Clock, delivery::Delivery, peer::Peer, tally::Tally};
use crate::{
    config::Config,
    engine::{Engine, Sink},
    model::{
        message::{Input, Publication, Qos},
        outcome::Outcome,
        text::{Quoted, quoted_list},
        time::{Millis, Now, SECOND, spell, to_duration},
    },
    mqtt::{self, Event, Incoming, Options},
    store::Outbox,
};

/// A step of the wall clock wakes no timer, so it is looked for this often while a window is open.
const CLOCK_CHECK: Millis = SECOND;
/// How long a stop waits for each of: answers for results in flight, and the broker's goodbye.
const STOP_PATIENCE: Duration = Duration::from_secs(1);

/// Runs until SIGTERM or SIGINT.
pub fn run(config: Config) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async { Service::new(config).serve().await });
    // A name lookup that hangs must not hold up the stop.
    runtime.shutdown_background();
    outcome
}

struct Service {
    clock: Clock,
    engine: Engine,
    outbox: Outbox,
    tally: Tally,
    delivery: Delivery,
    source: Peer,
    subscriptions: Vec<String>,
    granted: Vec<String>,
}

impl Service {
    fn new(config: Config) -> Self {
        let options = Options {
            client_id: config.mqtt.client_id.clone().unwrap_or_else(|| {
                identity::client_id(std::path::Path::new(&std::env::var_os("STATE_DIRECTORY").unwrap_or_default()))
            }),
            broker: config.mqtt,
            keep_session: false,
            max_payload_bytes: config.plan.max_payload_bytes,
            retry_every: Duration::from_secs(3),
        };
        Service {
            clock: Clock::start(),
            engine: Engine::new(&config.plan),
            outbox: Outbox::default(),
            tally: Tally::new(&config.plan),
            delivery: Delivery::default(),
            source: Peer::new(options),
            subscriptions: config.plan.subscriptions(),
            granted: Vec::new(),
        }
    }

    async fn serve(mut self) -> io::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        loop {
            let pause = self.do_due_work();
            tokio::select! {
                biased;
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                event = self.source.link.wait() => self.handle_event(event),
                () = sleep(to_duration(pause.unwrap_or_default())), if pause.is_some() => {}
            }
        }
        self.stop().await;
        Ok(())
    }

    /// Returns how long it is until there is more.
    fn do_due_work(&mut self) -> Option<Millis> {
        let now = self.clock.now();
        if self.engine.is_due(now) {
            self.give(now, Input::Timeout);
        }
        self.tally.review(now.monotonic);
        self.delivery.report_overflow(&mut self.outbox, now.monotonic);
        let connection = self.source.link.connection();
        let send_at = connection.and_then(|connection| self.delivery.send(&mut self.outbox, connection, now.monotonic));
        let close_in = self.engine.time_until_due(now).map(|time| time.min(CLOCK_CHECK));
        [send_at, self.tally.review_at()]
            .into_iter()
            .flatten()
            .map(|at| (at - now.monotonic).max(0))
            .chain(close_in)
            .min()
    }

    fn handle_event(&mut self, event: Event) {
        let now = self.clock.now();
        let outcome = match event {
            Event::Connected => {
                self.source.connected();
                self.granted.clear();
                if let Some(connection) = self.source.link.connection() {
                    self.subscriptions.iter().for_each(|filter| connection.subscribe(filter));
                }
                self.take_incoming(now)
            }
            Event::Exchanged => self.take_incoming(now),
            Event::Failed(error) => return self.source.failed(&error),
            Event::Lost(error) => Err(error),
        };
        if let Err(error) = outcome {
            let in_flight = self.source.lost(&error);
            self.delivery.connection_lost(&error, in_flight, &mut self.outbox, now.monotonic);
            self.tally.not_listening();
            self.give(now, Input::Disconnected);
        }
    }

    fn take_incoming(&mut self, now: Now) -> Result<(), mqtt::Error> {
        while let Some(connection) = self.source.link.connection()
            && let Some(incoming) = connection.next_incoming()?
        {
            let is_last_answer =
                !connection.is_subscribing() && matches!(incoming, Incoming::Granted { .. } | Incoming::Denied { .. });
            match incoming {
                Incoming::Message(received) => {
                    if let Some(packet_id) = received.packet_id {
                        connection.acknowledge(packet_id);
                    }
                    self.give(now, Input::Message(received.message()));
                }
                Incoming::Settled { sequence, refusal } => {
                    self.delivery.settled(sequence, refusal, &mut self.outbox, now.monotonic);
                }
                Incoming::Granted { filter, qos } => {
                    if qos == Qos::AtMostOnce {
                        warn!("the broker grants only QoS 0 for {}, so samples may be lost", Quoted(&filter));
                    }
                    self.granted.push(filter);
                }
                Incoming::Denied { filter, code } => {
                    error!("the broker refused the subscription to {}: {code}", Quoted(&filter))
                }
            }
            if is_last_answer && !self.granted.is_empty() {
                info!("listening to {}", quoted_list(&self.granted));
                self.tally.listening(now.monotonic);
                self.give(now, Input::Listening { resumed: false });
            }
        }
        Ok(())
    }

    fn give(&mut self, now: Now, input: Input<'_>) {
        if let Some(step) = self.engine.clock_step(now) {
            warn!("the clock stepped {} by {}", if step > 0 { "forward" } else { "back" }, spell(step));
        }
        let topic = if let Input::Message(message) = input { message.topic.unwrap_or_default() } else { "" };
        let mut sink = Outputs { outbox: &mut self.outbox, tally: &mut self.tally, topic, monotonic: now.monotonic };
        self.engine.handle(now, input, &mut sink);
    }

    async fn stop(mut self) {
        let settle = async {
            while self.source.link.connection().is_some_and(|connection| connection.results_in_flight() > 0) {
                let event = self.source.link.wait().await;
                self.handle_event(event);
            }
        };
        let _ = timeout(STOP_PATIENCE, settle).await;
        if let Some(connection) = self.source.link.connection() {
            let _ = timeout(STOP_PATIENCE, connection.close()).await;
        }
        self.tally.log_totals();
        self.delivery.log_totals();
        info!("stopped");
    }
}

struct Outputs<'a> {
    outbox: &'a mut Outbox,
    tally: &'a mut Tally,
    topic: &'a str,
    monotonic: Millis,
}

impl Sink for Outputs<'_> {
    fn result(&mut self, result: Publication<'_>) {
        self.outbox.push(result);
    }

    fn outcome(&mut self, aggregate: usize, outcome: Outcome) {
        self.tally.count(aggregate, outcome, self.topic, self.monotonic);
    }
}
