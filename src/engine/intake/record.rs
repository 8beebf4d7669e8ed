//! A message's way into continuous mode, where it replaces all that its record gave before.

use super::{Flow, Intake, decode::Document, reading::source};
use crate::{
    engine::{query, window::Collector},
    model::outcome::{Ignored, Outcome},
    plan::Continuous,
};

impl Intake<'_> {
    /// Unwinding makes several records as far as the key lies inside what is unwound, and beyond that several parts of
    /// one record.
    pub(super) fn take_records(&mut self, plan: &Continuous, document: Document<'_>) -> Flow {
        let steps = &self.context.plan.reading.unwind;
        let holds_key = steps.iter().rposition(|step| plan.record_key.iter().any(|key| step.reaches(key)));
        let (into_records, into_parts) = steps.split_at(holds_key.map_or(0, |last| last + 1));
        self.unwind(document, into_records, &mut |intake, record| {
            if let Err(rejection) =
                source::read_record_key(&plan.record_key, record.json, &mut intake.scratch.record_key)
            {
                return intake.report(rejection.into(), record.json.breadth());
            }
            intake.scratch.has_rejection = false;
            let numbers = &intake.context.plan.reading.numbers;
            if plan.delete_when.as_ref().is_some_and(|condition| query::holds(condition, record.json, Some(numbers))) {
                return intake.commit(1);
            }
            intake.unwind(record, into_parts, &mut Self::take_message)?;
            match &intake.collector {
                // A message that is rejected whole leaves the record as it was.
                Collector::Continuous(records) if records.staged() > 0 || !intake.scratch.has_rejection => {
                    intake.commit(records.staged())
                }
                _ => Flow::Continue(()),
            }
        })
    }

    /// An empty payload deletes the record whose whole key its topic gives.
    pub(super) fn take_empty(&mut self, plan: &Continuous) -> Flow {
        let captures = self.captures();
        match source::read_record_key(&plan.record_key, &captures, &mut self.scratch.record_key) {
            Ok(()) => self.commit(1),
            Err(_) => self.report(Outcome::Ignored(Ignored::Empty), 0),
        }
    }

    /// Reports the outcome `samples` times.
    fn commit(&mut self, samples: usize) -> Flow {
        let Collector::Continuous(records) = self.collector else { return Flow::Continue(()) };
        let outcome = match records.commit(self.scratch.record_key.as_bytes(), self.context.budget) {
            Ok(true) => Outcome::Accepted,
            Ok(false) => Outcome::Ignored(Ignored::Retained),
            Err(rejection) => rejection.into(),
        };
        (0..samples).try_for_each(|_| self.report(outcome.clone(), 0))
    }
}
