//! What each kind of accumulator must be able to do.

use serde::{Serialize, de::DeserializeOwned};

use super::statistic::Statistic;
use crate::model::{json::Json, order::Dialect, time::Millis};

/// A small state that can be added to, merged and read.
///
/// Its serde form is stored under [`Accumulate::KIND`], with fields by position. To change the form, keep the old one
/// readable with `#[serde(from)]`; the samples in `tests/state` hold every kind.
pub trait Accumulate: Clone + Default + PartialEq + Serialize + DeserializeOwned {
    /// Its name in stored state and in `merge_state`.
    const KIND: &str;
    /// Those that can be read from it.
    const STATISTICS: &[Statistic];
    /// What it needs besides its place in the cell, however little it has gathered.
    const FIXED_WEIGHT: u64 = 0;
    const GROWTH: Growth = Growth::None;

    /// `is_plain` says that every value is a number from `value_property`. The first kind in the list that serves a
    /// statistic is used.
    fn serves(statistic: Statistic, _is_plain: bool) -> bool {
        Self::STATISTICS.iter().any(|own| own.is(statistic))
    }

    /// Takes a sample, a rise, a step or a start.
    fn add(&mut self, _: Entry<'_>, _: &Rules) {}

    fn hold(&mut self, _: Stretch) {}

    /// The same as adding all that `later` was given.
    fn merge(&mut self, later: &Self, rules: &Rules);

    fn read(&self, statistic: Statistic, rules: &Rules) -> Json<'static>;

    /// Its form in `merge_state`, which any statistic of single samples needs. It holds at least one sample.
    fn share(&self) -> Json<'static> {
        Json::Null
    }

    /// `None` unless `json` is something that [`Accumulate::share`] can give. Kinds that serve the same statistic
    /// read each other's form, which lets a field change its kind at an edit.
    fn from_shared(_: &Json<'_>) -> Option<Self> {
        None
    }

    /// Later entries come in another kind of order, in which all so far stands at `order`.
    fn reorder(&mut self, _order: &Json<'_>) {}

    /// The bytes that it holds beyond its fixed weight.
    fn gathered(&self) -> u64 {
        0
    }

    /// Whether it has left something out.
    fn is_truncated(&self) -> bool {
        false
    }

    /// Whether a hold ran out.
    fn is_stale(&self) -> bool {
        false
    }

    /// The number of samples, if it knows.
    fn count(&self) -> Option<u64> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Growth {
    None,
    /// With the size of a value that is no plain number.
    WithText,
    WithSamples,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub value: &'a Json<'a>,
    /// Null where arrival alone gives the order.
    pub order: &'a Json<'a>,
    /// The bytes by which the accumulator may grow.
    pub room: u64,
}

/// A time for which a value has held.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub value: f64,
    /// Below 0 where a late sample takes a stretch back.
    pub length: Millis,
    /// No value was known after it.
    pub ran_out: bool,
}

/// The plan's part in an accumulator's behaviour, which is therefore not stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub dialect: Dialect,
    /// For statistics of one kind that each keep something else.
    pub variant: Option<Statistic>,
    /// For each part of a sort key.
    pub descending: Vec<bool>,
    pub max_values: u64,
}

impl Rules {
    pub const PLAIN: Rules = Rules { dialect: Dialect::Sensor, variant: None, descending: Vec::new(), max_values: 0 };
}
