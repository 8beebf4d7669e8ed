//! Episode mode: windows that the data starts and ends, for each group by itself. `docs/reference/episodes.md` gives the rules.

mod hearing;
mod neighbours;
mod news;
mod scene;
mod tally;
mod timers;
mod turn;
mod upheavals;
mod watch;

use std::{collections::BinaryHeap, io};

use self::{
    news::{Kind, News},
    scene::Scene,
    timers::Timers,
    turn::Turn,
    watch::Watch,
};
use super::interface::{Added, Closing, Event, Reference, Sample, Window};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell},
        context::Context,
        group::{Group, GroupId, Groups, Key, Last, Limits},
    },
    model::{
        outcome::{Reason, Rejection},
        time::Timestamp,
    },
    plan::{self, Aggregate},
    snapshot::{Loader, Saver},
};

/// What a group needs beyond one of a time window: its timer, its outcomes and its episode.
const WATCH_WEIGHT: u64 = 220;

/// Of the open episodes, in a status.
const MAX_NAMED: usize = 10;

/// Those that have been published as open.
pub struct OpenEpisodes {
    pub count: u64,
    /// The start and the group's name.
    pub oldest: Vec<(Timestamp, String)>,
}

pub struct Episodes {
    scene: Scene,
    groups: Groups<Watch>,
    timers: Timers,
    is_stirred: bool,
}

impl Episodes {
    pub fn new(plan: &Aggregate, rules: &plan::Episodes, calculator: &Calculator, limits: Limits) -> Self {
        let for_rest = if rules.end_after > 0 { calculator.cell_weight() } else { 0 };
        let reserved_bytes = limits.reserved_bytes + WATCH_WEIGHT + for_rest;
        let groups = Groups::new(Limits { forget_after: None, reserved_bytes, ..limits });
        Episodes { scene: Scene::new(plan, rules), groups, timers: Timers::default(), is_stirred: false }
    }

    pub fn open(&self) -> OpenEpisodes {
        let (mut count, mut oldest) = (0, BinaryHeap::new());
        for (_, Group { key, state: watch, .. }) in self.groups.iter() {
            let Some(episode) = watch.episode.as_ref().filter(|it| it.shown_until().is_some()) else { continue };
            count += 1;
            oldest.push((episode.start - watch.anchor.skipped, key.name()));
            if oldest.len() > MAX_NAMED {
                oldest.pop();
            }
        }
        OpenEpisodes {
            count,
            oldest: oldest.into_sorted_vec().into_iter().map(|(at, name)| (at, name.into())).collect(),
        }
    }

    fn turn<'a, 'c>(&'a mut self, id: GroupId, context: &'a mut Context<'c>) -> Turn<'a, 'c> {
        Turn { group: &mut self.groups[id], scene: &self.scene, context }
    }

    fn find_or_admit(&mut self, key: &[u8], news: &News<'_>, budget: &mut Budget) -> Result<GroupId, Rejection> {
        match self.groups.find(key) {
            Some(id) => Ok(id),
            None => self.groups.admit(key, news.time, news.about.len() as u64, budget),
        }
    }

    /// Gives a group its news: at once, or when no earlier one can come any more.
    fn deliver(&mut self, id: GroupId, mut news: News<'_>, context: &mut Context<'_>) {
        let timeline = &self.scene.timeline;
        news.time = news.time.max(self.groups[id].state.decided);
        if !timeline.has_own_time() {
            // The engine has run all timers up to now.
            if self.turn(id, context).take(&news) {
                self.review(id, context.budget);
            }
            return;
        }
        if context.plan.is_reader() {
            let mut turn = self.turn(id, context);
            turn.advance(news.time - 1, news.time);
            turn.take(&news);
        } else {
            // A broker's backlog holds the clock, and may be larger than the memory.
            let in_backlog = timeline.is_held().then(|| news.time.min(timeline.gateway()) - timeline.grace());
            let waiting = &mut self.groups[id].state.waiting;
            context.budget.charge(news.weight());
            waiting.insert(waiting.partition_point(|other| other.time <= news.time), news.owned());
            let without_room = context.budget.is_tight().then(|| waiting[0].time);
            in_backlog.max(without_room).into_iter().for_each(|time| self.turn(id, context).advance(time, time));
        }
        self.review(id, context.budget);
    }

    /// A device whose clock is slow, or that sends what it has stored, gets its full waits.
    fn note_lag(&mut self, id: GroupId, time: Timestamp) {
        let (Group { last_seen, state: watch, .. }, timeline) = (&mut self.groups[id], &self.scene.timeline);
        if let Some(clock) = timeline.time().filter(|_| !timeline.is_held())
            && time >= watch.waiting.back().map_or(*last_seen, |news| news.time)
        {
            watch.lag = Some(clock - time).filter(|&lag| lag > timeline.grace()).unwrap_or(0);
        }
    }

    /// After something has happened to a group.
    fn review(&mut self, id: GroupId, budget: &mut Budget) {
        self.is_stirred = true;
        let group = &mut self.groups[id];
        if group.state.is_known || !group.state.waiting.is_empty() {
            return self.timers.bring_forward(id, group, &self.scene);
        }
        self.timers.set(id, &mut group.state, None);
        self.groups.remove(id, budget).last.clear(budget);
    }

    fn review_all(&mut self) {
        self.timers = Timers::of(&mut self.groups, &self.scene);
    }
}

impl Window for Episodes {
    fn run_to(&mut self, time: Timestamp) {
        self.scene.run_to(time);
    }

    fn notice(&mut self, event: Event, _: &mut Context<'_>) {
        self.undergo(event);
    }

    fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<Added, Rejection> {
        let (time, has_own_time) = (sample.time, self.scene.timeline.has_own_time());
        if let Some(clock) = self.scene.timeline.stranded_by(time) {
            self.start_again(clock, time, context);
        }
        let inputs = sample.inputs();
        let news = News { time, kind: Kind::Sample(sample.cue), inputs: inputs.into(), about: sample.about.into() };
        let id = self.find_or_admit(sample.key, &news, context.budget)?;
        let group = &mut self.groups[id];
        if has_own_time && time < group.state.decided && !context.plan.is_reader() {
            let [time, decided] = [time, group.state.decided].map(|time| context.plan.output.zone.format(time));
            return Err(Reason::Late.because(format!("{time}, and its group is decided up to {decided}")));
        }
        if group.tracks.is_repeat((inputs, sample.cue.fingerprint()), time, context) {
            return Ok(Added::Repeat);
        }
        if has_own_time {
            self.note_lag(id, time);
            self.scene.timeline.observe(time);
        }
        if sample.is_doubtful {
            self.scene.doubt();
        }
        self.deliver(id, news, context);
        Ok(Added::Counted)
    }

    fn end_payload(&mut self, _: &mut Budget) {
        self.scene.timeline.catch_up(None);
    }

    fn take_is_stirred(&mut self) -> bool {
        std::mem::take(&mut self.is_stirred)
    }

    fn clock(&self) -> Reference {
        self.scene.timeline.reference()
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.scene.when_at(self.timers.first()? + self.scene.timeline.delay())
    }

    fn due_end(&self) -> Option<Timestamp> {
        self.timers.first().filter(|&time| Some(time) <= self.scene.horizon())
    }

    fn close_next(&mut self, context: &mut Context<'_>) {
        let Some((time, horizon)) = self.due_end().zip(self.scene.horizon()) else { return };
        let mut ids = self.timers.take_at(time, &mut self.groups);
        self.groups.sort(&mut ids);
        for id in ids {
            let lag = self.groups[id].state.lag;
            self.turn(id, context).advance(time - lag, horizon - lag);
            self.review(id, context.budget);
        }
        self.timers.correct(&mut self.groups, &self.scene);
    }

    fn close_early(&mut self, closing: Closing<'_>, context: &mut Context<'_>) {
        match closing {
            Closing::AtEnd => self.scene.timeline.lead_to(self.scene.timeline.latest() + self.scene.timeline.delay()),
            _ if closing.cuts_all() => self.end_all(context),
            _ => {}
        }
    }

    fn bequeath(&mut self) -> Vec<Group<Last>> {
        self.groups.drain().map(|(_, group)| group.with_state(|watch| watch.last)).collect()
    }

    /// Nobody has watched it for silence so far.
    fn inherit(&mut self, group: Group<Last>) {
        let last_seen = self.scene.timeline.latest();
        if self.scene.timeline.deaf_for().is_some() {
            self.scene.stop_listening();
        }
        let group = group.with_state(|last| Watch { last, is_known: true, ..Watch::default() });
        let id = self.groups.insert(Group { last_seen, ..group });
        self.timers.bring_forward(id, &mut self.groups[id], &self.scene);
    }

    fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        self.groups.keys()
    }

    fn cells(&self) -> Box<dyn Iterator<Item = &Cell> + '_> {
        Box::new(self.groups.iter().flat_map(|(_, group)| &group.state.episode).flat_map(|episode| episode.cells()))
    }

    fn weight(&self) -> u64 {
        self.groups.total_weight(Watch::weight)
    }

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&self.scene.store())?;
        self.groups.save(saver, |_, watch, saver| watch.save(saver))
    }

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()> {
        self.scene.restore(loader.take()?)?;
        self.groups.load(loader, carry, |_, loader| Watch::load(loader, carry))?;
        self.review_all();
        Ok(())
    }
}
