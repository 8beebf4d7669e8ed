//! Time mode: a result per group for each window of a schedule.
//!
//! Each group holds its own panes, and is on the agenda at the next end for which it has something to say. A close
//! therefore costs nothing for groups that are silent.

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use super::{
    Context,
    pulse::Pulse,
    series::{PANE_WEIGHT, Rules, Series},
    timeline::{OwnTime, Timeline},
};
use crate::{
    engine::{
        Loader, Saver,
        budget::Budget,
        group::{GroupId, Groups, Limits},
        sample::Sample,
        shape::{Shaper, Span},
    },
    model::{
        outcome::{Reason, Rejection},
        schedule::Schedule,
        time::{Millis, Timestamp, spell},
    },
    plan::{Aggregate, Windows},
};

/// The most empty windows that a group gives when sample time jumps.
const MAX_EMPTY_PER_JUMP: u32 = 1000;

/// Windows are closing before their time.
#[derive(Clone, Copy)]
struct EarlyClose {
    last_end: Timestamp,
    partial: bool,
}

pub struct TimeWindows {
    schedule: Schedule,
    rules: Rules,
    pub timeline: Timeline,
    groups: Groups<Series>,
    /// The groups to visit at each end. An entry whose group is no longer due there is stale, and is passed over.
    agenda: BTreeMap<Timestamp, Vec<GroupId>>,
    /// The bounds of the window that the previous sample fell in, since the next one mostly does too.
    recent: (Timestamp, Timestamp),
    early_close: Option<EarlyClose>,
    /// By group, and under `None` for the pulse.
    empty_in_jump: HashMap<Option<GroupId>, u32>,
    /// Only a pipeline has one.
    pulse: Option<Pulse>,
    /// For how long after its last message a pipeline gives results with no rows, if it does.
    pulse_for: Option<Millis>,
}

impl TimeWindows {
    pub fn new(aggregate: &Aggregate, plan: &Windows, mut limits: Limits) -> Self {
        let own_time =
            aggregate.reading.time.as_ref().map(|time| OwnTime { grace: plan.grace, max_ahead: time.max_ahead });
        let (mut empty_for, mut pulse_for) = (limits.forget_after.filter(|_| plan.publish_empty), None);
        if aggregate.pipeline.is_some() {
            // Its groups last for one window, and it is the window that may be empty.
            (limits.forget_after, pulse_for) = (Some(0), empty_for.take());
        }
        let rules = Rules {
            empty_for,
            // During grace, every busy group is in two windows.
            reserved_panes: if own_time.is_some() { 2 } else { 1 },
            pane_weight: PANE_WEIGHT + limits.reserved_bytes,
        };
        limits.reserved_bytes += (rules.reserved_panes as u64 - 1) * rules.pane_weight;
        TimeWindows {
            schedule: plan.schedule.clone(),
            rules,
            timeline: Timeline::new(own_time),
            groups: Groups::new(limits),
            agenda: BTreeMap::new(),
            recent: (0, 0),
            early_close: None,
            empty_in_jump: HashMap::new(),
            pulse: aggregate.pipeline.as_ref().map(|_| Pulse::default()),
            pulse_for,
        }
    }

    pub fn run_to(&mut self, gateway: Timestamp) {
        self.timeline.run_to(gateway);
        if !self.timeline.has_own_time() && self.pulse.as_ref().is_some_and(|pulse| pulse.last_heard.is_none()) {
            self.hear(gateway);
        }
    }

    /// A message of this time is about to go through the pipeline. Returns the window's counts for `$limit`.
    pub fn enter_pipeline(&mut self, time: Timestamp, context: &mut Context<'_>) -> Result<Vec<u64>, Rejection> {
        let end = self.open_window(time, context)?;
        self.timeline.observe(time);
        self.hear(time);
        Ok(self.pulse.as_mut().and_then(|pulse| pulse.passed.remove(&end)).unwrap_or_default())
    }

    pub fn leave_pipeline(&mut self, time: Timestamp, passed: Vec<u64>) {
        let end = self.end_after(time);
        if let Some(pulse) = self.pulse.as_mut().filter(|_| passed.iter().any(|&count| count > 0)) {
            pulse.passed.insert(end, passed);
        }
    }

    fn hear(&mut self, time: Timestamp) {
        let end = self.end_after(time);
        if let (Some(pulse), Some(_)) = (&mut self.pulse, self.pulse_for) {
            pulse.last_heard = pulse.last_heard.max(Some(time));
            pulse.due = Some(pulse.due.map_or(end, |due| due.min(end)));
        }
    }

    /// The end of the window that holds `time`, unless that has closed.
    fn open_window(&mut self, time: Timestamp, context: &mut Context<'_>) -> Result<Timestamp, Rejection> {
        // The sample has passed `max_ahead`, so its device has been set back just as the gateway was.
        if let Some(stranded_at) = self.timeline.stranded_at() {
            self.close_early(true);
            while self.due_end().is_some() {
                self.close_next(context);
            }
            self.restart(stranded_at, time);
        }
        let end = self.end_after(time);
        if end <= self.timeline.closed_until() {
            let (late, grace) = (spell(self.timeline.closed_until() - end), spell(self.timeline.grace()));
            let time = self.schedule.zone.format(time);
            return Err(Reason::Late.because(format!("the window of {time} closed {late} ago, and grace is {grace}")));
        }
        Ok(end)
    }

    pub fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<(), Rejection> {
        let end = self.open_window(sample.time, context)?;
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
        self.timeline.observe(sample.time);
        Ok(())
    }

    /// The samples of one payload move the clock together, so their order within it does not matter.
    pub fn end_payload(&mut self, budget: &Budget) {
        // A backlog that would outgrow the memory gives up its oldest window.
        self.timeline.catch_up(self.next_end().filter(|_| budget.is_tight()));
    }

    /// The gateway's time at which there is work to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.timeline.deadline(self.next_end())
    }

    /// The end of the next window, if it is to close now.
    pub fn due_end(&self) -> Option<Timestamp> {
        self.next_end().filter(|&end| end <= self.last_due_end())
    }

    pub fn close_next(&mut self, context: &mut Context<'_>) {
        let Some(end) = self.next_end() else { return };
        let mut ids = self.agenda.remove(&end).unwrap_or_default();
        ids.retain(|&id| self.groups.get(id).is_some_and(|group| group.state.due == Some(end)));
        self.groups.sort(&mut ids);
        ids.dedup();
        let start = self.schedule.start_before(end);
        let cut_short = self.early_close.is_some_and(|early| early.partial);
        let mut shaper =
            Shaper::new(Span { start, end, partial: cut_short || self.timeline.is_partial(start, end) }, context);
        let back_at = self.timeline.downtime_around(start, end);
        let has_begun = self.timeline.time().is_some_and(|time| start <= time);
        let with_empty = back_at.is_none() && (has_begun || ids.iter().any(|&id| self.groups[id].state.holds(end)));
        let next_end = self.schedule.end_after(back_at.unwrap_or(end));
        let end_after_jump = self.schedule.end_after(self.last_due_end());
        let is_silent = ids.is_empty();
        for id in ids {
            let group = &mut self.groups[id];
            let is_empty = !group.state.holds(end);
            if !is_empty || with_empty {
                group.state.close(&group.key, end, &self.rules, &mut shaper, context);
            }
            let from = if self.has_had_enough(Some(id), is_empty) { end_after_jump } else { next_end };
            self.schedule(id, self.groups[id].state.next_visit(from, &self.rules));
        }
        let beats = self.pulse.as_ref().is_some_and(|pulse| pulse.due == Some(end));
        let from = if beats && self.has_had_enough(None, is_silent) { end_after_jump } else { next_end };
        if let Some(pulse) = &mut self.pulse {
            pulse.passed.remove(&end);
            if beats {
                pulse.due = pulse
                    .last_heard
                    .zip(self.pulse_for)
                    .filter(|(heard, silence)| from <= heard + silence)
                    .map(|_| from);
            }
        }
        shaper.finish(self.pulse_for.is_some() && with_empty, context);
        if self.due_end().is_none() {
            self.empty_in_jump = HashMap::new();
        }
    }

    pub fn end_step(&mut self, from: Timestamp, to: Timestamp) {
        if self.timeline.has_own_time() { self.timeline.step_under_own_time(to) } else { self.restart(from, to) }
    }

    pub fn forget_silent(&mut self, budget: &mut Budget) {
        let (Some(time), grace) = (self.timeline.time(), self.timeline.grace()) else { return };
        while let Some(series) = self.groups.pop_silent(time, |series| Some(series.due? + grace), budget) {
            budget.release(series.weight(&self.rules));
        }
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

    /// Goes on at `to` after the windows were cut short at `from`.
    fn restart(&mut self, from: Timestamp, to: Timestamp) {
        self.early_close = None;
        self.timeline.restart(to);
        self.groups.shift_time(to - from);
        self.agenda.clear();
        if let Some(pulse) = &mut self.pulse {
            *pulse = Pulse::default();
        }
        let end = self.schedule.end_after(to);
        for id in self.groups.ids() {
            let series = &mut self.groups[id].state;
            series.shift_time(to - from);
            let due = series.next_visit(end, &self.rules);
            self.schedule(id, due);
        }
    }

    /// Makes every window due that has begun or holds a sample.
    pub fn close_early(&mut self, partial: bool) {
        let begun = self.timeline.time().map(|time| self.schedule.end_after(time));
        let holding = self.groups.iter().filter_map(|(_, group)| group.state.last_end()).max();
        self.early_close = begun.max(holding).map(|last_end| EarlyClose { last_end, partial });
    }

    /// Counts an empty window towards the limit for one jump of sample time.
    fn has_had_enough(&mut self, id: Option<GroupId>, is_empty: bool) -> bool {
        if is_empty && self.timeline.has_own_time() {
            *self.empty_in_jump.entry(id).or_default() += 1;
        }
        self.empty_in_jump.get(&id).is_some_and(|&count| count >= MAX_EMPTY_PER_JUMP)
    }

    fn next_end(&self) -> Option<Timestamp> {
        self.agenda.keys().next().copied().into_iter().chain(self.pulse.as_ref().and_then(Pulse::next_end)).min()
    }

    fn last_due_end(&self) -> Timestamp {
        self.early_close.map_or(self.timeline.closed_until(), |early| early.last_end)
    }

    fn schedule(&mut self, id: GroupId, due: Option<Timestamp>) {
        self.groups[id].state.due = due;
        if let Some(end) = due {
            self.agenda.entry(end).or_default().push(id);
        }
    }

    fn end_after(&mut self, time: Timestamp) -> Timestamp {
        if !(self.recent.0..self.recent.1).contains(&time) {
            let end = self.schedule.end_after(time);
            self.recent = (self.schedule.start_before(end), end);
        }
        self.recent.1
    }
}
