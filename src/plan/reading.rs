//! Which messages an aggregate takes, and how it finds samples in them.

use std::fmt;

use crate::model::{numbers::Numbers, path::Path, time::Millis, time_text::Pattern, topic::Filter};

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub subscribe: Vec<Subscription>,
    pub exclude: Vec<Filter>,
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

    /// The properties that the first matching subscription takes from `topic`.
    pub fn captures<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let has_any = self.subscribe.iter().any(|subscription| !subscription.captures.is_empty());
        let first = self.subscribe.iter().find(|subscription| has_any && subscription.filter.matches(topic));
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
}

impl Reading {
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unwind {
    /// `None` is the whole message.
    pub path: Option<Path>,
    /// An object's entries, and not an array's elements.
    pub entries: bool,
    /// Passes on a message that has nothing there.
    pub keep_empty: bool,
}

impl Unwind {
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
}
