//! What every stage needs from its aggregate, and where its output goes.

use super::{budget::Budget, calculator::Calculator, echoes::Echoes, outgoing::Outgoing, sink::Sink, unseen::Unseen};
use crate::{
    model::{json::Json, outcome::Outcome, time::Timestamp},
    plan::Aggregate,
};

/// A result on its way to the aggregates that name its own in `from`.
#[derive(Clone, Copy)]
pub struct Passed<'a> {
    /// `None` if `publish_when` withholds it. That still takes back what it revises.
    pub body: Option<&'a Json<'a>>,
    pub time: Timestamp,
    pub is_partial: bool,
    pub is_revision: bool,
    /// Tells it from all other results of that time.
    pub origin: u64,
}

pub trait Downstream {
    fn is_empty(&self) -> bool;

    fn pass(&mut self, passed: Passed<'_>, budget: &mut Budget, sink: &mut dyn Sink);
}

pub struct Context<'a> {
    pub plan: &'a Aggregate,
    /// The position in the plan.
    pub index: usize,
    /// Tells this engine's mergeable results from any other's.
    pub producer: u64,
    pub calculator: &'a Calculator,
    pub echoes: &'a mut Echoes,
    pub outgoing: &'a mut Outgoing,
    pub unseen_in_results: &'a mut Unseen,
    pub downstream: &'a mut dyn Downstream,
    pub budget: &'a mut Budget,
    pub sink: &'a mut dyn Sink,
}

impl Context<'_> {
    pub fn report(&mut self, outcome: Outcome) {
        self.sink.outcome(self.index, outcome);
    }
}
