//! The calculated fields of a result: what `statistics`, `calculate` and `$group` compile to.

use super::{Dialect, Expression, Statistic};
use crate::{
    model::{path::Path, time::Millis},
    statistics::{Gives, Takes},
};

/// As a field's `max_hold`.
pub const WITHOUT_LIMIT: Millis = Millis::MAX;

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
    /// A label, for the fields that have none of their own.
    pub unit: Option<String>,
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
            unit: None,
        }
    }

    /// The outermost key of each field.
    pub fn keys(&self) -> Vec<&str> {
        self.fields.iter().map(|field| field.name[0].as_str()).collect()
    }

    /// For how long the values of `field` hold. `None` is until its group is forgotten.
    pub fn max_hold_of(&self, field: &Field) -> Option<Millis> {
        field.options.max_hold.or(self.max_hold).filter(|most| *most != WITHOUT_LIMIT)
    }

    pub fn counter_of(&self, field: &Field) -> CounterRules {
        field.options.counter.unwrap_or(self.counter)
    }

    pub fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.fields.iter().map(|field| &field.options.gate).filter(|gate| **gate != Gate::default())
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
    pub options: Options,
}

/// What a field of `calculate` may have beside its function. Those that the aggregate has too override its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub gate: Gate,
    pub weight: Option<Path>,
    pub decimals: Option<u8>,
    pub max_hold: Option<Millis>,
    pub counter: Option<CounterRules>,
    pub unit: Option<String>,
}

/// `while` and `by`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    pub only_while: Option<Expression>,
    pub by: Option<Path>,
}

impl Gate {
    pub fn paths(&self) -> Vec<Path> {
        self.only_while.iter().flat_map(Expression::paths).chain(self.by.clone()).collect()
    }
}

impl Field {
    pub fn new(name: Vec<String>, statistic: Statistic, operand: Operand, order: Order) -> Self {
        Field { name, statistic, operand, order, options: Options::default() }
    }

    /// Whether `decimals` applies. Values that are kept as they came stay so.
    pub fn is_rounded(&self) -> bool {
        let has_decimals = self.statistic.takes != Takes::Presence && self.statistic.gives != Gives::Time;
        has_decimals && (self.operand == Operand::Value || !self.statistic.keeps_values())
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
