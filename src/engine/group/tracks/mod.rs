//! A group's held values, counters and outcomes, and the samples that still wait for earlier ones.
//!
//! They belong to the group and to no window: a track puts samples in order, and tells of each [`Change`]. Any number
//! of windows may listen.

mod change;
mod gate;
mod track;

use std::{io, num::NonZeroU64};

use self::track::{NO_VALUE, Track};
pub use self::{
    change::{Change, Effect, Hold, Listener},
    track::Told,
};
use crate::{
    engine::{
        calculator::{Calculator, Carry, Followed, Input, Inputs},
        context::Context,
    },
    model::{
        json::Json,
        time::{Millis, Timestamp},
    },
    snapshot,
    statistics::Feeding,
};

/// What `ignore_repeats` adds to a group.
pub const REPEAT_WEIGHT: u64 = 64;

#[derive(Default)]
struct Memory {
    /// As many as the calculator has, once the group has had a sample.
    tracks: Vec<Track>,
    /// For `ignore_repeats`: its time, and a hash of its values.
    last_sample: Option<(Timestamp, u64)>,
}

#[derive(Default)]
pub struct Tracks {
    /// Most groups have none.
    memory: Option<Box<Memory>>,
    /// The [`Calculator::verdicts`] that its gates are known to hold. To look there would take three cache misses.
    verdicts: Option<NonZeroU64>,
}

fn told<'i>(followed: &Followed, inputs: &'i [Input<'_>]) -> Told<'i> {
    Told { value: inputs[followed.value].get().and_then(Json::as_f64), outcomes: followed.switches.read(inputs) }
}

impl Tracks {
    /// Whether `ignore_repeats` passes over the sample. If not, it is the one to compare the next with. `seed`
    /// stands for what else may tell samples apart.
    pub fn is_repeat(&mut self, (inputs, seed): (&[Input<'_>], u64), time: Timestamp, context: &Context<'_>) -> bool {
        let Some(within) = context.plan.reading.ignore_repeats else { return false };
        let (values, last) =
            (context.calculator.fingerprint(inputs, seed), &mut self.memory.get_or_insert_default().last_sample);
        let is_repeat = last.is_some_and(|(then, earlier)| earlier == values && (time - then).abs() < within);
        if !is_repeat {
            *last = Some((time, values));
        }
        is_repeat
    }

    /// For the fields that take each sample as it comes: remembers the outcomes in `inputs`, and gives a copy with
    /// those filled in that it lacks, if it does.
    #[inline]
    pub fn recall<'a>(&mut self, inputs: &[Input<'a>], time: Timestamp, calculator: &Calculator) -> Option<Inputs<'a>> {
        if calculator.tracks().is_empty() {
            return None;
        }
        match calculator.verdicts(inputs) {
            None => self.recall_each(inputs, time, calculator),
            verdicts if verdicts == self.verdicts => None,
            verdicts => {
                self.verdicts = verdicts.filter(|_| self.learn_changes(inputs, time, calculator));
                None
            }
        }
    }

    /// For inputs that have verdicts. Returns whether the gates now hold those.
    fn learn_changes(&mut self, inputs: &[Input<'_>], time: Timestamp, calculator: &Calculator) -> bool {
        let mut holds_all = true;
        for (index, followed) in calculator.tracks().iter().enumerate().filter(|it| it.1.feeding == Feeding::Samples) {
            let Some(gate) = &mut self.all(calculator)[index].gate else { continue };
            let passes = followed.switches.read(inputs).passes;
            if gate.outcomes.passes != passes && time >= gate.sampled_at {
                (gate.outcomes.passes, gate.sampled_at) = (passes, time);
            }
            holds_all &= gate.outcomes.passes == passes;
        }
        holds_all
    }

    fn recall_each<'a>(
        &mut self,
        inputs: &[Input<'a>],
        time: Timestamp,
        calculator: &Calculator,
    ) -> Option<Inputs<'a>> {
        let mut filled: Option<Inputs<'a>> = None;
        for (index, followed) in calculator.tracks().iter().enumerate().filter(|it| it.1.feeding == Feeding::Samples) {
            let (gate, switches) = (self.all(calculator)[index].gate.as_mut()?, followed.switches);
            let news = switches.read(inputs);
            if news != Default::default() && time >= gate.sampled_at {
                gate.learn(gate.keep(news));
                gate.sampled_at = time;
            }
            let passes = switches.passes.filter(|_| news.passes.is_none()).zip(gate.outcomes.passes.map(Json::Bool));
            let key = switches.key.filter(|_| news.key.is_none()).zip(gate.outcomes.key.as_ref());
            for (position, outcome) in passes.into_iter().chain(key.map(|(at, key)| (at, Json::text(key.to_string()))))
            {
                filled.get_or_insert_with(|| inputs.iter().cloned().collect())[position] = Input::Value(outcome);
            }
        }
        filled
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
        let in_sequence = |track: usize| match followed[track].feeding {
            Feeding::Samples => Told::default(),
            _ => told(&followed[track], inputs),
        };
        if context.calculator.has_sequences() {
            self.put(time, &in_sequence, grace, context, listener);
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
        self.put(time, &|track| Told { value: value_of(track), ..Told::default() }, grace, context, listener);
        // The same value as before is news now.
        self.memory.iter_mut().for_each(|memory| memory.last_sample = None);
    }

    /// As [`Tracks::end_holds_at`] where nothing waits, but books nothing. It may yet turn out that the holds' last
    /// stretch lies after the end of their window.
    pub fn cut_holds(&mut self, time: Timestamp, ended: &[usize], calculator: &Calculator) {
        for (index, track) in self.each_mut().enumerate().filter(|(index, _)| ended.contains(index)) {
            track.cut_hold(time, &calculator.tracks()[index]);
        }
        self.memory.iter_mut().for_each(|memory| memory.last_sample = None);
    }

    /// For each track, what a retained message has that the group lacks at `time`: a value to hold, or an outcome.
    pub fn lacking<'i>(&self, inputs: &'i [Input<'_>], time: Timestamp, calculator: &Calculator) -> Vec<Told<'i>> {
        let lacking = |(index, followed): (usize, &Followed)| {
            let (Told { value, outcomes }, track) = (told(followed, inputs), self.each().nth(index));
            let is_wanted = followed.feeding == Feeding::Holds && !track.is_some_and(|track| track.is_holding(time));
            Told { value: value.filter(|_| is_wanted), outcomes: track.map_or(outcomes, |it| it.unknown(outcomes)) }
        };
        calculator.tracks().iter().enumerate().map(lacking).collect()
    }

    /// As [`Tracks::add`], with what there is for each track.
    pub fn put<'i>(
        &mut self,
        time: Timestamp,
        told: &dyn Fn(usize) -> Told<'i>,
        grace: Millis,
        context: &mut Context<'_>,
        listener: &mut dyn Listener,
    ) {
        for (index, track) in self.all(context.calculator).iter_mut().enumerate() {
            let told = told(index);
            if told != Told::default() && track.open_from <= Some(time) {
                let until = track.put(time, told, grace, context);
                track.book(index, until + 1, context, listener);
            }
        }
    }

    /// Books the samples before `end`.
    pub fn book_before(&mut self, end: Timestamp, context: &mut Context<'_>, listener: &mut dyn Listener) {
        self.each_mut().enumerate().for_each(|(index, track)| track.book(index, end, context, listener));
    }

    /// Whether a value may hold at `time`, in any track that is `wanted`.
    pub fn is_holding(&self, time: Timestamp, wanted: &dyn Fn(usize) -> bool) -> bool {
        self.each().enumerate().any(|(index, track)| wanted(index) && track.is_holding(time))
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
    pub fn holds(&self) -> impl Iterator<Item = (usize, &Hold)> {
        self.each().enumerate().filter_map(|(index, track)| Some((index, track.hold.as_ref()?)))
    }

    pub fn waiting_times(&self) -> impl Iterator<Item = Timestamp> {
        self.each().flat_map(Track::waiting_times)
    }

    pub fn end_holds(&mut self, time: Timestamp) {
        let holds = self.each_mut().filter_map(|track| track.hold.as_mut());
        holds.for_each(|hold| hold.end_at(time));
    }

    /// The clock has stepped, and nothing waits.
    pub fn shift_time(&mut self, step: Millis) {
        self.each_mut().for_each(|track| track.shift_time(step));
        self.memory.iter_mut().flat_map(|memory| &mut memory.last_sample).for_each(|(time, _)| *time += step);
    }

    /// Later samples get their time from a clock that is `ahead` by so much. Nothing waits.
    pub fn change_clocks(&mut self, ahead: Millis) {
        self.shift_time(ahead);
        self.each_mut().for_each(|track| track.open_from = track.hold.as_ref().map(|hold| hold.since));
    }

    /// Follows an edit at `time`.
    pub fn carry(&mut self, carry: &Carry<'_>, time: Timestamp) {
        self.verdicts = None;
        let Some(tracks) = self.memory.as_mut().map(|memory| &mut memory.tracks).filter(|it| !it.is_empty()) else {
            return;
        };
        let lineages = carry.tracks().iter().zip(carry.calculator.tracks());
        *tracks = lineages.map(|(lineage, followed)| Track::descended(tracks, lineage, followed, time)).collect();
    }

    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.each().map(Track::gathered).sum()
    }

    pub fn store(&self) -> (Vec<snapshot::Track>, Option<(Timestamp, u64)>) {
        (self.each().map(Track::store).collect(), self.memory.as_ref().and_then(|memory| memory.last_sample))
    }

    pub fn restore(
        tracks: Vec<snapshot::Track>,
        last_sample: Option<(Timestamp, u64)>,
        last_seen: Timestamp,
    ) -> io::Result<Self> {
        let tracks: Vec<_> = tracks.into_iter().map(|it| Track::restore(it, last_seen)).collect::<io::Result<_>>()?;
        let memory = (!tracks.is_empty() || last_sample.is_some()).then(|| Box::new(Memory { tracks, last_sample }));
        Ok(Tracks { memory, verdicts: None })
    }

    fn all(&mut self, calculator: &Calculator) -> &mut [Track] {
        self.verdicts = None;
        let tracks = &mut self.memory.get_or_insert_default().tracks;
        if tracks.is_empty() {
            *tracks = calculator.tracks().iter().map(Track::new).collect();
        }
        tracks
    }

    fn each(&self) -> impl Iterator<Item = &Track> {
        self.memory.iter().flat_map(|memory| &memory.tracks)
    }

    fn each_mut(&mut self) -> impl Iterator<Item = &mut Track> {
        self.verdicts = None;
        self.memory.iter_mut().flat_map(|memory| &mut memory.tracks)
    }
}
