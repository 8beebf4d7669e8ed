//! What the engine is to do: the validated form of the config's aggregates. Two plans that are equal give the same
//! results, however their files were spelt.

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
        let filters = self.aggregates.iter().flat_map(|aggregate| &aggregate.route.subscribe);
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

/// Which topics an aggregate takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub subscribe: Vec<Filter>,
    pub exclude: Vec<Filter>,
}

impl Route {
    pub fn takes(&self, topic: &str) -> bool {
        self.subscribe.iter().any(|filter| filter.matches(topic))
            && !self.exclude.iter().any(|filter| filter.matches(topic))
    }
}

/// How samples are found in a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// `None` puts everything in one group.
    pub source: Option<Path>,
    pub value: Path,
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Min,
    Max,
    Average,
    Count,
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
