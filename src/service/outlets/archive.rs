//! `[history]` as a destination. Results wait in the outbox, so that the card is written seldom.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::task::{JoinHandle, spawn_blocking};

use super::batches::Batches;
use crate::{
    config::{Config, HISTORY, History},
    history::{Error, Writer},
    model::time::{HOUR, MINUTE, Millis, Now, SECOND},
    store::Queue,
};

const WRITE_EVERY: Millis = MINUTE;
/// So many are worth a write at once.
const MANY_RESULTS: u64 = 2_000;
/// Somebody who has asked for the status sees results without delay for so long.
const ATTENTION: Millis = 10 * SECOND;
const WRITE_EVERY_IF_WATCHED: Millis = SECOND;

pub type Done = (Box<Writer>, Result<(), Error>);

pub struct Archive {
    pub settings: History,
    pub batches: Batches,
    /// One of these two is there.
    writer: Option<Box<Writer>>,
    task: Option<JoinHandle<Done>>,
    written_at: Option<Millis>,
    /// When to look for what has grown too old, if no write does first.
    tidy_at: Millis,
    watched_until: Millis,
    pub is_asked_for: bool,
}

impl Archive {
    pub fn new(settings: &History, config: &Config, queue: &mut Queue<'_>) -> Self {
        Archive {
            settings: settings.clone(),
            batches: Batches::new(HISTORY, None, queue),
            writer: Some(Box::new(Writer::new(&config.storage.state_dir, settings.clone(), queue.producer()))),
            task: None,
            written_at: None,
            tidy_at: Millis::MIN,
            watched_until: Millis::MIN,
            is_asked_for: false,
        }
    }

    pub fn follow(&mut self, settings: &History) {
        (self.settings, self.tidy_at) = (settings.clone(), Millis::MIN);
        self.batches.hurry();
    }

    /// Returns when to call again, if only time stands in the way. With `at_once`, it does not spare the card.
    pub fn send(&mut self, queue: &mut Queue<'_>, at_once: bool, now: Now) -> Option<Millis> {
        if std::mem::take(&mut self.is_asked_for) {
            self.watched_until = now.monotonic + ATTENTION;
        }
        self.writer.as_ref()?;
        let pause = if now.monotonic < self.watched_until { WRITE_EVERY_IF_WATCHED } else { WRITE_EVERY };
        let is_urgent = at_once || queue.waiting() >= MANY_RESULTS || queue.is_crowded();
        let taken = match self.written_at.map(|at| at + pause).filter(|&at| !is_urgent && now.monotonic < at) {
            Some(write_at) => Err(Some(write_at).filter(|_| queue.has_results_from(0))),
            None => self.batches.take(queue, now),
        };
        let items = match taken {
            Ok(items) => items,
            Err(_) if now.monotonic >= self.tidy_at => Vec::new(),
            Err(write_at) => return write_at.into_iter().chain([self.tidy_at]).min(),
        };
        self.written_at = Some(now.monotonic).filter(|_| !items.is_empty()).or(self.written_at);
        self.tidy_at = now.monotonic + self.settings.keep.map_or(HOUR, |keep| (keep / 20).clamp(SECOND, HOUR));
        queue.counts().bytes_sent += items.iter().map(|item| item.payload.len() as u64).sum::<u64>();
        let mut writer = self.writer.take()?;
        writer.settings = self.settings.clone();
        self.task = Some(spawn_blocking(move || {
            let outcome = writer.write(&items, now.wall);
            (writer, outcome)
        }));
        None
    }

    pub fn is_writing(&self) -> bool {
        self.task.is_some()
    }

    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<Done> {
        let Some(task) = &mut self.task else { return Poll::Pending };
        let done = ready!(Pin::new(task).poll(context));
        self.task = None;
        Poll::Ready(done.expect("a panic aborts, and nothing else ends the task"))
    }

    pub fn finish(&mut self, (writer, outcome): Done, queue: &mut Queue<'_>, now: Now) {
        let count = self.batches.in_flight();
        self.writer = Some(writer);
        self.batches.settle(if outcome.is_ok() { count } else { 0 }, &[], queue);
        match outcome {
            Ok(()) if count > 0 || queue.waiting() == 0 => self.batches.has_succeeded(),
            Ok(()) => {}
            Err(error) => self.batches.has_failed(&format!("cannot write it: {error}"), None, now),
        }
    }
}
