//! The engine: messages and time go in, results come out.
//!
//! It reads no clock, file or socket, and no output depends on hash order, so the same inputs always give the same
//! bytes. The service, `replay`, crash recovery and the tests all drive it in the same way: call [`Engine::handle`]
//! for each input, and with [`Input::Timeout`] whenever [`Engine::is_due`] says so. Results go straight to a [`Sink`],
//! so that a close of any size needs no buffer here.
//!
//! A message costs nothing in aggregates that do not take it. Each is told the time only when it gets a message or has
//! work to do, and must come to the same state however many times it is told in between.

mod agenda;
mod aggregate;
mod budget;
mod calculator;
mod chains;
mod clock;
mod context;
mod echoes;
mod editing;
mod forecast;
mod group;
mod intake;
mod outgoing;
mod query;
mod result;
mod router;
mod sink;
#[cfg(test)]
pub mod tests;
mod unseen;
mod window;

use std::{cell::OnceCell, io};

use self::{
    agenda::Agenda,
    aggregate::{Aggregate, Outlets},
    budget::Budget,
    chains::Chains,
    clock::{Clock, Tick},
    forecast::Forecast,
    intake::{Scratch, decode::Decoder},
    router::{Router, Takers},
    window::{Closing, Collector, Event},
};
pub use self::{aggregate::Overview, intake::decode::read_payload, result::looks_like_result, sink::Sink};
use crate::{
    model::{
        message::{Finding, Input, Message, Payload},
        outcome::Outcome,
        time::{Millis, Now, Timestamp},
        topic::Filter,
    },
    plan::{self, Plan},
    snapshot::{self, Loader, Saver, Stored},
};

pub struct Engine {
    aggregates: Vec<Aggregate>,
    router: Router,
    chains: Chains,
    scratch: Scratch,
    forecast: Forecast,
    /// When each aggregate needs a timeout, and when it needs to know the time, which may be sooner.
    deadlines: Agenda,
    reviews: Agenda,
    /// The end of each aggregate's next window, while that is to close.
    closing: Agenda,
    clock: Clock,
    budget: Budget,
    max_payload_bytes: u64,
    producer: u64,
    /// For a journal of format 4 or earlier, whose writer has published the windows that were open at a step.
    pub steps_cut_windows: bool,
}

impl Engine {
    /// An engine for the service. It is not listening until it is told so, and marks what it missed as `partial`.
    /// `producer` must differ from that of every other engine whose results may be merged with this one's.
    pub fn new(plan: &Plan, producer: u64) -> Self {
        let (aggregates, agenda) = (plan.aggregates.iter().cloned().enumerate(), || Agenda::new(plan.aggregates.len()));
        Engine {
            aggregates: aggregates.map(|(index, plan)| Aggregate::new(index, plan, producer)).collect(),
            router: Router::new(plan),
            chains: Chains::new(plan),
            scratch: Scratch::default(),
            forecast: Forecast::new(plan.aggregates.len()),
            deadlines: agenda(),
            reviews: agenda(),
            closing: agenda(),
            clock: Clock::default(),
            budget: Budget::new(plan.max_memory_bytes),
            max_payload_bytes: plan.max_payload_bytes,
            producer,
            steps_cut_windows: false,
        }
    }

    /// An engine that has always been listening.
    pub fn for_replay(plan: &Plan, producer: u64) -> Self {
        let mut engine = Engine::new(plan, producer);
        engine.aggregates.iter_mut().for_each(|aggregate| aggregate.echoes.goes_by_looks = true);
        engine.tell_all(Event::AlwaysListening, &mut Discard);
        engine
    }

    pub fn handle(&mut self, now: Now, input: Input<'_>, sink: &mut dyn Sink) {
        let had_begun = self.clock.has_begun();
        let Tick { step, downtime } = self.clock.advance(now, matches!(input, Input::Started));
        if let Some((from, to)) = step {
            self.run_all_to(from, sink);
            self.tell_all(Event::Step { from, to, cuts: self.steps_cut_windows }, sink);
        }
        if let Some((from, to)) = downtime {
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.run_to(from));
            self.tell_all(Event::Downtime { from, to }, sink);
        }
        if !had_begun || step.is_some() || !matches!(input, Input::Message(_)) {
            self.run_all_to(self.clock.time(), sink);
        }
        match input {
            Input::Message(message) => return self.handle_message(message, sink),
            Input::Timeout => return,
            Input::Listening { resumed } => self.tell_all(Event::Listening { resumed }, sink),
            Input::Disconnected | Input::Started => self.tell_all(Event::Deaf, sink),
            Input::Doubt(filter) => {
                let filter = Filter::parse(filter).unwrap_or_else(|_| Filter::everything());
                for index in 0..self.aggregates.len() {
                    if self.aggregates[index].plan.route.filters().any(|own| own.overlaps(&filter)) {
                        self.work(index, sink, |aggregate, outlets| aggregate.notice(Event::Doubt, outlets));
                    }
                }
            }
        }
        if input == (Input::Listening { resumed: false }) {
            for Aggregate { plan, outgoing, .. } in &self.aggregates {
                outgoing.sensors.iter().for_each(|sensors| sensors.announce_all(plan, self.clock.time(), sink));
            }
        }
        if input == Input::Started {
            self.aggregates.iter_mut().for_each(|aggregate| aggregate.received = 0);
        }
        (0..self.aggregates.len()).for_each(|index| self.schedule(index));
    }

    /// How long after `now` a timeout has work to do.
    pub fn time_until_due(&self, now: Now) -> Option<Millis> {
        self.deadlines.first().map(|(deadline, _)| (deadline - now.wall).max(0))
    }

    /// Whether a step of the clock could bring a deadline nearer. It cannot where only silence is measured.
    pub fn depends_on_clock(&self) -> bool {
        self.deadlines.iter().any(|(_, index)| self.aggregates[index].plan.mode.has_schedule())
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
    pub fn needed_part<'a>(&mut self, message: Message<'a>) -> Option<Message<'a>> {
        let takers = Some(self.router.takers(message.topic)).filter(|takers| !takers.is_empty())?;
        let reads_retained = |&index: &usize| self.aggregates[index].plan.reads_retained();
        let payload = match message.payload {
            _ if message.retained && !takers.iter().any(reads_retained) => Payload::Bytes(&[]),
            Payload::Bytes(bytes) if bytes.len() as u64 > self.max_payload_bytes => {
                Payload::TooLarge(bytes.len() as u64)
            }
            payload => payload,
        };
        Some(Message { payload, ..message })
    }

    /// Drops, unpublished, all that a process which went on from this state until `wall` may have published.
    pub fn discard_until(&mut self, wall: Timestamp) {
        self.tell_all(Event::RanUnrecorded { until: wall }, &mut Discard);
        self.handle(Now::steady(wall), Input::Started, &mut Discard);
    }

    /// In the plan's order.
    pub fn plans(&self) -> impl ExactSizeIterator<Item = &plan::Aggregate> {
        self.aggregates.iter().map(|aggregate| &aggregate.plan)
    }

    /// In the plan's order.
    pub fn overviews(&self) -> impl Iterator<Item = Overview> {
        self.aggregates.iter().enumerate().map(move |(index, aggregate)| aggregate.overview(self.deadline(index)))
    }

    /// What counts against `max_memory`.
    pub fn used_bytes(&self) -> u64 {
        self.budget.used_bytes()
    }

    pub fn stored_limits(&self) -> snapshot::Limits {
        snapshot::Limits { max_payload_bytes: self.max_payload_bytes, max_memory_bytes: self.budget.limit() }
    }

    pub fn stored_clock(&self) -> snapshot::Clock {
        self.clock.store()
    }

    pub fn restore_clock(&mut self, clock: snapshot::Clock) -> io::Result<()> {
        self.clock = Clock::restore(clock)?;
        // An aggregate whose section is lost begins here.
        self.run_all_to(self.clock.time(), &mut Discard);
        Ok(())
    }

    pub fn save_aggregate(&self, index: usize, saver: &mut dyn Saver) -> io::Result<()> {
        self.aggregates[index].save(saver)
    }

    /// For a new engine with the plan that the state was saved under. After an error the aggregate is still empty.
    pub fn load_aggregate(&mut self, index: usize, loader: &mut dyn Loader) -> io::Result<()> {
        self.aggregates[index] = Aggregate::load(index, self.aggregates[index].plan.clone(), self.producer, loader)?;
        self.budget.charge(self.aggregates[index].weight());
        self.schedule(index);
        Ok(())
    }

    /// The input has ended: closes every time window that has begun or holds a sample. Returns the number of samples
    /// left in unfinished count batches.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> u64 {
        self.run_all_to(self.clock.time(), sink);
        (0..self.aggregates.len()).for_each(|index| self.close_early(index, Closing::AtEnd, sink));
        self.run_all_to(self.clock.time(), sink);
        // The last results of a source may have opened further windows.
        for index in self.readers() {
            self.close_early(index, Closing::AtEnd, sink);
            self.run_all_to(self.clock.time(), sink);
        }
        self.aggregates.iter().map(|aggregate| aggregate.collector.unfinished_samples()).sum()
    }

    fn handle_message(&mut self, message: Message<'_>, sink: &mut dyn Sink) {
        let time = self.clock.time();
        if self.reviews.first().is_some_and(|(review, _)| review <= time) {
            let mut due: Takers =
                self.reviews.iter().take_while(|(review, _)| *review <= time).map(|due| due.1).collect();
            self.chains.complete(&mut due);
            due.iter().for_each(|&index| self.aggregates[index].collector.run_to(time));
            self.close_due(&due, sink);
        }
        let (mut takers, repaired) = (Takers::from_slice(self.router.takers(message.topic)), OnceCell::new());
        let mut decoder = Decoder::new(message.payload, self.max_payload_bytes, &repaired);
        for &index in &takers {
            self.forecast.note(index, &self.aggregates);
            self.chains.work(
                &mut self.aggregates[index..],
                (index, Some(time)),
                &mut self.budget,
                sink,
                |it, outlets| it.handle_message(message, &decoder, time, &mut self.scratch, outlets),
            );
        }
        decoder.discard();
        // A sample's own time may have moved its aggregate's clock.
        takers.retain(|index| self.aggregates[*index].collector.take_is_stirred());
        if takers.iter().any(|&index| !self.chains.members(index).is_empty()) {
            self.chains.complete(&mut takers);
            takers.iter().for_each(|&index| self.aggregates[index].collector.run_to(time));
        }
        if !takers.is_empty() {
            self.close_due(&takers, sink);
        }
    }

    fn run_all_to(&mut self, time: Timestamp, sink: &mut dyn Sink) {
        self.aggregates.iter_mut().for_each(|aggregate| aggregate.collector.run_to(time));
        self.close_due(&(0..self.aggregates.len()).collect::<Takers>(), sink);
    }

    /// Earlier ends come first, and then aggregates in the plan's order. `indexes` are whole chains, in order.
    fn close_due(&mut self, indexes: &[usize], sink: &mut dyn Sink) {
        indexes.iter().for_each(|&index| self.review_closing(index, sink));
        while let Some((_, index)) = self.closing.first() {
            self.work(index, sink, |it, outlets| it.drive(outlets, |collector, context| collector.close_next(context)));
            match Takers::from(self.chains.members(index)) {
                members if members.is_empty() => self.review_closing(index, sink),
                members => members.into_iter().for_each(|index| self.review_closing(index, sink)),
            }
        }
        for &index in indexes {
            self.aggregates[index].collector.forget_silent(&mut self.budget);
            self.schedule(index);
        }
    }

    fn review_closing(&mut self, index: usize, sink: &mut dyn Sink) {
        if let Some((given, closed)) = self.chains.lead(&self.aggregates, index) {
            self.work(index, sink, |reader, outlets| {
                reader.drive(outlets, |collector, context| {
                    if let Collector::Time(windows) = collector {
                        windows.follow(given, closed, context);
                    }
                })
            });
        }
        let due = self.aggregates[index].collector.due_end();
        self.closing.set(index, due.filter(|&end| !self.chains.holds_back(&self.aggregates, index, end)));
    }

    fn deadline(&self, index: usize) -> Option<Timestamp> {
        let aggregate = &self.aggregates[index];
        let awaited = chains::windows(aggregate).and_then(|windows| windows.awaited());
        let led = awaited.and_then(|time| self.chains.when_led_to(&self.aggregates, index, time));
        aggregate.collector.deadline().into_iter().chain(led).min()
    }

    fn schedule(&mut self, index: usize) {
        let (collector, deadline) = (&self.aggregates[index].collector, self.deadline(index));
        self.deadlines.set(index, deadline);
        self.reviews.set(index, deadline.into_iter().chain(collector.next_review()).min());
    }

    fn tell_all(&mut self, event: Event, sink: &mut dyn Sink) {
        for index in 0..self.aggregates.len() {
            self.work(index, sink, |aggregate, outlets| aggregate.notice(event, outlets));
        }
    }

    fn close_early(&mut self, index: usize, closing: Closing<'_>, sink: &mut dyn Sink) {
        self.work(index, sink, |it, outlets| {
            it.drive(outlets, |collector, context| collector.close_early(closing, context))
        });
    }

    fn readers(&self) -> Takers {
        (0..self.aggregates.len()).filter(|&index| self.aggregates[index].plan.is_reader()).collect()
    }

    fn work(&mut self, index: usize, sink: &mut dyn Sink, work: impl FnOnce(&mut Aggregate, Outlets<'_>)) {
        self.chains.work(&mut self.aggregates[index..], (index, None), &mut self.budget, sink, work);
    }
}

struct Discard;

impl Sink for Discard {
    fn result(&mut self, _: Finding<'_>) {}

    fn outcome(&mut self, _: usize, _: Outcome) {}
}
