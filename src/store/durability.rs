//! When the store writes, syncs and makes a checkpoint, and how it goes on while the disk takes no writes.

use std::{fs::File, io, sync::Arc};

use tracing::{error, info};

use super::{Disk, Store, checkpoint, head::Head, journal::Journal, scaled};
use crate::model::time::{MINUTE, Millis, Now, SECOND};

/// A checkpoint is due after this much work, in bytes of journal and results, which bounds the time to restart…
const LEAST_WORK: u64 = scaled(8 * 1024 * 1024);
/// …or this many times the size of the last one, which bounds the wear.
const WORK_PER_CHECKPOINT_BYTE: u64 = 4;
const RETRY_AFTER_FAILURE: Millis = 5 * SECOND;
const REMIND_OF_FAILURE: Millis = 10 * MINUTE;

pub enum Health {
    Storing(Box<Journal>),
    /// The disk takes no writes, so everything lives in memory until a checkpoint succeeds.
    Failing {
        retry_at: Millis,
        remind_at: Millis,
        cause: String,
    },
}

/// A sync of the journal, which may run on any thread.
pub struct SyncJob {
    disk: Arc<dyn Disk>,
    file: Arc<File>,
    results: u64,
}

pub struct Synced {
    outcome: io::Result<()>,
    results: u64,
}

impl SyncJob {
    pub fn run(self) -> Synced {
        Synced { outcome: self.disk.sync(&self.file), results: self.results }
    }
}

impl Store {
    /// Hands all that was given so far to the operating system, which is enough to survive a kill.
    pub fn commit(&mut self, now: Now) {
        debug_assert!(!self.arrears.is_open(), "a checkpoint would lack what has been put off");
        let end = self.outbox.next_sequence();
        match &mut self.health {
            Health::Storing(journal) => journal.note_settled(&mut self.outbox.places, end, now.monotonic),
            Health::Failing { retry_at, .. } if now.monotonic < *retry_at => return,
            Health::Failing { .. } => return self.checkpoint(now),
        }
        self.write_journal(now);
        if self.failure().is_some() {
            return;
        }
        if self.work_until_checkpoint == 0 || self.database.is_damaged() {
            self.checkpoint(now);
        } else if self.settings.sync_interval == 0
            && let Some(job) = self.begin_sync(now, false)
        {
            self.end_sync(job.run(), now);
        }
    }

    /// The part of [`Store::commit`] that an acknowledgement must wait for, unless `sync_interval` is 0.
    pub fn write_journal(&mut self, now: Now) {
        if let Health::Storing(journal) = &mut self.health
            && let Err(error) = journal.write(now.monotonic, self.folder.disk())
        {
            self.fail(&error, now);
        }
    }

    /// A sync, if one is due. Call it after [`Store::commit`], and not while another is running. While results cannot
    /// be published anyway, `for_results` should be false, which spares the disk.
    pub fn begin_sync(&mut self, now: Now, for_results: bool) -> Option<SyncJob> {
        let is_due = self.sync_deadline().is_some_and(|deadline| deadline <= now.monotonic);
        let Health::Storing(journal) = &mut self.health else { return None };
        let results = self.outbox.next_sequence();
        (is_due || for_results && journal.durable_results < results).then(|| SyncJob {
            disk: self.folder.disk().clone(),
            file: journal.begin_sync(),
            results,
        })
    }

    pub fn end_sync(&mut self, synced: Synced, now: Now) {
        match (synced.outcome, &mut self.health) {
            (Ok(()), Health::Storing(journal)) => journal.durable_results = journal.durable_results.max(synced.results),
            (Err(error), Health::Storing(_)) => self.fail(&error, now),
            (_, Health::Failing { .. }) => {}
        }
    }

    /// The monotonic time at which [`Store::commit`] or [`Store::begin_sync`] next has work to do.
    pub fn deadline(&self) -> Option<Millis> {
        if let Health::Failing { retry_at, .. } = self.health { Some(retry_at) } else { self.sync_deadline() }
    }

    /// Stores everything, so that the next start, perhaps of another version, has no journal to replay.
    pub fn close(mut self, now: Now) -> bool {
        self.commit(now);
        if let Some(job) = self.begin_sync(Now { monotonic: Millis::MAX, ..now }, true) {
            self.end_sync(job.run(), now);
        }
        let journal_is_whole = matches!(self.health, Health::Storing(_));
        self.write_checkpoint(now).is_ok() || journal_is_whole
    }

    fn sync_deadline(&self) -> Option<Millis> {
        let Health::Storing(journal) = &self.health else { return None };
        // A little early, because the sync itself takes time.
        let interval = self.settings.sync_interval;
        Some(journal.unsynced_since()? + interval - (interval / 10).min(SECOND / 2))
    }

    pub(super) fn checkpoint(&mut self, now: Now) {
        match self.write_checkpoint(now) {
            Ok(journal) => {
                if matches!(self.health, Health::Failing { remind_at, .. } if remind_at != Millis::MIN) {
                    info!("storing again in {}", self.folder.path().display());
                }
                self.health = Health::Storing(Box::new(journal));
            }
            Err(error) => self.fail(&error, now),
        }
    }

    fn write_checkpoint(&mut self, now: Now) -> io::Result<Journal> {
        if !self.folder.claim()? {
            // State that has appeared since the start was never read, and must not be overwritten.
            self.database.distrust();
        }
        if self.database.is_damaged() {
            self.outbox.rescue(&mut self.database);
            self.database.set_aside(&self.folder, now.wall)?;
        }
        let head = Head { generation: self.head.generation + 1, ..self.head.clone() };
        let bytes = checkpoint::save(&mut self.database, &head, &self.engine, &mut self.outbox, &self.redeliveries)?;
        self.head = head;
        self.work_until_checkpoint = LEAST_WORK.max(bytes * WORK_PER_CHECKPOINT_BYTE);
        self.folder.remove_older_than(self.head.generation, now.wall);
        let file = self.folder.create_journal(self.head.generation)?;
        self.outbox.places.iter_mut().for_each(|place| place.live.noted = place.next);
        Ok(Journal::new(file, self.outbox.next_sequence()))
    }

    pub(super) fn fail(&mut self, error: &io::Error, now: Now) {
        let mut remind_at = if let Health::Failing { remind_at, .. } = self.health { remind_at } else { Millis::MIN };
        if now.monotonic >= remind_at {
            error!(
                "cannot store state in {}: {error}; going on from memory, so a restart would lose open windows and \
                 waiting results. Free some space, or check state_dir",
                self.folder.path().display()
            );
            remind_at = now.monotonic + REMIND_OF_FAILURE;
        }
        self.health =
            Health::Failing { retry_at: now.monotonic + RETRY_AFTER_FAILURE, remind_at, cause: error.to_string() };
    }
}
