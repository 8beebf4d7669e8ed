//! Where the engine's output goes.

use crate::model::{message::Finding, outcome::Outcome};

/// Takes what the engine gives, in order.
pub trait Sink {
    fn result(&mut self, result: Finding<'_>);

    /// `aggregate` is a position in the plan.
    fn outcome(&mut self, aggregate: usize, outcome: Outcome);
}
