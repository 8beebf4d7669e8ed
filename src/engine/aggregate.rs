//! One `[[aggregate]]` at work: its plan, and the state that goes with it.

use std::{cell::OnceCell, io, rc::Rc};

use super::{
    budget::Budget,
    calculator::{Calculator, Carry},
    context::{Context, Downstream, Passed},
    echoes::Echoes,
    intake::{
        Carried, Intake, Notes, Scratch,
        decode::{
            Decoder, Document,
            sparkplug::{Births, Report},
        },
    },
    outgoing::Outgoing,
    sink::Sink,
    unseen::{Unseen, UnseenPath},
    window::{Collector, Contributions, Event, OpenEpisodes},
};
use crate::{
    model::{
        message::{Message, Payload},
        outcome::{Ignored, Outcome},
        template::DEFAULT_NAME,
        time::Timestamp,
    },
    plan::{self, Edit, Format, Mode, Windows},
    snapshot::{Loader, Outline, Saver, Stored},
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
    /// Only in episode mode.
    pub open: Option<OpenEpisodes>,
    /// Only a roll-up has these.
    pub contributors: Option<Contributions>,
    pub unseen: Vec<UnseenPath>,
}

pub struct Aggregate {
    pub plan: plan::Aggregate,
    pub collector: Collector,
    pub echoes: Echoes,
    pub outgoing: Outgoing,
    pub received: u64,
    /// The position in the plan.
    index: usize,
    producer: u64,
    calculator: Rc<Calculator>,
    births: Births,
    carried: Option<Carried>,
    notes: Notes,
    unseen_in_results: Unseen,
}

/// What an aggregate works with besides itself.
pub struct Outlets<'a> {
    pub downstream: &'a mut dyn Downstream,
    pub budget: &'a mut Budget,
    pub sink: &'a mut dyn Sink,
}

impl Aggregate {
    pub fn new(index: usize, plan: plan::Aggregate, producer: u64) -> Self {
        let calculator = Rc::new(Calculator::of(&plan, &[]));
        Aggregate {
            collector: Collector::new(&plan, &calculator),
            carried: Carried::of(&plan),
            notes: Notes::new(&plan),
            outgoing: Outgoing::new(&plan),
            unseen_in_results: Unseen::new("result", plan.result_paths()),
            plan,
            echoes: Echoes::default(),
            received: 0,
            index,
            producer,
            calculator,
            births: Births::default(),
        }
    }

    pub fn handle_message(
        &mut self,
        message: Message<'_>,
        decoder: &Decoder<'_>,
        gateway_time: Timestamp,
        scratch: &mut Scratch,
        outlets: Outlets<'_>,
    ) {
        self.received += 1;
        self.collector.run_to(gateway_time);
        let repaired = OnceCell::new();
        let unpacked = self.plan.reading.decoding.is_gzipped.then(|| decoder.unpacked(&repaired));
        match &unpacked {
            Some(unpacked) => self.take_payload(message, unpacked.as_ref(), gateway_time, scratch, outlets),
            None => self.take_payload(message, Ok(decoder), gateway_time, scratch, outlets),
        }
    }

    fn take_payload(
        &mut self,
        message: Message<'_>,
        decoder: Result<&Decoder<'_>, &Outcome>,
        gateway_time: Timestamp,
        scratch: &mut Scratch,
        mut outlets: Outlets<'_>,
    ) {
        let Outlets { budget, sink, .. } = &mut outlets;
        let mut report = None;
        if let (Format::Sparkplug, Ok(decoder)) = (self.plan.reading.format, decoder) {
            let parsed = report.insert(decoder.bytes().and_then(|bytes| Report::parse(message.topic, bytes)));
            let for_holds = self.calculator.has_holds() || self.carried.is_some();
            if let Ok(Err(outcome)) =
                parsed.as_mut().map(|it| self.births.learn(it, message.retained, for_holds, budget))
            {
                sink.outcome(self.index, outcome);
            }
        }
        if let (Some(topic), Payload::Bytes(payload)) = (message.topic, message.payload)
            && self.echoes.remembers(topic, payload)
        {
            return sink.outcome(self.index, Outcome::Ignored(Ignored::OwnResult));
        }
        let is_old_news = !self.collector.begin_payload(&message);
        if is_old_news {
            sink.outcome(self.index, Outcome::Ignored(Ignored::Retained));
            if !self.plan.calculation.holds_retained {
                return;
            }
        }
        let (intake, births) = self.intake(message, gateway_time, scratch, outlets);
        let (plan, reading) = (intake.context.plan, &intake.context.plan.reading);
        let has_rounded = decoder.is_ok_and(|decoder| decoder.rounds_integers(plan));
        let mut intake = Intake { is_old_news, has_rounded, ..intake };
        let _ = match (report, decoder) {
            (Some(Ok(report)), _) => report.messages(births, reading, &mut |decoded| intake.take(decoded)),
            (Some(Err(outcome)), _) => intake.take(Err(outcome)),
            (None, Ok(decoder)) => decoder.messages(plan, gateway_time, &mut |decoded| intake.take(decoded)),
            (None, Err(outcome)) => intake.take(Err(outcome.clone())),
        };
        intake.collector.end_payload(intake.context.budget);
    }

    /// Takes a result of one of its sources.
    pub fn handle_result(&mut self, passed: Passed<'_>, outlets: Outlets<'_>) {
        self.received += u64::from(passed.body.is_some());
        // The engine's scratch space may be in use by the source.
        let (message, scratch) = (Message::live(None, Payload::Bytes(&[])), &mut Scratch::default());
        let mut intake = Intake { passed: Some(passed), ..self.intake(message, passed.time, scratch, outlets).0 };
        if let (true, Collector::Time(windows)) = (passed.is_revision, &mut *intake.collector)
            && let Err(rejection) = windows.retract(passed.time, passed.origin, &mut intake.context)
        {
            return intake.context.report(rejection.into());
        }
        if let Some(body) = passed.body {
            intake.collector.begin_payload(&message);
            let _ = intake.take(Ok(Document::new(body)));
            intake.collector.end_payload(intake.context.budget);
        }
    }

    fn intake<'a, 'o: 'a>(
        &'a mut self,
        message: Message<'a>,
        gateway_time: Timestamp,
        scratch: &'a mut Scratch,
        Outlets { downstream, budget, sink }: Outlets<'o>,
    ) -> (Intake<'a>, &'a Births) {
        let Aggregate { plan, collector, calculator, births, carried, notes, echoes, unseen_in_results, .. } = self;
        let (index, producer) = (self.index, self.producer);
        let outgoing = &mut self.outgoing;
        let context = Context {
            plan,
            index,
            producer,
            calculator,
            echoes,
            outgoing,
            unseen_in_results,
            downstream,
            budget,
            sink,
        };
        let (passed, expansion_bytes, is_old_news) = (None, 0, false);
        let intake = Intake {
            message,
            passed,
            gateway_time,
            carried,
            collector,
            notes,
            scratch,
            context,
            expansion_bytes,
            is_old_news,
            has_rounded: false,
        };
        (intake, births)
    }

    pub fn notice(&mut self, event: Event, outlets: Outlets<'_>) {
        if let (Some(carried), Event::Step { from, to, .. }) = (&mut self.carried, event) {
            carried.shift_time(to - from, self.plan.reading.time.is_some());
        }
        self.drive(outlets, |collector, context| collector.notice(event, context));
    }

    pub fn overview(&self, deadline: Option<Timestamp>) -> Overview {
        let mut keys = self.collector.keys();
        let groups = keys.len() as u64;
        let is_grouped = !self.plan.reading.sources.paths().is_empty() && self.plan.pipeline.is_none();
        let lacks_sources =
            is_grouped && groups > 0 && keys.all(|key| key.name().split('/').all(|part| part == DEFAULT_NAME));
        Overview {
            received: self.received,
            groups,
            lacks_sources,
            next_close: deadline.filter(|_| matches!(self.plan.mode, Mode::Time(_) | Mode::Continuous(_))),
            open: if let Collector::Episode(episodes) = &self.collector { Some(episodes.open()) } else { None },
            contributors: match &self.collector {
                Collector::Time(windows) if self.plan.reading.format == Format::Mergeable => {
                    Some(windows.contributors())
                }
                _ => None,
            },
            unseen: self.notes.unseen.paths().chain(self.unseen_in_results.paths()).collect(),
        }
    }

    /// Runs `work` on the collector, which may publish.
    pub fn drive(&mut self, outlets: Outlets<'_>, work: impl FnOnce(&mut Collector, &mut Context<'_>)) {
        let scratch = &mut Scratch::default();
        let (mut intake, _) = self.intake(Message::live(None, Payload::Bytes(&[])), 0, scratch, outlets);
        work(intake.collector, &mut intake.context);
    }

    /// Even a new aggregate gets the aliases of an earlier plan, since the next birth may be months away.
    pub fn take_births(&mut self, earlier: &[Aggregate]) {
        let sparkplug = earlier.iter().filter(|other| other.plan.reading.format == Format::Sparkplug);
        let donor = sparkplug.min_by_key(|other| other.plan.name != self.plan.name);
        if let Some(donor) = donor.filter(|_| self.plan.reading.format == Format::Sparkplug) {
            self.births = donor.births.clone();
        }
    }

    /// Takes over from its namesake, which has closed what `edit` cuts short.
    pub fn succeed(&mut self, old: &mut Aggregate, edit: &Edit<'_>, time: Timestamp) {
        (self.received, self.echoes) = (old.received, std::mem::take(&mut old.echoes));
        self.echoes.begin_at(time);
        self.outgoing.succeed(&mut old.outgoing, edit);
        if self.plan.output.may_return && (edit.old.route != edit.new.route || !edit.old.output.may_return) {
            // Results that still wait for the broker may come back under the new filters.
            let schedules = edit.old.windows().into_iter().flat_map(Windows::schedules).enumerate();
            let cut_ends =
                schedules.filter(|(index, _)| !edit.keeps_schedule(*index)).map(|(_, it)| it.end_after(time));
            self.echoes.forget_until(cut_ends.fold(time, Timestamp::max));
        }
        if let Some((carried, old)) = self.carried.as_mut().zip(old.carried.as_mut()) {
            carried.succeed(old, edit);
        }
        if edit.old == edit.new {
            std::mem::swap(&mut self.notes, &mut old.notes);
            std::mem::swap(&mut self.unseen_in_results, &mut old.unseen_in_results);
        }
        let layout = old.calculator.layout();
        // Fields that began at different times keep their accumulators apart, until those agree.
        let keeps_cells = edit.cut_by.is_none() && !self.plan.is_continuous();
        if keeps_cells && (edit.old != edit.new || !old.calculator.fits_into(&self.calculator, old.collector.cells())) {
            self.calculator = Rc::new(Calculator::of(&self.plan, &Carry::origins(edit, &layout)));
        }
        let carry = Carry::new(edit, &layout, &self.calculator, time).expect("a calculator's own layout is sound");
        if edit.old == edit.new && carry.changes_nothing() {
            return std::mem::swap(&mut self.collector, &mut old.collector);
        }
        self.collector = Collector::new(&self.plan, &self.calculator);
        self.collector.run_to(time);
        self.collector.succeed(&mut old.collector, edit, &carry, time);
    }

    /// Has aggregates that read or calculate alike share those rules, which then stay in the cache however many there are.
    pub fn share_rules(all: &mut [Aggregate]) {
        share_equals(all.iter_mut().map(|it| &mut it.plan.reading));
        share_equals(all.iter_mut().map(|it| &mut it.calculator));
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        self.collector.weight()
            + self.births.weight()
            + self.outgoing.weight()
            + self.carried.as_ref().map_or(0, Carried::weight)
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&Outline {
            layout: self.calculator.layout(),
            births: self.births.store(),
            echoes: self.echoes.store(),
        })?;
        self.collector.save(saver)?;
        self.carried.iter().try_for_each(|carried| carried.save(saver))?;
        self.outgoing.save(saver)
    }

    /// `plan` is the one that it was saved under.
    pub fn load(index: usize, plan: plan::Aggregate, producer: u64, loader: &mut dyn Loader) -> io::Result<Self> {
        let Outline { layout, births, echoes } = loader.take()?;
        let edit = Edit::none(&plan);
        let calculator = Rc::new(Calculator::of(&plan, &Carry::origins(&edit, &layout)));
        let (mut collector, mut carried) = (Collector::new(&plan, &calculator), Carried::of(&plan));
        let carry = Carry::new(&edit, &layout, &calculator, 0)?;
        collector.load(loader, &carry)?;
        carried.iter_mut().try_for_each(|carried| carried.load(loader, &plan, &carry))?;
        let (births, echoes) = (Stored::restore(births)?, Stored::restore(echoes)?);
        let mut outgoing = Outgoing::new(&plan);
        outgoing.load(loader)?;
        Ok(Aggregate {
            collector,
            calculator,
            births,
            carried,
            echoes,
            outgoing,
            ..Aggregate::new(index, plan, producer)
        })
    }
}

fn share_equals<'a, Pointer: Clone + PartialEq + 'a>(all: impl Iterator<Item = &'a mut Pointer>) {
    let mut distinct: Vec<&Pointer> = Vec::new();
    for pointer in all {
        match distinct.iter().find(|earlier| **earlier == pointer) {
            Some(earlier) => pointer.clone_from(earlier),
            None => distinct.push(pointer),
        }
    }
}
