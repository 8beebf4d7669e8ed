//! The engine: messages and time go in, results come out.
//!
//! It reads no clock, file or socket, and no output depends on hash order, so the same inputs always give the same
//! bytes. The service, `replay`, crash recovery and the tests all drive it in the same way: call [`Engine::handle`]
//! for each input, and with [`Input::Timeout`] whenever [`Engine::is_due`] says so. Results go straight to a [`Sink`],
//! so that a close of any size needs no buffer here.

mod aggregate;
mod budget;
mod clock;
mod collector;
mod continuous;
mod decode;
mod group;
mod intake;
mod key;
mod last;
mod merge_state;
mod query;
mod sample;
mod shape;
mod snapshot;
mod statistics;
#[cfg(test)]
pub mod tests;
mod window;

use std::{cell::OnceCell, io};

use self::{
    aggregate::Aggregate,
    budget::Budget,
    clock::{Clock, Tick},
    collector::Collector,
    decode::Decoder,
    window::TimeWindows,
};
pub use self::{
    aggregate::Overview,
    decode::read_payload,
    shape::is_own_result,
    snapshot::{Loader, Saver},
};
use crate::{
    model::{
        message::{Input, Message, Payload, Publication},
        outcome::Outcome,
        time::{Millis, Now, Timestamp},
    },
    plan::Plan,
};

/// Takes what the engine gives, in order.
pub trait Sink {
    fn result(&mut self, result: Publication<'_>);

    /// `aggregate` is a position in the plan.
    fn outcome(&mut self, aggregate: usize, outcome: Outcome);
}

pub struct Engine {
    aggregates: Vec<Aggregate>,
    clock: Clock,
    budget: Budget,
    max_payload_bytes: u64,
    producer: u64,
}

impl Engine {
    /// An engine for the service. It is not listening until it is told so, and marks what it missed as `partial`.
    /// `producer` must differ from that of every other engine whose results may be merged with this one's.
    pub fn new(plan: &Plan, producer: u64) -> Self {
        Engine {
            producer,
            aggregates: plan
                .aggregates
                .iter()
                .cloned()
                .enumerate()
                .map(|(index, plan)| Aggregate::new(index, plan, producer))
                .collect(),
            clock: Clock::default(),
            budget: Budget::new(plan.max_memory_bytes),
            max_payload_bytes: plan.max_payload_bytes,
        }
    }

    /// An engine that has always been listening.
    pub fn for_replay(plan: &Plan, producer: u64) -> Self {
        let mut engine = Engine::new(plan, producer);
        engine.each_in_time_mode(|windows| windows.timeline.assume_listening());
        engine
    }

    pub fn handle(&mut self, now: Now, input: Input<'_>, sink: &mut dyn Sink) {
        match self.clock.advance(now, input == Input::Started) {
            Tick::Ran => {}
            Tick::Resumed { from, to } => {
                self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.skip(from, to))
            }
            Tick::Stepped { from, to } => {
                self.run_to(from, sink);
                self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.begin_step());
                self.close_due(sink);
                self.aggregates
                    .iter_mut()
                    .for_each(|aggregate| aggregate.collector.end_step(from, to, &mut self.budget));
            }
        }
        self.run_to(self.clock.time(), sink);
        match input {
            Input::Message(message) => self.handle_message(message, sink),
            Input::Listening { resumed } => self.each_in_time_mode(|windows| windows.timeline.listen(resumed)),
            Input::Disconnected | Input::Started => self.each_in_time_mode(|windows| windows.timeline.stop_listening()),
            Input::Timeout => {}
        }
        if input == Input::Started {
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.received = 0);
        }
    }

    /// How long after `now` a timeout has work to do.
    pub fn time_until_due(&self, now: Now) -> Option<Millis> {
        let deadline = self.aggregates.iter().filter_map(|aggregate| aggregate.collector.deadline()).min()?;
        Some((deadline - now.wall).max(0))
    }

    /// Whether a timeout has work to do: a window has ended, or the clock has stepped.
    pub fn is_due(&self, now: Now) -> bool {
        self.time_until_due(now) == Some(0) || self.clock_step(now).is_some()
    }

    /// How far the wall clock has stepped since the last input, if it has.
    pub fn clock_step(&self, now: Now) -> Option<Millis> {
        self.clock.step(now)
    }

    /// `message` without what no aggregate would read, or `None` if none takes it. Both have the same effect.
    pub fn needed_part<'a>(&self, message: Message<'a>) -> Option<Message<'a>> {
        let mut takers = self.aggregates.iter().filter(|aggregate| aggregate.takes(&message)).peekable();
        takers.peek()?;
        let payload = match message.payload {
            _ if message.retained && !takers.any(|aggregate| aggregate.plan.reads_retained()) => Payload::Bytes(&[]),
            Payload::Bytes(bytes) if bytes.len() as u64 > self.max_payload_bytes => {
                Payload::TooLarge(bytes.len() as u64)
            }
            payload => payload,
        };
        Some(Message { payload, ..message })
    }

    /// Goes on under another plan. Aggregates that are in both keep their state. The others first publish what they
    /// hold, marked partial; their names are returned.
    pub fn adopt(&mut self, plan: &Plan, sink: &mut dyn Sink) -> Vec<String> {
        let mut retired = Vec::new();
        for aggregate in self.aggregates.iter_mut().filter(|aggregate| !plan.aggregates.contains(&aggregate.plan)) {
            aggregate.drive(&mut self.budget, sink, |collector, context| collector.close_early(true, context));
            retired.push(aggregate.plan.name.clone());
        }
        self.close_due(sink);
        let mut next = Engine { clock: self.clock, ..Engine::new(plan, self.producer) };
        for aggregate in &mut next.aggregates {
            aggregate.collector.run_to(self.clock.time());
            aggregate.succeed(&mut self.aggregates);
            next.budget.charge(aggregate.weight());
        }
        *self = next;
        retired
    }

    /// Drops, unpublished, all that a process which went on from this state until `wall` may have published.
    pub fn discard_until(&mut self, wall: Timestamp) {
        struct Discard;
        impl Sink for Discard {
            fn result(&mut self, _: Publication<'_>) {}
            fn outcome(&mut self, _: usize, _: Outcome) {}
        }
        for aggregate in &mut self.aggregates {
            aggregate.drive(&mut self.budget, &mut Discard, |collector, context| match collector {
                Collector::Time(windows) => windows.timeline.assume_ran_until(wall),
                Collector::Count(batches) => batches.cut_short(context),
                Collector::Continuous(_) => {}
            });
        }
        self.handle(Now::steady(wall), Input::Started, &mut Discard);
    }

    /// The aggregates' names, in the plan's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.aggregates.iter().map(|aggregate| aggregate.plan.name.as_str())
    }

    /// In the plan's order.
    pub fn overviews(&self) -> impl Iterator<Item = Overview> {
        self.aggregates.iter().map(Aggregate::overview)
    }

    /// What counts against `max_memory`.
    pub fn used_bytes(&self) -> u64 {
        self.budget.used_bytes()
    }

    pub fn save_clock(&self, saver: &mut impl Saver) -> io::Result<()> {
        saver.put(&self.clock)
    }

    pub fn save_aggregate(&self, index: usize, saver: &mut impl Saver) -> io::Result<()> {
        self.aggregates[index].save(saver)
    }

    pub fn load_clock(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        self.clock = loader.take()?;
        Ok(())
    }

    /// For a new engine with the plan that the state was saved under. After an error the aggregate is still empty.
    pub fn load_aggregate(&mut self, index: usize, loader: &mut impl Loader) -> io::Result<()> {
        let mut aggregate = Aggregate::new(index, self.aggregates[index].plan.clone(), self.producer);
        aggregate.load(loader)?;
        self.budget.charge(aggregate.weight());
        self.aggregates[index] = aggregate;
        Ok(())
    }

    /// The input has ended: closes every time window that has begun or holds a sample. Returns the number of samples
    /// left in unfinished count batches.
    pub fn finish(mut self, sink: &mut dyn Sink) -> u64 {
        for aggregate in &mut self.aggregates {
            aggregate.drive(&mut self.budget, sink, |collector, context| collector.close_early(false, context));
        }
        self.close_due(sink);
        self.aggregates.iter().map(|aggregate| aggregate.collector.unfinished_samples()).sum()
    }

    fn handle_message(&mut self, message: Message<'_>, sink: &mut dyn Sink) {
        let repaired = OnceCell::new();
        let decoder = Decoder::new(message.payload, self.max_payload_bytes, &repaired);
        for aggregate in self.aggregates.iter_mut().filter(|aggregate| aggregate.takes(&message)) {
            aggregate.handle_message(message, &decoder, self.clock.time(), &mut self.budget, sink);
        }
        // A sample's own time may have moved its aggregate's clock.
        self.close_due(sink);
    }

    fn run_to(&mut self, time: Timestamp, sink: &mut dyn Sink) {
        self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.run_to(time));
        self.close_due(sink);
    }

    /// Earlier ends come first, and then aggregates in the plan's order.
    fn close_due(&mut self, sink: &mut dyn Sink) {
        let due = |(index, aggregate): (usize, &Aggregate)| Some((aggregate.collector.due_end()?, index));
        while let Some((_, index)) = self.aggregates.iter().enumerate().filter_map(due).min() {
            self.aggregates[index].drive(&mut self.budget, sink, Collector::close_next);
        }
        for (index, aggregate) in self.aggregates.iter_mut().enumerate() {
            match aggregate.collector.forget_silent(&mut self.budget) {
                0 => {}
                samples => sink.outcome(index, Outcome::Forgotten(samples)),
            }
        }
    }

    fn each_in_time_mode(&mut self, change: impl Fn(&mut TimeWindows)) {
        self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.with_windows(&change));
    }
}
