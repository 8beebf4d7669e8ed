//! Conditions and expressions: what `match` and the parts of a `pipeline` compile to.

use std::cmp::Ordering;

use regex::Regex;

use crate::model::{json::Json, path::Path};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Holds if any value at the path passes the test.
    At(Path, Test),
}

impl Condition {
    pub fn reads(&self, path: &str) -> bool {
        match self {
            Condition::All(parts) | Condition::Any(parts) => parts.iter().any(|part| part.reads(path)),
            Condition::Not(condition) => condition.reads(path),
            Condition::At(own, _) => own.as_str() == path,
        }
    }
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
