//! One destination's view of the outbox: which result is to go next, and what has become of each.

use std::sync::Arc;

use super::{
    Health, Store, Waiting,
    place::{Backlog, Counts, Place},
    record::Record,
};
use crate::model::{
    form::Form,
    time::{Now, Timestamp},
};

/// Beyond this many, a refused result holds up all.
const MAX_HELD_TOPICS: usize = 10_000;

pub struct Queue<'s> {
    store: &'s mut Store,
    place: usize,
}

impl Store {
    /// `name` is that of a destination in the config, or one of [`Store::counts`].
    pub fn queue(&mut self, name: &str) -> Queue<'_> {
        self.queue_at(self.position(name).expect("each destination has a place"))
    }

    pub(super) fn queue_at(&mut self, place: usize) -> Queue<'_> {
        Queue { store: self, place }
    }

    /// By destination, with those that are gone from the config and still have results.
    pub fn counts(&self) -> impl Iterator<Item = (&str, Counts)> {
        self.outbox.places.iter().map(|place| (place.name.as_str(), place.live.counts))
    }

    /// Whether a result has been asked for since the last call that had yet to be synced.
    pub fn take_wants_sync(&mut self) -> bool {
        std::mem::take(&mut self.wants_sync)
    }

    /// What counts against `max_outbox`.
    pub fn outbox_bytes(&self) -> u64 {
        self.outbox.bytes()
    }
}

impl Queue<'_> {
    /// Moves `cursor` to the next result that is due. Returns whether there is one.
    pub fn seek(&mut self, cursor: &mut u64) -> bool {
        let among = self.own().first_due().max(*cursor)..self.next_sequence();
        let due = self.find(among, &mut |place, it| place.is_due(it.sequence, it.result.topic));
        *cursor = due.unwrap_or(self.next_sequence());
        due.is_some()
    }

    /// If it is still there, and safe to publish.
    pub fn result(&mut self, sequence: u64, now: Now) -> Option<Waiting<'_>> {
        let Store { health, outbox, database, folder, head, wants_sync, .. } = &mut *self.store;
        let result = outbox.peek(self.place, sequence, database).filter(|result| result.sequence == sequence)?;
        match health {
            Health::Storing(journal) if sequence >= journal.durable_results => {
                *wants_sync = true;
                return None;
            }
            Health::Storing(_) => {}
            Health::Failing { .. } => folder.mark_published(head.generation, now.wall),
        }
        Some(result)
    }

    pub fn form(&self, route: u32) -> Option<Arc<Form>> {
        self.store.outbox.routes.form(route).cloned()
    }

    /// A result that was sent in its turn needs no sending again, unless one before it on its topic has been refused
    /// meanwhile. If it was not `taken`, it is dropped.
    pub fn settle(&mut self, sequence: u64, taken: bool) {
        let topic = if self.has_held() { self.topic_of(sequence) } else { Some(String::new()) };
        let Some(topic) = topic.filter(|_| sequence >= self.store.outbox.first_sequence()) else { return };
        let is_due = self.own().is_due(sequence, &topic);
        self.pass(sequence, sequence + 1);
        if is_due {
            self.take_out(sequence, &topic, taken);
        }
    }

    /// A result that was sent in its turn has been refused, so its topic waits. Returns false if there is no room for that.
    pub fn hold(&mut self, sequence: u64) -> bool {
        let Some(topic) = self.topic_of(sequence) else { return true };
        if self.own().held_from(&topic).is_none() && self.held_topics().len() >= MAX_HELD_TOPICS {
            return false;
        }
        let is_due = self.own().is_due(sequence, &topic);
        self.pass(sequence, sequence);
        if is_due {
            self.set_held(&topic, Some(sequence));
        }
        self.store.outbox.pass_to(self.place, sequence + 1, &mut self.store.database);
        true
    }

    /// Nothing is in flight, and nothing before `cursor` is due.
    pub fn pass_to(&mut self, cursor: u64) {
        self.pass(cursor, cursor);
    }

    /// The oldest result that is held on `topic` needs no sending again, and all others are due once more.
    pub fn mend(&mut self, sequence: u64, topic: &str, taken: bool) {
        if sequence >= self.store.outbox.first_sequence() {
            self.take_out(sequence, topic, taken);
        }
        self.sweep();
    }

    /// All held results are due once more.
    pub fn sweep(&mut self) {
        if self.has_held() {
            self.own_mut().begin_sweep();
        }
    }

    /// The oldest result that waits on a held topic. If there is none any more, the topic is let go.
    pub fn first_held(&mut self, topic: &str) -> Option<u64> {
        let found = self.find(self.own().held_from(topic)?..self.own().next, &mut |_, it| it.result.topic == topic);
        match found {
            Some(sequence) => self.own_mut().advance(topic, sequence),
            None => self.set_held(topic, None),
        }
        self.own_mut().review();
        self.store.outbox.trim();
        found
    }

    /// A held result on `topic` with a payload of at most `bytes`, among the `latest` results.
    pub fn small_held(&mut self, topic: &str, bytes: usize, latest: u64) -> Option<u64> {
        let from = self.own().held_from(topic)?.max(self.own().next.saturating_sub(latest));
        self.find(from..u64::MAX, &mut |_, it| it.result.topic == topic && it.result.payload.len() <= bytes)
    }

    pub fn has_held(&self) -> bool {
        self.own().has_held()
    }

    pub fn is_sweeping(&self) -> bool {
        self.own().is_sweeping()
    }

    /// Each with the sequence number from which it waits.
    pub fn held_topics(&self) -> impl ExactSizeIterator<Item = (&str, u64)> + Clone {
        self.own().held()
    }

    pub fn backlog(&mut self) -> Backlog {
        self.store.outbox.backlog(self.place, &mut self.store.database)
    }

    pub fn waiting(&mut self) -> u64 {
        let Backlog { held, ahead } = self.backlog();
        held + ahead
    }

    /// Whether the outbox is so full that nothing should wait by choice.
    pub fn is_crowded(&self) -> bool {
        self.store.outbox.bytes() > self.store.outbox.max_bytes / 4
    }

    /// Whether there is a result from `cursor` on that is not known to be held, or another's.
    pub fn has_results_from(&self, cursor: u64) -> bool {
        self.own().first_due().max(cursor) < self.next_sequence()
    }

    /// The sequence number that the next result will get.
    pub fn next_sequence(&self) -> u64 {
        self.store.outbox.next_sequence()
    }

    /// The timestamp of the result that has waited longest, unless an earlier format stored it.
    pub fn oldest_time(&mut self) -> Option<Timestamp> {
        let (among, mut time) = (self.own_mut().needs(), None);
        self.find(among, &mut |place, it| {
            time = it.time;
            place.awaits(it.sequence, it.result.topic)
        });
        time.filter(|_| self.waiting() > 0)
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.own_mut().live.counts
    }

    pub fn address(&self) -> &str {
        &self.own().address
    }

    pub fn producer(&self) -> u64 {
        self.store.head.producer
    }

    /// `None` if it has been dropped.
    pub fn topic_of(&mut self, sequence: u64) -> Option<String> {
        let waiting = self.store.outbox.peek(self.place, sequence, &mut self.store.database)?;
        (waiting.sequence == sequence).then(|| waiting.result.topic.into())
    }

    fn own(&self) -> &Place {
        &self.store.outbox.places[self.place]
    }

    fn own_mut(&mut self) -> &mut Place {
        &mut self.store.outbox.places[self.place]
    }

    fn find(
        &mut self,
        among: std::ops::Range<u64>,
        is_wanted: &mut dyn FnMut(&Place, &Waiting<'_>) -> bool,
    ) -> Option<u64> {
        self.store.outbox.find(self.place, among, &mut self.store.database, is_wanted)
    }

    fn set_held(&mut self, topic: &str, from: Option<u64>) {
        self.store.note(Record::Held { place: self.own().id, topic, from });
    }

    /// All before `reached` that was due has been answered for. What is before `before` and not taken out is held.
    fn pass(&mut self, reached: u64, before: u64) {
        if self.is_sweeping() && reached >= self.own().next {
            self.own_mut().end_sweep().iter().for_each(|topic| self.set_held(topic, None));
            self.store.outbox.trim();
        }
        self.store.outbox.pass_to(self.place, before, &mut self.store.database);
    }

    fn take_out(&mut self, sequence: u64, topic: &str, taken: bool) {
        let own = self.own_mut();
        own.advance(topic, sequence + 1);
        own.live.backlog.iter_mut().for_each(|backlog| backlog.held = backlog.held.saturating_sub(1));
        *if taken { &mut own.live.counts.delivered } else { &mut own.live.counts.refused } += 1;
    }
}
