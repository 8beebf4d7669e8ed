//! A group: its key, its held values and baselines, and the table in which an aggregate finds it.

mod counter;
mod key;
pub mod last;
mod packing;
mod table;
mod tracks;

pub use self::{
    counter::Rise,
    key::{Key, KeyBuffer, name_of},
    last::Last,
    packing::Model,
    table::{Group, GroupId, Groups, Limits},
    tracks::{Change, Effect, Hold, Listener, REPEAT_WEIGHT, Told, Tracks},
};
