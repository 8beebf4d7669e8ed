//! One group's samples in time mode: its open panes, and what it carries from closed ones.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Context, calendar::Bounds, history::History};
use crate::{
    engine::{
        budget::Budget,
        key::Key,
        last::Last,
        sample::{Content, Sample},
        shape::{Row, Shaper},
        statistics::{Cell, Panes, Tracks},
    },
    model::{
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::Rhythm,
};

/// A pane without its accumulators and kept properties.
pub const PANE_WEIGHT: u64 = 112;
pub const CARRIED_WEIGHT: u64 = 160;

/// What all series of an aggregate have in common.
pub struct Rules {
    pub rhythm: Rhythm,
    pub grace: Millis,
    /// For how long after its last sample a group gives results without one.
    pub lifetime: Millis,
    pub publish_empty: bool,
    pub max_hold: Option<Millis>,
    /// So many open panes are charged with the group itself.
    pub reserved_panes: usize,
    pub pane_weight: u64,
}

/// The end of a pane, as each group is to take it.
pub struct Visit {
    pub bounds: Bounds,
    /// Held values count up to here, which is before the end if the window is cut short.
    pub hold_to: Timestamp,
    /// Whether a group with samples in the window publishes, and whether one without does.
    pub publishes: bool,
    pub publishes_idle: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Pane {
    end: Timestamp,
    cell: Cell,
    last: Last,
}

/// In order of their ends.
type OpenPanes = SmallVec<[Pane; 1]>;

impl Panes for OpenPanes {
    fn cell_at(&mut self, time: Timestamp) -> Option<&mut Cell> {
        let index = self.partition_point(|pane| pane.end <= time);
        self.get_mut(index).map(|pane| &mut pane.cell)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Carried {
    tracks: Tracks,
    history: History,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    panes: OpenPanes,
    /// Where the group stands on the agenda.
    pub due: Option<Timestamp>,
    /// From the latest closed pane.
    before: Last,
    /// Plain windows of plain statistics have none.
    #[serde(default)]
    carried: Option<Box<Carried>>,
}

impl Series {
    pub fn add(
        &mut self,
        sample: Sample<'_>,
        end: Timestamp,
        rules: &Rules,
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let Context { calculator, ref mut budget, .. } = *context;
        let index = match self.panes.binary_search_by_key(&end, |pane| pane.end) {
            Ok(index) => index,
            Err(index) => {
                if self.panes.len() >= rules.reserved_panes {
                    budget.require(rules.pane_weight, "another open window")?;
                }
                self.panes.insert(
                    index,
                    Pane { end, cell: calculator.empty().clone(), last: Last::starting_at(sample.time) },
                );
                index
            }
        };
        if self.due.is_none_or(|due| due >= end) {
            // No result comes before this pane's.
            self.before.clear(budget);
        }
        let pane = &mut self.panes[index];
        match sample.content {
            Content::Inputs(inputs) => calculator.add(&mut pane.cell, inputs, budget),
            Content::Result { cell, .. } => calculator.merge_charging(&mut pane.cell, cell, budget),
        }
        pane.last.replace(sample.time, sample.about, budget);
        if let (Content::Inputs(inputs), true) = (sample.content, calculator.depends_on_order()) {
            self.carried.get_or_insert_default().tracks.add(
                calculator,
                inputs,
                sample.time,
                rules.grace,
                &mut self.panes,
                budget,
            );
        }
        Ok(())
    }

    /// Whether a pane that ends from `from` to `to`, or the window so far, has merged the result that `cell` came from.
    pub fn has_merged(&self, cell: &Cell, from: Timestamp, to: Timestamp) -> bool {
        let panes = self.panes.iter().skip_while(|pane| pane.end < from).take_while(|pane| pane.end <= to);
        panes.map(|pane| &pane.cell).chain(self.history().and_then(History::so_far)).any(|own| own.has_origin_of(cell))
    }

    /// Whether it has a sample in the window that is to close at `end`.
    pub fn holds(&self, end: Timestamp) -> bool {
        self.has_pane(end) || self.history().is_some_and(|history| !history.is_empty())
    }

    pub fn last_end(&self) -> Option<Timestamp> {
        self.panes.last().map(|pane| pane.end)
    }

    pub fn close(
        &mut self,
        key: &Key,
        visit: &Visit,
        rules: &Rules,
        shaper: &mut Shaper<'_>,
        context: &mut Context<'_>,
    ) {
        let Bounds { start, end, window_end, .. } = visit.bounds;
        let calculator = context.calculator;
        let is_alive = self.is_alive(end, rules);
        let has_samples = self.holds(end);
        let pane = self.take_pane(visit, rules, is_alive, context);
        let is_wanted = has_samples || visit.publishes_idle && (pane.is_some() || is_alive && rules.publish_empty);
        let mut is_whole = true;
        let cell = match &rules.rhythm {
            Rhythm::Once => pane.map_or(Cow::Borrowed(calculator.empty()), Cow::Owned),
            Rhythm::Progress(_) => {
                let history = &mut self.carried.get_or_insert_default().history;
                pane.iter().for_each(|cell| history.accumulate(window_end, cell, calculator, context.budget));
                Cow::Borrowed(history.so_far().unwrap_or(calculator.empty()))
            }
            Rhythm::Sliding { .. } => {
                let history = &mut self.carried.get_or_insert_default().history;
                let mut total;
                (total, is_whole) = history.total(start, calculator);
                if let Some(cell) = pane {
                    calculator.merge(&mut total, &cell);
                    history.push(end, cell, rules.pane_weight, calculator, context.budget);
                }
                Cow::Owned(total)
            }
        };
        if visit.publishes && is_wanted {
            shaper.take(Row { key, cell: &cell, last: &self.before, is_whole }, context);
        }
        if let (Rhythm::Progress(_), Some(carried), true) = (&rules.rhythm, &mut self.carried, end == window_end) {
            carried.history.end_window(context.budget);
        }
    }

    /// Lets go of what the window of `next` does not need, and gives the first end from there on with a result.
    /// A group that has had enough empty windows goes on at `after_jump`.
    pub fn move_on(
        &mut self,
        next: Bounds,
        after_jump: Option<Bounds>,
        rules: &Rules,
        context: &mut Context<'_>,
    ) -> Option<Timestamp> {
        if let (Rhythm::Sliding { .. }, Some(carried)) = (&rules.rhythm, &mut self.carried) {
            carried.history.drop_until(next.start, rules.pane_weight, context.calculator, context.budget);
        }
        self.next_visit(after_jump.filter(|_| self.is_idle(next, rules)).unwrap_or(next), rules)
    }

    /// Whether a result there would say nothing new, and might be followed by any number of its kind.
    pub fn is_idle(&self, bounds: Bounds, rules: &Rules) -> bool {
        !(self.holds(bounds.end) || rules.max_hold.is_some() && self.is_reached(bounds, rules))
    }

    /// The clock has stepped, after the open windows were cut short. Gives the next visit.
    pub fn restart(&mut self, step: Millis, next: Bounds, rules: &Rules, budget: &mut Budget) -> Option<Timestamp> {
        self.before.time += step;
        if let Some(carried) = &mut self.carried {
            carried.tracks.shift_time(step);
            budget.release(std::mem::take(&mut carried.history).weight(rules.pane_weight));
        }
        self.next_visit(next, rules)
    }

    /// What it has charged beyond the group's own weight.
    pub fn weight(&self, rules: &Rules) -> u64 {
        let extra_panes = self.panes.len().saturating_sub(rules.reserved_panes) as u64;
        let gathered: u64 = self.panes.iter().map(|pane| pane.last.weight() + pane.cell.gathered()).sum();
        let carried = self
            .carried
            .as_ref()
            .map_or(0, |carried| carried.tracks.gathered() + carried.history.weight(rules.pane_weight));
        extra_panes * rules.pane_weight + gathered + carried + self.before.weight()
    }

    /// The cell of the pane that ends now, with held values added, if there is anything in it. It is no longer charged.
    fn take_pane(&mut self, visit: &Visit, rules: &Rules, is_alive: bool, context: &mut Context<'_>) -> Option<Cell> {
        let Context { calculator, ref mut budget, .. } = *context;
        let Bounds { end, hold_from, .. } = visit.bounds;
        if let Some(carried) = &mut self.carried {
            carried.tracks.book_before(calculator, end, &mut self.panes, budget);
        }
        let mut cell = if self.has_pane(end) {
            let pane = self.panes.remove(0);
            self.before.clear(budget);
            self.before = pane.last;
            budget.release(
                pane.cell.gathered() + if self.panes.len() >= rules.reserved_panes { rules.pane_weight } else { 0 },
            );
            if self.panes.capacity() > 2 * (self.panes.len() + rules.reserved_panes) {
                self.panes.shrink_to_fit();
            }
            pane.cell
        } else if is_alive && self.is_reached(visit.bounds, rules) {
            calculator.empty().clone()
        } else {
            return None;
        };
        if let Some(carried) = &mut self.carried {
            carried.tracks.settle(calculator, &mut cell, hold_from, visit.hold_to);
        }
        Some(cell)
    }

    fn next_visit(&self, next: Bounds, rules: &Rules) -> Option<Timestamp> {
        let history = self.history().filter(|history| !history.is_empty());
        let is_wanted = history.is_some()
            || self.is_alive(next.end, rules) && (rules.publish_empty || self.is_reached(next, rules));
        let ends = [
            is_wanted.then_some(next.end),
            history.and_then(History::window_end),
            self.panes.first().map(|pane| pane.end),
        ];
        ends.into_iter().flatten().min()
    }

    fn is_alive(&self, end: Timestamp, rules: &Rules) -> bool {
        end <= self.before.time + rules.lifetime
    }

    fn is_reached(&self, bounds: Bounds, rules: &Rules) -> bool {
        self.carried.as_ref().is_some_and(|carried| carried.tracks.reach(bounds.hold_from, rules.max_hold))
    }

    fn has_pane(&self, end: Timestamp) -> bool {
        self.panes.first().is_some_and(|pane| pane.end == end)
    }

    fn history(&self) -> Option<&History> {
        self.carried.as_ref().map(|carried| &carried.history)
    }
}
