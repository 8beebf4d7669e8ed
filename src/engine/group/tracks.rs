//! A group's held values and counters, and the samples that still wait for earlier ones.
//!
//! They belong to the group and to no window: a track puts samples in order, and tells of each [`Change`]. Any number
//! of windows may listen.

use std::{collections::VecDeque, io};

use smallvec::SmallVec;

use super::counter::Counter;
use crate::{
    engine::{
        calculator::{Carry, Input},
        context::Context,
    },
    model::{
        json::Json,
        time::{Millis, Timestamp},
    },
    snapshot::{self, Stored, stored_as},
    statistics::{Feeding, Stretch},
};

const WAITING_WEIGHT: u64 = 32;

/// A value, from when it came until it runs out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hold {
    pub since: Timestamp,
    pub until: Timestamp,
    value: f64,
}

stored_as!(Hold => struct snapshot::Hold { since, until, value });

impl Hold {
    /// Its share of the time from `from` to `to`. That is taken back if `to` is the earlier.
    pub fn stretch(self, from: Timestamp, to: Timestamp) -> Stretch {
        let length = to.min(self.until) - from.min(self.until);
        Stretch { value: self.value, length, ran_out: (from..to).contains(&self.until) }
    }

    pub fn shifted(self, step: Millis) -> Self {
        let until = if self.until == Timestamp::MAX { self.until } else { self.until + step };
        Hold { since: self.since + step, until, ..self }
    }
}

fn running_out(since: Timestamp, max_hold: Option<Millis>) -> Timestamp {
    max_hold.map_or(Timestamp::MAX, |most| since + most)
}

/// What a sample has done to a track, once no earlier one can overtake it.
#[derive(Clone, Copy)]
pub struct Change {
    pub track: usize,
    pub time: Timestamp,
    pub effect: Effect,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Rise(f64),
    Hold { before: Option<Hold>, after: Hold },
}

#[derive(Clone, Default)]
struct Track {
    /// In order of time.
    waiting: VecDeque<(Timestamp, f64)>,
    /// A sample before this is too late to be sorted in.
    open_from: Option<Timestamp>,
    hold: Option<Hold>,
    counter: Counter,
}

/// As many as the calculator has, once the group has had a sample. Most groups have none, and pay for one pointer.
#[derive(Default)]
pub struct Tracks(Option<Box<SmallVec<[Track; 1]>>>);

impl Tracks {
    /// Sorts a sample in, and books those that no earlier one can overtake any more.
    pub fn add(
        &mut self,
        inputs: &[Input<'_>],
        time: Timestamp,
        grace: Millis,
        context: &mut Context<'_>,
        listener: &mut dyn FnMut(Change),
    ) {
        let followed = context.calculator.tracks();
        if followed.is_empty() {
            return;
        }
        let tracks = self.0.get_or_insert_with(|| Box::new(SmallVec::from_elem(Track::default(), followed.len())));
        for (index, track) in tracks.iter_mut().enumerate() {
            let value = inputs[followed[index].value].get().and_then(Json::as_f64);
            let Some(value) = value.filter(|_| track.open_from <= Some(time)) else { continue };
            track.waiting.insert(track.waiting.partition_point(|(other, _)| *other <= time), (time, value));
            // Without room to wait, the oldest goes ahead.
            let oldest = track.waiting[0].0;
            let until = if context.budget.room() < WAITING_WEIGHT { oldest.max(time - grace) } else { time - grace };
            context.budget.charge(WAITING_WEIGHT);
            track.open_from = track.open_from.max(Some(until));
            track.book(index, until + 1, context, listener);
        }
    }

    /// Books the samples before `end`.
    pub fn book_before(&mut self, end: Timestamp, context: &mut Context<'_>, listener: &mut dyn FnMut(Change)) {
        self.each_mut().enumerate().for_each(|(index, track)| track.book(index, end, context, listener));
    }

    /// Each with the position of its track.
    pub fn holds(&self) -> impl Iterator<Item = (usize, Hold)> {
        self.each().enumerate().filter_map(|(index, track)| Some((index, track.hold?)))
    }

    pub fn waiting_times(&self) -> impl Iterator<Item = Timestamp> {
        self.each().flat_map(|track| track.waiting.iter().map(|(time, _)| *time))
    }

    pub fn end_holds(&mut self, time: Timestamp) {
        self.holds_mut().for_each(|hold| hold.until = hold.until.min(time.max(hold.since)));
    }

    /// `max_hold` has changed at `time`. What had run out by then stays so, and what had held did.
    pub fn limit_holds(&mut self, time: Timestamp, max_hold: Option<Millis>) {
        for hold in self.holds_mut().filter(|hold| hold.until > time) {
            hold.until = running_out(hold.since, max_hold).max(time);
        }
    }

    /// The clock has stepped, and nothing waits.
    pub fn shift_time(&mut self, step: Millis) {
        for track in self.each_mut() {
            track.open_from = track.open_from.map(|time| time + step);
            track.hold = track.hold.map(|hold| hold.shifted(step));
        }
    }

    /// Later samples get their time from a clock that is `ahead` by so much. Nothing waits.
    pub fn change_clocks(&mut self, ahead: Millis) {
        self.shift_time(ahead);
        self.each_mut().for_each(|track| track.open_from = track.hold.map(|hold| hold.since));
    }

    pub fn carry(&mut self, carry: &Carry<'_>) {
        let Some(old) = self.0.take().filter(|_| !carry.tracks().is_empty()) else { return };
        let track = |origin: &Option<usize>| origin.and_then(|origin| old.get(origin)).cloned().unwrap_or_default();
        self.0 = Some(Box::new(carry.tracks().iter().map(track).collect()));
    }

    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.each().map(|track| track.waiting.len() as u64 * WAITING_WEIGHT).sum()
    }

    fn each(&self) -> impl Iterator<Item = &Track> {
        self.0.iter().flat_map(|tracks| tracks.iter())
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.0.iter_mut().flat_map(|tracks| tracks.iter_mut())
    }

    fn holds_mut(&mut self) -> impl Iterator<Item = &mut Hold> {
        self.each_mut().filter_map(|track| track.hold.as_mut())
    }
}

impl Track {
    fn book(&mut self, index: usize, before: Timestamp, context: &mut Context<'_>, listener: &mut dyn FnMut(Change)) {
        let rules = &context.plan.calculation;
        while let Some(&(time, value)) = self.waiting.front().filter(|(time, _)| *time < before) {
            self.waiting.pop_front();
            context.budget.release(WAITING_WEIGHT);
            self.open_from = self.open_from.max(Some(time));
            let effect = if context.calculator.tracks()[index].feeding == Feeding::Holds {
                let after = Hold { since: time, until: running_out(time, rules.max_hold), value };
                Effect::Hold { before: self.hold.replace(after), after }
            } else {
                Effect::Rise(self.counter.step(value, rules.counter))
            };
            listener(Change { track: index, time, effect });
        }
        if self.waiting.capacity() > 4 * self.waiting.len() + 8 {
            self.waiting.shrink_to(2 * self.waiting.len());
        }
    }
}

impl Stored for Tracks {
    type Form = Vec<snapshot::Track>;

    fn store(&self) -> Self::Form {
        let store = |track: &Track| snapshot::Track {
            waiting: track.waiting.iter().copied().collect(),
            open_from: track.open_from,
            hold: track.hold.store(),
            counter: track.counter.store(),
        };
        self.each().map(store).collect()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        let restore = |snapshot::Track { waiting, open_from, hold, counter }| {
            Ok(Track {
                waiting: waiting.into(),
                open_from,
                hold: Stored::restore(hold)?,
                counter: Stored::restore(counter)?,
            })
        };
        let tracks: SmallVec<_> = form.into_iter().map(restore).collect::<io::Result<_>>()?;
        Ok(Tracks((!tracks.is_empty()).then(|| Box::new(tracks))))
    }
}
