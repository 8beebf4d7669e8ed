//! Time mode: a result per group for each window of a schedule.
//!
//! Each group holds its own panes, and is on the agenda at the next end for which it has something to say. A close
//! therefore costs nothing for groups that are silent.

use std::{collections::BTreeMap, io};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Context, timeline::Timeline};
use crate::{
    engine::{
        Loader, Saver,
        budget::Budget,
        group::{GroupId, Groups, Limits},
        last::Last,
        sample::Sample,
        shape::{Row, Span},
        statistics::Cell,
    },
    model::{
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::Windows,
};

/// One group's samples in one window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pane {
    end: Timestamp,
    cell: Cell,
    last: Last,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// In order of their ends.
    panes: SmallVec<[Pane; 1]>,
    /// Where the group stands on the agenda.
    due: Option<Timestamp>,
    /// From the latest closed pane, for the empty windows after it.
    before: Last,
}

/// Why windows close before their time.
#[derive(Clone, Copy)]
struct EarlyClose {
    last_end: Timestamp,
    partial: bool,
}

pub struct TimeWindows {
    plan: Windows,
    forget_after: Millis,
    pub timeline: Timeline,
    groups: Groups<Series>,
    /// The groups to visit at each end. An entry whose group is no longer due there is stale, and is passed over.
    agenda: BTreeMap<Timestamp, Vec<GroupId>>,
    /// The bounds of the window that the previous sample fell in, since the next one mostly does too.
    recent: (Timestamp, Timestamp),
    early_close: Option<EarlyClose>,
}

impl TimeWindows {
    pub fn new(plan: Windows, limits: Limits) -> Self {
        TimeWindows {
            plan,
            forget_after: limits.forget_after,
            timeline: Timeline::default(),
            groups: Groups::new(limits),
            agenda: BTreeMap::new(),
            recent: (0, 0),
            early_close: None,
        }
    }

    pub fn add(&mut self, sample: Sample<'_>, context: Context<'_>) -> Result<(), Rejection> {
        let end = self.end_after(sample.time);
        let id = match self.groups.find(sample.key) {
            Some(id) => id,
            None => self.groups.admit(sample.key, sample.time, sample.about.len() as u64, context.budget)?,
        };
        let group = &mut self.groups[id];
        group.last_seen = group.last_seen.max(sample.time);
        let series = &mut group.state;
        let index = series.panes.binary_search_by_key(&end, |pane| pane.end).unwrap_or_else(|index| {
            let cell = context.calculator.empty().clone();
            series.panes.insert(index, Pane { end, cell, last: Last::starting_at(sample.time) });
            index
        });
        if series.due.is_none_or(|due| due >= end) {
            // No empty window comes before this one.
            series.before.clear(context.budget);
        }
        let pane = &mut series.panes[index];
        pane.cell.add(sample.value);
        pane.last.replace(sample.time, sample.about, context.budget);
        if series.due.is_none_or(|due| due > end) {
            self.schedule(id, Some(end));
        }
        Ok(())
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        self.agenda.keys().next().copied()
    }

    pub fn due_end(&self) -> Option<Timestamp> {
        let last_end = self.early_close.map_or(self.timeline.time(), |early| early.last_end);
        self.next_end().filter(|&end| end <= last_end)
    }

    pub fn close_next(&mut self, context: Context<'_>) {
        let Some((end, mut ids)) = self.agenda.pop_first() else { return };
        ids.retain(|&id| self.groups.get(id).is_some_and(|group| group.state.due == Some(end)));
        self.groups.sort(&mut ids);
        ids.dedup();
        let start = self.plan.schedule.start_before(end);
        let cut_short = self.early_close.is_some_and(|early| early.partial);
        let shaper = context.shaper(Span { start, end, partial: cut_short || self.timeline.is_partial(start, end) });
        let back_at = self.timeline.downtime_around(start, end);
        let next_end = self.plan.schedule.end_after(back_at.unwrap_or(end));
        for id in ids {
            let group = &mut self.groups[id];
            let series = &mut group.state;
            if series.panes.first().is_some_and(|pane| pane.end == end) {
                let pane = series.panes.remove(0);
                shaper.publish(Row { key: &group.key, cell: &pane.cell, last: &pane.last }, context.sink);
                series.before.clear(context.budget);
                series.before = pane.last;
            } else if back_at.is_none() {
                let cell = context.calculator.empty();
                shaper.publish(Row { key: &group.key, cell, last: &series.before }, context.sink);
            }
            self.schedule(id, self.next_visit(id, next_end));
        }
    }

    /// Makes every window due that has begun or holds a sample, marked partial.
    pub fn cut_short(&mut self) {
        self.close_early(true);
    }

    pub fn end_input(&mut self) {
        self.close_early(false);
    }

    /// Goes on at `to` after the windows were cut short at `from`.
    pub fn restart(&mut self, from: Timestamp, to: Timestamp) {
        self.early_close = None;
        self.timeline.restart(to);
        self.groups.shift_time(to - from);
        self.groups.states_mut().for_each(|series| series.before.time += to - from);
        self.agenda.clear();
        let end = self.plan.schedule.end_after(to);
        for id in self.groups.ids() {
            self.schedule(id, self.next_visit(id, end));
        }
    }

    pub fn forget_silent(&mut self, budget: &mut Budget) {
        while let Some(mut series) = self.groups.pop_silent(self.timeline.time(), |series| series.due, budget) {
            series.before.clear(budget);
        }
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(|series| {
            series.before.weight() + series.panes.iter().map(|pane| pane.last.weight()).sum::<u64>()
        })
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        saver.put(&self.timeline)?;
        self.groups.save(saver)
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        self.timeline = loader.take()?;
        self.groups.load(loader)?;
        self.groups.ids().into_iter().for_each(|id| self.schedule(id, self.groups[id].state.due));
        Ok(())
    }

    fn close_early(&mut self, partial: bool) {
        let last_end = self.plan.schedule.end_after(self.timeline.time());
        self.early_close = Some(EarlyClose { last_end, partial });
    }

    /// The first end, from `next_end` on, at which the group has a result.
    fn next_visit(&self, id: GroupId, next_end: Timestamp) -> Option<Timestamp> {
        let series = &self.groups[id].state;
        let empty = (self.plan.publish_empty && next_end <= series.before.time + self.forget_after).then_some(next_end);
        empty.into_iter().chain(series.panes.first().map(|pane| pane.end)).min()
    }

    fn schedule(&mut self, id: GroupId, due: Option<Timestamp>) {
        self.groups[id].state.due = due;
        if let Some(end) = due {
            self.agenda.entry(end).or_default().push(id);
        }
    }

    fn end_after(&mut self, time: Timestamp) -> Timestamp {
        if !(self.recent.0..self.recent.1).contains(&time) {
            let end = self.plan.schedule.end_after(time);
            self.recent = (self.plan.schedule.start_before(end), end);
        }
        self.recent.1
    }
}
