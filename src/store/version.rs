//! Which format a state folder is in.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// Covers the database and the journal that follows it.
pub const FORMAT_VERSION: u32 = 11;
/// The first with the types of `snapshot`.
pub const FIRST_OF_SNAPSHOTS: u32 = 5;
/// The first with held topics, and with what the broker has confirmed.
pub const FIRST_OF_PLACES: u32 = 9;
/// The first with several destinations.
pub const FIRST_OF_ROUTES: u32 = 10;
pub const APPLICATION_ID: u32 = u32::from_be_bytes(*b"Wndr");

/// Reads the header without SQLite, which might repair, and so change, the file of a newer version.
pub fn stored_version(path: &Path) -> io::Result<Option<u32>> {
    let mut header = [0; 72];
    File::open(path)?.read_exact(&mut header)?;
    let field = |at: usize| u32::from_be_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
    Ok((header.starts_with(b"SQLite format 3\0") && field(68) == APPLICATION_ID).then(|| field(60)))
}
