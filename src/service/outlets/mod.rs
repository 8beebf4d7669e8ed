//! The ways out of the outbox, one for each destination. None of them waits for another.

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
use self::posts::{Done, Posts};
use super::throttle::Throttle;
use crate::{
    config::Config,
    model::{
        text::Quoted,
        time::{Millis, Now},
    },
    monitor::Fault,
    store::Store,
};

/// Those that are no broker.
#[derive(Default)]
pub struct Outlets {
    posts: Vec<Posts>,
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
    }

    /// Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, store: &mut Store, now: Now) -> Option<Millis> {
        self.posts.iter_mut().filter_map(|posts| posts.send(&mut store.queue(&posts.settings.name), now)).min()
    }

    pub fn is_busy(&self) -> bool {
        self.posts.iter().any(|posts| posts.batches.in_flight() > 0)
    }

    /// Waits for the end of a batch. Cancel-safe.
    pub async fn wait(&mut self) -> (usize, Done) {
        poll_fn(|context| {
            let mut polled =
                self.posts.iter_mut().enumerate().map(|(at, posts)| posts.poll(context).map(|done| (at, done)));
            polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }

    pub fn finish(&mut self, (at, done): (usize, Done), store: &mut Store, now: Now) {
        let posts = &mut self.posts[at];
        posts.finish(done, &mut store.queue(&posts.settings.name), now);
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
        let batches = self.posts.iter().map(|posts| &posts.batches).find(|batches| batches.name == name);
        batches.map_or((None, false), |batches| (batches.last_error.clone(), batches.is_failing()))
    }
}
