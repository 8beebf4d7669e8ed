//! Statistics. `statistics`, `calculate` and `$group` all come down to the accumulators listed here.
//!
//! To add one, write a file that implements [`Accumulate`], list it below, and give it a name in the config.

mod calculator;
mod end;
mod exact_total;
mod extremes;
mod inputs;
mod list;
mod range;
mod set;
mod total;

use serde::{Deserialize, Serialize};

pub use self::{
    calculator::Calculator,
    inputs::{Input, Subject},
};
use crate::{
    model::json::Json,
    plan::{Dialect, Statistic},
};

/// A small state that can be added to, merged, read and stored.
trait Accumulate {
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
}
