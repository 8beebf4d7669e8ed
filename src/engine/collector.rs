//! What an aggregate holds between messages, whatever its mode.

use std::io;

use super::{
    Loader, Saver,
    budget::Budget,
    group::Limits,
    sample::Sample,
    statistics::Calculator,
    window::{Batches, Context, TimeWindows},
};
use crate::{
    model::{outcome::Rejection, time::Timestamp},
    plan::{Aggregate, Mode},
};

pub enum Collector {
    Time(Box<TimeWindows>),
    Count(Box<Batches>),
}

impl Collector {
    pub fn new(plan: &Aggregate, calculator: &Calculator) -> Self {
        let limits = Limits {
            max_groups: plan.max_groups,
            forget_after: plan.forget_after,
            reserved_bytes: calculator.cell_weight(),
        };
        match &plan.mode {
            Mode::Time(windows) => {
                Collector::Time(Box::new(TimeWindows::new(windows, plan.reading.time.as_ref(), limits)))
            }
            Mode::Count(size) => Collector::Count(Box::new(Batches::new(*size, limits))),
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

    pub fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<(), Rejection> {
        match self {
            Collector::Time(windows) => windows.add(sample, context),
            Collector::Count(batches) => batches.add(sample, context),
        }
    }

    pub fn newest_sample_time(&self) -> Option<Timestamp> {
        self.windows()?.timeline.newest_sample_time()
    }

    /// The gateway's clock has reached `time`.
    pub fn run_to(&mut self, time: Timestamp) {
        match self {
            Collector::Time(windows) => windows.timeline.run_to(time),
            Collector::Count(batches) => batches.run_to(time),
        }
    }

    /// The gateway's clock has been set from `from` to `to`.
    pub fn end_step(&mut self, from: Timestamp, to: Timestamp) {
        match self {
            Collector::Time(windows) => windows.end_step(from, to),
            Collector::Count(batches) => batches.groups.shift_time(to - from),
        }
    }

    /// Gives up all that it holds, marked partial: batches now, and windows as they fall due.
    pub fn cut_short(&mut self, context: &mut Context<'_>) {
        match self {
            Collector::Time(windows) => windows.cut_short(),
            Collector::Count(batches) => batches.cut_short(context),
        }
    }

    /// Returns the number of samples that went with the forgotten groups.
    pub fn forget_silent(&mut self, budget: &mut Budget) -> u64 {
        match self {
            Collector::Time(windows) => {
                windows.forget_silent(budget);
                0
            }
            Collector::Count(batches) => batches.forget_silent(budget),
        }
    }

    pub fn unfinished_samples(&self) -> u64 {
        if let Collector::Count(batches) = self { batches.unfinished_samples() } else { 0 }
    }

    /// All that it has charged to the budget.
    pub fn weight(&self) -> u64 {
        match self {
            Collector::Time(windows) => windows.weight(),
            Collector::Count(batches) => batches.weight(),
        }
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        match self {
            Collector::Time(windows) => windows.save(saver),
            Collector::Count(batches) => batches.groups.save(saver),
        }
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        match self {
            Collector::Time(windows) => windows.load(loader),
            Collector::Count(batches) => batches.groups.load(loader),
        }
    }
}
