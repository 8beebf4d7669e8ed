//! The engine made durable. `docs/state.md` describes the files.
//!
//! Every input is journalled, and a checkpoint from time to time lets the journal start afresh. Since the engine is
//! deterministic, the checkpoint and the journal give back both its state and its results, byte for byte. So a result
//! is durable as soon as the journal is synced, and is itself written only if it has to wait.
//!
//! The caller's side of the bargain: call [`Store::commit`] before acknowledging a message, and publish only what
//! [`Store::next_result`] gives.

mod checkpoint;
mod database;
mod disk;
mod durability;
mod folder;
mod head;
mod journal;
mod migration;
mod outbox;
mod packing;
mod page;
mod record;
mod recovery;
mod redelivery;
mod section;
#[cfg(test)]
mod tests;
mod version;

use std::sync::Arc;

use tracing::info;

pub use self::{
    checkpoint::stored_plan,
    disk::{Disk, RealDisk},
    durability::Synced,
    folder::OpenError,
    head::new_producer,
    outbox::Dropped,
    page::Waiting,
};
use self::{
    database::Database, durability::Health, folder::Folder, head::Head, outbox::Outbox, record::Record,
    redelivery::Redeliveries,
};
use crate::{
    config::{Config, Storage},
    engine::{Engine, Sink},
    model::{
        message::{Finding, Input, Message},
        outcome::Outcome,
        time::{Now, Timestamp},
    },
};

/// The tests cross every threshold often, with little data.
const fn scaled(bytes: u64) -> u64 {
    if cfg!(test) { bytes / 256 } else { bytes }
}

/// Told what became of each message, with the position of its aggregate in the plan.
pub type Observer<'a> = &'a mut dyn FnMut(usize, Outcome);

/// Where a message from the broker went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// To at least one aggregate.
    Routed,
    Unrouted,
    /// It had been counted already.
    Repeated,
}

pub struct Store {
    settings: Storage,
    folder: Folder,
    database: Database,
    head: Head,
    engine: Engine,
    outbox: Outbox,
    redeliveries: Redeliveries,
    health: Health,
    /// Messages that no aggregate took, since the last record.
    passed_over: u64,
    work_until_checkpoint: u64,
}

impl Store {
    /// Restores what is stored, and moves it over to `config`.
    pub fn open(config: &Config, disk: Arc<dyn Disk>, now: Now) -> Result<Self, OpenError> {
        let mut store = recovery::recover(config, disk)?;
        store.handle(now, Input::Started, &mut |_, _| ());
        store.reconfigure(config, now);
        Ok(store)
    }

    /// Moves over to `config`, whose `state_dir` must be the same. A journal never spans two configs.
    pub fn reconfigure(&mut self, config: &Config, now: Now) {
        // If the checkpoint fails, the journal should at least be whole.
        if let Health::Storing(journal) = &mut self.health
            && let Err(error) = journal.write(now.monotonic, self.folder.disk())
        {
            self.fail(&error, now);
        }
        (self.settings, self.outbox.max_bytes) = (config.storage.clone(), config.storage.max_outbox_bytes);
        let mut sink =
            Results { outbox: &mut self.outbox, database: &mut self.database, observer: &mut |_, _| (), bytes: 0 };
        self.engine.adopt(&config.plan, &mut sink).iter().for_each(|change| info!("{change}"));
        self.head.adopt(&config.plan);
        self.checkpoint(now);
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Anything but a message from the broker.
    pub fn handle(&mut self, now: Now, input: Input<'_>, observer: Observer<'_>) {
        self.apply(Record::Input { now, input, packet_id: None }, observer);
    }

    /// A message from the broker, unless it is a `repeated` one that has already been counted.
    pub fn receive(
        &mut self,
        now: Now,
        message: Message<'_>,
        packet_id: Option<u16>,
        repeated: bool,
        observer: Observer<'_>,
    ) -> Fate {
        let Some(message) = self.engine.needed_part(message) else {
            self.pass_over(packet_id);
            return Fate::Unrouted;
        };
        if self.passed_over > 0 {
            let count = std::mem::take(&mut self.passed_over);
            self.apply(Record::PassedOver(count), observer);
        }
        if repeated && packet_id.is_some_and(|packet_id| self.redeliveries.contains(packet_id, &message)) {
            return Fate::Repeated;
        }
        self.apply(Record::Input { now, input: Input::Message(message), packet_id }, observer);
        Fate::Routed
    }

    /// A message from the broker that no aggregate is to see.
    pub fn pass_over(&mut self, packet_id: Option<u16>) {
        self.passed_over += u64::from(packet_id.is_some());
    }

    /// The broker has no session for us, so it holds no filter, will repeat nothing, and numbers packets anew.
    pub fn session_lost(&mut self) {
        self.head.stale_filters.clear();
        self.apply(Record::SessionLost, &mut |_, _| ());
    }

    /// Filters of earlier configs that the broker's session may still hold.
    pub fn stale_filters(&self) -> &[String] {
        &self.head.stale_filters
    }

    pub fn forget_stale_filter(&mut self, filter: &str) {
        self.head.stale_filters.retain(|stale| stale != filter);
    }

    /// The oldest result from `sequence` on, if it is safe to publish.
    pub fn next_result(&mut self, sequence: u64, now: Now) -> Option<Waiting<'_>> {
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

    /// Tells this state folder's results from those of any other.
    pub fn producer(&self) -> u64 {
        self.head.producer
    }

    /// The broker has answered for the results up to and including `sequence`. Returns false if that one had been
    /// dropped meanwhile.
    pub fn settle(&mut self, sequence: u64) -> bool {
        let was_waiting = sequence >= self.outbox.first_sequence();
        self.outbox.drop_before(sequence + 1);
        was_waiting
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

    /// Why the disk takes no writes, if it does not.
    pub fn failure(&self) -> Option<&str> {
        if let Health::Failing { cause, .. } = &self.health { Some(cause) } else { None }
    }

    pub fn results_waiting(&self) -> u64 {
        self.outbox.next_sequence() - self.outbox.first_sequence()
    }

    pub fn take_dropped(&mut self) -> Dropped {
        self.outbox.take_dropped()
    }

    /// Journals a record and acts on it. Recovery replays records through here too, before there is a journal.
    fn apply(&mut self, record: Record<'_>, observer: Observer<'_>) {
        let mut work = if let Health::Storing(journal) = &mut self.health { journal.append(record) } else { 0 };
        match record {
            Record::Input { now, input, packet_id } => {
                if let (Input::Message(message), Some(packet_id)) = (input, packet_id) {
                    self.redeliveries.insert(packet_id, &message);
                }
                let mut sink = Results { outbox: &mut self.outbox, database: &mut self.database, observer, bytes: 0 };
                self.engine.handle(now, input, &mut sink);
                work += sink.bytes;
            }
            Record::PassedOver(count) => self.redeliveries.age(count),
            Record::SessionLost => self.redeliveries = Redeliveries::default(),
            Record::Settled { before, .. } => self.outbox.drop_before(before),
        }
        self.work_until_checkpoint = self.work_until_checkpoint.saturating_sub(work);
    }
}

struct Results<'a, 'o> {
    outbox: &'a mut Outbox,
    database: &'a mut Database,
    observer: Observer<'o>,
    bytes: u64,
}

impl Sink for Results<'_, '_> {
    fn result(&mut self, result: Finding<'_>) {
        self.bytes += self.outbox.push(result, self.database);
    }

    fn outcome(&mut self, aggregate: usize, outcome: Outcome) {
        (self.observer)(aggregate, outcome);
    }
}
