//! The calculated fields of a result: what `statistics`, `calculate` and `$group` compile to.

use super::{Dialect, Expression, Statistic};
use crate::{
    model::{path::Path, time::Millis},
    statistics::Takes,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Calculation {
    pub fields: Vec<Field>,
    pub dialect: Dialect,
    /// Where a list stops.
    pub max_values: u64,
    pub decimals: Option<u8>,
    /// `None` holds a value until its group is forgotten.
    pub max_hold: Option<Millis>,
    /// A retained message starts a hold where none is running.
    pub holds_retained: bool,
    pub counter: CounterRules,
}

impl Calculation {
    pub fn new(fields: Vec<Field>, dialect: Dialect, max_values: u64) -> Self {
        Calculation {
            fields,
            dialect,
            max_values,
            decimals: None,
            max_hold: None,
            holds_retained: false,
            counter: CounterRules::default(),
        }
    }

    /// The outermost key of each field.
    pub fn keys(&self) -> Vec<&str> {
        self.fields.iter().map(|field| field.name[0].as_str()).collect()
    }

    /// The first field whose statistic is `wanted`.
    pub fn find(&self, wanted: impl Fn(Statistic) -> bool) -> Option<&Field> {
        self.fields.iter().find(|field| wanted(field.statistic))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CounterRules {
    /// Every large fall is a restart.
    pub resets: bool,
    pub max_increase: Option<f64>,
    /// The size of the counter's range.
    pub wraps: Option<f64>,
    /// A rise is shared among the windows that it spans.
    pub interpolates: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// The keys that it stands under, outermost first.
    pub name: Vec<String>,
    pub statistic: Statistic,
    pub operand: Operand,
    pub order: Order,
}

impl Field {
    /// Whether `decimals` applies. Values that are kept as they came stay so.
    pub fn is_rounded(&self) -> bool {
        self.statistic.takes != Takes::Presence && (self.operand == Operand::Value || !self.statistic.keeps_values())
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
