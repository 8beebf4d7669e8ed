//! One `[[aggregate]]` at work: its plan, and the state that goes with it.

use std::io;

use super::{
    Loader, Saver, Sink,
    budget::Budget,
    collector::Collector,
    decode::{
        Decoder,
        sparkplug::{Births, Report},
    },
    intake::{Intake, Scratch},
    statistics::Calculator,
    window::Context,
};
use crate::{
    model::{
        message::Message,
        outcome::{Ignored, Outcome},
        template::DEFAULT_NAME,
        time::Timestamp,
    },
    plan::{self, Format},
};

/// How an aggregate stands.
pub struct Overview {
    /// The messages that this process has given it.
    pub received: u64,
    pub groups: u64,
    /// It is to group by a source, and no message has had one.
    pub lacks_sources: bool,
    /// On the gateway's clock.
    pub next_close: Option<Timestamp>,
}

pub struct Aggregate {
    pub plan: plan::Aggregate,
    pub collector: Collector,
    pub received: u64,
    /// The position in the plan.
    index: usize,
    producer: u64,
    calculator: Calculator,
    births: Births,
    scratch: Scratch,
}

impl Aggregate {
    pub fn new(index: usize, plan: plan::Aggregate, producer: u64) -> Self {
        let mut calculator = Calculator::new(&plan.calculation, &plan.reading.numbers);
        if plan.reading.format == Format::Mergeable {
            calculator.note_origins();
        }
        let collector = Collector::new(&plan, &calculator);
        Aggregate {
            plan,
            collector,
            received: 0,
            index,
            producer,
            calculator,
            births: Births::default(),
            scratch: Scratch::default(),
        }
    }

    pub fn takes(&self, message: &Message<'_>) -> bool {
        message.topic.is_none_or(|topic| self.plan.route.takes(topic))
    }

    pub fn handle_message(
        &mut self,
        message: Message<'_>,
        decoder: &Decoder<'_>,
        gateway_time: Timestamp,
        budget: &mut Budget,
        sink: &mut dyn Sink,
    ) {
        self.received += 1;
        let mut report = None;
        if self.plan.reading.format == Format::Sparkplug {
            let parsed = report.insert(decoder.bytes().and_then(|bytes| Report::parse(message.topic, bytes)));
            if let Ok(Err(outcome)) = parsed.as_ref().map(|parsed| self.births.learn(parsed, message.retained, budget))
            {
                sink.outcome(self.index, outcome);
            }
        }
        if message.retained && !self.plan.is_continuous() {
            return sink.outcome(self.index, Outcome::Ignored(Ignored::Retained));
        }
        let Aggregate { plan, collector, index, producer, calculator, births, scratch, .. } = self;
        let context = Context { plan, index: *index, producer: *producer, calculator, budget, sink };
        let mut intake = Intake { topic: message.topic, gateway_time, collector, scratch, context, expansion_bytes: 0 };
        let _ = match (report, plan.reading.format) {
            (Some(Ok(report)), _) => report.messages(births, &mut |decoded| intake.take(decoded)),
            (Some(Err(outcome)), _) => intake.take(Err(outcome)),
            (None, Format::Senml) => decoder.senml(gateway_time, &mut |decoded| intake.take(decoded)),
            (None, _) => decoder.json(&plan.reading, &mut |decoded| intake.take(decoded)),
        };
        collector.with_windows(|windows| windows.end_payload(budget));
    }

    pub fn overview(&self) -> Overview {
        let mut keys = self.collector.keys();
        let groups = keys.len() as u64;
        let is_grouped = !self.plan.reading.sources.paths().is_empty() && self.plan.pipeline.is_none();
        let lacks_sources =
            is_grouped && groups > 0 && keys.all(|key| key.name().split('/').all(|part| part == DEFAULT_NAME));
        Overview { received: self.received, groups, lacks_sources, next_close: self.collector.deadline() }
    }

    /// Runs `work` on the collector, which may publish.
    pub fn drive(
        &mut self,
        budget: &mut Budget,
        sink: &mut dyn Sink,
        work: impl FnOnce(&mut Collector, &mut Context<'_>),
    ) {
        work(
            &mut self.collector,
            &mut Context {
                plan: &self.plan,
                index: self.index,
                producer: self.producer,
                calculator: &self.calculator,
                budget,
                sink,
            },
        );
    }

    /// Takes over from the aggregates of an earlier plan.
    pub fn succeed(&mut self, earlier: &mut [Aggregate]) {
        // Even a changed or new aggregate gets the aliases, since the next birth may be months away.
        let sparkplug = earlier.iter().filter(|other| other.plan.reading.format == Format::Sparkplug);
        let donor = sparkplug.min_by_key(|other| other.plan.name != self.plan.name);
        if let Some(donor) = donor.filter(|_| self.plan.reading.format == Format::Sparkplug) {
            self.births = donor.births.clone();
        }
        self.received =
            earlier.iter().find(|other| other.plan.name == self.plan.name).map_or(0, |other| other.received);
        if let Some(unchanged) = earlier.iter_mut().find(|other| other.plan == self.plan) {
            std::mem::swap(&mut self.collector, &mut unchanged.collector);
        }
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        self.collector.weight() + self.births.weight()
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        self.collector.save(saver)?;
        if self.plan.reading.format == Format::Sparkplug { saver.put(&self.births) } else { Ok(()) }
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        self.collector.load(loader)?;
        if self.plan.reading.format == Format::Sparkplug {
            self.births = loader.take()?;
        }
        Ok(())
    }
}
