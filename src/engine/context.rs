//! What every stage needs from its aggregate, and where its output goes.

use super::{budget::Budget, calculator::Calculator, echoes::Echoes};
use crate::{
    model::{message::Finding, outcome::Outcome},
    plan::Aggregate,
};

/// Takes what the engine gives, in order.
pub trait Sink {
    fn result(&mut self, result: Finding<'_>);

    /// `aggregate` is a position in the plan.
    fn outcome(&mut self, aggregate: usize, outcome: Outcome);
}

pub struct Context<'a> {
    pub plan: &'a Aggregate,
    /// The position in the plan.
    pub index: usize,
    /// Tells this engine's mergeable results from any other's.
    pub producer: u64,
    pub calculator: &'a Calculator,
    pub echoes: &'a mut Echoes,
    pub budget: &'a mut Budget,
    pub sink: &'a mut dyn Sink,
}

impl Context<'_> {
    pub fn report(&mut self, outcome: Outcome) {
        self.sink.outcome(self.index, outcome);
    }
}
