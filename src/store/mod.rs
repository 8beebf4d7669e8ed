//! The engine made durable. `docs/how-it-works/state.md` describes the files.
//!
//! Every input is journalled, and a checkpoint from time to time lets the journal start afresh. Since the engine is
//! deterministic, the checkpoint and the journal give back both its state and its results, byte for byte. So a result
//! is durable as soon as the journal is synced, and is itself written only if it has to wait.
//!
//! The caller's side of the bargain: call [`Store::commit`] or [`Store::write_journal`] before acknowledging a message,
//! and publish only what [`Queue::result`] gives.

mod arrears;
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
mod place;
mod receiving;
mod record;
mod recovery;
mod redelivery;
mod rerouting;
mod routes;
mod section;
mod sending;
#[cfg(test)]
mod tests;
mod version;

use std::sync::Arc;

use tracing::info;

use self::{
    arrears::Arrears,
    database::Database,
    durability::Health,
    folder::Folder,
    head::Head,
    outbox::Outbox,
    place::PlaceId,
    record::Record,
    redelivery::{Mark, Redeliveries},
};
pub use self::{
    checkpoint::stored_plan,
    disk::{Disk, RealDisk},
    durability::Synced,
    folder::OpenError,
    head::new_producer,
    page::Waiting,
    place::Counts,
    receiving::Fate,
    sending::Queue,
};
use crate::{
    config::{Config, Storage},
    engine::{Engine, Sink},
    model::{
        message::{Finding, Input},
        outcome::Outcome,
        time::Now,
    },
};

/// The tests cross every threshold often, with little data.
const fn scaled(bytes: u64) -> u64 {
    if cfg!(test) { bytes / 256 } else { bytes }
}

/// Told what became of each message, with the position of its aggregate in the plan.
pub type Observer<'a> = &'a mut dyn FnMut(usize, Outcome);

pub struct Store {
    settings: Storage,
    folder: Folder,
    database: Database,
    head: Head,
    engine: Engine,
    arrears: Arrears,
    outbox: Outbox,
    redeliveries: Redeliveries,
    health: Health,
    /// Messages that no aggregate took, since the last record.
    passed_over: u64,
    work_until_checkpoint: u64,
    wants_sync: bool,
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
        self.write_journal(now);
        (self.settings, self.outbox.max_bytes) = (config.storage.clone(), config.storage.max_outbox_bytes);
        let mut sink =
            Results { outbox: &mut self.outbox, database: &mut self.database, observer: &mut |_, _| (), bytes: 0 };
        self.engine.adopt(&config.plan, &mut sink).iter().for_each(|change| info!("{change}"));
        self.head.adopt(&config.plan);
        self.reroute(config);
        self.checkpoint(now);
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// It grows with each result.
    pub fn results_made(&self) -> u64 {
        self.outbox.next_sequence()
    }

    /// Anything but a message from the broker.
    pub fn handle(&mut self, now: Now, input: Input<'_>, observer: Observer<'_>) {
        self.apply(Record::Input { now, input, packet_id: None }, observer);
    }

    /// Filters of earlier configs that the broker's session may still hold.
    pub fn stale_filters(&self) -> &[String] {
        &self.head.stale_filters
    }

    pub fn forget_stale_filter(&mut self, filter: &str) {
        self.head.stale_filters.retain(|stale| stale != filter);
    }

    /// Why the disk takes no writes, if it does not.
    pub fn failure(&self) -> Option<&str> {
        if let Health::Failing { cause, .. } = &self.health { Some(cause) } else { None }
    }

    fn place_with(&self, id: PlaceId) -> Option<usize> {
        self.outbox.places.iter().position(|place| place.id == id)
    }

    /// For a record that gives no outcome.
    fn note(&mut self, record: Record<'_>) {
        self.apply(record, &mut |_, _| ());
    }

    /// Journals a record and acts on it. Recovery replays records through here too, before there is a journal.
    fn apply(&mut self, record: Record<'_>, observer: Observer<'_>) {
        let bytes = if let Health::Storing(journal) = &mut self.health { journal.append(record) } else { 0 };
        match record {
            Record::Input { now, input, packet_id } => {
                match (input, packet_id) {
                    (Input::Message(message), Some(packet_id)) => {
                        self.redeliveries.insert(Mark::of(packet_id, &message))
                    }
                    (Input::Listening { resumed: true }, _) => self.redeliveries.resume(now.monotonic),
                    (Input::Disconnected | Input::Started, _) => {
                        self.redeliveries.break_off(input == Input::Disconnected)
                    }
                    _ => {}
                }
                if self.arrears.is_open() { self.arrears.push(record) } else { self.work(now, input, observer) }
            }
            Record::PassedOver(count) => self.redeliveries.age(count),
            Record::SessionLost => self.redeliveries.begin_session(),
            Record::Confirmed { latest, settles } => self.redeliveries.confirm(latest, settles),
            Record::Unreleased(mark) => self.redeliveries.await_release(mark),
            Record::Released(packet_id) => self.redeliveries.release(packet_id),
            Record::Settled { place, before, .. } => {
                self.place_with(place).into_iter().for_each(|it| self.outbox.pass_to(it, before, &mut self.database))
            }
            Record::Held { place, topic, from } => {
                self.place_with(place).into_iter().for_each(|it| self.outbox.places[it].set_held(topic, from))
            }
        }
        self.work_until_checkpoint = self.work_until_checkpoint.saturating_sub(bytes);
    }

    fn work(&mut self, now: Now, input: Input<'_>, observer: Observer<'_>) {
        let mut sink = Results { outbox: &mut self.outbox, database: &mut self.database, observer, bytes: 0 };
        self.engine.handle(now, input, &mut sink);
        self.work_until_checkpoint = self.work_until_checkpoint.saturating_sub(sink.bytes);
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
