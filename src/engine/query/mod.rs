//! Runs conditions, expressions and stages. An error is where MongoDB would fail the whole query; it costs only the
//! document that met it.

mod arithmetic;
mod condition;
mod expression;
mod projection;
mod sort;
mod stream;

pub use self::{
    condition::holds,
    expression::evaluate,
    sort::key_parts,
    stream::{Document, Flow, stream},
};
use crate::model::outcome::{Reason, Rejection};

fn failure(detail: impl Into<String>) -> Rejection {
    Reason::QueryFailed.because(detail)
}

/// A MongoDB path's first key, and the rest of it.
fn first_step(path: &str) -> (&str, Option<&str>) {
    path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)))
}
