//! What an aggregate holds between messages: a window of one kind or another.

use std::ops::{Deref, DerefMut};

use super::{
    continuous::Records,
    count::Batches,
    episode::Episodes,
    interface::{Holding, Source, Window},
    time::TimeWindows,
};
use crate::{
    engine::{
        calculator::{Calculator, Carry},
        group::{Limits, REPEAT_WEIGHT},
    },
    model::time::Timestamp,
    plan::{Aggregate, Edit, Mode},
};

pub enum Collector {
    Time(Box<TimeWindows>),
    Count(Box<Batches>),
    Continuous(Box<Records>),
    Episode(Box<Episodes>),
}

impl Collector {
    pub fn new(plan: &Aggregate, calculator: &Calculator) -> Self {
        let limits = Limits {
            max_groups: plan.max_groups,
            forget_after: plan.forget_after,
            reserved_bytes: calculator.cell_weight()
                + calculator.tracks_weight()
                + plan.reading.ignore_repeats.map_or(0, |_| REPEAT_WEIGHT),
        };
        match &plan.mode {
            Mode::Time(windows) => Collector::Time(Box::new(TimeWindows::new(plan, windows, calculator, limits))),
            Mode::Count(size) => Collector::Count(Box::new(Batches::new(*size, plan.reading.time.as_ref(), limits))),
            Mode::Continuous(continuous) => Collector::Continuous(Box::new(Records::new(continuous, limits))),
            Mode::Episode(rules) => Collector::Episode(Box::new(Episodes::new(plan, rules, calculator, limits))),
        }
    }

    pub fn holding(&mut self) -> Option<&mut dyn Holding> {
        match self {
            Collector::Time(windows) => Some(&mut **windows),
            Collector::Episode(episodes) => Some(&mut **episodes),
            Collector::Count(_) | Collector::Continuous(_) => None,
        }
    }

    pub fn source(&self) -> Option<&dyn Source> {
        match self {
            Collector::Time(windows) => Some(&**windows),
            Collector::Episode(episodes) => Some(&**episodes),
            Collector::Count(_) | Collector::Continuous(_) => None,
        }
    }

    /// Takes from `old` all that `edit` leaves of it, at the gateway's `time`. This one is new.
    pub fn succeed(&mut self, old: &mut Collector, edit: &Edit<'_>, carry: &Carry<'_>, time: Timestamp) {
        match (&mut *self, &mut *old) {
            (Collector::Time(new), Collector::Time(old)) => new.succeed(old, edit, carry),
            (Collector::Count(new), Collector::Count(old)) => new.succeed(old, edit, carry),
            (Collector::Continuous(new), Collector::Continuous(old)) => new.succeed(old, edit, carry),
            (Collector::Episode(new), Collector::Episode(old)) => new.succeed(old, edit, carry),
            _ => {}
        }
        let has_same_clock = edit.keeps_time() && std::mem::discriminant(self) == std::mem::discriminant(old);
        let old_time = match old {
            Collector::Time(windows) => windows.latest(),
            Collector::Episode(episodes) => episodes.latest(),
            Collector::Count(_) | Collector::Continuous(_) => time,
        };
        for mut group in old.bequeath().into_iter().filter(|_| edit.keeps_groups()) {
            if !group.follow(edit, carry, old_time) {
                continue;
            }
            group.tracks.seal();
            group.state.keep_only(&edit.new.output.keep);
            if !has_same_clock {
                group.last_seen += time - old_time;
                group.tracks.change_clocks(time - old_time);
            }
            self.inherit(group);
        }
    }
}

impl Deref for Collector {
    type Target = dyn Window;

    fn deref(&self) -> &Self::Target {
        match self {
            Collector::Time(windows) => &**windows,
            Collector::Count(batches) => &**batches,
            Collector::Continuous(records) => &**records,
            Collector::Episode(episodes) => &**episodes,
        }
    }
}

impl DerefMut for Collector {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Collector::Time(windows) => &mut **windows,
            Collector::Count(batches) => &mut **batches,
            Collector::Continuous(records) => &mut **records,
            Collector::Episode(episodes) => &mut **episodes,
        }
    }
}
