//! What a reader with `revise_for` has taken from its sources. A revised result replaces its earlier self, and a minimum
//! or a median cannot be undone, so the window is worked out again from these.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use crate::{
    engine::{
        budget::Budget,
        calculator::{Carry, Cell, Input},
        context::Context,
        group::GroupId,
    },
    model::time::{Millis, Timestamp},
    snapshot::{self, Stored},
};

/// An entry's places in both indexes.
const ENTRY_WEIGHT: u64 = 160;

type Taken = Box<[Input<'static>]>;

#[derive(Default)]
pub struct Ledger {
    /// By group, time and origin. `unwind` may make several samples of one result.
    entries: BTreeMap<(GroupId, Timestamp, u64), Vec<Taken>>,
    by_time: BTreeSet<(Timestamp, u64, GroupId)>,
    /// It began with an edit, when results up to here had been taken.
    pub lacks_until: Option<Timestamp>,
    /// How long after its time a result may be in a window that can be revised.
    pub horizon: Millis,
}

pub fn weight_of(inputs: &[Input<'_>]) -> u64 {
    ENTRY_WEIGHT + inputs.iter().map(Input::weight).sum::<u64>()
}

impl Ledger {
    pub fn new(horizon: Millis) -> Self {
        Ledger { horizon, ..Ledger::default() }
    }

    /// The budget is not told.
    pub fn record(&mut self, id: GroupId, (time, origin): (Timestamp, u64), inputs: Taken) {
        self.entries.entry((id, time, origin)).or_default().push(inputs);
        self.by_time.insert((time, origin, id));
    }

    /// Returns the groups that had taken the result.
    pub fn retract(&mut self, time: Timestamp, origin: u64, budget: &mut Budget) -> Vec<GroupId> {
        let from_first = self.by_time.range((time, origin, GroupId::nth(0))..);
        let ids: Vec<_> = from_first.take_while(|it| (it.0, it.1) == (time, origin)).map(|it| it.2).collect();
        ids.iter().for_each(|&id| self.remove((id, time, origin), budget));
        ids
    }

    /// Of the group's results from `start`, and before `end`.
    pub fn total(&self, id: GroupId, (start, end): (Timestamp, Timestamp), context: &mut Context<'_>) -> Cell {
        let mut cell = context.calculator.empty().clone();
        for inputs in self.entries.range((id, start, 0)..(id, end, 0)).flat_map(|(_, taken)| taken) {
            context.calculator.add(&mut cell, inputs, context.budget);
        }
        cell
    }

    pub fn forget_before(&mut self, time: Timestamp, budget: &mut Budget) {
        while let Some(&(oldest, origin, id)) = self.by_time.first().filter(|oldest| oldest.0 < time) {
            self.remove((id, oldest, origin), budget);
        }
    }

    pub fn forget(&mut self, id: GroupId, budget: &mut Budget) {
        let keys: Vec<_> = self.of(id).map(|(key, _)| *key).collect();
        keys.into_iter().for_each(|key| self.remove(key, budget));
    }

    /// Takes over what `old` has of the groups that `stay`.
    pub fn succeed(&mut self, old: Ledger, stays: impl Fn(GroupId) -> bool, carry: &Carry<'_>) {
        self.lacks_until = old.lacks_until;
        for ((id, time, origin), taken) in old.entries.into_iter().filter(|((id, ..), _)| stays(*id)) {
            taken.into_iter().for_each(|inputs| self.record(id, (time, origin), carry.inputs(inputs)));
        }
    }

    pub fn weight(&self) -> u64 {
        self.entries.values().flatten().map(|inputs| weight_of(inputs)).sum()
    }

    pub fn store_group(&self, id: GroupId) -> snapshot::Ledger {
        let each = self.of(id).flat_map(|(key, taken)| taken.iter().map(move |inputs| (key, inputs)));
        each.map(|(&(_, time, origin), inputs)| (time, origin, inputs.iter().map(Stored::store).collect())).collect()
    }

    pub fn restore_group(&mut self, id: GroupId, stored: snapshot::Ledger, carry: &Carry<'_>) -> io::Result<()> {
        for (time, origin, inputs) in stored {
            let inputs = inputs.into_iter().map(Input::restore).collect::<io::Result<_>>()?;
            self.record(id, (time, origin), carry.inputs(inputs));
        }
        Ok(())
    }

    fn of(&self, id: GroupId) -> impl Iterator<Item = (&(GroupId, Timestamp, u64), &Vec<Taken>)> {
        self.entries.range((id, Timestamp::MIN, 0)..=(id, Timestamp::MAX, u64::MAX))
    }

    fn remove(&mut self, (id, time, origin): (GroupId, Timestamp, u64), budget: &mut Budget) {
        self.by_time.remove(&(time, origin, id));
        budget.release(self.entries.remove(&(id, time, origin)).iter().flatten().map(|it| weight_of(it)).sum());
    }
}
