//! How the engine's state leaves and returns: as a stream of small items, so that it is never copied whole.
//!
//! The serde form of every item is part of the stored format. Fields may be added only at the end of a struct and with
//! `#[serde(default)]`, and variants must keep their names.

use std::io;

use serde::{Serialize, de::DeserializeOwned};

pub trait Saver {
    fn put(&mut self, item: &impl Serialize) -> io::Result<()>;
}

/// Gives back what a [`Saver`] took, in the same order.
pub trait Loader {
    fn take<T: DeserializeOwned>(&mut self) -> io::Result<T>;
}
