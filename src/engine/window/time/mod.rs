//! Time mode: a result per group for each window of a schedule.
//!
//! The groups, with their held values and baselines, and the timeline are the aggregate's. Each [`Lane`] cuts that time
//! into windows of its own.

mod calendar;
mod contributors;
mod course;
mod history;
mod holding;
mod lane;
mod pipelines;
mod pulse;
mod rollups;
mod sample_clock;
mod series;
mod succession;
mod timeline;

use std::io;

pub use self::contributors::Contributions;
use self::{
    calendar::Calendar,
    lane::Lane,
    pulse::Pulse,
    series::{CARRIED_WEIGHT, PANE_WEIGHT, Rules, Series},
    timeline::{OwnTime, Timeline},
};
use super::{
    additions::Additions,
    interface::{Added, Closing, Content, Event, Reference, Sample, Window},
};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell},
        context::Context,
        group::{Group, GroupId, Groups, Key, Last, Limits},
    },
    model::{
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::{Aggregate, Rhythm, Statistic, Windows},
    snapshot::{self, Loader, Saver, Stored, damage},
};

pub struct TimeWindows {
    timeline: Timeline,
    groups: Groups<()>,
    lanes: Vec<Lane>,
    additions: Additions,
    /// For how long a group's values hold at most, if any do.
    holds_for: Option<Millis>,
}

impl TimeWindows {
    pub fn new(aggregate: &Aggregate, plan: &Windows, calculator: &Calculator, mut limits: Limits) -> Self {
        let own_time =
            aggregate.reading.time.as_ref().map(|time| OwnTime { grace: plan.grace, max_ahead: time.max_ahead });
        let is_pipeline = aggregate.pipeline.is_some();
        let pulse_for = limits.forget_after.filter(|_| plan.publish_empty && is_pipeline);
        if is_pipeline {
            // Its groups last for one window, and it is the window that may be empty.
            limits.forget_after = Some(0);
        }
        let rules = Rules {
            rhythm: plan.rhythm.clone(),
            lifetime: limits.forget_after.unwrap_or_default(),
            publish_empty: plan.publish_empty && !is_pipeline,
            has_holds: aggregate.calculation.find(Statistic::holds_values).is_some(),
            holds_run_out: aggregate.calculation.max_hold.is_some(),
            // During grace, every busy group is in two panes.
            reserved_panes: if own_time.is_some() { 2 } else { 1 },
            pane_weight: PANE_WEIGHT + calculator.cell_weight(),
        };
        limits.reserved_bytes += (rules.reserved_panes as u64 - 1) * rules.pane_weight;
        if plan.rhythm != Rhythm::Once {
            limits.reserved_bytes += CARRIED_WEIGHT + rules.pane_weight;
        }
        TimeWindows {
            timeline: Timeline::new(own_time),
            groups: Groups::new(limits),
            additions: Additions::default(),
            holds_for: rules.has_holds.then_some(rules.lifetime),
            lanes: vec![Lane::new(Calendar::new(plan), rules, is_pipeline.then(Pulse::default), pulse_for)],
        }
    }

    /// No sample so far is later.
    pub fn latest(&self) -> Timestamp {
        self.timeline.latest()
    }

    /// Rejects a sample of `time` if a window of it has closed.
    fn check_open(&mut self, time: Timestamp, context: &mut Context<'_>) -> Result<(), Rejection> {
        if !self.timeline.has_own_time() {
            return Ok(());
        }
        if let Some(stranded_at) = self.timeline.stranded_by(time) {
            self.start_again(stranded_at, time, context);
        } else if let Some(gateway) = self.timeline.before_first(time).filter(|_| self.groups.keys().len() > 0) {
            // An edit has brought these groups over from the gateway's clock.
            self.start_again(gateway, time, context);
            self.timeline.observe(time);
        }
        self.lanes.iter_mut().try_for_each(|lane| lane.check_open(time, &self.timeline))
    }

    /// Cuts all windows short at `from`, and goes on at `to`.
    fn start_again(&mut self, from: Timestamp, to: Timestamp, context: &mut Context<'_>) {
        self.close_early(Closing::CutShort, context);
        while self.due_end().is_some() {
            self.close_next(context);
        }
        self.timeline.restart();
        self.shift_groups(to - from);
        self.lanes.iter_mut().for_each(|lane| lane.restart(from, to, &self.groups, context.budget));
    }

    fn step(&mut self, from: Timestamp, to: Timestamp, cuts: bool, context: &mut Context<'_>) {
        match self.timeline.has_own_time() {
            true => {}
            false if cuts => self.start_again(from, to, context),
            false => {
                self.lanes.iter_mut().for_each(|lane| lane.step(from, to, &self.groups, context.calculator));
                self.shift_groups(to - from);
            }
        }
        self.timeline.step(to);
    }

    fn shift_groups(&mut self, step: Millis) {
        self.groups.shift_time(step);
        self.additions.shift_time(step);
    }

    /// Has the group's tracks book their samples before `time`.
    fn book_before(&mut self, id: GroupId, time: Timestamp, context: &mut Context<'_>) {
        let (lanes, calculator) = (&mut self.lanes, context.calculator);
        let listener = &mut |change| lanes.iter_mut().for_each(|lane| lane.book(id, change, calculator));
        self.groups[id].tracks.book_before(time, context, listener);
    }

    /// Ends the holds of a group that has been silent for long enough by `time` to be forgotten. Windows keep it until
    /// they have published its last stretch.
    fn end_holds_if_silent(&mut self, id: GroupId, time: Timestamp, context: &mut Context<'_>) {
        let last_seen = self.groups[id].last_seen;
        let Some(expiry) = self.holds_for.map(|most| last_seen + most).filter(|&expiry| expiry <= time) else { return };
        let last_end =
            |lane: &mut Lane| lane.calendar.window_end_after(last_seen + lane.course.lead) - lane.course.lead;
        let forgotten_at = self.lanes.iter_mut().map(last_end).fold(expiry, Timestamp::max);
        if forgotten_at <= time {
            self.book_before(id, time, context);
            self.groups[id].tracks.end_holds(forgotten_at);
        }
    }

    fn next_due(&self) -> Option<(Timestamp, usize)> {
        self.lanes.iter().enumerate().filter_map(|(index, lane)| Some((lane.due_end(&self.timeline)?, index))).min()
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
        self.check_open(sample.time, context)?;
        let mut reached = sample.time;
        if let Content::Result { cell, reached: result_end } = sample.content {
            context.budget.check(context.calculator.growth_from(cell), "merging a result")?;
            reached = result_end;
        }
        let id = match self.groups.find(sample.key) {
            Some(id) => id,
            None => {
                let id = self.groups.admit(sample.key, sample.time, sample.about.len() as u64, context.budget)?;
                self.lanes.iter_mut().for_each(|lane| drop(lane.replace(id, Series::default())));
                id
            }
        };
        self.lanes.iter_mut().try_for_each(|lane| lane.add(id, sample, &self.timeline, context))?;
        self.end_holds_if_silent(id, sample.time, context);
        let (group, lanes, calculator) = (&mut self.groups[id], &mut self.lanes, context.calculator);
        group.last_seen = group.last_seen.max(sample.time);
        if let Content::Inputs(inputs) = sample.content {
            let listener = &mut |change| lanes.iter_mut().for_each(|lane| lane.book(id, change, calculator));
            group.tracks.add(inputs, sample.time, self.timeline.grace(), context, listener);
        }
        self.timeline.observe(reached);
        Ok(Added::Counted)
    }

    /// The samples of one payload move the clock together, so their order within it does not matter.
    fn end_payload(&mut self, budget: &mut Budget) {
        // A backlog that would outgrow the memory gives up its oldest window.
        let oldest = budget.is_tight().then(|| self.lanes.iter().filter_map(Lane::next_end).min());
        self.timeline.catch_up(oldest.flatten());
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
        self.next_due().map(|(end, _)| end)
    }

    fn close_next(&mut self, context: &mut Context<'_>) {
        let Some((end, index)) = self.next_due() else { return };
        let lane = &mut self.lanes[index];
        if lane.next_end() != Some(end) {
            lane.end_lead(&self.groups);
            return self.begin_pulses();
        }
        let (ids, time) = (lane.take_due(end, &self.groups), end - lane.course.lead);
        for &id in ids.iter().filter(|_| !context.calculator.tracks().is_empty()) {
            self.book_before(id, time, context);
            self.end_holds_if_silent(id, time, context);
        }
        self.lanes[index].close(end, &ids, (&self.groups, &self.timeline, &self.additions), context);
        if !self.additions.is_empty() {
            let start =
                |lane: &mut Lane| lane.calendar.bounds_after(time + lane.course.lead - 1).start - lane.course.lead;
            self.additions.forget_before(self.lanes.iter_mut().map(start).fold(time, Timestamp::min));
        }
    }

    fn close_early(&mut self, closing: Closing<'_>, _: &mut Context<'_>) {
        match closing {
            Closing::Before(_) if !closing.cuts_all() => self.cut_some_groups(closing),
            _ => self.lanes.iter_mut().for_each(|lane| lane.close_early(closing.cuts_all(), &self.timeline)),
        }
    }

    fn forget_silent(&mut self, budget: &mut Budget) {
        let (Some(time), grace) = (self.timeline.time(), self.timeline.grace()) else { return };
        let needed_until = |lanes: &[Lane], id| {
            lanes.iter().filter_map(|lane| Some(lane.series(id).due()? - lane.course.lead + grace)).min()
        };
        while let Some(id) = self.groups.next_silent(time, |id| needed_until(&self.lanes, id)) {
            self.groups.remove(id, budget);
            for lane in &mut self.lanes {
                budget.release(lane.replace(id, Series::default()).weight(&lane.rules));
            }
        }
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
        Box::new(self.lanes.iter().flat_map(Lane::all_series).flat_map(Series::cells))
    }

    fn weight(&self) -> u64 {
        self.groups.total_weight(|()| 0) + self.lanes.iter().map(Lane::weight).sum::<u64>()
    }

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        let lanes = self.lanes.iter().map(Lane::store).collect();
        saver.put(&snapshot::Windows { timeline: self.timeline.store(), lanes, additions: self.additions.store() })?;
        self.groups.save(saver, |id, (), saver| {
            self.lanes.iter().try_for_each(|lane| saver.put_compact(&lane.series(id).store()))
        })
    }

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()> {
        let snapshot::Windows { timeline, lanes, additions } = loader.take()?;
        if lanes.len() != self.lanes.len() {
            return Err(damage("the windows do not fit the plan"));
        }
        self.timeline.restore(timeline)?;
        self.additions = Stored::restore(additions)?;
        self.lanes.iter_mut().zip(lanes).try_for_each(|(lane, stored)| lane.restore(stored))?;
        self.groups.load(loader, carry, |id, loader| {
            for lane in &mut self.lanes {
                lane.replace(id, Series::restore(loader.take()?, carry)?);
            }
            Ok(())
        })
    }
}
