//! One `[[aggregate]]` at work: its plan, and the state that goes with it.

use std::io;

use super::{
    budget::Budget,
    calculator::{Calculator, Carry},
    context::{Context, Sink},
    echoes::Echoes,
    intake::{
        Intake, Scratch,
        decode::{
            Decoder,
            sparkplug::{Births, Report},
        },
    },
    window::{Collector, Contributions},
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
    /// Only a roll-up has these.
    pub contributors: Option<Contributions>,
}

pub struct Aggregate {
    pub plan: plan::Aggregate,
    pub collector: Collector,
    pub echoes: Echoes,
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
        let calculator = Calculator::of(&plan, &[]);
        Aggregate {
            collector: Collector::new(&plan, &calculator),
            plan,
            echoes: Echoes::default(),
            received: 0,
            index,
            producer,
            calculator,
            births: Births::default(),
            scratch: Scratch::default(),
        }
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
        self.collector.run_to(gateway_time);
        let mut report = None;
        if self.plan.reading.format == Format::Sparkplug {
            let parsed = report.insert(decoder.bytes().and_then(|bytes| Report::parse(message.topic, bytes)));
            let for_holds = self.calculator.has_holds();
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
        let Aggregate { plan, collector, index, producer, calculator, births, scratch, echoes, .. } = self;
        let context = Context { plan, index: *index, producer: *producer, calculator, echoes, budget, sink };
        let mut intake = Intake { message, gateway_time, collector, scratch, context, expansion_bytes: 0, is_old_news };
        let _ = match (report, plan.reading.format) {
            (Some(Ok(report)), _) => {
                report.messages(births, plan.reading.time.is_some(), &mut |decoded| intake.take(decoded))
            }
            (Some(Err(outcome)), _) => intake.take(Err(outcome)),
            (None, Format::Senml) => decoder.senml(gateway_time, &mut |decoded| intake.take(decoded)),
            (None, _) => decoder.json(&plan.reading, &mut |decoded| intake.take(decoded)),
        };
        collector.end_payload(budget);
    }

    pub fn overview(&self) -> Overview {
        let mut keys = self.collector.keys();
        let groups = keys.len() as u64;
        let is_grouped = !self.plan.reading.sources.paths().is_empty() && self.plan.pipeline.is_none();
        let lacks_sources =
            is_grouped && groups > 0 && keys.all(|key| key.name().split('/').all(|part| part == DEFAULT_NAME));
        Overview {
            received: self.received,
            groups,
            lacks_sources,
            next_close: self.collector.deadline().filter(|_| !matches!(self.plan.mode, Mode::Count(_))),
            contributors: match &self.collector {
                Collector::Time(windows) if self.plan.reading.format == Format::Mergeable => {
                    Some(windows.contributors())
                }
                _ => None,
            },
        }
    }

    /// Runs `work` on the collector, which may publish.
    pub fn drive(
        &mut self,
        budget: &mut Budget,
        sink: &mut dyn Sink,
        work: impl FnOnce(&mut Collector, &mut Context<'_>),
    ) {
        let Aggregate { plan, collector, index, producer, calculator, echoes, .. } = self;
        work(collector, &mut Context { plan, index: *index, producer: *producer, calculator, echoes, budget, sink });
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
        if self.plan.output.may_return && (edit.old.route != edit.new.route || !edit.old.output.may_return) {
            // Results that still wait for the broker may come back under the new filters.
            let schedules = edit.old.windows().into_iter().flat_map(Windows::schedules).enumerate();
            let cut_ends =
                schedules.filter(|(index, _)| !edit.keeps_schedule(*index)).map(|(_, it)| it.end_after(time));
            self.echoes.forget_until(cut_ends.fold(time, Timestamp::max));
        }
        let layout = old.calculator.layout();
        // Fields that began at different times keep their accumulators apart, until those agree.
        let keeps_cells = edit.cut_by.is_none() && !self.plan.is_continuous();
        if keeps_cells && (edit.old != edit.new || !old.calculator.fits_into(&self.calculator, old.collector.cells())) {
            self.calculator = Calculator::of(&self.plan, &Carry::origins(edit, &layout));
        }
        let carry = Carry::new(edit, &layout, &self.calculator, time).expect("a calculator's own layout is sound");
        if edit.old == edit.new && carry.changes_nothing() {
            return std::mem::swap(&mut self.collector, &mut old.collector);
        }
        self.collector = Collector::new(&self.plan, &self.calculator);
        self.collector.run_to(time);
        self.collector.succeed(&mut old.collector, edit, &carry, time);
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        self.collector.weight() + self.births.weight()
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&Outline {
            layout: self.calculator.layout(),
            births: self.births.store(),
            echoes: self.echoes.store(),
        })?;
        self.collector.save(saver)
    }

    /// `plan` is the one that it was saved under.
    pub fn load(index: usize, plan: plan::Aggregate, producer: u64, loader: &mut dyn Loader) -> io::Result<Self> {
        let Outline { layout, births, echoes } = loader.take()?;
        let edit = Edit::none(&plan);
        let calculator = Calculator::of(&plan, &Carry::origins(&edit, &layout));
        let mut collector = Collector::new(&plan, &calculator);
        collector.load(loader, &Carry::new(&edit, &layout, &calculator, 0)?)?;
        let (births, echoes) = (Stored::restore(births)?, Stored::restore(echoes)?);
        Ok(Aggregate { collector, calculator, births, echoes, ..Aggregate::new(index, plan, producer) })
    }
}
