//! Decides which samples belong together, and when their result is due.

mod calendar;
mod count;
mod history;
mod pulse;
mod sample_clock;
mod series;
mod time;
mod timeline;

pub use self::{count::Batches, time::TimeWindows};
use super::{Sink, budget::Budget, statistics::Calculator};
use crate::{model::outcome::Outcome, plan::Aggregate};

/// What windows and batches need from their aggregate.
pub struct Context<'a> {
    pub plan: &'a Aggregate,
    /// The position in the plan.
    pub index: usize,
    /// Tells this engine's mergeable results from any other's.
    pub producer: u64,
    pub calculator: &'a Calculator,
    pub budget: &'a mut Budget,
    pub sink: &'a mut dyn Sink,
}

impl Context<'_> {
    pub fn report(&mut self, outcome: Outcome) {
        self.sink.outcome(self.index, outcome);
    }
}
