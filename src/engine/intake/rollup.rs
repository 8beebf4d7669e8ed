//! Another aggregate's result on its way into a roll-up.

use std::collections::HashSet;

use super::{
    Flow, Intake,
    reading::{source, time},
};
use crate::{
    engine::{
        group::last,
        result::MergeState,
        window::{Collector, Content, Cue, Sample, Window},
    },
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Reason, Rejection},
    },
    plan::own,
    statistics::origins::Origins,
};

impl Intake<'_> {
    pub(super) fn take_result(&mut self, result: &Json<'_>) -> Result<Flow, Rejection> {
        let plan = self.context.plan;
        let (Collector::Time(windows), Some(own_time)) = (&mut *self.collector, &plan.reading.time) else {
            unreachable!("the config allows a roll-up only in time mode, and gives it a time");
        };
        let state = MergeState::read(result)?;
        // A window that was cut short was published before its end.
        let reached = state.cut_at.map_or(state.end, |cut_at| cut_at.clamp(state.start, state.end));
        time::check(own_time, reached, self.gateway_time, windows.clock(), || {
            format!("the result ends at {}", plan.output.zone.format(reached))
        })?;
        let lanes = windows.lanes_for(&state)?;
        if lanes == 0 {
            return Ok(self.report(Outcome::Ignored(Ignored::OtherPeriod), 0));
        }
        let producer = state.producer_id();
        if state.statistics.breadth() == 0 {
            windows.observe(reached);
            windows.note_contributor(producer, state.end, lanes, self.context.budget);
            return Ok(self.report(Outcome::Ignored(Ignored::NoReading), 0));
        }
        let text = |key: &str| {
            let missing = || Reason::Unmergeable.because(format!("its \"{key}\" is missing, or not text"));
            result.member(key).and_then(Json::as_str).ok_or_else(missing)
        };
        let (name, field) = (text(own::NAME)?, state.has_field.then(|| text(own::FIELD)).transpose()?);
        let origins = Origins { ids: [state.id()].into(), partial: state.partial, truncated: state.truncated };
        let cell = self.context.calculator.read_shared(&state.statistics, origins)?;

        let scratch = &mut *self.scratch;
        source::set_shared_key(name, &state.sources, field, &mut scratch.key);
        let kept_keys: HashSet<&str> = state.kept.iter().filter_map(Json::as_str).collect();
        let kept = result.entries().unwrap_or_default().iter().filter(|(key, _)| kept_keys.contains(key.as_ref()));
        let sources = (!state.sources.is_empty()).then_some(Json::Array(state.sources));
        last::describe(sources, &plan.output.keep, &Json::Object(kept.cloned().collect()), None, &mut scratch.about);

        let content = Content::Result { cell: &cell, reached, lanes };
        let (key, about) = (scratch.key.as_bytes(), &scratch.about);
        let sample =
            Sample { key, time: state.end - 1, content, about, origin: 0, cue: Cue::default(), is_doubtful: false };
        let outcome = if windows.has_merged(sample, &cell) {
            Outcome::Ignored(Ignored::Repeat)
        } else {
            windows.add(sample, &mut self.context)?;
            windows.note_contributor(producer, state.end, lanes, self.context.budget);
            Outcome::Accepted
        };
        Ok(self.report(outcome, 0))
    }
}
