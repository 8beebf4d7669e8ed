//! The ways out of the outbox, one for each destination. None of them waits for another.

mod archive;
mod batches;
mod broker;
mod bundles;
mod delivery;
mod gate;
mod ids;
mod pace;
mod posts;
mod refusal;
mod trials;
mod turnaround;

use std::{future::poll_fn, task::Poll};

use tracing::warn;

pub use self::broker::BrokerOutlet;
use self::{archive::Archive, posts::Posts};
use super::throttle::Throttle;
use crate::{
    config::{Config, HISTORY},
    model::{
        text::Quoted,
        time::{Millis, Now},
    },
    monitor::Fault,
    store::Store,
};

/// The end of a batch.
pub enum Done {
    Posted(usize, Box<posts::Done>),
    Archived(archive::Done),
}

/// Those that are no broker.
#[derive(Default)]
pub struct Outlets {
    posts: Vec<Posts>,
    archive: Option<Archive>,
    /// How many results had been dropped for room at the last look.
    overflowed: u64,
    overflows: Throttle,
}

impl Outlets {
    /// One whose settings have changed begins anew, at its oldest result.
    pub fn follow(&mut self, config: &Config, store: &mut Store) {
        let mut earlier = std::mem::take(&mut self.posts);
        for settings in &config.https {
            let same = earlier.extract_if(.., |posts| posts.settings == *settings).next();
            self.posts.push(same.unwrap_or_else(|| Posts::new(settings, &mut store.queue(&settings.name))));
        }
        self.posts.iter_mut().for_each(|posts| posts.batches.hurry());
        self.archive = config.history.as_ref().map(|settings| {
            let mut archive =
                self.archive.take().unwrap_or_else(|| Archive::new(settings, config, &mut store.queue(HISTORY)));
            archive.follow(settings);
            archive
        });
    }

    /// Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, store: &mut Store, now: Now) -> Option<Millis> {
        let write_at = self.archive.as_mut().and_then(|archive| archive.send(&mut store.queue(HISTORY), false, now));
        let posts = self.posts.iter_mut().filter_map(|posts| posts.send(&mut store.queue(&posts.settings.name), now));
        posts.chain(write_at).min()
    }

    /// Somebody is looking.
    pub fn hurry_history(&mut self) {
        self.archive.iter_mut().for_each(|archive| archive.is_asked_for = true);
    }

    /// As [`Outlets::send`] before a stop, after which `windrow export` should find everything.
    pub fn finish_history(&mut self, store: &mut Store, now: Now) -> Option<Millis> {
        self.archive.as_mut()?.send(&mut store.queue(HISTORY), true, now)
    }

    /// Whether a stop should wait.
    pub fn is_busy(&self, store: &mut Store) -> bool {
        let has_work = |it: &Archive| !it.batches.is_failing() && store.queue(HISTORY).waiting() > 0;
        self.archive.as_ref().is_some_and(has_work) || self.has_batch_under_way()
    }

    pub fn has_batch_under_way(&self) -> bool {
        self.archive.as_ref().is_some_and(Archive::is_writing) || self.posts.iter().any(|it| it.batches.in_flight() > 0)
    }

    /// Cancel-safe.
    pub async fn wait(&mut self) -> Done {
        poll_fn(|context| {
            if let Some(Poll::Ready(done)) = self.archive.as_mut().map(|archive| archive.poll(context)) {
                return Poll::Ready(Done::Archived(done));
            }
            let poll =
                |(at, posts): (usize, &mut Posts)| posts.poll(context).map(|done| Done::Posted(at, Box::new(done)));
            self.posts.iter_mut().enumerate().map(poll).find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }

    pub fn finish(&mut self, done: Done, store: &mut Store, now: Now) {
        match (done, &mut self.archive) {
            (Done::Posted(at, done), _) => {
                let posts = &mut self.posts[at];
                posts.finish(*done, &mut store.queue(&posts.settings.name), now);
            }
            (Done::Archived(done), Some(archive)) => archive.finish(done, &mut store.queue(HISTORY), now),
            (Done::Archived(_), None) => {}
        }
    }

    pub fn log_overflows(&mut self, store: &Store, now: Now) {
        let total = store.counts().map(|(_, counts)| counts.overflowed).sum();
        if std::mem::replace(&mut self.overflowed, total) < total && self.overflows.pass(now.monotonic).is_some() {
            for (name, counts) in store.counts().filter(|(_, counts)| counts.overflowed > 0) {
                let (count, name) = (counts.overflowed, Quoted(name));
                warn!("the outbox is full (max_outbox): the oldest {count} results have been dropped for {name}");
            }
        }
    }

    pub fn log_totals(store: &Store) {
        for (name, counts) in store.counts().filter(|(_, it)| it.refused + it.overflowed + it.damaged > 0) {
            let (name, (refused, overflowed, damaged)) =
                (Quoted(name), (counts.refused, counts.overflowed, counts.damaged));
            warn!("results dropped: {refused} refused by {name}, {overflowed} from a full outbox, {damaged} damaged");
        }
    }

    /// The last error of the one with this name, and whether that still stands.
    pub fn trouble(&self, name: &str) -> (Option<Fault>, bool) {
        let mut all = self.posts.iter().map(|posts| &posts.batches).chain(self.archive.iter().map(|it| &it.batches));
        let batches = all.find(|batches| batches.name == name);
        batches.map_or((None, false), |batches| (batches.last_error.clone(), batches.is_failing()))
    }
}
