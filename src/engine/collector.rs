//! What an aggregate holds between messages, whatever its mode.

use std::io;

use super::{
    Loader, Saver,
    budget::Budget,
    continuous::Records,
    group::Limits,
    key::Key,
    statistics::Calculator,
    window::{Batches, Context, TimeWindows},
};
use crate::{
    model::time::Timestamp,
    plan::{Aggregate, Mode},
};

pub enum Collector {
    Time(Box<TimeWindows>),
    Count(Box<Batches>),
    Continuous(Box<Records>),
}

/// Does the same with the state of any mode.
macro_rules! in_any_mode {
    ($collector:expr, $state:ident => $action:expr) => {
        match $collector {
            Collector::Time($state) => $action,
            Collector::Count($state) => $action,
            Collector::Continuous($state) => $action,
        }
    };
}

impl Collector {
    pub fn new(plan: &Aggregate, calculator: &Calculator) -> Self {
        let limits = Limits {
            max_groups: plan.max_groups,
            forget_after: plan.forget_after,
            reserved_bytes: calculator.cell_weight() + calculator.tracks_weight(),
        };
        match &plan.mode {
            Mode::Time(windows) => Collector::Time(Box::new(TimeWindows::new(plan, windows, calculator, limits))),
            Mode::Count(size) => Collector::Count(Box::new(Batches::new(*size, plan.reading.time.is_some(), limits))),
            Mode::Continuous(continuous) => Collector::Continuous(Box::new(Records::new(&continuous.schedule, limits))),
        }
    }

    pub fn windows(&self) -> Option<&TimeWindows> {
        if let Collector::Time(windows) = self { Some(windows) } else { None }
    }

    pub fn with_windows(&mut self, change: impl FnOnce(&mut TimeWindows)) {
        if let Collector::Time(windows) = self {
            change(windows);
        }
    }

    /// The gateway's clock has reached `time`.
    pub fn run_to(&mut self, time: Timestamp) {
        in_any_mode!(self, state => state.run_to(time));
    }

    /// No process ran from `from` to `to`.
    pub fn skip(&mut self, from: Timestamp, to: Timestamp) {
        match self {
            Collector::Time(windows) => windows.timeline.skip(from, to),
            Collector::Count(_) => {}
            Collector::Continuous(records) => records.resume(to),
        }
    }

    /// The gateway's clock is about to step, which makes open windows due.
    pub fn begin_step(&mut self) {
        match self {
            Collector::Time(windows) if windows.timeline.has_own_time() => {}
            Collector::Time(windows) => windows.close_early(true),
            Collector::Count(_) => {}
            Collector::Continuous(records) => records.close_early(false),
        }
    }

    /// The gateway's clock has been set from `from` to `to`.
    pub fn end_step(&mut self, from: Timestamp, to: Timestamp, budget: &mut Budget) {
        in_any_mode!(self, state => state.end_step(from, to, budget));
    }

    /// Makes every window due that has begun or holds a sample. If they are `cut_short` they are partial, and
    /// unfinished batches are published too.
    pub fn close_early(&mut self, cut_short: bool, context: &mut Context<'_>) {
        match self {
            Collector::Time(windows) => windows.close_early(cut_short),
            Collector::Count(batches) if cut_short => batches.cut_short(context),
            Collector::Count(_) => {}
            Collector::Continuous(records) => records.close_early(cut_short),
        }
    }

    /// The gateway's time at which there is work to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            Collector::Time(windows) => windows.deadline(),
            Collector::Count(_) => None,
            Collector::Continuous(records) => records.next_end(),
        }
    }

    /// The end of the next window, if it is to close now.
    pub fn due_end(&self) -> Option<Timestamp> {
        match self {
            Collector::Time(windows) => windows.due_end(),
            Collector::Count(_) => None,
            Collector::Continuous(records) => records.due_end(),
        }
    }

    pub fn close_next(&mut self, context: &mut Context<'_>) {
        match self {
            Collector::Time(windows) => windows.close_next(context),
            Collector::Count(_) => {}
            Collector::Continuous(records) => records.close_next(context),
        }
    }

    /// Returns the number of samples that went with the forgotten groups.
    pub fn forget_silent(&mut self, budget: &mut Budget) -> u64 {
        match self {
            Collector::Count(batches) => return batches.forget_silent(budget),
            Collector::Time(windows) => windows.forget_silent(budget),
            Collector::Continuous(_) => {}
        }
        0
    }

    pub fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        in_any_mode!(self, state => Box::new(state.keys()))
    }

    pub fn unfinished_samples(&self) -> u64 {
        if let Collector::Count(batches) = self { batches.unfinished_samples() } else { 0 }
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        in_any_mode!(self, state => state.weight())
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        in_any_mode!(self, state => state.save(saver))
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        in_any_mode!(self, state => state.load(loader))
    }
}
