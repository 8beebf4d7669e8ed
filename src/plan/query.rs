//! Conditions, expressions and stages: what `match`, `sort`, `limit` and `pipeline` compile to.

use std::cmp::Ordering;

use regex::Regex;

use super::Calculation;
use crate::model::{json::Json, path::Path};

/// Whose rules apply where ours and MongoDB's differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Text may be a number, a key may hold dots, and null sorts last.
    Sensor,
    Mongo,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Holds if any value at the path passes the test.
    At(Path, Test),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Compare(Comparison, Json<'static>),
    OneOf(Vec<Json<'static>>),
    Matches(Pattern),
    Exists,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    Unequal,
    Greater,
    AtLeast,
    Less,
    AtMost,
}

impl Comparison {
    pub fn named(operator: &str) -> Option<Self> {
        Some(match operator {
            "$eq" => Comparison::Equal,
            "$ne" => Comparison::Unequal,
            "$gt" => Comparison::Greater,
            "$gte" => Comparison::AtLeast,
            "$lt" => Comparison::Less,
            "$lte" => Comparison::AtMost,
            _ => return None,
        })
    }

    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
            Comparison::Greater => order.is_gt(),
            Comparison::AtLeast => order.is_ge(),
            Comparison::Less => order.is_lt(),
            Comparison::AtMost => order.is_le(),
        }
    }
}

/// Its options are part of its text.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Constant(Json<'static>),
    /// The keys from the root. None at all is `$$ROOT`.
    Field(Vec<String>),
    Object(Vec<(String, Expression)>),
    Array(Vec<Expression>),
    Apply(Operator, Vec<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Round,
    Cond,
    IfNull,
    Compare(Comparison),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Match(Condition),
    Unwind { keys: Vec<String>, keep_empty: bool, index_as: Option<Vec<String>> },
    Project(Projecting, Projection),
    Sort(Sort),
    Limit(u64),
    Group(Grouping),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Projecting {
    /// Keeps only what is named.
    Include,
    /// Keeps all but what is named.
    Exclude,
    /// Keeps everything.
    Add,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projection(pub Vec<(String, Projected)>);

#[derive(Clone, Debug, PartialEq)]
pub enum Projected {
    Named,
    Computed(Expression),
    Nested(Projection),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    pub paths: Vec<Path>,
    pub descending: Vec<bool>,
    pub dialect: Dialect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub key: Expression,
    pub calculation: Calculation,
}

/// The part of a pipeline that runs as each message arrives. What it gives is gathered by the aggregate's calculation,
/// and the rest of the pipeline runs over the rows when the window closes.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    /// No `Group`. A `Sort` here holds nothing back: it gives each document a key for the accumulators to go by.
    pub stages: Vec<Stage>,
    /// `None` if the documents themselves are gathered, by a calculation of one list.
    pub key: Option<Expression>,
}
