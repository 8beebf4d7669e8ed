//! Time mode: a result per group for each window of a schedule.
//!
//! The groups, with their held values and baselines, and the timeline are the aggregate's. Each [`Lane`] cuts that time
//! into windows of its own.

mod booker;
mod calendar;
mod chained;
mod contributors;
mod course;
mod due;
mod history;
mod holding;
mod holds;
mod lane;
mod ledger;
mod pipelines;
mod pulse;
mod rollups;
mod series;
mod shelf;
mod succession;

use std::io;

use smallvec::SmallVec;

pub use self::contributors::Contributions;
use self::{
    booker::Booker,
    calendar::Calendar,
    lane::{Lane, Stop},
    ledger::Ledger,
    pulse::Pulse,
    series::{CARRIED_WEIGHT, PANE_WEIGHT, Rules, Series},
};
use super::{
    additions::Additions,
    interface::{Added, Closing, Content, Event, Reference, Sample, Window},
    timeline::{OwnTime, Timeline},
};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell, Input},
        context::Context,
        group::{Group, GroupId, Groups, Key, Last, Limits},
    },
    model::{
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::{Aggregate, Rhythm, Windows},
    snapshot::{self, Loader, Saver, Stored, damage},
    statistics::Feeding,
};

pub struct TimeWindows {
    timeline: Timeline,
    groups: Groups<()>,
    lanes: SmallVec<[Lane; 1]>,
    additions: Additions,
    /// For how long a group's values hold at most, if any do.
    holds_for: Option<Millis>,
    /// Only a reader with `revise_for` has one.
    ledger: Option<Ledger>,
}

/// Those that have a bit in `wanted`.
fn among(lanes: &mut [Lane], wanted: u8) -> impl Iterator<Item = &mut Lane> {
    lanes.iter_mut().zip(0..u8::BITS).filter(move |(_, bit)| wanted >> bit & 1 == 1).map(|(lane, _)| lane)
}

impl TimeWindows {
    pub fn new(aggregate: &Aggregate, plan: &Windows, calculator: &Calculator, mut limits: Limits) -> Self {
        let own_time = aggregate.reading.time.as_ref();
        let own_time =
            own_time.map(|time| OwnTime { grace: plan.grace, max_ahead: time.max_ahead, is_led: time.is_led });
        let is_pipeline = aggregate.pipeline.is_some();
        let pulse_for = limits.forget_after.filter(|_| plan.publish_empty && is_pipeline);
        if is_pipeline {
            // Its groups last for one window, and it is the window that may be empty.
            limits.forget_after = Some(0);
        }
        let (calculation, lifetime) = (&aggregate.calculation, limits.forget_after.unwrap_or_default());
        let rules = Rules {
            rhythm: plan.rhythm.clone(),
            lifetime,
            publish_empty: plan.publish_empty && !is_pipeline,
            has_holds: calculator.has_holds(),
            holds_run_out: calculator.tracks().iter().all(|it| it.feeding != Feeding::Holds || it.max_hold.is_some()),
            // During grace, every busy group is in two panes.
            reserved_panes: if own_time.is_some() { 2 } else { 1 },
            pane_weight: PANE_WEIGHT + calculator.cell_weight(),
            end_shift: plan.includes_end.into(),
            wait_for_shares: calculation.counter.interpolates.then(|| calculation.max_hold.unwrap_or(lifetime)),
            revise_for: plan.revise_for,
            is_reader: aggregate.is_reader(),
        };
        let for_progress = if plan.rhythm == Rhythm::Once { 0 } else { CARRIED_WEIGHT + rules.pane_weight };
        let per_lane = rules.reserved_panes as u64 * rules.pane_weight + for_progress;
        // The group's own weight has one pane.
        limits.reserved_bytes += plan.schedules().count() as u64 * per_lane - rules.pane_weight;
        let lane = |schedule| {
            Lane::new(Calendar::new(schedule, &plan.rhythm), rules.clone(), is_pipeline.then(Pulse::default), pulse_for)
        };
        TimeWindows {
            timeline: Timeline::new(own_time, rules.end_shift),
            groups: Groups::new(limits),
            additions: Additions::default(),
            holds_for: rules.has_holds.then_some(lifetime),
            ledger: plan.revise_for.filter(|_| rules.is_reader).map(|length| Ledger::new(length + plan.longest())),
            lanes: plan.schedules().map(lane).collect(),
        }
    }

    /// No sample so far is later.
    pub fn latest(&self) -> Timestamp {
        self.timeline.latest()
    }

    /// Rejects a sample of `time` if a window of it has closed, in any of `lanes`.
    fn check_open(&mut self, time: Timestamp, lanes: u8, context: &mut Context<'_>) -> Result<(), Rejection> {
        if !self.timeline.has_own_time() {
            return Ok(());
        }
        if let Some(stranded_at) = self.timeline.stranded_by(time) {
            self.start_again(stranded_at, time, context);
        } else if let Some(gateway) = self.timeline.before_first(time).filter(|_| self.groups.len() > 0) {
            // An edit has brought these groups over from the gateway's clock.
            self.start_again(gateway, time, context);
            self.timeline.observe(time);
        }
        among(&mut self.lanes, lanes).try_for_each(|lane| lane.check_open(time, &self.timeline))
    }

    /// Cuts all windows short at `from`, and goes on at `to`.
    fn start_again(&mut self, from: Timestamp, to: Timestamp, context: &mut Context<'_>) {
        self.close_early(Closing::CutShort, context);
        while self.due_end().is_some() {
            self.close_next(context);
        }
        self.timeline.restart();
        self.ledger.iter_mut().for_each(|ledger| ledger.forget_before(Timestamp::MAX, context.budget));
        self.shift_groups(to - from);
        self.lanes.iter_mut().for_each(|lane| lane.restart(from, to, &self.groups, context.budget));
    }

    fn step(&mut self, from: Timestamp, to: Timestamp, cuts: bool, context: &mut Context<'_>) {
        match self.timeline.has_own_time() {
            true => self.lanes.iter_mut().for_each(|lane| lane.shift_revisions(to - from)),
            false if cuts => self.start_again(from, to, context),
            false => {
                self.lanes.iter_mut().for_each(|lane| lane.step(from, to, &self.groups, context));
                self.shift_groups(to - from);
            }
        }
        self.timeline.step(to);
        self.lanes.iter_mut().for_each(|lane| lane.review_waits(&self.groups));
    }

    fn shift_groups(&mut self, step: Millis) {
        self.groups.shift_time(step);
        self.additions.shift_time(step);
    }

    fn find_or_admit(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<GroupId, Rejection> {
        if let Some(id) = self.groups.find(sample.key) {
            return Ok(id);
        }
        let about_bytes = (sample.about.len() * self.lanes.len()) as u64;
        let id = self.groups.admit(sample.key, sample.time, about_bytes, context.budget)?;
        self.lanes.iter_mut().for_each(|lane| drop(lane.replace(id, Series::default())));
        Ok(id)
    }

    /// A sample counts in all lanes or in none.
    fn check_room(&mut self, id: GroupId, sample: Sample<'_>, budget: &Budget) -> Result<(), Rejection> {
        if budget.room() >= self.lanes.len() as u64 * self.lanes[0].most_need() {
            return Ok(());
        }
        let needs = among(&mut self.lanes, sample.lanes()).map(|lane| lane.need_for(id, sample.time, &self.timeline));
        budget.check(needs.sum(), "another open window")
    }
}

impl Window for TimeWindows {
    fn run_to(&mut self, gateway: Timestamp) {
        self.timeline.run_to(gateway);
        self.begin_pulses();
    }

    fn notice(&mut self, event: Event, context: &mut Context<'_>) {
        match event {
            Event::Listening { resumed } => self.timeline.listen(resumed),
            Event::AlwaysListening => self.timeline.assume_listening(),
            Event::Deaf => self.timeline.stop_listening(),
            Event::Doubt => {
                self.lanes.iter_mut().for_each(|lane| lane.course.doubt(self.timeline.latest() + lane.course.lead))
            }
            Event::Downtime { from, to } => {
                self.timeline.stop_listening();
                for Lane { course, .. } in self.lanes.iter_mut().filter(|_| !self.timeline.has_own_time()) {
                    course.skip(from + course.lead, to + course.lead);
                }
            }
            Event::Step { from, to, cuts } => self.step(from, to, cuts, context),
            Event::RanUnrecorded { until } => self.timeline.assume_ran_until(until),
        }
    }

    fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<Added, Rejection> {
        self.check_open(sample.time, sample.lanes(), context)?;
        let mut reached = sample.time;
        if let Content::Result { cell, reached: result_end, lanes } = sample.content {
            let growth = context.calculator.growth_from(cell) * u64::from(lanes.count_ones());
            context.budget.check(growth, "merging a result")?;
            reached = result_end;
        }
        let id = self.find_or_admit(sample, context)?;
        self.check_room(id, sample, context.budget)?;
        let inputs = sample.inputs();
        if self.groups[id].tracks.is_repeat((inputs, 0), sample.time, context) {
            return Ok(Added::Repeat);
        }
        let recalled = self.groups[id].tracks.recall(inputs, sample.time, context.calculator);
        let whole = recalled.as_ref().map_or(sample, |inputs| Sample { content: Content::Inputs(inputs), ..sample });
        if let Some(ledger) = &mut self.ledger {
            let inputs = recalled.as_deref().unwrap_or(inputs);
            context.budget.require(ledger::weight_of(inputs), "a result that may be revised")?;
            ledger.record(id, (sample.time, sample.origin), inputs.iter().map(Input::owned).collect());
        }
        among(&mut self.lanes, sample.lanes()).for_each(|lane| lane.add(id, whole, &self.timeline, context));
        if context.calculator.has_sequences() {
            self.end_holds_if_silent(id, sample.time, context);
            let booker = &mut Booker::new(id, &mut self.lanes, &self.timeline, None);
            self.groups[id].tracks.add(inputs, sample.time, self.timeline.grace(), context, booker);
            self.review_waits(id);
        }
        let group = &mut self.groups[id];
        group.last_seen = group.last_seen.max(sample.time);
        self.timeline.observe(reached);
        if sample.is_doubtful {
            self.notice(Event::Doubt, context);
        }
        Ok(Added::Counted)
    }

    /// The samples of one payload move the clock together, so their order within it does not matter.
    fn end_payload(&mut self, budget: &mut Budget) {
        // A backlog that would outgrow the memory gives up its oldest window.
        let oldest = budget.is_tight().then(|| self.lanes.iter().filter_map(Lane::next_end).min());
        self.timeline.catch_up(oldest.flatten());
    }

    fn take_is_stirred(&mut self) -> bool {
        let is_stirred =
            |lane: &mut Lane| std::mem::take(&mut lane.is_stirred) || lane.pulse.is_some() || lane.has_shelved();
        self.lanes.iter_mut().fold(self.timeline.has_own_time(), |any, lane| is_stirred(lane) || any)
    }

    fn clock(&self) -> Reference {
        Reference {
            lead: self.lanes.iter().fold(0, |lead, lane| lead.max(lane.course.lead)),
            ..self.timeline.reference()
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.lanes.iter().filter_map(|lane| lane.deadline(&self.timeline)).min()
    }

    fn next_review(&self) -> Option<Timestamp> {
        self.timeline.when_at(self.groups.next_review()?)
    }

    fn due_end(&self) -> Option<Timestamp> {
        self.next_due().map(|(end, ..)| end)
    }

    fn close_next(&mut self, context: &mut Context<'_>) {
        match self.next_due() {
            None => {}
            Some((end, index, Stop::Close)) => self.close(index, end, context),
            Some((_, index, stop @ (Stop::Wait | Stop::Revision))) => {
                self.release(index, stop == Stop::Revision, context)
            }
            Some((_, index, Stop::EndOfLead)) => {
                self.lanes[index].end_lead(&self.groups);
                self.lanes[index].review_waits(&self.groups);
                self.begin_pulses();
            }
        }
    }

    fn close_early(&mut self, closing: Closing<'_>, context: &mut Context<'_>) {
        if let (Closing::Before(edit), false) = (closing, closing.cuts_all()) {
            return self.cut_some(edit, context);
        }
        self.book_all(self.groups.ids(), context);
        self.lanes.iter_mut().for_each(|lane| lane.close_early(closing.cuts_all(), &self.groups, &self.timeline));
    }

    fn forget_silent(&mut self, budget: &mut Budget) {
        let (Some(time), grace) = (self.timeline.time(), self.timeline.grace()) else { return };
        let needed_until = |lanes: &[Lane], id| {
            let open = lanes.iter().filter_map(|lane| Some(lane.series(id).due()? - lane.course.lead + grace));
            open.chain(lanes.iter().filter_map(|lane| lane.shelved_until(id, time))).min()
        };
        while let Some(id) = self.groups.next_silent(time, |id| needed_until(&self.lanes, id)) {
            self.groups.remove(id, budget);
            self.lanes.iter_mut().for_each(|lane| lane.forget(id, budget));
            self.ledger.iter_mut().for_each(|ledger| ledger.forget(id, budget));
        }
        self.ledger.iter_mut().for_each(|ledger| ledger.forget_before(time - ledger.horizon, budget));
    }

    fn bequeath(&mut self) -> Vec<Group<Last>> {
        let Some(lane) = self.lanes.first_mut() else { return Vec::new() };
        let with_last = |(id, group): (GroupId, Group<()>)| {
            let mut last = lane.replace(id, Series::default()).into_last();
            last.time = group.last_seen;
            group.with_state(|()| last)
        };
        self.groups.drain().map(with_last).collect()
    }

    fn inherit(&mut self, group: Group<Last>) {
        let last = group.state.clone();
        let id = self.groups.insert(group.with_state(drop));
        self.lanes.iter_mut().for_each(|lane| lane.welcome(id, last.clone(), &self.groups, &self.timeline));
    }

    fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        self.groups.keys()
    }

    fn cells(&self) -> Box<dyn Iterator<Item = &Cell> + '_> {
        Box::new(self.lanes.iter().flat_map(Lane::cells))
    }

    fn weight(&self) -> u64 {
        self.groups.total_weight(|()| 0)
            + self.lanes.iter().map(Lane::weight).chain(self.ledger.iter().map(Ledger::weight)).sum::<u64>()
    }

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        let lanes = self.lanes.iter().map(Lane::store).collect();
        let (timeline, additions) = (self.timeline.store(), self.additions.store());
        let ledgers_lack_until = self.ledger.as_ref().and_then(|ledger| ledger.lacks_until);
        saver.put(&snapshot::Windows { timeline, lanes, additions, ledgers_lack_until })?;
        self.groups.save(saver, |id, (), saver| {
            self.lanes.iter().try_for_each(|lane| saver.put_compact(&lane.store_group(id)))?;
            self.ledger.iter().try_for_each(|ledger| saver.put_compact(&ledger.store_group(id)))
        })
    }

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()> {
        let snapshot::Windows { timeline, lanes, additions, ledgers_lack_until } = loader.take()?;
        self.ledger.iter_mut().for_each(|ledger| ledger.lacks_until = ledgers_lack_until);
        if lanes.len() != self.lanes.len() {
            return Err(damage("the windows do not fit the plan"));
        }
        self.timeline.restore(timeline)?;
        self.additions = Stored::restore(additions)?;
        self.lanes.iter_mut().zip(lanes).try_for_each(|(lane, stored)| lane.restore(stored))?;
        self.groups.load(loader, carry, |id, loader| {
            self.lanes.iter_mut().try_for_each(|lane| lane.restore_group(id, loader.take()?, carry))?;
            self.ledger.iter_mut().try_for_each(|ledger| ledger.restore_group(id, loader.take()?, carry))
        })?;
        self.lanes.iter_mut().for_each(|lane| lane.review_waits(&self.groups));
        Ok(())
    }
}
