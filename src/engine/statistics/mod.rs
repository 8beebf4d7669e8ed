//! Statistics. `statistics`, `calculate` and `$group` all come down to the accumulators listed here.
//!
//! To add one, write a file that implements [`Accumulate`], list it below, and give it a name in the config.

mod angles;
mod area;
mod calculator;
mod counter;
mod end;
mod exact_total;
mod extremes;
mod inputs;
mod list;
mod origins;
mod range;
mod ranks;
mod set;
mod shared;
mod spread;
mod total;
mod tracks;

use serde::{Deserialize, Serialize};

pub use self::{
    calculator::Calculator,
    inputs::{Input, Subject},
    origins::Origins,
    tracks::{Panes, Tracks},
};
use crate::{
    model::{json::Json, time::Millis},
    plan::{CounterRules, Dialect, Statistic},
};

/// A small state that can be added to, merged, read and stored.
trait Accumulate: Sized {
    /// What it needs besides its place in the cell, however little it has gathered.
    const FIXED_WEIGHT: u64 = 0;

    fn add(&mut self, entry: Entry<'_>, rules: &Rules);

    /// The same as adding all that `later` was given.
    fn merge(&mut self, later: &Self, rules: &Rules);

    fn read(&self, statistic: Statistic, rules: &Rules) -> Json<'static>;

    /// The bytes that it holds beyond its fixed weight.
    fn gathered(&self) -> u64 {
        0
    }

    /// Whether it has left something out.
    fn is_truncated(&self) -> bool {
        false
    }

    /// Its form in `merge_state`, if it has one. It holds at least one sample.
    fn share(&self) -> Json<'static> {
        Json::Null
    }

    /// `None` unless `json` is something that [`Accumulate::share`] can give.
    fn from_shared(_: &Json<'_>) -> Option<Self> {
        None
    }

    /// The number of samples, if it knows.
    fn count(&self) -> Option<u64> {
        None
    }
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    value: &'a Json<'a>,
    /// Null where arrival alone gives the order.
    order: &'a Json<'a>,
    /// The bytes by which the accumulator may grow.
    room: u64,
}

/// The plan's part in an accumulator's behaviour, which is therefore not stored.
#[derive(Clone, Debug, PartialEq)]
struct Rules {
    dialect: Dialect,
    /// Which of the statistics that it could serve it is for, where that changes what it keeps.
    variant: Option<Statistic>,
    /// For each part of a sort key.
    descending: Vec<bool>,
    max_values: u64,
    max_hold: Option<Millis>,
    counter: CounterRules,
}

impl Rules {
    const PLAIN: Rules = Rules {
        dialect: Dialect::Sensor,
        variant: None,
        descending: Vec::new(),
        max_values: 0,
        max_hold: None,
        counter: CounterRules { resets: false, max_increase: None },
    };
}

macro_rules! accumulators {
    ($($name:ident($holder:ty: $state:ty)),* $(,)?) => {
        /// Large states are boxed, so that the usual ones stay small.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        enum Accumulator {
            $($name($holder)),*
        }

        impl Accumulator {
            fn fixed_weight(&self) -> u64 {
                match self { $(Self::$name(_) => <$state>::FIXED_WEIGHT),* }
            }

            fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
                match self { $(Self::$name(state) => state.add(entry, rules)),* }
            }

            fn merge(&mut self, later: &Self, rules: &Rules) {
                match (self, later) {
                    $((Self::$name(state), Self::$name(later)) => state.merge(later, rules),)*
                    _ => unreachable!("the cells of one calculator are alike"),
                }
            }

            fn read(&self, statistic: Statistic, rules: &Rules) -> Json<'static> {
                match self { $(Self::$name(state) => state.read(statistic, rules)),* }
            }

            fn gathered(&self) -> u64 {
                match self { $(Self::$name(state) => state.gathered()),* }
            }

            fn is_truncated(&self) -> bool {
                match self { $(Self::$name(state) => state.is_truncated()),* }
            }

            fn share(&self) -> Json<'static> {
                match self { $(Self::$name(state) => state.share()),* }
            }

            /// Another of its own kind.
            fn read_shared(&self, json: &Json<'_>) -> Option<Self> {
                match self { $(Self::$name(_) => <$state>::from_shared(json).map(|state| Self::$name(state.into()))),* }
            }

            fn count(&self) -> Option<u64> {
                match self { $(Self::$name(state) => state.count()),* }
            }
        }
    };
}

accumulators! {
    Range(range::Range: range::Range),
    Total(total::Total: total::Total),
    ExactTotal(Box<exact_total::ExactTotal>: exact_total::ExactTotal),
    Extremes(Box<extremes::Extremes>: extremes::Extremes),
    End(Box<end::End>: end::End),
    List(Box<list::List>: list::List),
    Set(Box<set::Set>: set::Set),
    Spread(Box<spread::Spread>: spread::Spread),
    Ranks(Box<ranks::Ranks>: ranks::Ranks),
    Angles(Box<angles::Angles>: angles::Angles),
    Area(Box<area::Area>: area::Area),
    Origins(Box<origins::Origins>: origins::Origins),
}

impl Accumulator {
    /// An empty one, and its [`Rules::variant`]. `is_plain` says that every value is a number from `value_property`.
    fn serving(statistic: Statistic, is_plain: bool) -> (Self, Option<Statistic>) {
        match statistic {
            Statistic::Min | Statistic::Max if is_plain => (Self::Range(Default::default()), None),
            Statistic::Min | Statistic::Max => (Self::Extremes(Default::default()), None),
            Statistic::Count => (Self::Total(Default::default()), None),
            Statistic::Average | Statistic::Sum if is_plain => (Self::Total(Default::default()), None),
            Statistic::Average | Statistic::Sum => (Self::ExactTotal(Default::default()), None),
            Statistic::First | Statistic::Last => (Self::End(Default::default()), Some(statistic)),
            Statistic::Push | Statistic::Top(_) => (Self::List(Default::default()), Some(statistic)),
            Statistic::AddToSet => (Self::Set(Default::default()), None),
            Statistic::Stddev | Statistic::Variance => (Self::Spread(Default::default()), None),
            Statistic::Percentile(_) => (Self::Ranks(Default::default()), None),
            Statistic::CircularAverage => (Self::Angles(Default::default()), None),
            Statistic::TimeWeightedAverage | Statistic::Integral => {
                (Self::Area(Default::default()), Some(Statistic::Integral))
            }
            Statistic::Increase => (Self::Total(Default::default()), Some(statistic)),
        }
    }
}

/// The accumulators of one group in one window, in the order in which the plan first needs them. Stored state relies on
/// that order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell(Box<[Accumulator]>);

impl Cell {
    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.0.iter().map(Accumulator::gathered).sum()
    }

    pub fn is_truncated(&self) -> bool {
        self.0.iter().any(Accumulator::is_truncated)
    }

    /// Whether a hold ran out.
    pub fn is_stale(&self) -> bool {
        self.0.iter().any(|accumulator| matches!(accumulator, Accumulator::Area(area) if area.stale))
    }

    /// Whether it has merged a partial result.
    pub fn is_partial(&self) -> bool {
        self.origins().is_some_and(|origins| origins.partial)
    }

    /// Whether it has merged the result that `other` came from.
    pub fn has_origin_of(&self, other: &Cell) -> bool {
        self.origins().zip(other.origins()).is_some_and(|(own, other)| other.ids.iter().any(|id| own.ids.contains(id)))
    }

    /// For a pane that can get no more results.
    pub fn forget_origins(&mut self) {
        if let Some(Accumulator::Origins(origins)) = self.0.last_mut() {
            origins.ids.clear();
        }
    }

    fn origins(&self) -> Option<&Origins> {
        if let Some(Accumulator::Origins(origins)) = self.0.last() { Some(origins) } else { None }
    }
}
