//! `state.db`: the checkpoint and the waiting results, in SQLite. The only file with SQL in it.

use std::{io, path::PathBuf, sync::Arc};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};
use tracing::error;

use super::{
    disk::{Disk, RealDisk},
    folder::Folder,
    version::{APPLICATION_ID, FORMAT_VERSION},
};
use crate::model::time::Timestamp;

const SETUP: &str = "
    PRAGMA cache_size = -256;
    PRAGMA synchronous = EXTRA;
    PRAGMA secure_delete = OFF;
    PRAGMA cell_size_check = ON;
";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS checkpoint (
        section TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (section, part));
    CREATE TABLE IF NOT EXISTS outbox (
        first INTEGER PRIMARY KEY, count INTEGER NOT NULL, bytes INTEGER NOT NULL, data BLOB NOT NULL);
";
/// Free pages are reused, so they are given back only when there are many, as after an outage.
const SPARE_PAGES: i64 = 1024;

/// Consecutive results that are stored as one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub first: u64,
    pub count: u64,
    /// Before compression.
    pub bytes: u64,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.first + self.count
    }
}

pub struct Database {
    path: PathBuf,
    disk: Arc<dyn Disk>,
    /// Opened on demand and dropped at any error, so that a disk that has become writable is noticed.
    connection: Option<Connection>,
    damaged: bool,
}

impl Database {
    pub fn new(folder: &Folder) -> Self {
        Database { path: folder.database(), disk: folder.disk().clone(), connection: None, damaged: false }
    }

    /// For a look at the state of a service that may be running. It changes no file.
    pub fn read_only(path: PathBuf) -> io::Result<Self> {
        let connection =
            Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(io::Error::other)?;
        Ok(Database { path, disk: Arc::new(RealDisk), connection: Some(connection), damaged: false })
    }

    /// Whether anything has ever been committed.
    pub fn exists(&mut self) -> bool {
        let tables =
            |db: &Connection| db.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get::<_, i64>(0));
        self.path.exists() && !matches!(self.read(tables), Ok(0))
    }

    /// The format of the checkpoint, once SQLite has rolled back what was not committed.
    pub fn version(&mut self) -> io::Result<i64> {
        self.with_connection(|db| pragma(db, "user_version"))
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    /// The file is to be set aside at the next checkpoint.
    pub fn distrust(&mut self) {
        (self.connection, self.damaged) = (None, true);
    }

    pub fn report_damage(&mut self, what: &str, error: &io::Error) {
        error!("{what} in {} is damaged ({error}); it is set aside, and what is sound is kept", self.path.display());
        self.distrust();
    }

    pub fn set_aside(&mut self, folder: &Folder, wall: Timestamp) -> io::Result<()> {
        self.connection = None;
        folder.set_aside(&self.path.with_extension("db-journal"), wall)?;
        folder.set_aside(&self.path, wall)?;
        self.damaged = false;
        Ok(())
    }

    pub fn part(&mut self, section: &str, part: u32) -> io::Result<Option<Vec<u8>>> {
        let sql = "SELECT data FROM checkpoint WHERE section = ? AND part = ?";
        self.read(|db| db.query_row(sql, params![section, part], |row| row.get(0)).optional())
    }

    /// Oldest first. After an error, `extents` holds those that could be read.
    pub fn list_batches(&mut self, extents: &mut Vec<Extent>) -> io::Result<()> {
        self.read(|db| {
            let mut statement = db.prepare("SELECT first, count, bytes FROM outbox ORDER BY first")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let column = |index| row.get::<_, i64>(index).map(|value| value.max(0) as u64);
                extents.push(Extent { first: column(0)?, count: column(1)?, bytes: column(2)? });
            }
            Ok(())
        })
    }

    pub fn batch(&mut self, first: u64) -> io::Result<Vec<u8>> {
        self.read(|db| db.query_row("SELECT data FROM outbox WHERE first = ?", [first as i64], |row| row.get(0)))
    }

    /// All that `change` writes is stored, or none of it.
    pub fn write<T>(&mut self, change: impl FnOnce(&Writer<'_>) -> io::Result<T>) -> io::Result<T> {
        if self.damaged {
            return Err(io::Error::other("the database is damaged"));
        }
        let disk = self.disk.clone();
        self.with_connection(|db| {
            let is_new = pragma(db, "page_count")? == 0;
            if is_new {
                db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL").map_err(io::Error::other)?;
            }
            let transaction = db.transaction().map_err(io::Error::other)?;
            transaction.execute_batch(SCHEMA).map_err(io::Error::other)?;
            let outcome = change(&Writer(&transaction))?;
            disk.commit(transaction)?;
            Ok(outcome)
        })
    }

    fn read<T>(&mut self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        self.with_connection(|db| query(db).map_err(io::Error::other))
    }

    fn with_connection<T>(&mut self, work: impl FnOnce(&mut Connection) -> io::Result<T>) -> io::Result<T> {
        let open = || Connection::open(&self.path).and_then(|db| db.execute_batch(SETUP).map(|()| db));
        let outcome = self.connection.take().map_or_else(open, Ok).map_err(io::Error::other).and_then(|mut db| {
            let outcome = work(&mut db)?;
            self.connection = Some(db);
            Ok(outcome)
        });
        let cause = outcome.as_ref().err().and_then(|error| error.get_ref()?.downcast_ref::<rusqlite::Error>());
        // `Unknown` is SQLite's plain error, which our fixed statements meet only in a mangled schema.
        self.damaged |= matches!(
            cause.and_then(rusqlite::Error::sqlite_error_code),
            Some(
                ErrorCode::DatabaseCorrupt
                    | ErrorCode::NotADatabase
                    | ErrorCode::ConstraintViolation
                    | ErrorCode::Unknown
            )
        );
        outcome
    }
}

fn pragma(db: &Connection, name: &str) -> io::Result<i64> {
    db.pragma_query_value(None, name, |row| row.get(0)).map_err(io::Error::other)
}

/// The changes that a transaction can make.
pub struct Writer<'a>(&'a Connection);

impl Writer<'_> {
    pub fn clear_checkpoint(&self) -> io::Result<()> {
        let sql = format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; DELETE FROM checkpoint;"
        );
        self.0.execute_batch(&sql).map_err(io::Error::other)
    }

    pub fn put_part(&self, section: &str, part: u32, data: &[u8]) -> io::Result<()> {
        self.execute("INSERT INTO checkpoint VALUES (?, ?, ?)", params![section, part, data])
    }

    pub fn put_batch(&self, extent: Extent, data: &[u8]) -> io::Result<()> {
        let [first, count, bytes] = [extent.first, extent.count, extent.bytes].map(|value| value as i64);
        self.execute("INSERT INTO outbox VALUES (?, ?, ?, ?)", params![first, count, bytes, data])
    }

    /// Those that begin in `range`.
    pub fn delete_batches(&self, range: std::ops::Range<u64>) -> io::Result<()> {
        let sql = "DELETE FROM outbox WHERE first >= ? AND first < ?";
        if range.is_empty() { Ok(()) } else { self.execute(sql, [range.start as i64, range.end as i64]) }
    }

    pub fn give_back_space(&self) -> io::Result<()> {
        let free = pragma(self.0, "freelist_count")?;
        if free > SPARE_PAGES.max(pragma(self.0, "page_count")? / 2) {
            self.0.pragma_query(None, "incremental_vacuum", |_| Ok(())).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> io::Result<()> {
        self.0.execute(sql, parameters).map(drop).map_err(io::Error::other)
    }
}
