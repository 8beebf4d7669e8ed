//! The area under a value that holds until the next: the time-weighted average and the integral.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Rules, total::Total};
use crate::{
    model::{
        json::Json,
        time::{HOUR, Millis, Timestamp},
    },
    plan::Statistic,
};

/// A power of two, so that dividing by it is exact, and longer than any pane, so that no piece of area overflows.
const UNIT_MILLIS: f64 = (1 << 28) as f64;

/// A value, and when it came.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Timestamp,
    value: f64,
}

impl Hold {
    pub fn runs_out_at(self, max_hold: Option<Millis>) -> Timestamp {
        max_hold.map_or(Timestamp::MAX, |most| self.since + most)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Area {
    /// In value times `UNIT_MILLIS`.
    area: Total,
    /// The time for which a value was known.
    covered: Millis,
    /// A hold ran out.
    pub stale: bool,
    /// Until the pane is settled: the time of its first sample, and its last.
    samples: Option<(Timestamp, Hold)>,
}

impl Area {
    /// Adds what lies outside the pane's own samples: `carried` from `from` on, and the last value up to `to`. Returns
    /// the value that goes on into the next pane.
    pub fn settle(&mut self, carried: Option<Hold>, from: Timestamp, to: Timestamp, rules: &Rules) -> Option<Hold> {
        let samples = self.samples.take();
        if let Some(carried) = carried {
            self.cover(carried, from, samples.map_or(to.max(from), |(first, _)| first), rules);
        }
        let Some((_, last)) = samples else { return carried };
        self.cover(last, last.since, to.max(last.since), rules);
        Some(last)
    }

    /// `to` is before `from` where a sample has come after a progress result that held the earlier value past it. That
    /// stretch is then taken back.
    fn cover(&mut self, hold: Hold, from: Timestamp, to: Timestamp, rules: &Rules) {
        let end = hold.runs_out_at(rules.max_hold);
        let held = to.min(end) - from.min(end);
        self.area.add_sum(0, hold.value * (held as f64 / UNIT_MILLIS));
        self.covered += held;
        self.stale |= (from..to).contains(&end);
    }
}

impl Accumulate for Area {
    const FIXED_WEIGHT: u64 = 96;

    /// Entries must come in order of time, which is their `order`.
    fn add(&mut self, entry: Entry<'_>, rules: &Rules) {
        let (Some(value), Some(since)) = (entry.value.as_f64(), entry.order.as_i64()) else { return };
        if let Some((_, last)) = self.samples {
            self.cover(last, last.since, since, rules);
        }
        self.samples = Some((self.samples.map_or(since, |(first, _)| first), Hold { since, value }));
    }

    /// Both must be settled.
    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.area.merge(&later.area, rules);
        self.covered += later.covered;
        self.stale |= later.stale;
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        let time = if statistic == Statistic::Integral { HOUR } else { self.covered };
        if self.covered > 0 { Json::float(self.area.divided_by(time as f64 / UNIT_MILLIS)) } else { Json::Null }
    }
}
