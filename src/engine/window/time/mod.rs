//! Time mode: a result per group for each window of a schedule.
//!
//! Each group holds its own panes, and is on the agenda at the next end for which it has something to say. A close
//! therefore costs nothing for groups that are silent.

mod closing;

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use self::closing::EarlyClose;
use super::{
    Context,
    calendar::Calendar,
    pulse::Pulse,
    series::{CARRIED_WEIGHT, PANE_WEIGHT, Rules, Series},
    timeline::{OwnTime, Timeline},
};
use crate::{
    engine::{
        Loader, Saver,
        budget::Budget,
        group::{GroupId, Groups, Limits},
        key::Key,
        sample::{Content, Sample},
        statistics::{Calculator, Cell},
    },
    model::{
        outcome::{Reason, Rejection},
        time::{Millis, Timestamp, spell},
    },
    plan::{Aggregate, Rhythm, Windows},
};

pub struct TimeWindows {
    calendar: Calendar,
    rules: Rules,
    pub timeline: Timeline,
    groups: Groups<Series>,
    /// The groups to visit at each end. An entry whose group is no longer due there is stale, and is passed over.
    agenda: BTreeMap<Timestamp, Vec<GroupId>>,
    early_close: Option<EarlyClose>,
    /// By group, and under `None` for the pulse.
    empty_in_jump: HashMap<Option<GroupId>, u32>,
    /// Only a pipeline has one.
    pulse: Option<Pulse>,
    /// For how long after its last message a pipeline gives results with no rows, if it does.
    pulse_for: Option<Millis>,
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
            grace: plan.grace,
            lifetime: limits.forget_after.unwrap_or_default(),
            publish_empty: plan.publish_empty && !is_pipeline,
            max_hold: aggregate.calculation.max_hold,
            // During grace, every busy group is in two panes.
            reserved_panes: if own_time.is_some() { 2 } else { 1 },
            pane_weight: PANE_WEIGHT + calculator.cell_weight(),
        };
        limits.reserved_bytes += (rules.reserved_panes as u64 - 1) * rules.pane_weight;
        if plan.rhythm != Rhythm::Once {
            limits.reserved_bytes += CARRIED_WEIGHT + rules.pane_weight;
        }
        TimeWindows {
            calendar: Calendar::new(plan),
            rules,
            timeline: Timeline::new(own_time),
            groups: Groups::new(limits),
            agenda: BTreeMap::new(),
            early_close: None,
            empty_in_jump: HashMap::new(),
            pulse: is_pipeline.then(Pulse::default),
            pulse_for,
        }
    }

    pub fn run_to(&mut self, gateway: Timestamp) {
        self.timeline.run_to(gateway);
        if !self.timeline.has_own_time() && self.pulse.as_ref().is_some_and(|pulse| !pulse.has_begun()) {
            self.hear(gateway);
        }
    }

    pub fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<(), Rejection> {
        let end = self.open_pane(sample.time, context)?;
        let mut reached = sample.time;
        if let Content::Result { cell, reached: result_end } = sample.content {
            context.budget.check(context.calculator.growth_from(cell), "merging a result")?;
            reached = result_end;
        }
        let id = match self.groups.find(sample.key) {
            Some(id) => id,
            None => self.groups.admit(sample.key, sample.time, sample.about.len() as u64, context.budget)?,
        };
        let group = &mut self.groups[id];
        group.state.add(sample, end, &self.rules, context)?;
        group.last_seen = group.last_seen.max(sample.time);
        if group.state.due.is_none_or(|due| due > end) {
            self.schedule(id, Some(end));
        }
        self.timeline.observe(reached);
        Ok(())
    }

    /// Rejects a result that covers `start` to `end` unless one window holds all of that.
    pub fn check_fit(&mut self, start: Timestamp, end: Timestamp) -> Result<(), Rejection> {
        let boundary = self.calendar.window_end_after(start);
        if boundary >= end {
            return Ok(());
        }
        let [start, end, boundary] = [start, end, boundary].map(|time| self.calendar.window.zone.format(time));
        Err(Reason::Unmergeable
            .because(format!("it runs from {start} to {end}, and straddles the window's end at {boundary}")))
    }

    /// Whether an open window has merged the result that `cell` came from.
    pub fn has_merged(&mut self, sample: Sample<'_>, cell: &Cell) -> bool {
        let (from, to) = (self.calendar.pane_end_after(sample.time), self.calendar.window_end_after(sample.time));
        self.groups.find(sample.key).is_some_and(|id| self.groups[id].state.has_merged(cell, from, to))
    }

    /// A message of this time is about to go through the pipeline. Returns the window's counts for `$limit`.
    pub fn enter_pipeline(&mut self, time: Timestamp, context: &mut Context<'_>) -> Result<Vec<u64>, Rejection> {
        self.open_pane(time, context)?;
        self.timeline.observe(time);
        self.hear(time);
        let end = self.calendar.window_end_after(time);
        Ok(self.pulse.as_mut().and_then(|pulse| pulse.passed.remove(&end)).unwrap_or_default())
    }

    pub fn leave_pipeline(&mut self, time: Timestamp, passed: Vec<u64>) {
        if let Some(pulse) = self.pulse.as_mut().filter(|_| passed.iter().any(|&count| count > 0)) {
            pulse.passed.insert(self.calendar.window_end_after(time), passed);
        }
    }

    /// The samples of one payload move the clock together, so their order within it does not matter.
    pub fn end_payload(&mut self, budget: &Budget) {
        // A backlog that would outgrow the memory gives up its oldest window.
        self.timeline.catch_up(budget.is_tight().then(|| self.next_end()).flatten());
    }

    pub fn forget_silent(&mut self, budget: &mut Budget) {
        let (Some(time), grace) = (self.timeline.time(), self.timeline.grace()) else { return };
        while let Some(series) = self.groups.pop_silent(time, |series| Some(series.due? + grace), budget) {
            budget.release(series.weight(&self.rules));
        }
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.groups.iter().map(|(_, group)| &group.key)
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(|series| series.weight(&self.rules))
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        saver.put(&self.timeline)?;
        self.groups.save(saver)?;
        self.pulse.iter().try_for_each(|pulse| saver.put(pulse))
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        self.timeline = loader.take()?;
        self.groups.load(loader)?;
        if let Some(pulse) = &mut self.pulse {
            *pulse = loader.take()?;
        }
        self.groups.ids().into_iter().for_each(|id| self.schedule(id, self.groups[id].state.due));
        Ok(())
    }

    /// The end of the pane for a sample of `time`, unless its window has closed.
    fn open_pane(&mut self, time: Timestamp, context: &mut Context<'_>) -> Result<Timestamp, Rejection> {
        // The sample has passed `max_ahead`, so its device has been set back just as the gateway was.
        if let Some(stranded_at) = self.timeline.stranded_at() {
            self.start_again(stranded_at, time, context);
        }
        let closed_until = self.timeline.closed_until();
        if time < closed_until {
            let end = self.calendar.window_end_after(time);
            if end <= closed_until {
                let (late, grace) = (spell(closed_until - end), spell(self.timeline.grace()));
                let time = self.calendar.window.zone.format(time);
                return Err(
                    Reason::Late.because(format!("the window of {time} closed {late} ago, and grace is {grace}"))
                );
            }
        }
        // One that is late only for a progress result joins the next.
        Ok(self.calendar.pane_end_after(time.max(closed_until)))
    }

    fn hear(&mut self, time: Timestamp) {
        if let (Some(pulse), Some(_)) = (&mut self.pulse, self.pulse_for) {
            pulse.hear(time, self.calendar.pane_end_after(time.max(self.timeline.closed_until())));
        }
    }

    fn next_end(&self) -> Option<Timestamp> {
        self.agenda.keys().next().copied().into_iter().chain(self.pulse.as_ref().and_then(Pulse::next_end)).min()
    }

    fn schedule(&mut self, id: GroupId, due: Option<Timestamp>) {
        self.groups[id].state.due = due;
        if let Some(end) = due {
            self.agenda.entry(end).or_default().push(id);
        }
    }
}
