//! One group's samples in one series of windows: its open panes, and what it carries from closed ones.

mod moving;
mod panes;

use std::borrow::Cow;

use self::panes::{Pane, Panes};
use super::{
    calendar::{Bounds, Calendar},
    history::History,
    holding::{Holding, Running},
};
use crate::{
    engine::{
        calculator::Cell,
        context::Context,
        group::{Change, Effect, Key, Last, Model},
        result::Row,
        window::interface::Sample,
    },
    model::time::{Millis, Timestamp},
    plan::Rhythm,
};

/// A pane without its accumulators and kept properties.
pub const PANE_WEIGHT: u64 = 112;
pub const CARRIED_WEIGHT: u64 = 160;
/// In place of `None`, which would cost each group eight bytes.
const NEVER: Timestamp = Timestamp::MAX;

/// What all series of a lane have in common.
#[derive(Clone)]
pub struct Rules {
    pub rhythm: Rhythm,
    /// For how long after its last sample a group gives results without one.
    pub lifetime: Millis,
    pub publish_empty: bool,
    pub has_holds: bool,
    pub holds_run_out: bool,
    /// So many open panes are charged with the group itself.
    pub reserved_panes: usize,
    pub pane_weight: u64,
    /// As the timeline's.
    pub end_shift: Millis,
    /// With `interpolate`: for how long after its end a window waits.
    pub wait_for_shares: Option<Millis>,
    pub revise_for: Option<Millis>,
    /// Its samples are the results of other aggregates.
    pub is_reader: bool,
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

/// The group that a series belongs to.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub key: &'a Key,
    pub running: Running<'a>,
    /// Its value has not been read all through the window.
    pub partial: bool,
}

#[derive(Default)]
struct Carried {
    history: History,
    holding: Holding,
}

pub struct Series {
    panes: Panes,
    /// Where the group stands on the agenda.
    due: Timestamp,
    /// Plain windows of plain statistics have none.
    carried: Option<Box<Carried>>,
}

impl Default for Series {
    fn default() -> Self {
        Series { panes: Panes::default(), due: NEVER, carried: None }
    }
}

impl Series {
    pub fn due(&self) -> Option<Timestamp> {
        Some(self.due).filter(|&due| due != NEVER)
    }

    pub fn set_due(&mut self, due: Option<Timestamp>) {
        self.due = due.unwrap_or(NEVER);
    }

    /// What a sample for the pane that ends at `end` would add to its weight, at least.
    pub fn need_for(&self, end: Timestamp, rules: &Rules) -> u64 {
        let is_extra = self.panes.len() >= rules.reserved_panes && self.panes.iter().all(|pane| pane.end != end);
        if is_extra { rules.pane_weight } else { 0 }
    }

    pub fn add(&mut self, sample: Sample<'_>, end: Timestamp, rules: &Rules, context: &mut Context<'_>) {
        if self.due >= end {
            // No result comes before this pane's.
            self.panes.clear_before(context.budget);
        }
        let index = self.open_pane(end, sample.time, rules, context);
        let Pane { cell, last, .. } = &mut self.panes[index];
        sample.add_to(cell, last, context);
    }

    /// Sees to it that there is a pane, for news that is no sample. `about` is as a sample's.
    pub fn touch(
        &mut self,
        (end, time): (Timestamp, Timestamp),
        about: Option<&[u8]>,
        rules: &Rules,
        context: &mut Context<'_>,
    ) {
        let (panes, latest) = (self.panes.len(), self.latest().clone());
        let index = self.open_pane(end, time, rules, context);
        if self.panes.len() > panes {
            context.budget.charge(latest.weight());
            self.panes[index].last = latest;
        }
        about.into_iter().for_each(|about| self.panes[index].last.replace(time, about, context.budget));
    }

    /// The one that a sample is most likely for.
    #[inline(always)]
    pub fn newest_cell(&self) -> Option<&Cell> {
        self.panes.last().map(|pane| &pane.cell)
    }

    /// Of the group's last message.
    pub fn latest(&self) -> &Last {
        self.panes.latest()
    }

    /// Packs the last message.
    pub fn pack(&mut self, model: &mut Option<Model>) {
        match &mut self.panes {
            Panes::Closed { before } => before.pack(model),
            panes => panes.last_mut().into_iter().for_each(|pane| pane.last.pack(model)),
        }
    }

    fn open_pane(&mut self, end: Timestamp, time: Timestamp, rules: &Rules, context: &mut Context<'_>) -> usize {
        self.panes.binary_search_by_key(&end, |pane| pane.end).unwrap_or_else(|index| {
            context.budget.charge(if self.panes.len() >= rules.reserved_panes { rules.pane_weight } else { 0 });
            let (cell, last) = (context.calculator.empty().clone(), Last::starting_at(time));
            self.panes.change(|_, open| open.insert(index, Pane { end, cell, last }));
            index
        })
    }

    /// Takes what a sample that it was given has done to the group's tracks.
    pub fn book(
        &mut self,
        change: Change<'_>,
        (lead, end_shift): (Millis, Millis),
        calendar: &mut Calendar,
        Context { calculator, budget, .. }: &mut Context<'_>,
    ) {
        let index = self.panes.partition_point(|pane| pane.end <= change.time + lead - end_shift);
        let Some(Pane { end, cell, .. }) = self.panes.get_mut(index) else { return };
        match change.effect {
            Effect::Rise(rise, way) => calculator.add_rise(cell, (change.track, way), rise.amount, budget),
            Effect::Hold { before, after } => {
                let holds = (before.map(|hold| hold.shifted(lead)), after.shifted(lead));
                let is_in_pane = |time| calendar.pane_end_after(time) == *end;
                let holding = &mut self.carried.get_or_insert_default().holding;
                holding.change(change.track, holds, cell, is_in_pane, (calculator, budget));
            }
        }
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

    /// Replaces all that it has of the open `window` with `cell`, in the pane that ends at `end`.
    pub fn rework(
        &mut self,
        window: (Timestamp, Timestamp),
        (end, time, cell): (Timestamp, Timestamp, Cell),
        rules: &Rules,
        context: &mut Context<'_>,
    ) {
        if let Some(carried) = self.carried.as_mut().filter(|it| it.history.window_end() == Some(window.1)) {
            carried.history.end_window(context.budget);
        }
        let index = self.open_pane(end, time, rules, context);
        for pane in self.panes.iter_mut().filter(|pane| window.0 < pane.end && pane.end <= window.1) {
            context.budget.release(std::mem::replace(&mut pane.cell, context.calculator.empty().clone()).gathered());
        }
        self.panes[index].cell = cell;
    }

    pub fn close(
        &mut self,
        owner: Owner<'_>,
        visit: &Visit,
        rules: &Rules,
        context: &mut Context<'_>,
        publish: impl FnOnce(Row<'_>, &mut Context<'_>),
    ) {
        let Bounds { start, end, window_end, .. } = visit.bounds;
        let calculator = context.calculator;
        let is_alive = self.is_alive(end, rules);
        let has_samples = self.holds(end);
        let pane = self.take_pane(owner.running, visit, rules, context);
        let is_wanted = has_samples || visit.publishes_idle && (pane.is_some() || is_alive && rules.publish_empty);
        let (slides, mut is_whole) = (matches!(rules.rhythm, Rhythm::Sliding { .. }), true);
        let cell = if slides {
            let history = &mut self.carried.get_or_insert_default().history;
            let mut total;
            (total, is_whole) = history.total(start, calculator);
            if let Some(cell) = pane {
                calculator.merge(&mut total, &cell);
                history.push(end, cell, rules.pane_weight, calculator, context.budget);
            }
            Cow::Owned(total)
        } else if end < window_end || self.history().is_some_and(|history| !history.is_empty()) {
            let history = &mut self.carried.get_or_insert_default().history;
            pane.iter().for_each(|cell| history.accumulate(window_end, cell, calculator, context.budget));
            Cow::Borrowed(history.so_far().unwrap_or(calculator.empty()))
        } else {
            pane.map_or(Cow::Borrowed(calculator.empty()), Cow::Owned)
        };
        if visit.publishes && is_wanted {
            publish(
                Row { is_whole, partial: owner.partial, ..Row::new(owner.key, &cell, &self.panes.before()) },
                context,
            );
        }
        if let Some(carried) = self.carried.as_mut().filter(|_| !slides && end == window_end) {
            carried.history.end_window(context.budget);
        }
    }

    /// Lets go of what the window of `next` does not need.
    pub fn move_on(&mut self, next: Bounds, rules: &Rules, context: &mut Context<'_>) {
        if let (Rhythm::Sliding { .. }, Some(carried)) = (&rules.rhythm, &mut self.carried) {
            carried.history.drop_until(next.start, rules.pane_weight, context.calculator, context.budget);
        }
    }

    /// The first end, from that of `next` on, with a result.
    pub fn next_visit(&self, running: Running<'_>, next: Bounds, rules: &Rules) -> Option<Timestamp> {
        let history = self.history().filter(|history| !history.is_empty());
        let is_wanted = history.is_some()
            || rules.publish_empty && self.is_alive(next.end, rules)
            || self.is_reached(running, next);
        let ends = [
            is_wanted.then_some(next.end),
            history.and_then(History::window_end),
            self.panes.first().map(|pane| pane.end),
        ];
        ends.into_iter().flatten().min()
    }

    /// Whether a result there would say nothing new, and might be followed by any number of its kind.
    pub fn is_idle(&self, running: Running<'_>, bounds: Bounds, rules: &Rules) -> bool {
        !(self.holds(bounds.end) || rules.holds_run_out && self.is_reached(running, bounds))
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.panes.iter().map(|pane| &pane.cell).chain(self.history().into_iter().flat_map(History::cells))
    }

    /// What it has charged beyond the group's own weight.
    pub fn weight(&self, rules: &Rules) -> u64 {
        let extra_panes = self.panes.len().saturating_sub(rules.reserved_panes) as u64;
        let gathered: u64 = self.panes.iter().map(|pane| pane.last.weight() + pane.cell.gathered()).sum();
        let history = self.history().map_or(0, |history| history.weight(rules.pane_weight));
        extra_panes * rules.pane_weight + gathered + history + self.panes.before().weight()
    }

    /// The cell of the pane that ends now, with held values added, if there is anything in it. It is no longer charged.
    fn take_pane(
        &mut self,
        running: Running<'_>,
        visit: &Visit,
        rules: &Rules,
        context: &mut Context<'_>,
    ) -> Option<Cell> {
        let Context { calculator, ref mut budget, .. } = *context;
        let mut cell = if self.has_pane(visit.bounds.end) {
            budget.release(if self.panes.len() > rules.reserved_panes { rules.pane_weight } else { 0 });
            self.panes.change(|before, open| {
                let pane = open.remove(0);
                std::mem::replace(before, pane.last).clear(budget);
                pane.cell
            })
        } else if self.is_reached(running, visit.bounds) {
            calculator.empty().clone()
        } else {
            return None;
        };
        if rules.has_holds {
            let holding = &mut self.carried.get_or_insert_default().holding;
            holding.settle(running, &mut cell, visit.bounds, visit.hold_to, (calculator, budget));
        }
        budget.release(cell.gathered());
        Some(cell)
    }

    fn is_alive(&self, end: Timestamp, rules: &Rules) -> bool {
        end <= self.panes.before().time + rules.lifetime
    }

    fn is_reached(&self, running: Running<'_>, bounds: Bounds) -> bool {
        self.carried.as_ref().is_some_and(|carried| carried.holding.reaches(running, bounds))
    }

    fn has_pane(&self, end: Timestamp) -> bool {
        self.panes.first().is_some_and(|pane| pane.end == end)
    }

    fn history(&self) -> Option<&History> {
        self.carried.as_ref().map(|carried| &carried.history)
    }
}
