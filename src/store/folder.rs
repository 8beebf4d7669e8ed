//! `state_dir`: its lock, the names of its files, and the place where damaged ones are kept.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    disk::Disk,
    version::{FORMAT_VERSION, stored_version},
};
use crate::model::time::Timestamp;

pub const DATABASE: &str = "state.db";
const JOURNAL: &str = "journal-";
const PUBLISHED: &str = "published-";
const DAMAGED: &str = "damaged";
const MAX_DAMAGED_FILES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another windrow is using {0}: stop it, or give this one its own state_dir")]
    InUse(PathBuf),
    #[error(
        "the state in {0} is in format {1}, from a newer windrow, and this one reads up to format {FORMAT_VERSION}: \
         upgrade, or choose another state_dir. Nothing was changed"
    )]
    Newer(PathBuf, u32),
    #[error("cannot read {0}: {1}: run as the user that owns it, or choose another state_dir")]
    Forbidden(PathBuf, io::Error),
}

pub struct Folder {
    path: PathBuf,
    disk: Arc<dyn Disk>,
    /// Held on the folder itself, which works on a read-only disk too. `None` while the folder cannot be made.
    lock: Option<File>,
    /// Journals to keep for inspection instead of removing.
    damaged_journals: Vec<u64>,
    published_mark: Option<PathBuf>,
}

impl Folder {
    pub fn open(path: &Path, disk: Arc<dyn Disk>) -> Result<Self, OpenError> {
        let mut folder =
            Folder { path: path.into(), disk, lock: None, damaged_journals: Vec::new(), published_mark: None };
        if folder.make().is_ok() {
            folder.lock()?;
        }
        Ok(folder)
    }

    /// Makes sure that the folder is there and ours, before a checkpoint. Returns whether it was ours already.
    pub fn claim(&mut self) -> io::Result<bool> {
        let was_ours = self.is_locked() && self.path.exists();
        if !was_ours {
            self.make()?;
            self.lock().map_err(io::Error::other)?;
        }
        Ok(was_ours)
    }

    pub fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    /// The generations of the journals that are there, oldest first.
    pub fn journals(&self) -> Vec<u64> {
        let mut generations: Vec<u64> = self.suffixes(JOURNAL).filter_map(|suffix| suffix.parse().ok()).collect();
        generations.sort_unstable();
        generations
    }

    pub fn journal(&self, generation: u64) -> PathBuf {
        self.path.join(format!("{JOURNAL}{generation}"))
    }

    pub fn create_journal(&self, generation: u64) -> io::Result<File> {
        self.disk.create(&self.journal(generation))
    }

    pub fn keep_journal(&mut self, generation: u64) {
        self.damaged_journals.push(generation);
    }

    /// Notes that results up to `wall` have been published from memory, ahead of the stored state. The note is the
    /// name of an empty file, because a full disk still takes that.
    pub fn mark_published(&mut self, generation: u64, wall: Timestamp) {
        let mark = self.path.join(format!("{PUBLISHED}{generation}-{wall}"));
        let _ = match &self.published_mark {
            Some(earlier) if *earlier == mark => return,
            Some(earlier) if earlier.exists() => self.disk.rename(earlier, &mark),
            _ => self.disk.create(&mark).map(drop),
        };
        self.published_mark = Some(mark);
    }

    pub fn published_until(&self, generation: u64) -> Option<Timestamp> {
        self.suffixes(&format!("{PUBLISHED}{generation}-")).filter_map(|wall| wall.parse().ok()).max()
    }

    /// Clears away what the checkpoint of `generation` has replaced. A file that stays is harmless.
    pub fn remove_older_than(&mut self, generation: u64, wall: Timestamp) {
        for old in self.journals().into_iter().filter(|&old| old < generation) {
            let journal = self.journal(old);
            let _ = if self.damaged_journals.contains(&old) {
                self.set_aside(&journal, wall)
            } else {
                self.disk.remove(&journal)
            };
        }
        for suffix in self.suffixes(PUBLISHED) {
            let _ = self.disk.remove(&self.path.join(format!("{PUBLISHED}{suffix}")));
        }
    }

    /// Moves `file`, if it is there, among the few latest damaged files.
    pub fn set_aside(&self, file: &Path, wall: Timestamp) -> io::Result<()> {
        let (Some(name), true) = (file.file_name(), file.exists()) else { return Ok(()) };
        let aside = self.path.join(DAMAGED);
        fs::create_dir_all(&aside)?;
        let mut earlier: Vec<_> = fs::read_dir(&aside)?.flatten().map(|entry| entry.path()).collect();
        earlier.sort();
        for oldest in earlier.iter().rev().skip(MAX_DAMAGED_FILES - 1) {
            let _ = self.disk.remove(oldest);
        }
        self.disk.rename(file, &aside.join(format!("{wall}-{}", name.display())))
    }

    fn make(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path)
    }

    fn lock(&mut self) -> Result<(), OpenError> {
        self.lock = None;
        let folder = File::open(&self.path).map_err(|error| OpenError::Forbidden(self.path.clone(), error))?;
        // A file system without locks is no reason not to run.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(OpenError::InUse(self.path.clone()));
        }
        match stored_version(&self.database()) {
            Ok(Some(version)) if version > FORMAT_VERSION => return Err(OpenError::Newer(self.path.clone(), version)),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(OpenError::Forbidden(self.database(), error));
            }
            _ => {}
        }
        self.lock = Some(folder);
        Ok(())
    }

    fn suffixes(&self, prefix: &str) -> impl Iterator<Item = String> + use<> {
        let names = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| Some(name.to_str()?.strip_prefix(prefix)?.to_owned())).collect::<Vec<_>>().into_iter()
    }
}
