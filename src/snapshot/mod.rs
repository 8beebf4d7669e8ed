//! What a checkpoint holds, in types that exist only to be stored. `docs/how-it-works/state.md` describes the format.
//!
//! The serde form of every type here is fixed. A type may gain a field at its end, with `#[serde(default)]`; any other
//! change is a new format, with a migration. The plan and the engine convert to and from these, and may change freely.

mod plan;
mod state;
mod stored;
mod zone;

use std::io::{self, Cursor};

use serde::{Serialize, de::DeserializeOwned};

pub(crate) use self::stored::stored_as;
pub use self::{
    plan::{Aggregate, Limits},
    state::*,
    stored::{Stored, damage},
};

/// Takes a stream of small items, so that the state is never copied whole.
pub trait Saver {
    /// Where the next item is to be appended.
    fn room(&mut self) -> io::Result<&mut Vec<u8>>;
}

impl dyn Saver + '_ {
    /// With its fields by name.
    pub fn put(&mut self, item: &impl Serialize) -> io::Result<()> {
        rmp_serde::encode::write_named(self.room()?, item).map_err(io::Error::other)
    }

    /// With its fields by position, for what there is one of in each group.
    pub fn put_compact(&mut self, item: &impl Serialize) -> io::Result<()> {
        rmp_serde::encode::write(self.room()?, item).map_err(io::Error::other)
    }
}

/// Gives back what a [`Saver`] took, in the same order.
pub trait Loader {
    /// At the start of the next item.
    fn unread(&mut self) -> io::Result<&mut Cursor<Vec<u8>>>;
}

impl dyn Loader + '_ {
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        rmp_serde::from_read(self.unread()?).map_err(damage)
    }

    /// For the plan. A MessagePack reader for each of its many types would add half a megabyte to the binary.
    pub fn take_as_json<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        T::deserialize(&self.take::<serde_json::Value>()?).map_err(damage)
    }
}

impl Saver for Vec<u8> {
    fn room(&mut self) -> io::Result<&mut Vec<u8>> {
        Ok(self)
    }
}

impl Loader for Cursor<Vec<u8>> {
    fn unread(&mut self) -> io::Result<&mut Cursor<Vec<u8>>> {
        Ok(self)
    }
}
