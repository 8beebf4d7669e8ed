//! Takes one payload through an aggregate: captures, `zip`, `unwind`, `pivot`, `carry`, `derive`, `match`, then a
//! sample for each value.

mod absence;
mod carried;
mod cue;
pub mod decode;
mod enrich;
mod pipeline;
mod reading;
mod record;
mod rollup;

use std::ops::ControlFlow;

pub use self::carried::Carried;
use self::{
    cue::Steering,
    decode::Document,
    reading::{source, time, values},
};
use super::{
    calculator::{Input, Inputs, Subject},
    context::{Context, Passed},
    group::{KeyBuffer, last},
    result::looks_like_result,
    unseen::Unseen,
    window::{Added, Collector, Content, Cue, Sample},
};
use crate::{
    expr::Function,
    model::{
        json::{Json, extended},
        message::Message,
        outcome::{Ignored, Outcome, Reason, Rejection},
        path::Path,
        time::Timestamp,
    },
    plan::{Aggregate, Format, Mode, Unwind, Values},
};

/// How many bytes the messages and samples of one payload may add up to. `unwind` and wildcards multiply a payload,
/// and without a limit one could hold up the service for hours.
const MAX_EXPANSION_BYTES: u64 = 256 * 1024 * 1024;
const OUTCOME_WEIGHT: u64 = 256;

/// `Break` calls off the rest of the payload.
type Flow = ControlFlow<()>;

/// What an aggregate knows of its messages beforehand, or notes about them.
pub struct Notes {
    pub unseen: Unseen,
    /// Whether a formula needs the sample's own time.
    asks_the_time: bool,
    has_captures: bool,
    steering: Option<Box<Steering>>,
}

impl Notes {
    pub fn new(plan: &Aggregate) -> Self {
        let mut named = plan.message_paths();
        // Messages with no `name` are one group, which may well be what is wanted.
        named.0.retain(|(setting, path)| (*setting, path.as_str()) != ("source_property", "name"));
        Notes {
            unseen: Unseen::new("message", named),
            asks_the_time: plan.reading.time.is_some() && plan.message_formulas().any(|it| it.calls(&Function::Now)),
            has_captures: plan.route.has_captures(),
            steering: plan.episodes().map(Steering::new).map(Box::new),
        }
    }
}

/// Reused from message to message. All aggregates share one, which so stays in the cache.
#[derive(Default)]
pub struct Scratch {
    key: KeyBuffer,
    about: Vec<u8>,
    record_key: KeyBuffer,
    /// Whether a part of the record that is being read was rejected.
    has_rejection: bool,
}

pub struct Intake<'a> {
    pub message: Message<'a>,
    /// The result of another aggregate that stands for the payload. Its time stands for the gateway's.
    pub passed: Option<Passed<'a>>,
    pub gateway_time: Timestamp,
    pub carried: &'a mut Option<Carried>,
    pub collector: &'a mut Collector,
    pub notes: &'a mut Notes,
    pub scratch: &'a mut Scratch,
    pub context: Context<'a>,
    pub expansion_bytes: u64,
    /// It is a retained message, which may start holds, and has been counted as ignored.
    pub is_old_news: bool,
    /// Some integers of the payload have become doubles.
    pub has_rounded: bool,
}

impl<'a> Intake<'a> {
    pub fn take(&mut self, decoded: Result<Document<'_>, Outcome>) -> Flow {
        let plan = self.context.plan;
        let mut document = match (decoded, &plan.mode) {
            (Ok(document), _) => document,
            (Err(Outcome::Ignored(Ignored::Empty)), Mode::Continuous(continuous)) => {
                return self.take_empty(continuous);
            }
            (Err(outcome), _) => {
                if outcome == Outcome::Ignored(Ignored::Empty) && self.may_end_holds() {
                    self.end_empty();
                }
                return self.report(outcome, 0);
            }
        };
        if plan.output.may_return && self.is_forgotten_result(document.json) {
            return self.report(Outcome::Ignored(Ignored::OwnResult), 0);
        }
        let mut changed = None;
        if plan.reading.decoding.is_extended && document.json.has_any(&extended::is_form) {
            let json = changed.insert(document.json.clone());
            if let Err(problem) = extended::read_within(json) {
                return self.report(Reason::Unreadable.because(problem).into(), json.weight());
            }
            if plan.pipeline.is_none() {
                json.spell_dates(&plan.output.zone);
            }
        }
        if let Some(topic) = self.captured_topic() {
            for (name, text) in plan.route.captures(topic) {
                changed.get_or_insert_with(|| document.json.clone()).set(name, Json::text(text));
            }
        }
        document = changed.as_ref().map_or(document, |json| Document { json, text: None, ..document });
        if document.is_void {
            if self.may_end_holds() {
                self.end_metric(document);
            }
            return self.spend(0);
        }
        if !plan.reading.zip.is_empty() || !plan.reading.unwind.is_empty() {
            self.notes.unseen.observe(document.json);
        }
        match &plan.mode {
            Mode::Continuous(continuous) => self.take_records(continuous, document),
            _ => self.split(document, (&plan.reading.zip, &plan.reading.unwind), &mut Self::take_message),
        }
    }

    fn may_end_holds(&self) -> bool {
        (self.context.calculator.has_holds() || self.carried.is_some()) && !self.is_old_news
    }

    /// `None` if nothing is taken from it.
    fn captured_topic(&self) -> Option<&'a str> {
        self.message.topic.filter(|_| self.notes.has_captures)
    }

    /// What the topic gives, as an object.
    fn captures(&self) -> Json<'a> {
        let captures = self.captured_topic().into_iter().flat_map(|topic| self.context.plan.route.captures(topic));
        Json::Object(captures.map(|(name, text)| (name.into(), Json::text(text))).collect())
    }

    /// Whether it looks like one of the aggregate's own results, and is too old to be remembered as one.
    fn is_forgotten_result(&self, message: &Json<'_>) -> bool {
        let until = if self.message.retained { Some(Timestamp::MAX) } else { self.context.echoes.forgotten_until() };
        let looks =
            |(until, topic)| looks_like_result(self.context.plan, topic, message).is_some_and(|time| time <= until);
        until.zip(self.message.topic).is_some_and(looks)
    }

    /// By `zip`, and then by `unwind`.
    fn split(
        &mut self,
        document: Document<'_>,
        (zipped, steps): (&[Path], &[Unwind]),
        each: &mut dyn FnMut(&mut Self, Document<'_>) -> Flow,
    ) -> Flow {
        if zipped.is_empty() {
            return self.unwind(document, steps, each);
        }
        decode::zip(document.json, zipped, &mut |message| match message {
            Ok(message) => self.unwind(Document::new(message), steps, each),
            Err(outcome) => self.report(outcome, 0),
        })
    }

    fn unwind(
        &mut self,
        document: Document<'_>,
        steps: &[Unwind],
        each: &mut dyn FnMut(&mut Self, Document<'_>) -> Flow,
    ) -> Flow {
        if steps.is_empty() {
            return each(self, document);
        }
        let topic = self.captured_topic().filter(|_| steps.iter().any(|step| step.path.is_none()));
        let captures = topic.into_iter().flat_map(|topic| self.context.plan.route.captures(topic));
        let captures: Vec<_> = captures.map(|(name, _)| name).collect();
        decode::unwind(&mut document.json.clone(), steps, &captures, &mut |unwound| match unwound {
            Some(message) => each(self, Document::new(message)),
            None => self.report(Outcome::Ignored(Ignored::NoReading), document.json.breadth()),
        })
    }

    fn take_message(&mut self, message: Document<'_>) -> Flow {
        if self.context.plan.reading.gains() == 0 {
            self.notes.unseen.observe(message.json);
            return self.take_complete(message);
        }
        match &mut self.enriched(message) {
            Ok(json) => {
                // If each has made a new property, then none has changed an old one.
                let gained =
                    json.entries().and_then(|all| all.get(message.json.breadth() as usize..)).unwrap_or_default();
                let is_added = gained.len() == self.context.plan.reading.gains() && last::can_append(gained);
                let text = message.text.filter(|_| is_added).map(|(text, _)| (text, gained.len()));
                let flow = self.take_complete(Document { json, text, ..message });
                json.discard();
                flow
            }
            Err(rejection) => self.report(rejection.clone().into(), message.json.weight()),
        }
    }

    fn take_complete(&mut self, message: Document<'_>) -> Flow {
        let plan = self.context.plan;
        if message.text.is_none() {
            self.expansion_bytes += message.json.weight();
        }
        let taken = match (&plan.filter, &plan.pipeline) {
            (Some(filter), _) if !self.holds(filter, message.json) => Ok(self.report(Outcome::Filtered, 0)),
            (_, Some(pipeline)) => self.take_into_pipeline(pipeline, message.json),
            (_, None) if plan.reading.format == Format::Mergeable => self.take_result(message.json),
            (_, None) => {
                let taken = self.take_samples(message);
                if self.may_end_holds() {
                    self.end_absent(message);
                }
                taken
            }
        };
        taken.unwrap_or_else(|rejection| self.report(rejection.into(), 0))
    }

    /// An error rejects the message as a whole.
    fn take_samples(&mut self, message: Document<'_>) -> Result<Flow, Rejection> {
        let reading = &self.context.plan.reading;
        match &reading.values {
            Values::Message => self.prepare(message).map(|subject| self.add(subject)),
            // Such as the average of an empty window.
            Values::One(path) if self.passed.is_some() && path.get(message.json) == Some(&Json::Null) => {
                Ok(self.report(Outcome::Ignored(Ignored::NoReading), 0))
            }
            Values::One(path) if self.only_steers(path, message.json) => {
                self.prepare(message).map(|subject| self.add_inputs(subject, &self.context.calculator.no_inputs()))
            }
            Values::One(path) => {
                let value = values::read_one(reading, path, message.json)?;
                self.prepare(message).map(|subject| self.add(Subject { value, ..subject }))
            }
            Values::Many(selectors) => {
                let found = values::find_many(reading, selectors, message.json)?;
                let subject = self.prepare(message)?;
                Ok(found.iter().try_for_each(|(field, found)| match values::number(reading, field, found) {
                    Ok(value) => {
                        self.scratch.key.set_field(field);
                        self.add(Subject { value, ..subject })
                    }
                    Err(rejection) => self.report(rejection.into(), 0),
                }))
            }
        }
    }

    /// Whether it lacks the value at `path`, and still has something that starts or ends episodes.
    fn only_steers(&self, path: &Path, message: &Json<'_>) -> bool {
        self.notes.steering.as_ref().is_some_and(|it| path.get(message).is_none() && it.is_concerned_by(message))
    }

    /// Reads what all of the message's samples share.
    fn prepare<'m>(&mut self, message: Document<'m>) -> Result<Subject<'m>, Rejection> {
        let plan = self.context.plan;
        source::read_key(&plan.reading.sources, message.json, &mut self.scratch.key)?;
        if plan.output.nest.is_some() && source::lacks_elements(&plan.reading, message.json) {
            self.scratch.key.mark_as_lineless();
        }
        let time = self.sample_time(message.json)?;
        let sources = source::tuple(&plan.reading.sources, message.json);
        last::describe(sources, &plan.output.keep, message.json, message.text, &mut self.scratch.about);
        Ok(Subject { time, ..Subject::message(message.json) })
    }

    fn sample_time(&self, message: &Json<'_>) -> Result<Timestamp, Rejection> {
        let plan = self.context.plan;
        let own_time = plan.reading.time.as_ref().filter(|_| !self.is_old_news && self.passed.is_none());
        let Some(own_time) = own_time else { return Ok(self.gateway_time) };
        time::read(own_time, &plan.output.zone, message, self.gateway_time, self.collector.clock())
    }

    /// Adds a sample to the group that the scratch space names.
    fn add(&mut self, subject: Subject<'_>) -> Flow {
        // Samples stay in order of arrival in a window that outlasts a step back.
        let is_partial = self.passed.is_some_and(|passed| passed.is_partial);
        let in_order = Subject { time: subject.time + self.collector.clock().lead, is_partial, ..subject };
        let mut inputs = Inputs::new();
        match self.context.calculator.read_inputs(in_order, &mut inputs) {
            Ok(()) => self.add_inputs(subject, &inputs),
            Err(rejection) => self.report(rejection.into(), 0),
        }
    }

    fn add_inputs(&mut self, subject: Subject<'_>, inputs: &[Input<'_>]) -> Flow {
        let (Scratch { key, about, .. }, steering) = (&*self.scratch, &self.notes.steering);
        let cue = steering.as_ref().map_or(Cue::default(), |it| it.cue(subject, &self.context.calculator.conventions));
        let (content, origin) = (Content::Inputs(inputs), self.passed.map_or(0, |passed| passed.origin));
        let sample = Sample {
            key: key.as_bytes(),
            time: subject.time,
            content,
            about,
            origin,
            cue,
            is_doubtful: self.message.is_doubtful,
        };
        let bytes = (sample.key.len() + sample.about.len()) as u64;
        if self.is_old_news {
            if let Some(window) = self.collector.holding() {
                // It has been counted, whatever becomes of it.
                let _ = window.start_holds((sample.key, sample.about), inputs, &mut self.context);
            }
            return self.spend(bytes);
        }
        match self.collector.add(sample, &mut self.context) {
            Ok(Added::Counted) => self.report(Outcome::Accepted, bytes),
            Ok(Added::Repeat) => self.report(Outcome::Ignored(Ignored::RepeatedSample), bytes),
            // These are held until the record is complete, so they are counted at a higher rate.
            Ok(Added::Staged(weight)) => self.spend(8 * (bytes + weight)),
            Err(rejection) => self.report(rejection.into(), bytes),
        }
    }

    fn report(&mut self, outcome: Outcome, bytes: u64) -> Flow {
        self.scratch.has_rejection |= matches!(outcome, Outcome::Rejected(_));
        if !self.is_old_news {
            self.context.report(outcome);
        }
        self.spend(bytes)
    }

    fn spend(&mut self, bytes: u64) -> Flow {
        self.expansion_bytes += OUTCOME_WEIGHT + bytes;
        if self.expansion_bytes <= MAX_EXPANSION_BYTES {
            return ControlFlow::Continue(());
        }
        self.context.report(Reason::TooManyValues.because("the rest of a payload that expands to over 256 MiB").into());
        ControlFlow::Break(())
    }
}
