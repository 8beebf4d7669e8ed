//! What the engine is to do: the validated form of the config's aggregates. Two plans that are equal give the same
//! results, however their files were spelt.

mod reading;

pub use self::reading::{Format, Reading, Route, SampleTime, Selector, Sources, Subscription, Unwind, Values};
use crate::model::{
    message::Qos,
    path::Path,
    schedule::Schedule,
    template::Template,
    time::{Millis, Zone},
    topic::{Filter, disjoint_cover},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub aggregates: Vec<Aggregate>,
    pub max_payload_bytes: u64,
    pub max_memory_bytes: u64,
}

impl Plan {
    /// What to ask the broker for.
    pub fn subscriptions(&self) -> Vec<String> {
        let filters = self.aggregates.iter().flat_map(|aggregate| aggregate.route.filters());
        disjoint_cover(filters).iter().map(Filter::to_string).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub name: String,
    pub route: Route,
    pub reading: Reading,
    pub mode: Mode,
    pub statistics: Vec<(String, Statistic)>,
    pub output: Output,
    pub forget_after: Millis,
    pub max_groups: u64,
}

impl Aggregate {
    /// Whether a result has, or may have, a field of its own called `name`.
    pub fn writes(&self, name: &str) -> bool {
        match name {
            "name" | "timestamp" | "partial" | "truncated" => true,
            "field" => matches!(self.reading.values, Values::Many(_)),
            "start" => self.output.include_start,
            _ => self.statistics.iter().any(|(statistic, _)| statistic == name),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Time(Windows),
    /// A result for every so many samples of a group.
    Count(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Windows {
    pub schedule: Schedule,
    pub publish_empty: bool,
    /// How long a window stays open after its end. 0 unless samples carry their own time.
    pub grace: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Min,
    Max,
    Average,
    Count,
    Sum,
}

/// What a result looks like, and where it goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub topic: Template,
    pub qos: Qos,
    pub retain: bool,
    /// `None` is the root.
    pub target: Option<Path>,
    pub keep: Keep,
    pub include_start: bool,
    pub zone: Zone,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Keep {
    Nothing,
    Everything,
    Only(Vec<Path>),
}
