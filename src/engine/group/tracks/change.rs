//! What a track tells the windows that listen to it.

use crate::{
    engine::{calculator::Way, context::Context, group::counter::Rise},
    model::time::{Millis, Timestamp},
    snapshot::{self, stored_as},
    statistics::Stretch,
};

/// A value under one outcome, from when it came until it runs out.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub since: Timestamp,
    pub until: Timestamp,
    pub(super) value: f64,
    pub way: Way,
}

stored_as!(Hold => struct snapshot::Hold { since, until, value, way });

impl Hold {
    pub(super) fn end_at(&mut self, time: Timestamp) {
        self.until = self.until.min(time.max(self.since));
    }

    /// Its share of the time from `from` to `to`. That is taken back if `to` is the earlier.
    pub fn stretch(&self, from: Timestamp, to: Timestamp) -> Stretch {
        let length = to.min(self.until) - from.min(self.until);
        Stretch { value: self.value, length, ran_out: (from..to).contains(&self.until) }
    }

    pub fn shifted(&self, step: Millis) -> Self {
        let until = if self.until == Timestamp::MAX { self.until } else { self.until + step };
        Hold { since: self.since + step, until, ..self.clone() }
    }
}

/// What a sample has done to a track, once no earlier one can overtake it.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub track: usize,
    pub time: Timestamp,
    pub effect: Effect<'a>,
}

#[derive(Clone, Copy)]
pub enum Effect<'a> {
    /// A gauge's step and a start are rises that take no time.
    Rise(Rise, &'a Way),
    Hold {
        before: Option<&'a Hold>,
        after: &'a Hold,
    },
}

pub trait Listener {
    /// What was booked before this is in another window than a sample of `time`.
    fn open_from(&mut self, time: Timestamp) -> Timestamp;

    fn take(&mut self, change: Change<'_>, context: &mut Context<'_>);
}
