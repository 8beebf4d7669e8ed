//! A message's way into continuous mode, where it replaces all that its record gave before.

use std::borrow::Cow;

use super::{Flow, Intake, decode::Document, reading::source};
use crate::{
    engine::window::Collector,
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Rejection},
        path::Path,
    },
    plan::Continuous,
};

impl Intake<'_> {
    /// `zip` and `unwind` make several records as far as the key lies inside what they split, and beyond that several parts of
    /// one record.
    pub(super) fn take_records(&mut self, plan: &Continuous, document: Document<'_>) -> Flow {
        let reading = &self.context.plan.reading;
        let mut keys = Cow::Borrowed(&plan.record_key[..]);
        for (name, formula) in reading.derive.iter().rev() {
            if keys.iter().any(|key| name.overlaps(key)) {
                keys.to_mut().extend(formula.paths());
            }
        }
        let holds_key = reading.unwind.iter().rposition(|step| keys.iter().any(|key| step.reaches(key)));
        let siblings_after = |at: usize| reading.unwind[at + 1..].iter().take_while(|step| step.is_sibling).count();
        let (into_records, into_parts) = reading.unwind.split_at(holds_key.map_or(0, |at| at + 1 + siblings_after(at)));
        let zips_key = reading.zip.iter().any(|path| keys.iter().any(|key| path.holds(key.as_str())));
        let zipped: (&[Path], &[Path]) =
            if zips_key || holds_key.is_some() { (&reading.zip, &[]) } else { (&[], &reading.zip) };
        self.split(document, (zipped.0, into_records), &mut |intake, record| {
            let mut deletes = intake.identify(plan, record);
            let earlier = intake.earlier_message().filter(|_| deletes.is_ok());
            let merged = earlier.as_deref().map(|earlier| laid_over(Json::parse_own(earlier), record.json));
            let record = merged.as_ref().map_or(record, Document::new);
            if let Some(merged) = &merged {
                intake.expansion_bytes += merged.weight();
                deletes = intake.identify(plan, record);
            }
            match deletes {
                Ok(false) => {}
                Ok(true) => return intake.commit(1, None),
                Err(rejection) => return intake.report(rejection.into(), record.json.breadth()),
            }
            intake.scratch.has_rejection = false;
            intake.split(record, (zipped.1, into_parts), &mut Self::take_message)?;
            match &intake.collector {
                // A message that is rejected whole leaves the record as it was.
                Collector::Continuous(records) if records.staged() > 0 || !intake.scratch.has_rejection => {
                    intake.commit(records.staged(), plan.merges_updates.then(|| record.json.to_string().into()))
                }
                _ => Flow::Continue(()),
            }
        })
    }

    /// An empty payload deletes the record whose whole key its topic gives.
    pub(super) fn take_empty(&mut self, plan: &Continuous) -> Flow {
        let captures = self.captures();
        match self.identify(plan, Document { is_void: true, ..Document::new(&captures) }) {
            Ok(_) => self.commit(1, None),
            Err(_) => self.report(Outcome::Ignored(Ignored::Empty), 0),
        }
    }

    /// Reads the record's key. Returns whether it is to be deleted.
    fn identify(&mut self, plan: &Continuous, record: Document<'_>) -> Result<bool, Rejection> {
        let enriched = (self.context.plan.reading.gains() > 0).then(|| self.enriched(record)).transpose()?;
        let record = enriched.as_ref().unwrap_or(record.json);
        if enriched.is_none() {
            self.notes.unseen.observe(record);
        }
        source::read_record_key(&plan.record_key, record, &mut self.scratch.record_key)?;
        plan.record_key.iter().filter_map(|path| path.get(record)).try_for_each(|key| self.check_exact(key))?;
        Ok(plan.delete_when.as_ref().is_some_and(|condition| self.holds(condition, record)))
    }

    /// With `merge_updates`, all that has come for the record whose key has been read.
    fn earlier_message(&self) -> Option<String> {
        let Collector::Continuous(records) = &*self.collector else { return None };
        records.message(self.scratch.record_key.as_bytes()).map(String::from)
    }

    /// Reports the outcome `samples` times. `message` is kept for later ones to be laid over.
    fn commit(&mut self, mut samples: usize, message: Option<Box<str>>) -> Flow {
        let Collector::Continuous(records) = self.collector else { return Flow::Continue(()) };
        let outcome = match records.commit(self.scratch.record_key.as_bytes(), message, self.context.budget) {
            Ok(true) => Outcome::Accepted,
            Ok(false) => Outcome::Ignored(Ignored::Retained),
            Err(rejection) => {
                samples = samples.max(1);
                rejection.into()
            }
        };
        (0..samples).try_for_each(|_| self.report(outcome.clone(), 0))
    }
}

fn laid_over<'a>(earlier: Json<'a>, update: &Json<'a>) -> Json<'a> {
    Json::with_entries([earlier.entries(), update.entries()].map(Option::unwrap_or_default).concat())
}
