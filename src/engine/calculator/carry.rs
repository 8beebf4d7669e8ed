//! Carries state from one layout to another: at an edit, and from the disk. Positions mean nothing across the two, so
//! everything goes by the fields' identities.

use std::io;

use super::{
    Calculator,
    cell::Cell,
    inputs::{Conversion, Feed, Input},
};
use crate::{
    model::{json::Json, time::Timestamp},
    plan::{Edit, Field, Order},
    snapshot::{self, Layout, Place, damage},
    statistics::Accumulator,
};

pub struct Carry<'a> {
    pub calculator: &'a Calculator,
    /// An empty one of each of the old layout's accumulators.
    old_kinds: Vec<Accumulator>,
    /// For each new position, the old one that it goes on from.
    slots: Vec<Option<usize>>,
    inputs: Vec<Option<usize>>,
    tracks: Vec<Option<usize>>,
    /// Where all so far stands, for slots whose order has changed between arrival and time.
    reordered: Vec<(usize, Json<'static>)>,
    keeps_cells: bool,
}

impl<'a> Carry<'a> {
    /// For each new field, the accumulator in `old` that it goes on from.
    pub fn origins(edit: &Edit<'_>, old: &Layout) -> Vec<Option<u32>> {
        let origin = |field| Some(old.fields.get(edit.forerunner(field)?)?.accumulator);
        edit.new.calculation.fields.iter().map(origin).collect()
    }

    /// `calculator` is that of the new plan, and `time` that of the edit.
    pub fn new(edit: &Edit<'_>, old: &Layout, calculator: &'a Calculator, time: Timestamp) -> io::Result<Self> {
        let old_kinds: Option<Vec<_>> = old.kinds.iter().map(|kind| Accumulator::of_kind(kind)).collect();
        let old_kinds = old_kinds.ok_or_else(|| damage("an unknown kind of accumulator"))?;
        let old_fields: Vec<(&Field, Place)> =
            edit.old.calculation.fields.iter().zip(old.fields.iter().copied()).collect();
        if old.fields.len() != edit.old.calculation.fields.len()
            || old.fields.iter().any(|place| place.accumulator as usize >= old_kinds.len())
        {
            return Err(damage("the layout does not fit the plan"));
        }
        let mut carry = Carry {
            calculator,
            slots: vec![None; calculator.slots.len()],
            inputs: vec![None; calculator.feeds.len()],
            tracks: vec![None; calculator.tracks.len()],
            reordered: Vec::new(),
            keeps_cells: false,
            old_kinds,
        };
        calculator.fields.iter().for_each(|(field, slot)| carry.trace(field, *slot, edit, &old_fields, time));
        if let Some(origins @ Accumulator::Origins(_)) = calculator.empty.0.last() {
            carry.slots[calculator.slots.len() - 1] = carry.old_kinds.iter().position(|kind| kind == origins);
        }
        carry.keeps_cells =
            carry.old_kinds[..] == calculator.empty.0[..] && is_unmoved(&carry.slots) && carry.reordered.is_empty();
        Ok(carry)
    }

    /// Finds where the new `field` gets each part of its state from.
    fn trace(&mut self, field: &Field, index: usize, edit: &Edit<'_>, old: &[(&Field, Place)], time: Timestamp) {
        let slot = &self.calculator.slots[index];
        if let Some((forerunner, place)) = edit.forerunner(field).map(|position| old[position]) {
            self.slots[index] = Some(place.accumulator as usize);
            if forerunner.order != field.order {
                self.reordered
                    .push((index, if field.order == Order::SampleTime { Json::whole(time) } else { Json::Null }));
            }
        }
        let mut alike = old.iter().filter(|(old, _)| edit.reads_same(old, field));
        let Feed::Operand(_, wanted) = self.calculator.feeds[slot.value] else { return };
        let given = |old: &Field| Conversion::of(old, edit.old.calculation.dialect);
        let serving = alike.clone().filter(|(old, _)| given(old).serves(wanted));
        if let Some((_, place)) = serving.min_by_key(|(old, _)| given(old) != wanted) {
            self.inputs[slot.value] = Some(place.value as usize);
        }
        if let Some((order, (_, place))) = slot.order.zip(old.iter().find(|(old, _)| old.order == field.order)) {
            self.inputs[order] = place.order.map(|order| order as usize);
        }
        if let Some((track, (_, place))) =
            slot.track.zip(alike.find(|(old, _)| old.statistic.feeding == field.statistic.feeding))
        {
            self.tracks[track] = place.track.map(|track| track as usize);
        }
    }

    pub fn changes_nothing(&self) -> bool {
        self.keeps_cells && is_unmoved(&self.inputs) && is_unmoved(&self.tracks)
    }

    pub fn cell(&self, cell: &mut Cell) {
        if self.keeps_cells || cell.0.is_empty() {
            return;
        }
        let accumulator = |(origin, empty): (&Option<usize>, &Accumulator)| match origin.map(|origin| &cell.0[origin]) {
            Some(old) if old.kind() == empty.kind() => old.clone(),
            old => old.and_then(|old| empty.read_shared(&old.share())).unwrap_or_else(|| empty.clone()),
        };
        *cell = Cell(self.slots.iter().zip(&self.calculator.empty.0).map(accumulator).collect());
        self.reordered.iter().for_each(|(slot, order)| cell.0[*slot].reorder(order));
    }

    pub fn restore_cell(&self, stored: &snapshot::Cell) -> io::Result<Cell> {
        let (mut bytes, kinds) = (&stored[..], if stored.is_empty() { &[] } else { &self.old_kinds[..] });
        let mut accumulators = Vec::with_capacity(kinds.len());
        for kind in kinds {
            accumulators.push(kind.decode(&mut bytes).map_err(damage)?);
        }
        let mut cell = Cell(accumulators.into());
        self.cell(&mut cell);
        Ok(cell)
    }

    /// Whether a record that was read under the old plan lacks something.
    pub fn lacks_inputs(&self) -> bool {
        self.inputs.contains(&None)
    }

    pub fn inputs(&self, old: Box<[Input<'static>]>) -> Box<[Input<'static>]> {
        if old.len() == self.inputs.len() && is_unmoved(&self.inputs) {
            return old;
        }
        self.inputs
            .iter()
            .map(|origin| origin.and_then(|origin| old.get(origin)).cloned().unwrap_or(Input::Nothing))
            .collect()
    }

    /// For each new track, the old one that it goes on from.
    pub fn tracks(&self) -> &[Option<usize>] {
        &self.tracks
    }

    /// The new position of an old track.
    pub fn track_of(&self, old: usize) -> Option<usize> {
        self.tracks.iter().position(|origin| *origin == Some(old))
    }
}

fn is_unmoved(origins: &[Option<usize>]) -> bool {
    origins.iter().enumerate().all(|(position, origin)| *origin == Some(position))
}
