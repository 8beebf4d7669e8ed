//! Decides which samples belong together, and when their result is due.

mod count;
mod time;
mod timeline;

pub use self::{count::Batches, time::TimeWindows};
use super::{
    Sink,
    budget::Budget,
    shape::{Shaper, Span},
    statistics::Calculator,
};
use crate::plan::Aggregate;

/// What windows and batches need from their aggregate.
pub struct Context<'a> {
    pub plan: &'a Aggregate,
    pub calculator: &'a Calculator,
    pub budget: &'a mut Budget,
    pub sink: &'a mut dyn Sink,
}

impl<'a> Context<'a> {
    fn shaper(&self, span: Span) -> Shaper<'a> {
        Shaper::new(&self.plan.output, self.calculator, span)
    }
}
