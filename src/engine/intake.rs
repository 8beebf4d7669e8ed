//! Takes one payload through an aggregate: captures, `unwind`, then a sample for each value.

use std::ops::ControlFlow;

use super::{
    collector::Collector,
    decode::{self, Document},
    key::KeyBuffer,
    last,
    sample::{Sample, source, time, values},
    shape,
    window::Context,
};
use crate::{
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Reason, Rejection},
        time::Timestamp,
    },
    plan::Values,
};

/// How many bytes the messages and samples of one payload may add up to. `unwind` and wildcards multiply a payload,
/// and without a limit one could hold up the service for hours.
const MAX_EXPANSION_BYTES: u64 = 256 * 1024 * 1024;
const OUTCOME_WEIGHT: u64 = 256;

/// Reused from message to message.
#[derive(Default)]
pub struct Scratch {
    key: KeyBuffer,
    about: Vec<u8>,
}

pub struct Intake<'a> {
    pub topic: Option<&'a str>,
    pub gateway_time: Timestamp,
    pub collector: &'a mut Collector,
    pub scratch: &'a mut Scratch,
    pub context: Context<'a>,
    pub expansion_bytes: u64,
}

impl Intake<'_> {
    pub fn take(&mut self, decoded: Result<Document<'_>, Outcome>) -> ControlFlow<()> {
        let (plan, topic) = (self.context.plan, self.topic);
        let document = match decoded {
            Ok(document) => document,
            Err(outcome) => return self.report(outcome, 0),
        };
        if topic.is_some_and(|topic| shape::is_own_result(plan, topic, document.json)) {
            return self.report(Outcome::Ignored(Ignored::OwnResult), 0);
        }
        let mut captures = topic.into_iter().flat_map(|topic| plan.route.captures(topic)).peekable();
        if captures.peek().is_none() && plan.reading.unwind.is_empty() {
            return self.take_message(document);
        }
        let mut message = document.json.clone();
        captures.for_each(|(name, text)| message.set(name, Json::text(text)));
        decode::unwind(&mut message, &plan.reading.unwind, &mut |unwound| match unwound {
            Some(message) => self.take_message(Document::new(message)),
            None => self.report(Outcome::Ignored(Ignored::NoReading), document.json.breadth()),
        })
    }

    fn take_message(&mut self, message: Document<'_>) -> ControlFlow<()> {
        if message.text.is_none() {
            self.expansion_bytes += message.json.weight();
        }
        self.take_samples(message).unwrap_or_else(|rejection| self.report(rejection.into(), 0))
    }

    /// An error rejects the message as a whole.
    fn take_samples(&mut self, message: Document<'_>) -> Result<ControlFlow<()>, Rejection> {
        let reading = &self.context.plan.reading;
        match &reading.values {
            Values::One(path) => {
                let value = values::read_one(reading, path, message.json)?;
                let time = self.prepare(message)?;
                Ok(self.add(time, value))
            }
            Values::Many(selectors) => {
                let found = values::find_many(reading, selectors, message.json)?;
                let time = self.prepare(message)?;
                Ok(found.iter().try_for_each(|(field, found)| match values::number(reading, field, found) {
                    Ok(value) => {
                        self.scratch.key.set_field(field);
                        self.add(time, value)
                    }
                    Err(rejection) => self.report(rejection.into(), 0),
                }))
            }
        }
    }

    /// Reads what all of the message's samples share. Returns their time.
    fn prepare(&mut self, message: Document<'_>) -> Result<Timestamp, Rejection> {
        let plan = self.context.plan;
        source::read_key(&plan.reading.sources, message.json, &mut self.scratch.key)?;
        let mut sample_time = self.gateway_time;
        if let Some(own_time) = &plan.reading.time {
            let near = self.collector.newest_sample_time().unwrap_or(self.gateway_time);
            sample_time = time::read(own_time, &plan.output.zone, message.json, self.gateway_time, near)?;
        }
        last::describe(plan, message, &mut self.scratch.about);
        Ok(sample_time)
    }

    fn add(&mut self, time: Timestamp, value: f64) -> ControlFlow<()> {
        let sample = Sample { key: self.scratch.key.as_bytes(), time, value, about: &self.scratch.about };
        let bytes = (sample.key.len() + sample.about.len()) as u64;
        let outcome =
            self.collector.add(sample, &mut self.context).map_or_else(Outcome::Rejected, |()| Outcome::Accepted);
        self.report(outcome, bytes)
    }

    fn report(&mut self, outcome: Outcome, bytes: u64) -> ControlFlow<()> {
        self.context.report(outcome);
        self.expansion_bytes += OUTCOME_WEIGHT + bytes;
        if self.expansion_bytes <= MAX_EXPANSION_BYTES {
            return ControlFlow::Continue(());
        }
        self.context.report(Reason::TooManyValues.because("the rest of a payload that expands to over 256 MiB").into());
        ControlFlow::Break(())
    }
}
