//! What the engine is to do: the validated form of the config's aggregates. Two plans that are equal give the same
//! results, however their files were spelt.

mod calculation;
mod edit;
mod keyed;
mod output;
pub mod own;
mod paths;
mod prominence;
mod reading;
mod stage;
mod timing;
mod units;

use std::{collections::BTreeMap, sync::Arc};

pub use self::{calculation::*, edit::Edit, output::*, paths::Named, reading::*, stage::*, timing::Haste};
use crate::expr::Conventions;
use crate::model::{
    path::Path,
    period::Period,
    schedule::Schedule,
    time::Millis,
    topic::{Filter, disjoint_cover},
};
pub use crate::{expr::Expression, model::order::Dialect, statistics::Statistic};

pub const DEFAULT_MAX_GROUPS: u64 = 250_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub aggregates: Vec<Aggregate>,
    pub max_payload_bytes: u64,
    pub max_memory_bytes: u64,
}

impl Plan {
    /// Whether any aggregate reads the retained messages that a broker sends on subscribing.
    pub fn wants_retained(&self) -> bool {
        self.aggregates.iter().any(Aggregate::reads_retained)
    }

    /// The filters of its `$share` subscriptions.
    pub fn shared_filters(&self) -> Vec<String> {
        covers(&self.aggregates).into_iter().filter_map(|(share, filter)| share.map(|_| filter.to_string())).collect()
    }

    /// What to ask the broker for.
    pub fn subscriptions(&self) -> Vec<String> {
        let spelt = |(share, filter): (Option<&str>, Filter)| {
            share.map_or(filter.to_string(), |group| format!("$share/{group}/{filter}"))
        };
        covers(&self.aggregates).into_iter().map(spelt).collect()
    }
}

/// For each share group, and for none, filters that cover all that is wanted in it and do not overlap.
pub fn covers(aggregates: &[Aggregate]) -> Vec<(Option<&str>, Filter)> {
    let mut wanted: BTreeMap<Option<&str>, Vec<&Filter>> = BTreeMap::new();
    for subscription in aggregates.iter().flat_map(|aggregate| &aggregate.route.subscribe) {
        wanted.entry(subscription.share.as_deref()).or_default().push(&subscription.filter);
    }
    wanted
        .into_iter()
        .flat_map(|(share, filters)| disjoint_cover(filters).into_iter().map(move |filter| (share, filter)))
        .collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub name: String,
    pub route: Route,
    pub reading: Arc<Reading>,
    pub mode: Mode,
    pub filter: Option<Expression>,
    pub pipeline: Option<Pipeline>,
    pub calculation: Calculation,
    pub output: Output,
    /// `None` is never.
    pub forget_after: Option<Millis>,
    pub max_groups: u64,
}

impl Aggregate {
    /// Whether the broker would send it one of its own results, if it got them.
    pub fn overlaps_its_results(&self) -> bool {
        self.output.topics().any(|topic| self.route.filters().any(|filter| filter.overlaps(&topic.filter())))
    }

    pub fn conventions(&self) -> Conventions {
        let time_format = self.reading.time.as_ref().and_then(|time| time.format.clone());
        Conventions { numbers: self.reading.numbers.clone(), zone: self.output.zone.clone(), time_format }
    }

    /// `derive`, `match`, `delete_when`, `start_when` and `end_when`.
    pub fn message_formulas(&self) -> impl Iterator<Item = &Expression> {
        let deleting = if let Mode::Continuous(mode) = &self.mode { mode.delete_when.as_ref() } else { None };
        let steering = self.episodes().into_iter().flat_map(|it| it.start_when.iter().chain(&it.end_when));
        self.reading.derive.iter().map(|(_, formula)| formula).chain(&self.filter).chain(deleting).chain(steering)
    }

    /// Whether its messages are the results of other aggregates of the plan.
    pub fn is_reader(&self) -> bool {
        !self.route.from.is_empty()
    }

    pub fn windows(&self) -> Option<&Windows> {
        if let Mode::Time(windows) = &self.mode { Some(windows) } else { None }
    }

    pub fn episodes(&self) -> Option<&Episodes> {
        if let Mode::Episode(episodes) = &self.mode { Some(episodes) } else { None }
    }

    /// Whether its episodes are those of a group's silence.
    pub fn watches_silence(&self) -> bool {
        self.episodes().is_some_and(|episodes| episodes.start_when_silent.is_some())
    }

    pub fn periods(&self) -> impl Iterator<Item = &Period> {
        self.windows().into_iter().flat_map(Windows::periods)
    }

    /// As records, for Sparkplug's aliases, or to start holds.
    pub fn reads_retained(&self) -> bool {
        self.is_continuous() || self.reading.format == Format::Sparkplug || self.calculation.holds_retained
    }

    pub fn is_continuous(&self) -> bool {
        matches!(self.mode, Mode::Continuous(_))
    }

    /// The keys that a pipeline names for its rows. Documents that pass through it may bring others.
    pub fn row_keys(&self) -> Vec<&str> {
        let Some(pipeline) = &self.pipeline else { return Vec::new() };
        let on_arrival = match pipeline.key {
            Some(_) => [vec![own::GROUP_ID], self.calculation.keys()].concat(),
            None => pipeline.stages.iter().fold(Vec::new(), Stage::keys_after),
        };
        self.output.stages.iter().fold(on_arrival, Stage::keys_after)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    Time(Windows),
    /// A result for every so many samples of a group.
    Count(u64),
    Continuous(Continuous),
    Episode(Episodes),
}

impl Mode {
    /// Whether it publishes at times of day. The others only measure how long things last.
    pub fn has_schedule(&self) -> bool {
        !matches!(self, Mode::Count(_) | Mode::Episode(Episodes { progress: None, .. }))
    }
}

/// What starts and ends a group's episodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Episodes {
    pub start_when: Option<Expression>,
    pub end_when: Option<Expression>,
    pub start_after: Millis,
    pub end_after: Millis,
    pub end_on_change: Option<Path>,
    pub max_gap: Option<Millis>,
    /// With this, none of the above is set.
    pub start_when_silent: Option<Millis>,
    pub progress: Option<Schedule>,
    /// How long a decision waits for earlier samples. 0 unless samples carry their own time.
    pub grace: Millis,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Windows {
    pub schedule: Schedule,
    /// The other periods of a list.
    pub further: Vec<Schedule>,
    pub publish_empty: bool,
    pub rhythm: Rhythm,
    /// How long a window stays open after its end. 0 unless samples carry their own time.
    pub grace: Millis,
    /// A sample at a bound is in the window that ends there.
    pub includes_end: bool,
    /// For how long after its end a closed window takes late samples.
    pub revise_for: Option<Millis>,
}

impl Windows {
    pub fn schedules(&self) -> impl Iterator<Item = &Schedule> + Clone {
        [&self.schedule].into_iter().chain(&self.further)
    }

    pub fn periods(&self) -> impl Iterator<Item = &Period> {
        self.schedules().filter_map(|schedule| schedule.period.as_ref())
    }

    /// How long any window is at most.
    pub fn longest(&self) -> Millis {
        self.schedules().fold(0, |longest, schedule| longest.max(schedule.interval))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Continuous {
    pub schedule: Schedule,
    pub record_key: Vec<Path>,
    pub delete_when: Option<Expression>,
    /// A message is laid over its record, and does not replace it.
    pub merges_updates: bool,
}

/// When a window gives results.
#[derive(Clone, Debug, PartialEq)]
pub enum Rhythm {
    /// At its end.
    Once,
    /// A window of the last so many panes ends at each end of `every`.
    Sliding { every: Schedule, panes: u32 },
    /// At its end, and at each of these ends inside it.
    Progress(Schedule),
}
