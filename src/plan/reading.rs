//! Which messages an aggregate takes, and how it finds samples in them.

use std::fmt;

use crate::{
    expr::{self, Expression},
    model::{numbers::Numbers, path::Path, time::Millis, time_text::Pattern, topic::Filter},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub subscribe: Vec<Subscription>,
    pub exclude: Vec<Filter>,
    /// In place of the others: earlier aggregates, whose results are its messages.
    pub from: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    pub filter: Filter,
    /// The group of a shared subscription.
    pub share: Option<String>,
    /// The name of each captured level, with its position.
    pub captures: Vec<(usize, String)>,
}

impl Route {
    pub fn takes(&self, topic: &str) -> bool {
        self.filters().any(|filter| filter.matches(topic)) && !self.exclude.iter().any(|filter| filter.matches(topic))
    }

    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.subscribe.iter().map(|subscription| &subscription.filter)
    }

    pub fn has_captures(&self) -> bool {
        self.subscribe.iter().any(|subscription| !subscription.captures.is_empty())
    }

    /// The properties that the first matching subscription takes from `topic`.
    pub fn captures<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let first = self.subscribe.iter().find(|subscription| subscription.filter.matches(topic));
        first.into_iter().flat_map(move |Subscription { filter, captures, .. }| {
            captures.iter().map(move |(position, name)| (name.as_str(), filter.matched_at(*position, topic)))
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub format: Format,
    pub unwind: Vec<Unwind>,
    pub sources: Sources,
    pub values: Values,
    pub numbers: Numbers,
    /// `None` if a sample's time is its arrival.
    pub time: Option<SampleTime>,
    /// A sample that equals its group's last is ignored if it is less than this much later.
    pub ignore_repeats: Option<Millis>,
    pub decoding: Decoding,
    pub zip: Vec<Path>,
    pub pivot: Option<Path>,
    pub carry: Vec<Path>,
    pub derive: Vec<Derived>,
}

/// A property, and the formula that gives it.
pub type Derived = (Path, Expression);

/// Whether one of `derived` gives what is at `path`, or a part of it.
pub fn derives(derived: &[Derived], path: &Path) -> bool {
    derived.iter().any(|(name, _)| name.overlaps(path))
}

/// What a format needs to know beyond its name. An edit of this cuts no window short.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decoding {
    pub is_gzipped: bool,
    pub pattern: Option<expr::Pattern>,
    pub layout: Vec<(String, Packed)>,
    /// SenML's and Sparkplug's texts are readings.
    pub has_text_readings: bool,
    /// Several bare words are a `value`, since something reads that as text.
    pub reads_phrases: bool,
    /// SenML's sum is a property only where a setting names it, so that it cannot join a wildcard or be kept unasked.
    pub reads_sum: bool,
    /// `extended_json`
    pub is_extended: bool,
}

/// A number in a binary payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed {
    pub kind: PackedKind,
    pub bytes: u8,
    pub is_big_endian: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PackedKind {
    Unsigned,
    Signed,
    Float,
}

impl Reading {
    /// How many properties a message may gain after it is unwound.
    pub fn gains(&self) -> usize {
        usize::from(self.pivot.is_some()) + self.carry.len() + self.derive.len()
    }

    pub fn names_source_or_time(&self, path: &str) -> bool {
        self.sources.paths().iter().chain(self.time.as_ref().map(|time| &time.path)).any(|other| other.as_str() == path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Senml,
    Sparkplug,
    /// The results of other aggregates.
    Mergeable,
    Text,
    Influx,
    Msgpack,
    Cbor,
    Binary,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unwind {
    /// `None` is the whole message.
    pub path: Option<Path>,
    /// An object's entries, and not an array's elements.
    pub entries: bool,
    /// Passes on a message that has nothing there.
    pub keep_empty: bool,
    /// It is unwound after the step before it, and not within each of that one's messages.
    pub is_sibling: bool,
}

impl Unwind {
    /// Each step, or several siblings as one.
    pub fn rounds(steps: &[Unwind]) -> impl Iterator<Item = &[Unwind]> {
        steps.chunk_by(|_, next| next.is_sibling)
    }

    /// Whether `path` is at or below the place that is unwound.
    pub fn reaches(&self, path: &Path) -> bool {
        self.path.as_ref().is_none_or(|own| own.holds(path.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sources {
    /// Everything is one group.
    None,
    One(Path),
    /// The values also stand in the result.
    Tuple(Vec<Path>),
}

impl Sources {
    pub fn paths(&self) -> &[Path] {
        match self {
            Sources::None => &[],
            Sources::One(path) => std::slice::from_ref(path),
            Sources::Tuple(paths) => paths,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// The calculation finds its own.
    Message,
    One(Path),
    /// Each value is a group of its own, with a `field`.
    Many(Vec<Selector>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Exact(Path),
    /// Everything at or below a place. `None` is the whole message.
    Below(Option<Path>),
}

impl Selector {
    pub fn selects(&self, field: &str) -> bool {
        match self {
            Selector::Exact(path) => path.as_str() == field,
            Selector::Below(place) => place.as_ref().is_none_or(|place| place.holds(field)),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Selector::Exact(path) => f.write_str(path.as_str()),
            Selector::Below(Some(path)) => write!(f, "{}.*", path.as_str()),
            Selector::Below(None) => f.write_str("*"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SampleTime {
    pub path: Path,
    pub format: Option<Pattern>,
    /// `None` if the gateway's clock is not to be trusted.
    pub max_ahead: Option<Millis>,
    /// With `from`: its clock is how far its sources have closed their windows.
    pub is_led: bool,
}
