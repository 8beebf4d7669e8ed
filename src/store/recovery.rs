//! From the files to the state that the last process had, under the config that it had. Nothing here removes a file:
//! that waits until a new checkpoint holds all that was sound.

use std::{fs, io, sync::Arc};

use tracing::error;

use super::{
    Disk, Health, OpenError, Store, checkpoint, database::Database, folder::Folder, head::Head, journal,
    outbox::Outbox, place::Counts, record::Record, redelivery::Redeliveries, version::FORMAT_VERSION,
};
use crate::{
    config::Config,
    engine::Engine,
    model::{message::Input, text::Quoted, time::Millis},
    snapshot::damage,
};

/// The store comes back as failing, until its first checkpoint.
pub fn recover(config: &Config, disk: Arc<dyn Disk>) -> Result<Store, OpenError> {
    let folder = Folder::open(&config.storage.state_dir, disk)?;
    let mut database = Database::new(&folder);
    if !folder.is_locked() {
        database.distrust();
    }
    let mut batches = Vec::new();
    let mut restored = None;
    if database.exists() {
        restored = checkpoint::open(&mut database, &config.plan)
            .map_err(|error| database.report_damage("the checkpoint", &error))
            .ok();
        if let Err(error) = database.list_batches(&mut batches) {
            database.report_damage("the outbox", &error);
        }
    }
    let is_whole = restored.as_ref().is_some_and(|opening| !opening.aggregates.contains(&None));
    let is_old = restored.is_some() && checkpoint::is_old(&mut database).unwrap_or_default();
    let is_current = restored.is_some() && database.version().is_ok_and(|version| version == i64::from(FORMAT_VERSION));
    let places = restored.as_mut().map(|opening| std::mem::take(&mut opening.places)).unwrap_or_default();
    let (head, waiting, mut engine, clock) = match restored {
        Some(opening) => {
            let engine = Engine::new(&opening.plan(), opening.head.producer);
            (opening.head, opening.waiting, engine, Some(opening.clock))
        }
        None => {
            let waiting = batches.first().map_or(0, |batch| batch.first)..batches.last().map_or(0, |batch| batch.end());
            let head = Head::new(&config.plan);
            let engine = Engine::new(&config.plan, head.producer);
            (head, waiting, engine, None)
        }
    };
    let has_checkpoint = clock.is_some_and(|clock| engine.restore_clock(clock).is_ok());
    if has_checkpoint && !is_whole {
        database.report_damage("the plan of an aggregate", &damage("it makes no sense"));
    }
    engine.steps_cut_windows = is_old;
    let mut store = Store {
        settings: config.storage.clone(),
        outbox: Outbox::new(config.storage.max_outbox_bytes, waiting, places, &batches),
        folder,
        database,
        head,
        engine,
        arrears: Default::default(),
        redeliveries: Redeliveries::default(),
        health: Health::Failing { retry_at: Millis::MIN, remind_at: Millis::MIN, cause: String::new() },
        passed_over: 0,
        work_until_checkpoint: 0,
        wants_sync: false,
    };
    // An earlier release may have made other results of the same journal.
    let is_exact = has_checkpoint && read_sections(&mut store) && is_whole && is_current;
    let mut replay = Replay { is_exact, after_gap: false };
    let base = store.head.generation;
    for generation in store.folder.journals().into_iter().filter(|&generation| generation >= base) {
        if generation > base && !store.database.is_damaged() {
            error!("the state in {} is damaged: a journal has lost its checkpoint", store.folder.path().display());
        }
        if generation > base {
            replay = Replay { is_exact: false, after_gap: true };
        }
        store.head.generation = generation;
        replay.run(&mut store, generation)?;
    }
    store.engine.steps_cut_windows = false;
    if let Some(wall) = store.folder.published_until(store.head.generation) {
        // The last process went on in memory and published from there. What is stored would contradict that.
        store.engine.discard_until(wall);
    }
    // Whatever the replay dropped was counted by the last process.
    store.outbox.places.iter_mut().for_each(|place| place.live.counts = Counts::default());
    store.outbox.trim();
    Ok(store)
}

/// Returns whether every aggregate is whole.
fn read_sections(store: &mut Store) -> bool {
    let Store { database, engine, redeliveries, .. } = store;
    match checkpoint::load_redeliveries(database) {
        Ok(table) => *redeliveries = table,
        Err(error) => database.report_damage("the redelivery table", &error),
    }
    let mut is_whole = true;
    for (index, plan) in engine.plans().cloned().collect::<Vec<_>>().iter().enumerate() {
        if let Err(error) = checkpoint::load_aggregate(database, engine, index, plan) {
            database.report_damage(&format!("the state of aggregate {}", Quoted(&plan.name)), &error);
            is_whole = false;
        }
    }
    is_whole
}

struct Replay {
    /// Whether the engine is making the very results that it made before, with the same sequence numbers.
    is_exact: bool,
    after_gap: bool,
}

impl Replay {
    fn run(&mut self, store: &mut Store, generation: u64) -> Result<(), OpenError> {
        let path = store.folder.journal(generation);
        let mut is_damaged = false;
        match fs::read(&path) {
            Ok(bytes) => journal::read(&bytes, |record| match record {
                Some(record) => self.apply(store, record),
                None => (is_damaged, self.is_exact, self.after_gap) = (true, false, true),
            }),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(OpenError::Forbidden(path, error));
            }
            Err(_) => is_damaged = true,
        }
        if is_damaged {
            error!("{} is damaged; it is set aside, and what is sound is kept", path.display());
            store.folder.keep_journal(generation);
        }
        Ok(())
    }

    fn apply(&mut self, store: &mut Store, record: Record<'_>) {
        let unobserved = &mut |_, _| ();
        match record {
            // Sequence numbers mean nothing now, but it still holds that all so far was delivered.
            Record::Settled { place, all: true, .. } if !self.is_exact => {
                let end = store.outbox.next_sequence();
                store.place_with(place).into_iter().for_each(|place| store.outbox.places[place].start_at(end));
                store.outbox.trim();
            }
            Record::Settled { .. } | Record::Held { .. } if !self.is_exact => {}
            // What was lost counts as downtime, which marks the windows around it as partial.
            Record::Input { now, .. } if std::mem::take(&mut self.after_gap) => {
                store.handle(now, Input::Started, unobserved);
                store.handle(now, Input::Listening { resumed: false }, unobserved);
                store.apply(record, unobserved);
            }
            _ => store.apply(record, unobserved),
        }
    }
}
