//! A disk that stops at a chosen write, and can then lose what was not synced.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use fastrand::Rng;
use rusqlite::Transaction;

use crate::store::{Disk, RealDisk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Create,
    Append,
    Sync,
    Remove,
    Commit,
}

#[derive(Default)]
pub struct State {
    /// The machine stops at the nth operation of this kind, which gets as far as the fraction says.
    pub crash_at: Option<(Operation, u32, f64)>,
    pub crashed: bool,
    /// Takes no data, but still takes names.
    pub full: bool,
    pub syncs: u32,
    journal: PathBuf,
    synced_length: u64,
}

#[derive(Default)]
pub struct FailingDisk(Mutex<State>);

impl FailingDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// The journal's unsynced tail is cut short, and part of what is left may be zeros or junk.
    pub fn cut_power(&self, random: &mut Rng) {
        let mut state = self.state();
        let Ok(mut bytes) = fs::read(&state.journal) else { return };
        let synced = state.synced_length as usize;
        bytes.truncate(random.usize(synced..=bytes.len()));
        let spoilt = random.usize(synced..=bytes.len());
        match random.u8(..3) {
            0 => bytes[spoilt..].fill(0),
            1 => random.fill(&mut bytes[spoilt..]),
            _ => {}
        }
        state.synced_length = bytes.len() as u64;
        fs::write(&state.journal, bytes).unwrap();
    }

    /// `work` is told how much of the operation happens.
    fn attempt<T>(&self, operation: Operation, work: impl FnOnce(f64) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state();
        if state.crashed || state.full && matches!(operation, Operation::Append | Operation::Commit) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut progress = 1.0;
        match &mut state.crash_at {
            Some((kind, 0, fraction)) if *kind == operation => (progress, state.crashed) = (*fraction, true),
            Some((kind, remaining, _)) if *kind == operation => *remaining -= 1,
            _ => {}
        }
        let crashed = state.crashed;
        drop(state);
        let outcome = work(progress);
        if crashed { Err(io::Error::other("crashed")) } else { outcome }
    }

    fn all_or_nothing<T>(&self, operation: Operation, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.attempt(operation, |progress| if progress > 0.5 { work() } else { Err(io::Error::other("too late")) })
    }
}

impl Disk for FailingDisk {
    fn create(&self, path: &Path) -> io::Result<File> {
        self.all_or_nothing(Operation::Create, || {
            let mut state = self.state();
            (state.journal, state.synced_length) = (path.into(), 0);
            File::create(path)
        })
    }

    fn append(&self, mut file: &File, bytes: &[u8]) -> io::Result<()> {
        self.attempt(Operation::Append, |progress| file.write_all(&bytes[..(bytes.len() as f64 * progress) as usize]))
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        self.all_or_nothing(Operation::Sync, || {
            let mut state = self.state();
            state.synced_length = file.metadata()?.len();
            state.syncs += 1;
            Ok(())
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.all_or_nothing(Operation::Remove, || RealDisk.rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.all_or_nothing(Operation::Remove, || RealDisk.remove(path))
    }

    fn commit(&self, transaction: Transaction<'_>) -> io::Result<()> {
        self.all_or_nothing(Operation::Commit, || RealDisk.commit(transaction))
    }
}
