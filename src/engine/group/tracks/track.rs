//! One value of one group: puts its samples in order, and works out what each does.

use std::{collections::VecDeque, io};

use super::{
    change::{Change, Effect, Hold, Listener},
    gate::{Gate, Known},
};
use crate::{
    engine::{
        calculator::{Followed, Lineage, Outcomes, Way},
        context::Context,
        group::counter::{Counter, Reading, Rise, Verdict},
    },
    model::{
        outcome::Outcome,
        time::{Millis, Timestamp},
    },
    snapshot::{self, Stored},
    statistics::Feeding,
};

const WAITING_WEIGHT: u64 = 32;
const NEWS_WEIGHT: u64 = 64;
/// Among the samples that wait, it ends a hold.
pub const NO_VALUE: f64 = f64::NAN;

/// What one message has for a track.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Told<'a> {
    pub value: Option<f64>,
    pub outcomes: Outcomes<&'a str>,
}

#[derive(Clone)]
struct Waiting {
    time: Timestamp,
    value: f64,
    /// Whether `value` is one, and the outcomes. Only a track with a gate has this.
    news: Option<Box<(bool, Known)>>,
}

impl Waiting {
    fn value(&self) -> Option<f64> {
        self.news.as_ref().is_none_or(|news| news.0).then_some(self.value)
    }

    fn weight(&self) -> u64 {
        let of_news = |news: &(bool, Known)| NEWS_WEIGHT + news.1.key.as_ref().map_or(0, |key| key.len() as u64);
        WAITING_WEIGHT + self.news.as_deref().map_or(0, of_news)
    }
}

#[derive(Clone, Default)]
pub struct Track {
    /// In order of time.
    waiting: VecDeque<Waiting>,
    /// A sample before this is too late to be sorted in.
    pub open_from: Option<Timestamp>,
    pub hold: Option<Hold>,
    pub counter: Counter,
    /// A gauge's last sample.
    previous: Option<Reading>,
    pub gate: Option<Box<Gate>>,
}

fn running_out(since: Timestamp, max_hold: Option<Millis>) -> Timestamp {
    max_hold.map_or(Timestamp::MAX, |most| since + most)
}

impl Track {
    pub fn new(followed: &Followed) -> Self {
        Track { gate: followed.switches.has_any().then(|| Box::new(Gate::new(Known::default()))), ..Track::default() }
    }

    /// Sorts a sample in. Returns the time up to which none can be overtaken any more.
    pub fn put(&mut self, time: Timestamp, told: Told<'_>, grace: Millis, context: &mut Context<'_>) -> Timestamp {
        let news = self.gate.as_ref().map(|gate| Box::new((told.value.is_some(), gate.keep(told.outcomes))));
        let sample = Waiting { time, value: told.value.unwrap_or_default(), news };
        let weight = sample.weight();
        self.waiting.insert(self.waiting.partition_point(|other| other.time <= time), sample);
        // Without room to wait, the oldest goes ahead.
        let until = if context.budget.room() < weight { self.waiting[0].time.max(time - grace) } else { time - grace };
        context.budget.charge(weight);
        self.open_from = self.open_from.max(Some(until));
        until
    }

    pub fn book(&mut self, index: usize, before: Timestamp, context: &mut Context<'_>, listener: &mut dyn Listener) {
        let followed = &context.calculator.tracks()[index];
        while self.waiting.front().is_some_and(|sample| sample.time < before)
            && let Some(sample) = self.waiting.pop_front()
        {
            context.budget.release(sample.weight());
            let (time, value) = (sample.time, sample.value());
            self.open_from = self.open_from.max(Some(time));
            self.gate.iter_mut().zip(sample.news).for_each(|(gate, news)| gate.learn(news.1));
            let open_from = if followed.feeding == Feeding::Rises { listener.open_from(time) } else { time };
            let tell = &mut |effect: Effect<'_>, context: &mut Context<'_>| {
                listener.take(Change { track: index, time, effect }, context);
            };
            match (followed.feeding, value) {
                (Feeding::Holds, _) => self.hold(time, value, followed, &mut |effect| tell(effect, context)),
                (Feeding::Rises, Some(value)) => {
                    self.count(Reading { time, value }, open_from, followed, context, tell)
                }
                (Feeding::Steps, Some(value)) => {
                    if let Some(previous) = self.previous.replace(Reading { time, value }) {
                        let way = self.gate.as_ref().map_or(&Way::Whole, |gate| &gate.at_baseline);
                        tell(Effect::Rise(Rise { amount: value - previous.value, from: time, to: time }, way), context);
                    }
                }
                _ => {}
            }
            self.note_way(time, followed);
        }
        if self.waiting.capacity() > 4 * self.waiting.len() + 8 {
            self.waiting.shrink_to(2 * self.waiting.len());
        }
    }

    fn count(
        &mut self,
        reading: Reading,
        open_from: Timestamp,
        followed: &Followed,
        context: &mut Context<'_>,
        tell: &mut dyn FnMut(Effect<'_>, &mut Context<'_>),
    ) {
        let baseline = self.counter.settled_until();
        for verdict in self.counter.step(reading, open_from, followed.counter) {
            match (verdict, &mut self.gate) {
                (Verdict::SetAside(why), _) => context.report(Outcome::SetAside(why)),
                (Verdict::Book(rise), None) => tell(Effect::Rise(rise, &Way::Whole), context),
                (Verdict::Book(rise), Some(gate)) => {
                    for (way, amount) in gate.route(rise.amount, Some(rise.from) == baseline) {
                        tell(Effect::Rise(Rise { amount, ..rise }, &way), context);
                    }
                }
            }
        }
    }

    /// A rise goes to the outcome at its earlier reading, whichever of the two came first at that time.
    fn note_way(&mut self, time: Timestamp, followed: &Followed) {
        let Some(gate) = &mut self.gate else { return };
        if self.counter.settled_until().or(self.previous.map(|reading| reading.time)) == Some(time) {
            gate.at_baseline = gate.way(followed.switches).unwrap_or(Way::Shut);
        }
        if self.counter.doubted_at() == Some(time) {
            gate.at_doubt = gate.way(followed.switches).unwrap_or(Way::Shut);
        }
    }

    fn hold(&mut self, time: Timestamp, value: Option<f64>, followed: &Followed, tell: &mut dyn FnMut(Effect<'_>)) {
        let known_way = self.gate.as_ref().map_or(Some(Way::Whole), |gate| gate.way(followed.switches));
        let value = value.filter(|value| value.is_nan() || known_way.is_some() || !followed.holds_outcome);
        let (way, running) = (known_way.unwrap_or(Way::Shut), self.hold.as_ref().filter(|hold| hold.until > time));
        if let Some(gate) = self.gate.as_mut().filter(|_| value.is_some()) {
            gate.sampled_at = time;
            if followed.holds_outcome && value.is_some_and(f64::is_nan) {
                gate.outcomes = Known::default();
            }
        }
        let (until, value) = match (value, running) {
            (Some(value), _) if !value.is_nan() => (running_out(time, followed.max_hold), value),
            (Some(_), Some(_)) => (time, 0.0),
            (None, Some(hold)) if hold.way != way => (hold.until, hold.value),
            _ => return,
        };
        let after = Hold { since: time, until, value, way };
        let has_started = |before: &Hold| {
            let is_off = if followed.holds_outcome { before.way != after.way } else { before.value == 0.0 };
            is_off && value != 0.0 && before.until >= time && before.until > before.since
        };
        tell(Effect::Hold { before: self.hold.as_ref(), after: &after });
        if self.hold.as_ref().is_some_and(has_started) {
            tell(Effect::Rise(Rise { amount: 1.0, from: time, to: time }, &after.way));
        }
        self.hold = Some(after);
    }

    pub fn cut_hold(&mut self, time: Timestamp, followed: &Followed) {
        self.hold.iter_mut().for_each(|hold| hold.end_at(time));
        self.gate.iter_mut().filter(|_| followed.holds_outcome).for_each(|gate| gate.outcomes = Known::default());
    }

    /// Whether a value may hold at `time`.
    pub fn is_holding(&self, time: Timestamp) -> bool {
        match self.waiting.iter().rev().filter(|sample| sample.time <= time).find_map(Waiting::value) {
            Some(value) => !value.is_nan(),
            None => self.hold.as_ref().is_some_and(|hold| hold.until > time),
        }
    }

    /// Those of `news` that it has heard nothing of.
    pub fn unknown<'a>(&self, news: Outcomes<&'a str>) -> Outcomes<&'a str> {
        let waiting = self.waiting.iter().filter_map(|sample| Some(&sample.news.as_ref()?.1));
        let mut heard = waiting.chain(self.gate.as_ref().map(|gate| &gate.outcomes));
        Outcomes {
            passes: news.passes.filter(|_| heard.clone().all(|it| it.passes.is_none())),
            key: news.key.filter(|_| heard.all(|it| it.key.is_none())),
        }
    }

    pub fn waiting_times(&self) -> impl Iterator<Item = Timestamp> {
        self.waiting.iter().map(|sample| sample.time)
    }

    pub fn gathered(&self) -> u64 {
        self.waiting.iter().map(Waiting::weight).sum()
    }

    /// The clock has stepped, and nothing waits.
    pub fn shift_time(&mut self, step: Millis) {
        self.open_from = self.open_from.map(|time| time + step);
        self.hold = self.hold.as_ref().map(|hold| hold.shifted(step));
        self.counter.shift_time(step);
        self.previous.iter_mut().for_each(|reading| reading.time += step);
        self.gate.iter_mut().for_each(|gate| gate.sampled_at = gate.sampled_at.saturating_add(step));
    }

    /// What goes on from the `old` tracks after an edit at `time`.
    pub fn descended(old: &[Track], lineage: &Lineage, followed: &Followed, time: Timestamp) -> Self {
        let at = |position: Option<usize>| old.get(position?);
        let mut track = at(lineage.value).cloned().unwrap_or_default();
        // What had run out by then stays so, and what had held did.
        if let Some(hold) = track.hold.as_mut().filter(|hold| lineage.has_other_limit && hold.until > time) {
            let sampled_at = track.gate.as_ref().map_or(hold.since, |gate| gate.sampled_at);
            hold.until = running_out(sampled_at, followed.max_hold).max(time);
        }
        if lineage.is_whole {
            return track;
        }
        let outcomes = |position| Some(&at(position)?.gate.as_ref()?.outcomes);
        let passes = outcomes(lineage.passes).and_then(|it| it.passes);
        let mut gate = Gate::new(Outcomes { passes, key: outcomes(lineage.key).and_then(|it| it.key.clone()) });
        let (way, has_gate) = (gate.way(followed.switches).unwrap_or(Way::Shut), followed.switches.has_any());
        track.waiting.retain(|sample| sample.value().is_some());
        track.waiting.iter_mut().for_each(|it| it.news = has_gate.then(|| Box::new((true, Known::default()))));
        if let Some(hold) = &mut track.hold {
            gate.sampled_at = track.gate.as_ref().map_or(hold.since, |gate| gate.sampled_at);
            let now = track.waiting.front().map_or(time, |sample| sample.time.min(time));
            (hold.since, hold.way) = (now.min(hold.until).max(hold.since), way.clone());
            track.open_from = track.open_from.max(Some(hold.since));
        }
        (gate.at_baseline, gate.at_doubt) = (way.clone(), way);
        Track { gate: has_gate.then(|| Box::new(gate)), ..track }
    }

    pub fn store(&self) -> snapshot::Track {
        let news = || self.waiting.iter().filter_map(|sample| sample.news.as_deref().cloned());
        snapshot::Track {
            waiting: self.waiting.iter().map(|sample| (sample.time, sample.value)).collect(),
            open_from: self.open_from,
            hold: self.hold.store(),
            counter: self.counter.store(),
            previous: self.previous.store(),
            gate: self.gate.as_ref().map(|gate| Box::new(gate.store(news()))),
        }
    }

    pub fn restore(stored: snapshot::Track, last_seen: Timestamp) -> io::Result<Self> {
        let snapshot::Track { waiting, open_from, hold, counter, previous, gate } = stored;
        let (gate, news) = gate.map(|gate| Gate::restore(*gate)).transpose()?.unzip();
        let mut news = news.into_iter().flatten().map(Box::new);
        Ok(Track {
            counter: Counter::restore(counter, waiting.first().map_or(last_seen, |(time, _)| *time))?,
            waiting: waiting.into_iter().map(|(time, value)| Waiting { time, value, news: news.next() }).collect(),
            open_from,
            hold: Stored::restore(hold)?,
            previous: Stored::restore(previous)?,
            gate: gate.map(Box::new),
        })
    }
}
