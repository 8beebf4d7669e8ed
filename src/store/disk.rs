//! Every kind of write that the store makes, so that the tests can fail or crash at each.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use rusqlite::Transaction;

pub trait Disk: Send + Sync {
    /// An empty file whose name survives a power cut.
    fn create(&self, path: &Path) -> io::Result<File> {
        let file = File::create(path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()?;
        Ok(file)
    }

    fn append(&self, mut file: &File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    /// Atomic and durable.
    fn commit(&self, transaction: Transaction<'_>) -> io::Result<()> {
        transaction.commit().map_err(io::Error::other)
    }
}

pub struct RealDisk;

impl Disk for RealDisk {}
