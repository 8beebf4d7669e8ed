//! Results wait here, in order, until each of their destinations has answered for them.
//!
//! They are held in compressed batches. A batch goes to the database only at a checkpoint or when many are waiting, so
//! results that are delivered promptly are never written. None is written twice, however many destinations take it.

use std::{collections::VecDeque, io, ops::Range};

use super::{
    database::{Database, Extent, Writer},
    packing::unpack,
    page::{Page, Waiting},
    place::{Backlog, Place},
    routes::Routes,
    scaled,
};
use crate::model::message::Finding;

const BATCH_BYTES: u64 = scaled(64 * 1024);
/// This many compressed bytes in memory go to the database together.
const SPILL_BYTES: u64 = scaled(1024 * 1024);
/// While the disk takes no writes, the outbox is full at this many.
const MAX_BYTES_IN_MEMORY: u64 = 32 * 1024 * 1024;

struct Batch {
    extent: Extent,
    /// `None` once it is in the database.
    packed: Option<Vec<u8>>,
}

/// Its methods know a place by its position.
pub struct Outbox {
    pub max_bytes: u64,
    pub places: Vec<Place>,
    pub routes: Routes,
    /// Oldest first; those in the database come before those in memory. There may be holes between them.
    batches: VecDeque<Batch>,
    batched_bytes: u64,
    bytes_in_memory: u64,
    /// Rises after a failure, so that a full disk is not tried for every result.
    spill_at: u64,
    /// The newest results.
    filling: Page,
}

impl Outbox {
    /// `stored` are the batches in the database, of which those in `waiting` are still to be sent.
    pub fn new(
        max_bytes: u64,
        waiting: Range<u64>,
        (mut places, routes): (Vec<Place>, Routes),
        stored: &[Extent],
    ) -> Self {
        let stored = stored.iter().filter(|extent| extent.end() > waiting.start && extent.end() <= waiting.end);
        let mut filling = Page::default();
        filling.restart(waiting.end);
        if places.is_empty() {
            places.push(Place::default());
        }
        places.iter_mut().for_each(|place| place.next = place.next.clamp(waiting.start, waiting.end));
        Outbox {
            max_bytes,
            places,
            routes,
            batched_bytes: stored.clone().map(|extent| extent.bytes).sum(),
            batches: stored.map(|&extent| Batch { extent, packed: None }).collect(),
            bytes_in_memory: 0,
            spill_at: SPILL_BYTES,
            filling,
        }
    }

    /// No earlier result is here.
    pub fn first_sequence(&self) -> u64 {
        self.batches.front().map_or(self.filling.extent(), |batch| batch.extent).first
    }

    pub fn next_sequence(&self) -> u64 {
        self.filling.extent().end()
    }

    pub fn bytes(&self) -> u64 {
        self.batched_bytes + self.filling.extent().bytes
    }

    /// A full outbox drops its oldest batch, which is at most a sixteenth of it. Returns the result's size.
    pub fn push(&mut self, result: Finding<'_>, database: &mut Database) -> u64 {
        let (route, sequence) = (self.routes.of(result.aggregate, result.kind), self.next_sequence());
        let to = self.routes.to(route);
        if to.is_empty() {
            return 0;
        }
        for place in &mut self.places {
            if to.contains(&place.id) {
                place.live.backlog.iter_mut().for_each(|backlog| backlog.ahead += 1);
            } else if place.next == sequence {
                // A replay does the same, so the journal need not be told.
                place.live.noted += u64::from(place.live.noted == sequence);
                place.next += 1;
            }
        }
        if self.filling.extent().bytes >= BATCH_BYTES.min(self.max_bytes / 16) {
            self.seal();
        }
        let whole = result.whole.filter(|_| self.routes.form(route).is_some());
        let bytes = self.filling.push(Finding { whole, ..result }, route);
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

    /// The oldest result whose sequence number is at least `from`, whoever it is for.
    pub fn peek(&mut self, place: usize, from: u64, database: &mut Database) -> Option<Waiting<'_>> {
        self.turn_to(place, from, database);
        self.page(place, from).get(from)
    }

    /// The first of the place's results `among` these that `is_wanted`.
    pub fn find(
        &mut self,
        place: usize,
        mut among: Range<u64>,
        database: &mut Database,
        is_wanted: &mut dyn FnMut(&Place, &Waiting<'_>) -> bool,
    ) -> Option<u64> {
        among.end = among.end.min(self.places[place].until.unwrap_or(u64::MAX));
        while !among.is_empty() {
            self.turn_to(place, among.start, database);
            let (waiting, own) = (self.page(place, among.start).get(among.start)?, &self.places[place]);
            if waiting.sequence < among.end
                && self.routes.to(waiting.route).contains(&own.id)
                && is_wanted(own, &waiting)
            {
                return Some(waiting.sequence);
            }
            among.start = waiting.sequence + 1;
        }
        None
    }

    pub fn backlog(&mut self, place: usize, database: &mut Database) -> Backlog {
        let (known, all) = (self.places[place].live.backlog, self.places[place].needs());
        let backlog = known.unwrap_or_else(|| self.count(place, all, database));
        *self.places[place].live.backlog.insert(backlog)
    }

    /// The place's results before `sequence` count as held from now on, unless the caller takes them out.
    pub fn pass_to(&mut self, place: usize, sequence: u64, database: &mut Database) {
        let passed = self.places[place].next..sequence.min(self.next_sequence());
        if passed.is_empty() {
            return;
        }
        let is_counted = self.places[place].live.backlog.is_some();
        let count = if is_counted { self.count(place, passed.clone(), database).ahead } else { 0 };
        let own = &mut self.places[place];
        own.next = passed.end;
        let has_held = own.has_held();
        if let Some(Backlog { held, ahead }) = &mut own.live.backlog {
            (*held, *ahead) = (if has_held { *held + count } else { 0 }, ahead.saturating_sub(count));
        }
        self.trim();
    }

    /// Gives up what nobody waits for: at the front, and behind what waits for a destination that is gone.
    pub fn trim(&mut self) {
        let gone_until = self.places.iter().filter_map(|place| place.until).max();
        for from in [0].into_iter().chain(gone_until) {
            let index = self.batches.partition_point(|batch| batch.extent.first < from);
            while self.batches.get(index).map(|batch| batch.extent).is_some_and(|extent| !self.is_needed(extent)) {
                self.remove_batch(index);
            }
        }
        if !self.is_needed(self.filling.extent()) {
            self.filling.restart(self.next_sequence());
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
        let (stored, mut kept_until) = (self.batches.partition_point(|batch| batch.packed.is_none()), 0);
        for Batch { extent, .. } in self.batches.range(..stored) {
            writer.delete_batches(std::mem::replace(&mut kept_until, extent.end())..extent.first)?;
        }
        writer.delete_batches(kept_until..i64::MAX as u64)?;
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
                None => self.lose_batch(index),
            }
        }
    }

    fn is_needed(&mut self, extent: Extent) -> bool {
        self.places
            .iter_mut()
            .map(Place::needs)
            .any(|needs| needs.start.max(extent.first) < needs.end.min(extent.end()))
    }

    /// Has the place read the batch that holds the oldest result from `from` on, unless that is the newest.
    fn turn_to(&mut self, place: usize, from: u64, database: &mut Database) {
        loop {
            let index = self.batches.partition_point(|batch| batch.extent.end() <= from);
            let reading = &mut self.places[place].live.reading;
            let Some(Batch { extent, packed }) = self.batches.get(index).filter(|it| it.extent != reading.extent())
            else {
                return;
            };
            let page = match packed {
                Some(packed) => Page::unpack(*extent, packed),
                None => database.batch(extent.first).and_then(|packed| Page::unpack(*extent, &packed)),
            };
            match page {
                Ok(page) => {
                    *reading = page;
                    return;
                }
                Err(error) => database.report_damage("a batch of waiting results", &error),
            }
            self.lose_batch(index);
        }
    }

    fn page(&self, place: usize, from: u64) -> &Page {
        let is_sealed = self.batches.back().is_some_and(|batch| from < batch.extent.end());
        if is_sealed { &self.places[place].live.reading } else { &self.filling }
    }

    fn count(&mut self, place: usize, among: Range<u64>, database: &mut Database) -> Backlog {
        let mut backlog = Backlog::default();
        self.find(place, among, database, &mut |own, it| {
            let part = if it.sequence < own.next { &mut backlog.held } else { &mut backlog.ahead };
            *part += u64::from(own.awaits(it.sequence, it.result.topic));
            false
        });
        backlog
    }

    /// For want of room.
    fn drop_batch(&mut self, index: usize, database: &mut Database) {
        let extent = self.batches[index].extent;
        for place in 0..self.places.len() {
            let from = self.places[place].needs().start.max(extent.first);
            let (lost, own) = (self.count(place, from..extent.end(), database), &mut self.places[place]);
            own.live.counts.overflowed += lost.held + lost.ahead;
            if let Some(Backlog { held, ahead }) = &mut own.live.backlog {
                (*held, *ahead) = (held.saturating_sub(lost.held), ahead.saturating_sub(lost.ahead));
            }
            own.next = if index == 0 { own.next.max(extent.end()) } else { own.next };
        }
        // Counting may have found it damaged.
        if self.batches.get(index).is_some_and(|batch| batch.extent == extent) {
            self.remove_batch(index);
        }
    }

    /// Who its results were for cannot be known.
    fn lose_batch(&mut self, index: usize) {
        let extent = self.batches[index].extent;
        for place in &mut self.places {
            let needs = place.needs();
            place.live.counts.damaged += needs.end.min(extent.end()).saturating_sub(needs.start.max(extent.first));
            place.live.backlog = None;
        }
        self.remove_batch(index);
    }

    fn remove_batch(&mut self, index: usize) {
        let Some(Batch { extent, packed }) = self.batches.remove(index) else { return };
        self.batched_bytes -= extent.bytes;
        self.bytes_in_memory -= packed.map_or(0, |packed| packed.len() as u64);
    }
}
