//! The calculated fields of a result: what `statistics`, `calculate` and `$group` compile to.

use super::{Dialect, Expression};
use crate::model::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub struct Calculation {
    pub fields: Vec<Field>,
    pub dialect: Dialect,
    /// Where a list stops.
    pub max_values: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// The keys that it stands under, outermost first.
    pub name: Vec<String>,
    pub statistic: Statistic,
    pub operand: Operand,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Min,
    Max,
    Average,
    Count,
    Sum,
    First,
    Last,
    Push,
    AddToSet,
    /// A list of the first so many in order.
    Top(u64),
}

impl Statistic {
    pub fn is_list(self) -> bool {
        matches!(self, Statistic::Push | Statistic::AddToSet | Statistic::Top(_))
    }

    /// Whether it keeps values as they came, and does not read them as numbers.
    pub fn keeps_values(self) -> bool {
        self.is_list() || matches!(self, Statistic::First | Statistic::Last)
    }

    pub fn takes_order(self) -> bool {
        self.keeps_values() && self != Statistic::AddToSet
    }
}

/// What a statistic is taken of.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// The number that `value_property` gave.
    Value,
    Message,
    Property(Path),
    /// One object with those that are there.
    Properties(Vec<Path>),
    Expression(Expression),
}

/// Ties go by arrival.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Arrival,
    SampleTime,
    Property(Path),
    /// The key that `$sort` gave, and which of its parts descend.
    Sorted(Vec<bool>),
}
