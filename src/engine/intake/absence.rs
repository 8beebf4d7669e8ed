//! Messages that say that a device has no value. They end its holds, whatever else becomes of them.

use super::{
    Intake,
    decode::Document,
    enrich::reads_null,
    reading::{source, values},
};
use crate::{
    model::{json::Json, time::Timestamp},
    plan::{Format, Selector, Values},
};

impl Intake<'_> {
    /// Ends the holds of the values that `message` gives as null, or as a word such as `unavailable`.
    pub(super) fn end_absent(&mut self, message: Document<'_>) {
        let (reading, calculator) = (&self.context.plan.reading, self.context.calculator);
        let is_absent = |found: Option<&Json<'_>>| found.is_some_and(|found| reading.numbers.is_absent(found));
        if message.is_bare && is_absent(message.json.member("value")) && !self.is_pivoted(message.json) {
            self.end_by_topic();
        }
        match &reading.values {
            Values::One(path) if is_absent(path.get(message.json)) => self.end_in(message.json, None, &|_| true),
            Values::One(_) => {}
            Values::Many(selectors) => {
                for field in values::find_absent(reading, selectors, message.json) {
                    self.end_in(message.json, Some(&field), &|_| true);
                }
            }
            Values::Message => {
                let ended = |track| calculator.ends_hold(track, message.json, message.is_void);
                if (0..calculator.tracks().len()).any(ended) {
                    self.end_in(message.json, None, &ended);
                }
            }
        }
    }

    /// A Sparkplug metric that is null, bad or dead, as a message whose `value` is null.
    pub(super) fn end_metric(&mut self, message: Document<'_>) {
        let plan = self.context.plan;
        let Ok(json) = &self.enriched(message) else { return };
        // A condition on the value chooses readings, and not devices.
        if plan.filter.as_ref().is_none_or(|filter| reads_null(filter, json) || self.holds(filter, json)) {
            self.end_absent(Document { json, ..message });
        }
    }

    /// An empty payload ends the one value that its topic names for `pivot`, or else all.
    pub(super) fn end_empty(&mut self) {
        let mut message = self.captures();
        if !self.is_pivoted(&message) {
            return self.end_by_topic();
        }
        message.set("value", Json::Null);
        self.end_metric(Document { is_void: true, ..Document::new(&message) });
    }

    fn is_pivoted(&self, message: &Json<'_>) -> bool {
        self.context.plan.reading.pivot.as_ref().is_some_and(|path| source::present(path, message).is_some())
    }

    /// Ends all holds of the group that the topic's captures give, if they do.
    fn end_by_topic(&mut self) {
        let (reading, captures) = (&self.context.plan.reading, self.captures());
        let is_given = reading.sources.paths().iter().all(|path| source::present(path, &captures).is_some());
        if reading.format == Format::Sparkplug
            || !is_given
            || source::read_key(&reading.sources, &captures, &mut self.scratch.key).is_err()
        {
            return;
        }
        if let Some(carried) = self.carried {
            carried.end(self.scratch.key.as_bytes(), self.context.budget);
        }
        match &reading.values {
            Values::Many(all) if all.iter().all(|selector| matches!(selector, Selector::Exact(_))) => {
                for selector in all {
                    self.scratch.key.set_field(&selector.to_string());
                    self.end_holds(false, None, &|_| true);
                }
            }
            values => self.end_holds(matches!(values, Values::Many(_)), None, &|_| true),
        }
    }

    fn end_in(&mut self, message: &Json<'_>, field: Option<&str>, ended: &dyn Fn(usize) -> bool) {
        if source::read_key(&self.context.plan.reading.sources, message, &mut self.scratch.key).is_ok() {
            field.into_iter().for_each(|field| self.scratch.key.set_field(field));
            self.end_holds(false, self.sample_time(message).ok(), ended);
        }
    }

    /// In the groups that the scratch space names.
    fn end_holds(&mut self, has_fields: bool, time: Option<Timestamp>, ended: &dyn Fn(usize) -> bool) {
        if let Some(window) = self.collector.holding().filter(|_| self.context.calculator.has_holds()) {
            window.end_holds((self.scratch.key.as_bytes(), has_fields), time, ended, &mut self.context);
        }
    }
}
