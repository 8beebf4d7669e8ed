//! The store's side of delivery: which result is to go next, and what has become of each.

use super::{Dropped, Health, Store, Waiting, record::Record};
use crate::model::time::{Now, Timestamp};

/// Beyond this many, a refused result holds up all.
const MAX_HELD_TOPICS: usize = 10_000;

impl Store {
    /// The oldest result from `cursor` on that is due, if it is safe to publish. Moves `cursor` past those that are not.
    pub fn next_result(&mut self, cursor: &mut u64, now: Now) -> Option<Waiting<'_>> {
        *cursor = self.outbox.place.first_due().max(*cursor);
        if self.has_held() {
            let due = self
                .outbox
                .find(*cursor, &mut self.database, &mut |place, it| place.is_due(it.sequence, it.result.topic));
            *cursor = due.unwrap_or(self.outbox.next_sequence());
        }
        self.result(*cursor, now)
    }

    /// The oldest from `sequence` on, if it is safe to publish.
    pub fn result(&mut self, sequence: u64, now: Now) -> Option<Waiting<'_>> {
        let durable = match &self.health {
            Health::Storing(journal) => journal.durable_results,
            Health::Failing { .. } => u64::MAX,
        };
        let result = self.outbox.peek(sequence, &mut self.database).filter(|result| result.sequence < durable)?;
        if durable == u64::MAX {
            self.folder.mark_published(self.head.generation, now.wall);
        }
        Some(result)
    }

    /// A result that was sent in its turn needs no sending again. Returns false if it does after all, behind one that
    /// was refused meanwhile, or if it had been dropped.
    pub fn settle(&mut self, sequence: u64) -> bool {
        if !self.has_held() {
            let was_waiting = sequence >= self.outbox.first_sequence();
            self.outbox.pass_to(sequence + 1);
            return was_waiting;
        }
        let Some(topic) = self.topic_of(sequence) else { return false };
        let is_due = self.outbox.place.is_due(sequence, &topic);
        self.pass(sequence, sequence + 1);
        if is_due {
            self.take_out(sequence, &topic);
        }
        is_due
    }

    /// A result that was sent in its turn has been refused, so its topic waits. Returns false if there is no room for that.
    pub fn hold(&mut self, sequence: u64) -> bool {
        let Some(topic) = self.topic_of(sequence) else { return true };
        let place = &self.outbox.place;
        if place.held_from(&topic).is_none() && place.held().len() >= MAX_HELD_TOPICS {
            return false;
        }
        let is_due = place.is_due(sequence, &topic);
        self.pass(sequence, sequence);
        if is_due {
            self.note(Record::Held(&topic, Some(sequence)));
        }
        self.outbox.pass_to(sequence + 1);
        true
    }

    /// Nothing is in flight, and nothing before `cursor` is due.
    pub fn pass_held(&mut self, cursor: u64) {
        if self.has_held() {
            self.pass(cursor, cursor);
        }
    }

    /// The oldest result that is held on `topic` needs no sending again, and all others are due once more.
    pub fn mend(&mut self, sequence: u64, topic: &str) -> bool {
        let was_waiting = sequence >= self.outbox.first_sequence();
        if was_waiting {
            self.take_out(sequence, topic);
        }
        self.outbox.place.begin_sweep();
        was_waiting
    }

    /// The oldest result that waits on a held topic. If there is none any more, the topic is let go.
    pub fn first_held(&mut self, topic: &str) -> Option<u64> {
        let (from, next) = (self.outbox.place.held_from(topic)?, self.outbox.place.next);
        let found =
            self.outbox.find(from, &mut self.database, &mut |_, it| it.sequence >= next || it.result.topic == topic);
        let found = found.filter(|&sequence| sequence < next);
        match found {
            Some(sequence) => self.outbox.place.advance(topic, sequence),
            None => self.note(Record::Held(topic, None)),
        }
        self.outbox.trim();
        found
    }

    /// A held result on `topic` with a payload of at most `bytes`, among the `latest` results.
    pub fn small_held(&mut self, topic: &str, bytes: usize, latest: u64) -> Option<u64> {
        let from = self.outbox.place.held_from(topic)?.max(self.outbox.place.next.saturating_sub(latest));
        let is_small = |it: &Waiting<'_>| it.result.topic == topic && it.result.payload.len() <= bytes;
        self.outbox.find(from, &mut self.database, &mut |_, it| is_small(it))
    }

    pub fn has_held(&self) -> bool {
        self.outbox.place.has_held()
    }

    pub fn is_sweeping(&self) -> bool {
        self.outbox.place.is_sweeping()
    }

    /// Each with the sequence number from which it waits.
    pub fn held_topics(&self) -> impl ExactSizeIterator<Item = (&str, u64)> + Clone {
        self.outbox.place.held()
    }

    pub fn results_held(&mut self) -> u64 {
        self.outbox.count_held(&mut self.database)
    }

    pub fn results_waiting(&mut self) -> u64 {
        self.outbox.next_sequence() - self.outbox.place.next + self.results_held()
    }

    /// Whether there is a result from `cursor` on that is not known to be held.
    pub fn has_results_from(&self, cursor: u64) -> bool {
        self.outbox.place.first_due().max(cursor) < self.outbox.next_sequence()
    }

    /// The sequence number that the next result will get.
    pub fn next_sequence(&self) -> u64 {
        self.outbox.next_sequence()
    }

    /// The timestamp of the result that has waited longest, unless an earlier format stored it.
    pub fn oldest_result_time(&mut self) -> Option<Timestamp> {
        self.outbox.peek(0, &mut self.database)?.time
    }

    /// What counts against `max_outbox`.
    pub fn outbox_bytes(&self) -> u64 {
        self.outbox.bytes()
    }

    pub fn take_dropped(&mut self) -> Dropped {
        self.outbox.take_dropped()
    }

    /// `None` if it has been dropped.
    pub fn topic_of(&mut self, sequence: u64) -> Option<String> {
        Some(self.outbox.peek(sequence, &mut self.database).filter(|it| it.sequence == sequence)?.result.topic.into())
    }

    /// All before `reached` that was due has been answered for. What is before `before` and not taken out is held.
    fn pass(&mut self, reached: u64, before: u64) {
        if reached >= self.outbox.place.next {
            for topic in self.outbox.place.end_sweep() {
                self.note(Record::Held(&topic, None));
            }
        }
        self.outbox.pass_to(before);
    }

    fn take_out(&mut self, sequence: u64, topic: &str) {
        let place = &mut self.outbox.place;
        place.advance(topic, sequence + 1);
        place.held_results = place.held_results.map(|count| count.saturating_sub(1));
    }
}
