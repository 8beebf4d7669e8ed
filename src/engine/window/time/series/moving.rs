//! A series on its way across a step of the clock, across an edit, and to and from the disk.

use std::io;

use super::{Carried, NEVER, Pane, Panes, Rules, Series};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry},
        group::Last,
        window::time::{
            calendar::{Bounds, Calendar},
            history::History,
            holding::{Holding, Running},
        },
    },
    model::time::{Millis, Timestamp},
    plan::{Keep, Rhythm},
    snapshot::{self, Stored},
};

impl Series {
    /// One for a group that is known already, whose held values count from `time`.
    pub fn beginning_at(time: Timestamp, before: Last, rules: &Rules) -> Self {
        let holding = Holding { settled_to: Some(time), ended: Vec::new() };
        let carried = rules.has_holds.then(|| Box::new(Carried { holding, history: History::default() }));
        Series { panes: Panes::Closed { before }, carried, ..Series::default() }
    }

    /// Of the group's last message.
    pub fn into_last(mut self) -> Last {
        self.panes.change(|before, open| open.pop().map_or(std::mem::take(before), |pane| pane.last))
    }

    /// Books the held values up to `time`, from which the clock jumps. `bounds` are those of the one open pane.
    pub fn pause(
        &mut self,
        running: Running<'_>,
        time: Timestamp,
        bounds: Bounds,
        (calculator, budget): (&Calculator, &mut Budget),
    ) {
        if self.panes.is_empty() && self.is_reached(running, bounds) {
            let (end, cell) = (bounds.end, calculator.empty().clone());
            self.panes.change(|before, open| open.push(Pane { end, cell, last: std::mem::take(before) }));
        }
        if let (Some(pane), Some(carried)) = (self.panes.first_mut(), &mut self.carried) {
            carried.holding.settle(running, &mut pane.cell, bounds, time, (calculator, budget));
        }
    }

    /// The clock has jumped, in no time at all. Panes keep their ends.
    pub fn shift_time(&mut self, step: Millis) {
        self.panes.change(|before, _| before.time += step);
        self.panes.iter_mut().for_each(|pane| pane.last.time += step);
        self.carried.iter_mut().for_each(|carried| carried.holding.shift_time(step));
    }

    /// Gives the closed panes of a sliding window other ends.
    pub fn shift_history(&mut self, step: Millis) {
        self.carried.iter_mut().for_each(|carried| carried.history.shift_time(step));
    }

    pub fn drop_history(&mut self, rules: &Rules, budget: &mut Budget) {
        if let Some(carried) = &mut self.carried {
            budget.release(std::mem::take(&mut carried.history).weight(rules.pane_weight));
        }
    }

    /// Follows an edit. The budget is not told.
    pub fn carry(&mut self, carry: &Carry<'_>, keep: &Keep, rules: &Rules) {
        self.panes.change(|before, _| before.keep_only(keep));
        for pane in self.panes.iter_mut() {
            carry.cell(&mut pane.cell);
            pane.last.keep_only(keep);
        }
        if let Some(carried) = &mut self.carried {
            carried.history.carry(carry, matches!(rules.rhythm, Rhythm::Sliding { .. }));
            carried.holding.carry(carry);
        }
    }

    /// The windows are the same, but progress comes at other times. All that a window holds goes into its first pane
    /// that is open, and each sample that still `waits` for its turn gets a pane to be booked in.
    pub fn cut_anew(
        &mut self,
        calendar: &mut Calendar,
        closed_until: Timestamp,
        waits: impl Iterator<Item = Timestamp>,
        calculator: &Calculator,
    ) {
        self.panes.change(|_, open| {
            for pane in std::mem::take(open) {
                let end = calendar.pane_end_after(calendar.window.start_before(pane.end).max(closed_until));
                match open.last_mut().filter(|earlier| earlier.end == end) {
                    Some(earlier) => {
                        calculator.merge(&mut earlier.cell, &pane.cell);
                        earlier.last = pane.last;
                    }
                    None => open.push(Pane { end, ..pane }),
                }
            }
            for end in waits.map(|time| calendar.pane_end_after(time.max(closed_until))) {
                if let Err(index @ 1..) = open.binary_search_by_key(&end, |pane| pane.end) {
                    let last = open[index - 1].last.clone();
                    open.insert(index, Pane { end, cell: calculator.empty().clone(), last });
                }
            }
        });
    }

    pub fn store(&self) -> snapshot::Series {
        let pane = |pane: &Pane| snapshot::Pane { end: pane.end, cell: pane.cell.store(), last: pane.last.store() };
        let carried = |Carried { history, holding }: &Carried| {
            let (settled_to, ended) = (holding.settled_to, holding.ended.store());
            Box::new(snapshot::Carried { history: history.store(), settled_to, ended })
        };
        snapshot::Series {
            panes: self.panes.iter().map(pane).collect(),
            due: self.due(),
            before: self.panes.before().store(),
            carried: self.carried.as_deref().map(carried),
            shelved: Vec::new(),
        }
    }

    pub fn restore(stored: snapshot::Series, carry: &Carry<'_>) -> io::Result<Self> {
        let pane = |snapshot::Pane { end, cell, last }| {
            Ok(Pane { end, cell: carry.restore_cell(&cell)?, last: Last::restore(last)? })
        };
        let carried = |stored: Box<snapshot::Carried>| {
            let history = History::restore(&stored.history, carry)?;
            let mut holding = Holding { settled_to: stored.settled_to, ended: Stored::restore(stored.ended)? };
            holding.carry(carry);
            io::Result::Ok(Box::new(Carried { history, holding }))
        };
        let open = stored.panes.into_iter().map(pane).collect::<io::Result<_>>()?;
        Ok(Series {
            panes: Panes::new(Last::restore(stored.before)?, open),
            due: stored.due.unwrap_or(NEVER),
            carried: stored.carried.map(carried).transpose()?,
        })
    }
}
