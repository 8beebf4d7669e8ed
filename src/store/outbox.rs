//! Results wait here, in order, until the broker has answered for them.
//!
//! They are held in compressed batches. A batch goes to the database only at a checkpoint or when many are waiting, so
//! results that are delivered promptly are never written.

use std::{collections::VecDeque, io};

use super::{
    database::{Database, Extent, Writer},
    packing::unpack,
    page::{Page, Waiting},
    place::Place,
    scaled,
};
use crate::model::message::Finding;

const BATCH_BYTES: u64 = scaled(64 * 1024);
/// This many compressed bytes in memory go to the database together.
const SPILL_BYTES: u64 = scaled(1024 * 1024);
/// While the disk takes no writes, the outbox is full at this many.
const MAX_BYTES_IN_MEMORY: u64 = 32 * 1024 * 1024;

/// Numbers of results that will never be sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dropped {
    pub for_room: u64,
    pub damaged: u64,
}

struct Batch {
    extent: Extent,
    /// `None` once it is in the database.
    packed: Option<Vec<u8>>,
}

pub struct Outbox {
    pub max_bytes: u64,
    pub place: Place,
    /// Everything before this sequence number is settled or dropped.
    first: u64,
    /// Oldest first; those in the database come before those in memory. Damage can leave holes between them.
    batches: VecDeque<Batch>,
    batched_bytes: u64,
    bytes_in_memory: u64,
    /// Rises after a failure, so that a full disk is not tried for every result.
    spill_at: u64,
    /// The newest results.
    filling: Page,
    /// The batch that is being sent.
    reading: Page,
    dropped: Dropped,
}

impl Outbox {
    /// `stored` are the batches in the database, of which those in `waiting` are still to be sent.
    pub fn new(max_bytes: u64, waiting: std::ops::Range<u64>, place: Option<Place>, stored: &[Extent]) -> Self {
        let stored = stored.iter().filter(|extent| extent.end() > waiting.start && extent.end() <= waiting.end);
        let mut filling = Page::default();
        filling.restart(waiting.end);
        // Batches are deleted only once they are settled.
        let first = stored.clone().next().map_or(waiting.end, |oldest| oldest.first.max(waiting.start));
        let mut place = place.unwrap_or_default();
        place.next = place.next.clamp(first, waiting.end);
        Outbox {
            max_bytes,
            place,
            first,
            batched_bytes: stored.clone().map(|extent| extent.bytes).sum(),
            batches: stored.map(|&extent| Batch { extent, packed: None }).collect(),
            bytes_in_memory: 0,
            spill_at: SPILL_BYTES,
            filling,
            reading: Page::default(),
            dropped: Dropped::default(),
        }
    }

    pub fn first_sequence(&self) -> u64 {
        self.first
    }

    pub fn next_sequence(&self) -> u64 {
        self.filling.extent().end()
    }

    pub fn is_empty(&self) -> bool {
        self.first == self.next_sequence()
    }

    pub fn bytes(&self) -> u64 {
        self.batched_bytes + self.filling.extent().bytes
    }

    pub fn take_dropped(&mut self) -> Dropped {
        std::mem::take(&mut self.dropped)
    }

    /// A full outbox drops its oldest batch, which is at most a sixteenth of it. Returns the result's size.
    pub fn push(&mut self, result: Finding<'_>, database: &mut Database) -> u64 {
        if self.filling.extent().bytes >= BATCH_BYTES.min(self.max_bytes / 16) {
            self.seal();
        }
        let bytes = self.filling.push(result);
        while self.bytes() > self.max_bytes && !self.batches.is_empty() {
            self.drop_batch(0, database);
        }
        if self.bytes_in_memory >= self.spill_at {
            match database.write(|writer| self.write_batches(writer)) {
                Ok(()) => self.batches_written(),
                Err(_) => self.spill_at = self.bytes_in_memory.min(MAX_BYTES_IN_MEMORY) + SPILL_BYTES,
            }
            while self.bytes_in_memory > MAX_BYTES_IN_MEMORY {
                self.drop_batch(self.batches.partition_point(|batch| batch.packed.is_none()), database);
            }
        }
        bytes
    }

    /// The oldest result whose sequence number is at least `from`.
    pub fn peek(&mut self, from: u64, database: &mut Database) -> Option<Waiting<'_>> {
        let from = from.max(self.first);
        loop {
            let index = self.batches.partition_point(|batch| batch.extent.end() <= from);
            let Some(Batch { extent, packed }) = self.batches.get(index) else {
                return self.filling.get(from);
            };
            if self.reading.extent() != *extent {
                let page = match packed {
                    Some(packed) => Page::unpack(*extent, packed),
                    None => database.batch(extent.first).and_then(|packed| Page::unpack(*extent, &packed)),
                };
                match page {
                    Ok(page) => self.reading = page,
                    Err(error) => {
                        database.report_damage("a batch of waiting results", &error);
                        self.dropped.damaged += self.remove_batch(index);
                        continue;
                    }
                }
            }
            return self.reading.get(from);
        }
    }

    /// The first from `from` on that `is_wanted`.
    pub fn find(
        &mut self,
        mut from: u64,
        database: &mut Database,
        is_wanted: &mut dyn FnMut(&Place, &Waiting<'_>) -> bool,
    ) -> Option<u64> {
        loop {
            from = self.peek(from, database)?.sequence;
            let page = if from >= self.filling.extent().first { &self.filling } else { &self.reading };
            if is_wanted(&self.place, &page.get(from)?) {
                return Some(from);
            }
            from += 1;
        }
    }

    pub fn count_held(&mut self, database: &mut Database) -> u64 {
        let known = if self.place.has_held() { self.place.held_results } else { Some(0) };
        let count = known.unwrap_or_else(|| self.count_waiting(0..self.place.next, database));
        *self.place.held_results.insert(count)
    }

    fn count_waiting(&mut self, among: std::ops::Range<u64>, database: &mut Database) -> u64 {
        let mut count = 0;
        self.find(among.start, database, &mut |place, it| {
            count += u64::from(it.sequence < among.end && place.awaits(it.sequence, it.result.topic));
            it.sequence + 1 >= among.end
        });
        count
    }

    /// The results before `sequence` are settled, or else held.
    pub fn pass_to(&mut self, sequence: u64) {
        let (next, place) = (sequence.min(self.filling.extent().end()), &mut self.place);
        let passed = next.saturating_sub(place.next);
        place.next += passed;
        if place.has_held() {
            place.held_results = place.held_results.map(|count| count + passed);
        } else {
            place.held_results = Some(0);
            self.trim();
        }
    }

    /// Gives up what nobody waits for.
    pub fn trim(&mut self) {
        self.first = self.first.max(self.place.oldest());
        while self.batches.front().is_some_and(|batch| batch.extent.end() <= self.first) {
            self.remove_batch(0);
        }
        if self.is_empty() {
            self.filling.restart(self.first);
        }
    }

    /// Ends the newest batch.
    pub fn seal(&mut self) {
        let extent = self.filling.extent();
        if extent.count > 0 {
            let packed = self.filling.pack();
            self.batched_bytes += extent.bytes;
            self.bytes_in_memory += packed.len() as u64;
            self.batches.push_back(Batch { extent, packed: Some(packed) });
            self.filling.restart(extent.end());
        }
    }

    /// Makes the database hold just the sealed batches. Call [`Outbox::batches_written`] once that is committed.
    pub fn write_batches(&self, writer: &Writer<'_>) -> io::Result<()> {
        let stored = self.batches.partition_point(|batch| batch.packed.is_none());
        let kept = if stored == 0 { 0..0 } else { self.batches[0].extent.first..self.batches[stored - 1].extent.end() };
        writer.keep_batches(kept)?;
        self.batches
            .range(stored..)
            .try_for_each(|batch| writer.put_batch(batch.extent, batch.packed.as_deref().unwrap_or_default()))
    }

    pub fn batches_written(&mut self) {
        self.batches.iter_mut().for_each(|batch| batch.packed = None);
        (self.bytes_in_memory, self.spill_at) = (0, SPILL_BYTES);
    }

    /// Takes the sound batches out of a database that is about to be set aside.
    pub fn rescue(&mut self, database: &mut Database) {
        for index in (0..self.batches.partition_point(|batch| batch.packed.is_none())).rev() {
            match database.batch(self.batches[index].extent.first).ok().filter(|packed| unpack(packed).is_ok()) {
                Some(packed) => {
                    self.bytes_in_memory += packed.len() as u64;
                    self.batches[index].packed = Some(packed);
                }
                None => self.dropped.damaged += self.remove_batch(index),
            }
        }
    }

    fn drop_batch(&mut self, index: usize, database: &mut Database) {
        let extent = self.batches[index].extent;
        let passed = extent.first..extent.end().min(self.place.next);
        let held = if self.place.has_held() { self.count_waiting(passed, database) } else { 0 };
        // Counting may have found it damaged.
        if self.batches.get(index).is_some_and(|batch| batch.extent == extent) {
            let known = self.place.held_results;
            self.dropped.for_room += held + self.remove_batch(index);
            self.place.held_results = known.map(|count| count.saturating_sub(held));
        }
    }

    /// Returns the number of its results that were still to be sent in their turn.
    fn remove_batch(&mut self, index: usize) -> u64 {
        let Some(Batch { extent, packed }) = self.batches.remove(index) else { return 0 };
        self.batched_bytes -= extent.bytes;
        self.bytes_in_memory -= packed.map_or(0, |packed| packed.len() as u64);
        let waiting = extent.end().saturating_sub(extent.first.max(self.place.next));
        self.place.held_results.take_if(|_| extent.end() > self.first);
        if index == 0 {
            self.first = self.first.max(extent.end());
            self.place.next = self.place.next.max(self.first);
        }
        waiting
    }
}
