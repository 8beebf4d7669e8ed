//! A group's held values and counters, and the samples that still wait for earlier ones.
//!
//! They belong to the group and to no window: a track puts samples in order, and tells of each [`Change`]. Any number
//! of windows may listen.

use std::{collections::VecDeque, io};

use super::counter::{Counter, Reading, Rise, Verdict};
use crate::{
    engine::{
        calculator::{Carry, Input},
        context::Context,
    },
    model::{
        json::Json,
        outcome::Outcome,
        time::{Millis, Timestamp},
    },
    snapshot::{self, Stored, stored_as},
    statistics::{Feeding, Stretch},
};

const WAITING_WEIGHT: u64 = 32;
/// What `ignore_repeats` adds to a group.
pub const REPEAT_WEIGHT: u64 = 64;
/// Among the samples that wait, it ends a hold.
const NO_VALUE: f64 = f64::NAN;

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
    Rise(Rise),
    Hold { before: Option<Hold>, after: Hold },
}

pub trait Listener {
    /// What was booked before this is in another window than a sample of `time`.
    fn open_from(&mut self, time: Timestamp) -> Timestamp;

    fn take(&mut self, change: Change, context: &mut Context<'_>);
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

#[derive(Default)]
struct Memory {
    /// As many as the calculator has, once the group has had a sample.
    tracks: Vec<Track>,
    /// For `ignore_repeats`: its time, and a hash of its values.
    last_sample: Option<(Timestamp, u64)>,
}

/// Most groups have none, and pay for one pointer.
#[derive(Default)]
pub struct Tracks(Option<Box<Memory>>);

impl Tracks {
    /// Whether `ignore_repeats` passes over the sample. If not, it is the one to compare the next with.
    pub fn is_repeat(&mut self, inputs: &[Input<'_>], time: Timestamp, context: &Context<'_>) -> bool {
        let Some(within) = context.plan.reading.ignore_repeats else { return false };
        let (values, last) = (context.calculator.fingerprint(inputs), &mut self.0.get_or_insert_default().last_sample);
        let is_repeat = last.is_some_and(|(then, earlier)| earlier == values && (time - then).abs() < within);
        if !is_repeat {
            *last = Some((time, values));
        }
        is_repeat
    }

    /// Sorts a sample in, and books those that no earlier one can overtake any more.
    pub fn add(
        &mut self,
        inputs: &[Input<'_>],
        time: Timestamp,
        grace: Millis,
        context: &mut Context<'_>,
        listener: &mut dyn Listener,
    ) {
        let followed = context.calculator.tracks();
        if !followed.is_empty() {
            self.put(
                time,
                &|track| inputs[followed[track].value].get().and_then(Json::as_f64),
                grace,
                context,
                listener,
            );
        }
    }

    /// As [`Tracks::add`], for the news that there is no value where a hold is `ended`.
    pub fn end_holds_at(
        &mut self,
        time: Timestamp,
        ended: &dyn Fn(usize) -> bool,
        grace: Millis,
        context: &mut Context<'_>,
        listener: &mut dyn Listener,
    ) {
        let followed = context.calculator.tracks();
        let value_of = |track: usize| (followed[track].feeding == Feeding::Holds && ended(track)).then_some(NO_VALUE);
        self.put(time, &value_of, grace, context, listener);
        // The same value as before is news now.
        self.0.iter_mut().for_each(|memory| memory.last_sample = None);
    }

    /// As [`Tracks::add`], with the value for each track.
    pub fn put(
        &mut self,
        time: Timestamp,
        value_of: &dyn Fn(usize) -> Option<f64>,
        grace: Millis,
        context: &mut Context<'_>,
        listener: &mut dyn Listener,
    ) {
        let tracks = &mut self.0.get_or_insert_default().tracks;
        if tracks.is_empty() {
            *tracks = vec![Track::default(); context.calculator.tracks().len()];
        }
        for (index, track) in tracks.iter_mut().enumerate() {
            let Some(value) = value_of(index).filter(|_| track.open_from <= Some(time)) else { continue };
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
    pub fn book_before(&mut self, end: Timestamp, context: &mut Context<'_>, listener: &mut dyn Listener) {
        self.each_mut().enumerate().for_each(|(index, track)| track.book(index, end, context, listener));
    }

    /// Whether a value may hold at `time`, in any track that is `wanted`.
    pub fn is_holding(&self, time: Timestamp, wanted: &dyn Fn(usize) -> bool) -> bool {
        let holds = |track: &Track| match track.waiting.iter().rfind(|(other, _)| *other <= time) {
            Some((_, value)) => !value.is_nan(),
            None => track.hold.is_some_and(|hold| hold.until > time),
        };
        self.each().enumerate().any(|(index, track)| wanted(index) && holds(track))
    }

    /// Up to when all counters have booked their use. `None` if there is no baseline.
    pub fn settled_until(&self) -> Option<Timestamp> {
        self.each().filter_map(|track| track.counter.settled_until()).min()
    }

    /// A window has closed, so no rise can be taken back.
    pub fn seal(&mut self) {
        self.each_mut().for_each(|track| track.counter.seal());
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
            track.counter.shift_time(step);
        }
        self.0.iter_mut().flat_map(|memory| &mut memory.last_sample).for_each(|(time, _)| *time += step);
    }

    /// Later samples get their time from a clock that is `ahead` by so much. Nothing waits.
    pub fn change_clocks(&mut self, ahead: Millis) {
        self.shift_time(ahead);
        self.each_mut().for_each(|track| track.open_from = track.hold.map(|hold| hold.since));
    }

    pub fn carry(&mut self, carry: &Carry<'_>) {
        let Some(tracks) = self.0.as_mut().map(|memory| &mut memory.tracks).filter(|it| !it.is_empty()) else { return };
        let track = |origin: &Option<usize>| origin.and_then(|origin| tracks.get(origin)).cloned().unwrap_or_default();
        *tracks = carry.tracks().iter().map(track).collect();
    }

    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.each().map(|track| track.waiting.len() as u64 * WAITING_WEIGHT).sum()
    }

    fn each(&self) -> impl Iterator<Item = &Track> {
        self.0.iter().flat_map(|memory| &memory.tracks)
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.0.iter_mut().flat_map(|memory| &mut memory.tracks)
    }

    fn holds_mut(&mut self) -> impl Iterator<Item = &mut Hold> {
        self.each_mut().filter_map(|track| track.hold.as_mut())
    }
}

impl Track {
    fn book(&mut self, index: usize, before: Timestamp, context: &mut Context<'_>, listener: &mut dyn Listener) {
        let rules = &context.plan.calculation;
        while let Some(&(time, value)) = self.waiting.front().filter(|(time, _)| *time < before) {
            self.waiting.pop_front();
            context.budget.release(WAITING_WEIGHT);
            self.open_from = self.open_from.max(Some(time));
            let change = |effect| Change { track: index, time, effect };
            if context.calculator.tracks()[index].feeding == Feeding::Rises {
                for verdict in self.counter.step(Reading { time, value }, listener.open_from(time), rules.counter) {
                    match verdict {
                        Verdict::Book(rise) => listener.take(change(Effect::Rise(rise)), context),
                        Verdict::SetAside(why) => context.report(Outcome::SetAside(why)),
                    }
                }
            } else if !value.is_nan() || self.hold.is_some_and(|hold| hold.until > time) {
                let (until, value) =
                    if value.is_nan() { (time, 0.0) } else { (running_out(time, rules.max_hold), value) };
                let after = Hold { since: time, until, value };
                listener.take(change(Effect::Hold { before: self.hold.replace(after), after }), context);
            }
        }
        if self.waiting.capacity() > 4 * self.waiting.len() + 8 {
            self.waiting.shrink_to(2 * self.waiting.len());
        }
    }
}

impl Tracks {
    pub fn store(&self) -> (Vec<snapshot::Track>, Option<(Timestamp, u64)>) {
        let store = |track: &Track| snapshot::Track {
            waiting: track.waiting.iter().copied().collect(),
            open_from: track.open_from,
            hold: track.hold.store(),
            counter: track.counter.store(),
        };
        (self.each().map(store).collect(), self.0.as_ref().and_then(|memory| memory.last_sample))
    }

    pub fn restore(
        tracks: Vec<snapshot::Track>,
        last_sample: Option<(Timestamp, u64)>,
        last_seen: Timestamp,
    ) -> io::Result<Self> {
        let restore = |snapshot::Track { waiting, open_from, hold, counter }| {
            let counter = Counter::restore(counter, waiting.first().map_or(last_seen, |(time, _)| *time))?;
            Ok(Track { waiting: waiting.into(), open_from, hold: Stored::restore(hold)?, counter })
        };
        let tracks: Vec<_> = tracks.into_iter().map(restore).collect::<io::Result<_>>()?;
        Ok(Tracks((!tracks.is_empty() || last_sample.is_some()).then(|| Box::new(Memory { tracks, last_sample }))))
    }
}
