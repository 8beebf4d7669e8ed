//! A meter's use, told apart from jitter, glitches, spikes, wraps and restarts. `docs/reference/meters.md` gives the rule.

mod judge;
mod pace;
#[cfg(test)]
mod tests;

use std::io;

use smallvec::SmallVec;

use self::{judge::Judge, pace::Pace};
use crate::{
    model::{
        outcome::Misreading,
        time::{Millis, Timestamp},
    },
    plan::CounterRules,
    snapshot::{self, Below, Stored, stored_as},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub time: Timestamp,
    pub value: f64,
}

/// What was used from one time to another. Below 0, it takes back what the open window was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub amount: f64,
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Book(Rise),
    SetAside(Misreading),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    /// The last reading that was believed.
    baseline: Option<Reading>,
    doubt: Doubt,
    /// The previous sample rose by more than `max_increase`.
    after_spike: bool,
    pace: Pace,
    earlier: Option<Earlier>,
}

/// Where the meter is, if that is not believed yet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Doubt {
    #[default]
    None,
    /// Below the baseline, with the number and sum of its rises since it last fell.
    Low { at: f64, rises: u8, risen: f64 },
    /// It fell far, and has not risen since.
    Fallen(Reading),
    /// It rose far out of keeping with the pace.
    High { at: Reading, repeats: u8 },
}

/// The baseline before the last rise or leap, to which later readings may return.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Earlier {
    reading: Reading,
    pace: Pace,
    /// What has been booked since: where it can be taken back, and where it cannot.
    open: f64,
    closed: f64,
    booked_at: Timestamp,
    /// For so many more rises it is kept. 0 after a plain rise.
    rises_left: u8,
    /// What a restart has booked with no pace to go by.
    unproven: f64,
}

stored_as!(Reading => struct snapshot::Reading { time, value });
stored_as!(Earlier => struct snapshot::Earlier { reading, pace, open, closed, booked_at, rises_left, unproven });

impl Counter {
    /// Takes the next reading, and gives what that settles. What was booked before `open_from` is final.
    pub fn step(&mut self, now: Reading, open_from: Timestamp, rules: CounterRules) -> SmallVec<[Verdict; 3]> {
        if self.earlier.is_some_and(|earlier| earlier.booked_at < open_from) {
            self.seal();
        }
        let Some(base) = self.baseline else {
            self.baseline = Some(now);
            return SmallVec::new();
        };
        Judge::verdicts(self, (base, now), open_from, rules)
    }

    /// Nothing that has been booked can be taken back any more.
    pub fn seal(&mut self) {
        self.earlier.iter_mut().for_each(|earlier| earlier.closed += std::mem::take(&mut earlier.open));
    }

    /// All use up to this time has been booked.
    pub fn settled_until(&self) -> Option<Timestamp> {
        self.baseline.map(|reading| reading.time)
    }

    /// The time of a high reading that waits for the next.
    pub fn doubted_at(&self) -> Option<Timestamp> {
        if let Doubt::High { at, .. } = self.doubt { Some(at.time) } else { None }
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.baseline.iter_mut().for_each(|reading| reading.time += step);
        if let Doubt::Fallen(at) | Doubt::High { at, .. } = &mut self.doubt {
            at.time += step;
        }
        if let Some(Earlier { reading, booked_at, .. }) = &mut self.earlier {
            (reading.time, *booked_at) = (reading.time + step, *booked_at + step);
        }
    }

    pub fn store(&self) -> snapshot::Counter {
        let (below, doubt_time) = match self.doubt {
            Doubt::None => (Below::No, 0),
            Doubt::Low { at, rises, risen } => (Below::Jitter { at, rises, risen }, 0),
            Doubt::Fallen(at) => (Below::Doubt { at: at.value }, at.time),
            Doubt::High { at, repeats } => (Below::High { at: at.value, repeats }, at.time),
        };
        let past = |baseline: Reading| snapshot::Past {
            baseline_time: baseline.time,
            doubt_time,
            pace: self.pace.store(),
            earlier: self.earlier.store(),
        };
        let (baseline, after_spike) = (self.baseline.map(|reading| reading.value), self.after_spike);
        snapshot::Counter { baseline, below, after_spike, past: self.baseline.map(past) }
    }

    /// Before format 6, its readings had no time, so they get that of the `last_sample`.
    pub fn restore(stored: snapshot::Counter, last_sample: Timestamp) -> io::Result<Self> {
        let untimed = snapshot::Past { baseline_time: last_sample, doubt_time: last_sample, ..Default::default() };
        let snapshot::Past { baseline_time, doubt_time, pace, earlier } = stored.past.unwrap_or(untimed);
        Ok(Counter {
            baseline: stored.baseline.map(|value| Reading { time: baseline_time, value }),
            doubt: match stored.below {
                Below::No => Doubt::None,
                Below::Jitter { at, rises, risen } => Doubt::Low { at, rises, risen },
                Below::Doubt { at } => Doubt::Fallen(Reading { time: doubt_time, value: at }),
                Below::High { at, repeats } => Doubt::High { at: Reading { time: doubt_time, value: at }, repeats },
            },
            after_spike: stored.after_spike,
            pace: Stored::restore(pace)?,
            earlier: Stored::restore(earlier)?,
        })
    }
}
