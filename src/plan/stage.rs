//! Stages: what `sort`, `limit` and `pipeline` compile to.

use super::{Calculation, Dialect, Expression, own::GROUP_ID};
use crate::model::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Match(Expression),
    Unwind { keys: Vec<String>, keep_empty: bool, index_as: Option<Vec<String>> },
    Project(Projecting, Projection),
    Sort(Sort),
    Limit(u64),
    Group(Grouping),
}

impl Stage {
    /// The keys that are named for a document once it has passed `stage`.
    pub fn keys_after<'s>(mut keys: Vec<&'s str>, stage: &'s Stage) -> Vec<&'s str> {
        match stage {
            Stage::Group(grouping) => return [vec![GROUP_ID], grouping.calculation.keys()].concat(),
            Stage::Project(Projecting::Exclude, Projection(entries)) => {
                keys.retain(|key| !entries.iter().any(|(name, how)| name == key && *how == Projected::Named));
            }
            Stage::Project(how, Projection(entries)) => {
                keys.retain(|key| *how == Projecting::Add && entries.iter().all(|(name, _)| name != key));
                keys.extend(entries.iter().map(|(name, _)| name.as_str()));
            }
            Stage::Unwind { index_as: Some(path), .. } => keys.push(&path[0]),
            Stage::Match(_) | Stage::Unwind { .. } | Stage::Sort(_) | Stage::Limit(_) => {}
        }
        keys
    }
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
