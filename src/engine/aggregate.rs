//! One `[[aggregate]]` at work: takes its messages through reading and grouping into windows or batches.

use std::io;

use super::{
    Loader, Saver, Sink,
    budget::Budget,
    decode::{Decoded, Document},
    group::{KeyBuffer, Limits},
    last,
    sample::{self, Sample},
    shape,
    statistics::Calculator,
    window::{Batches, Context, TimeWindows},
};
use crate::{
    model::{
        message::Message,
        outcome::{Ignored, Outcome, Rejection},
        time::Timestamp,
    },
    plan::{self, Mode},
};

enum Collector {
    Time(TimeWindows),
    Count(Batches),
}

pub struct Aggregate {
    pub plan: plan::Aggregate,
    /// The position in the plan.
    index: usize,
    calculator: Calculator,
    collector: Collector,
    gateway_time: Timestamp,
    key: KeyBuffer,
    about: Vec<u8>,
}

impl Aggregate {
    pub fn new((index, plan): (usize, plan::Aggregate)) -> Self {
        let calculator = Calculator::new(&plan.statistics);
        let limits = Limits {
            max_groups: plan.max_groups,
            forget_after: plan.forget_after,
            reserved_bytes: calculator.cell_weight(),
        };
        let collector = match &plan.mode {
            Mode::Time(windows) => Collector::Time(TimeWindows::new(windows.clone(), limits)),
            Mode::Count(size) => Collector::Count(Batches::new(*size, limits)),
        };
        Aggregate { plan, index, calculator, collector, gateway_time: 0, key: KeyBuffer::default(), about: Vec::new() }
    }

    pub fn takes(&self, message: &Message<'_>) -> bool {
        message.topic.is_none_or(|topic| self.plan.route.takes(topic))
    }

    pub fn handle_message<'c, 'a: 'c>(
        &mut self,
        message: Message<'a>,
        decode: impl FnOnce() -> &'c Decoded<'a>,
        budget: &mut Budget,
        sink: &mut dyn Sink,
    ) {
        let is_own = |document: &Document<'_>| {
            message.topic.is_some_and(|topic| shape::is_own_result(&self.plan, topic, &document.json))
        };
        let outcome = match (!message.retained).then(decode) {
            None => Outcome::Ignored(Ignored::Retained),
            Some(Ok(None)) => Outcome::Ignored(Ignored::Empty),
            Some(Ok(Some(document))) if is_own(document) => Outcome::Ignored(Ignored::OwnResult),
            Some(Ok(Some(document))) => {
                self.add(document, budget, sink).map_or_else(Outcome::Rejected, |()| Outcome::Accepted)
            }
            Some(Err(rejection)) => Outcome::Rejected(rejection.clone()),
        };
        sink.outcome(self.index, outcome);
    }

    fn add(&mut self, document: &Document<'_>, budget: &mut Budget, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let value = sample::read_value(&self.plan.reading, &document.json)?;
        sample::read_key(&self.plan.reading, &document.json, &mut self.key)?;
        last::describe(&self.plan.output.keep, document, &mut self.about);
        let sample = Sample { key: self.key.as_bytes(), time: self.gateway_time, value, about: &self.about };
        let context = Context { plan: &self.plan, calculator: &self.calculator, budget, sink };
        match &mut self.collector {
            Collector::Time(windows) => windows.add(sample, context),
            Collector::Count(batches) => batches.add(sample, context),
        }
    }

    pub fn run_to(&mut self, time: Timestamp) {
        self.gateway_time = time;
        self.with_windows(|windows| windows.timeline.run_to(time));
    }

    pub fn listen(&mut self) {
        self.with_windows(|windows| windows.timeline.listen());
    }

    pub fn stop_listening(&mut self) {
        self.with_windows(|windows| windows.timeline.stop_listening());
    }

    pub fn assume_listening(&mut self) {
        self.with_windows(|windows| windows.timeline.assume_listening());
    }

    pub fn resume(&mut self, from: Timestamp, to: Timestamp) {
        self.with_windows(|windows| windows.timeline.skip(from, to));
    }

    /// Makes the open windows due, because the clock is about to step.
    pub fn begin_step(&mut self, _to: Timestamp) {
        self.with_windows(TimeWindows::cut_short);
    }

    pub fn end_step(&mut self, from: Timestamp, to: Timestamp) {
        match &mut self.collector {
            Collector::Time(windows) => windows.restart(from, to),
            Collector::Count(batches) => batches.groups.shift_time(to - from),
        }
    }

    /// Gives up all that it holds, marked partial: batches now, and windows as they fall due.
    pub fn retire(&mut self, budget: &mut Budget, sink: &mut dyn Sink) {
        match &mut self.collector {
            Collector::Time(windows) => windows.cut_short(),
            Collector::Count(batches) => {
                batches.cut_short(Context { plan: &self.plan, calculator: &self.calculator, budget, sink })
            }
        }
    }

    pub fn take_state(&mut self, other: &mut Aggregate) {
        std::mem::swap(&mut self.collector, &mut other.collector);
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        match &self.collector {
            Collector::Time(windows) => windows.weight(),
            Collector::Count(batches) => batches.weight(),
        }
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        match &self.collector {
            Collector::Time(windows) => windows.save(saver),
            Collector::Count(batches) => batches.groups.save(saver),
        }
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        match &mut self.collector {
            Collector::Time(windows) => windows.load(loader),
            Collector::Count(batches) => batches.groups.load(loader),
        }
    }

    pub fn end_input(&mut self) {
        self.with_windows(TimeWindows::end_input);
    }

    /// The gateway's time at which the next window closes.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.windows()?.next_end()
    }

    /// The end of the next window, if it is to close now.
    pub fn due_end(&self) -> Option<Timestamp> {
        self.windows()?.due_end()
    }

    pub fn close_next(&mut self, budget: &mut Budget, sink: &mut dyn Sink) {
        if let Collector::Time(windows) = &mut self.collector {
            windows.close_next(Context { plan: &self.plan, calculator: &self.calculator, budget, sink });
        }
    }

    pub fn forget_silent(&mut self, budget: &mut Budget, sink: &mut dyn Sink) {
        match &mut self.collector {
            Collector::Time(windows) => windows.forget_silent(budget),
            Collector::Count(batches) => match batches.forget_silent(self.gateway_time, budget) {
                0 => {}
                samples => sink.outcome(self.index, Outcome::Forgotten(samples)),
            },
        }
    }

    pub fn unfinished_samples(&self) -> u64 {
        match &self.collector {
            Collector::Time(_) => 0,
            Collector::Count(batches) => batches.unfinished_samples(),
        }
    }

    fn windows(&self) -> Option<&TimeWindows> {
        if let Collector::Time(windows) = &self.collector { Some(windows) } else { None }
    }

    fn with_windows(&mut self, change: impl FnOnce(&mut TimeWindows)) {
        if let Collector::Time(windows) = &mut self.collector {
            change(windows);
        }
    }
}
