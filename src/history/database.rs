//! The file: its tables, and how it is opened.

use std::{io, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags};

pub const FILE: &str = "history.db";
pub const FORMAT_VERSION: i64 = 1;
const APPLICATION_ID: u32 = u32::from_be_bytes(*b"Wndh");
/// A reader keeps a writer out for one slice of an export, and a writer a reader for as long as it makes chunks.
const PATIENCE: Duration = Duration::from_secs(30);

const SETUP: &str = "
    PRAGMA cache_size = -512;
    PRAGMA cell_size_check = ON;
    PRAGMA secure_delete = OFF;
";
const SCHEMA: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    BEGIN;
    CREATE TABLE progress (producer INTEGER NOT NULL, sequence INTEGER NOT NULL, time INTEGER, leapt_to INTEGER);
    INSERT INTO progress VALUES (0, 0, NULL, NULL);
    CREATE TABLE series (
        id INTEGER PRIMARY KEY, aggregate TEXT NOT NULL, name TEXT NOT NULL, tags TEXT NOT NULL, latest INTEGER);
    CREATE TABLE columns (aggregate TEXT NOT NULL, path TEXT NOT NULL, is_tag INTEGER NOT NULL, UNIQUE (aggregate, path));
    CREATE TABLE recent (series INTEGER NOT NULL, time INTEGER NOT NULL, kind INTEGER NOT NULL, result TEXT NOT NULL);
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY, series INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
        count INTEGER NOT NULL, has_open INTEGER NOT NULL, summary BLOB NOT NULL);
    CREATE INDEX chunks_of_series ON chunks (series, last);
    CREATE INDEX chunks_by_age ON chunks (first);
    CREATE TABLE contents (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is in format {0}, from a newer windrow; upgrade, or move {FILE} away")]
    Newer(i64),
    #[error("it is another program's database")]
    Foreign,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn is_damage(&self) -> bool {
        let code = if let Error::Database(error) = self { error.sqlite_error_code() } else { None };
        // `Unknown` is SQLite's plain error, which our fixed statements meet only in a mangled schema.
        matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown))
            || matches!(
                self,
                Error::Foreign
                    | Error::Database(rusqlite::Error::InvalidColumnType(..) | rusqlite::Error::QueryReturnedNoRows)
            )
    }
}

pub struct Reader(pub(super) Connection);

impl Reader {
    /// A history that is not there yet reads as an empty one.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(FILE);
        // With the right to write, it can roll back what a kill has left. Without, SQLite opens it to read.
        let found = path.try_exists()?.then(|| open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)).transpose()?;
        match found {
            Some((db, true)) => Ok(Reader(db)),
            _ => Ok(Reader(create(Connection::open_in_memory()?)?)),
        }
    }
}

pub fn open_to_write(path: &Path) -> Result<Connection> {
    let (db, is_set_up) = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    let db = if is_set_up { db } else { create(db)? };
    db.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;")?;
    Ok(db)
}

pub fn number(db: &Connection, sql: &str) -> Result<i64> {
    Ok(db.query_row(sql, [], |row| row.get(0))?)
}

/// With whether it has its tables.
fn open(path: &Path, flags: OpenFlags) -> Result<(Connection, bool)> {
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(PATIENCE)?;
    db.execute_batch(SETUP)?;
    match (number(&db, "PRAGMA application_id")?, number(&db, "PRAGMA user_version")?) {
        (0, 0) if number(&db, "SELECT count(*) FROM sqlite_schema")? == 0 => Ok((db, false)),
        (id, _) if id != i64::from(APPLICATION_ID) => Err(Error::Foreign),
        (_, version) if version > FORMAT_VERSION => Err(Error::Newer(version)),
        _ => Ok((db, true)),
    }
}

fn create(db: Connection) -> Result<Connection> {
    db.execute_batch(&format!(
        "{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    ))?;
    Ok(db)
}
