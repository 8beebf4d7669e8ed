//! Carries state from one layout to another: at an edit, and from the disk. Positions mean nothing across the two, so
//! everything goes by the fields' identities.

use std::io;

use super::{
    Calculator, SPLIT_PREFIX, Slot,
    cell::{Cell, Part},
    inputs::{Conversion, Feed, Input},
    split::Split,
};
use crate::{
    model::{json::Json, time::Timestamp},
    plan::{Edit, Field, Operand, Order},
    snapshot::{self, Layout, Place, damage},
    statistics::Accumulator,
};

pub struct Carry<'a> {
    pub calculator: &'a Calculator,
    /// An empty one of each of the old layout's accumulators, and whether it has `by`.
    old_kinds: Vec<(Accumulator, bool)>,
    /// For each new position, the old one that it goes on from.
    slots: Vec<Option<usize>>,
    inputs: Vec<Option<usize>>,
    tracks: Vec<Lineage>,
    /// Where all so far stands, for slots whose order has changed between arrival and time.
    reordered: Vec<(usize, Json<'static>)>,
    keeps_cells: bool,
}

/// The old tracks that a new one goes on from.
#[derive(Clone, Copy, Default)]
pub struct Lineage {
    /// For its baseline or held value.
    pub value: Option<usize>,
    /// That one had the same `while` and `by`, so all of it goes on.
    pub is_whole: bool,
    pub has_other_limit: bool,
    /// Otherwise, for the outcomes of `while` and of `by`.
    pub passes: Option<usize>,
    pub key: Option<usize>,
}

impl<'a> Carry<'a> {
    /// For each new field, the accumulator in `old` that it goes on from.
    pub fn origins(edit: &Edit<'_>, old: &Layout) -> Vec<Option<u32>> {
        let origin = |field| Some(old.fields.get(edit.forerunner(field)?)?.accumulator);
        edit.new.calculation.fields.iter().map(origin).collect()
    }

    /// `calculator` is that of the new plan, and `time` that of the edit.
    pub fn new(edit: &Edit<'_>, old: &Layout, calculator: &'a Calculator, time: Timestamp) -> io::Result<Self> {
        let read_kind = |kind: &String| {
            let of_entries = kind.strip_prefix(SPLIT_PREFIX);
            Some((Accumulator::of_kind(of_entries.unwrap_or(kind))?, of_entries.is_some()))
        };
        let old_kinds: Option<Vec<_>> = old.kinds.iter().map(read_kind).collect();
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
            tracks: vec![Lineage::default(); calculator.tracks.len()],
            reordered: Vec::new(),
            keeps_cells: false,
            old_kinds,
        };
        calculator.fields.iter().for_each(|(field, slot)| carry.trace(field, *slot, edit, &old_fields, time));
        if let Some(Slot { empty: origins @ Accumulator::Origins(_), value, .. }) = calculator.slots.last() {
            carry.slots[calculator.slots.len() - 1] = carry.old_kinds.iter().position(|(kind, _)| kind == origins);
            if edit.new.is_reader() {
                carry.trace_input(Some(*value), old.partial);
            }
        }
        carry.keeps_cells = calculator.slots.iter().map(Slot::kind).eq(old.kinds.iter().cloned())
            && is_unmoved(carry.slots.iter().copied())
            && carry.reordered.is_empty();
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
        let alike = old.iter().filter(|(old, _)| edit.reads_same(old, field));
        let Feed::Operand(_, wanted) = self.calculator.feeds[slot.value] else { return };
        let given = |old: &Field| Conversion::of(old, edit.old.calculation.dialect);
        let serving = alike.clone().filter(|(old, _)| given(old).serves(wanted));
        if let Some((_, place)) = serving.min_by_key(|(old, _)| given(old) != wanted) {
            self.inputs[slot.value] = Some(place.value as usize);
        }
        let place_of = |is_same: &dyn Fn(&Field) -> bool| {
            old.iter().find(|(old, _)| is_same(old)).map(|(_, place)| *place).unwrap_or_default()
        };
        let (gate, weight) = (&field.options.gate, &field.options.weight);
        let of_while = place_of(&|old| old.options.gate.only_while == gate.only_while);
        let of_by = place_of(&|old| old.options.gate.by == gate.by);
        self.trace_input(slot.order, place_of(&|old| old.order == field.order && old.options.weight == *weight).order);
        self.trace_input(slot.switches.passes, of_while.passes);
        self.trace_input(slot.switches.key, of_by.key);
        let Some(track) = slot.track else { return };
        let is_same_gate = |old: &Field| old.options.gate == *gate;
        // What holds under "*" is the outcome, and means nothing under another gate.
        let can_go_on = |old: &Field| is_same_gate(old) || slot.needs_sequence && field.operand != Operand::Message;
        let donors = alike.filter(|(old, _)| old.statistic.feeding == field.statistic.feeding && can_go_on(old));
        let has_other_limit =
            |old: &Field| edit.old.calculation.max_hold_of(old) != edit.new.calculation.max_hold_of(field);
        let has_other_rules =
            |old: &Field| edit.old.calculation.counter_of(old) != edit.new.calculation.counter_of(field);
        let donor = donors.min_by_key(|(old, _)| (!is_same_gate(old), has_other_limit(old), has_other_rules(old)));
        let position = |track: Option<u32>| track.map(|track| track as usize);
        let lineage = Lineage {
            value: donor.and_then(|(_, place)| position(place.track)),
            is_whole: donor.is_some_and(|(old, _)| is_same_gate(old)),
            has_other_limit: donor.is_some_and(|(old, _)| has_other_limit(old)),
            passes: slot.switches.passes.and(position(of_while.track)),
            key: slot.switches.key.and(position(of_by.track)),
        };
        if lineage.is_whole || !self.tracks[track].is_whole {
            self.tracks[track] = lineage;
        }
    }

    fn trace_input(&mut self, new: Option<usize>, old: Option<u32>) {
        if let Some((new, old)) = new.zip(old) {
            self.inputs[new] = Some(old as usize);
        }
    }

    pub fn changes_nothing(&self) -> bool {
        self.keeps_cells
            && is_unmoved(self.inputs.iter().copied())
            && is_unmoved(self.tracks.iter().map(|track| track.value.filter(|_| track.is_whole)))
    }

    pub fn cell(&self, cell: &mut Cell) {
        if self.keeps_cells || cell.0.is_empty() {
            return;
        }
        let part = |(index, slot): (usize, &Slot)| {
            let convert = |old: &Accumulator| {
                let alike = if old.kind() == slot.empty.kind() {
                    Some(old.clone())
                } else {
                    slot.empty.read_shared(&old.share())
                };
                let mut new = alike.unwrap_or_else(|| slot.empty.clone());
                self.reordered.iter().filter(|(other, _)| *other == index).for_each(|(_, order)| new.reorder(order));
                new
            };
            match self.slots[index].map(|origin| &cell.0[origin]) {
                Some(Part::Whole(old)) => Part::Whole(convert(old)),
                Some(Part::Split(old)) => Part::Split(Box::new(old.map(convert))),
                None => slot.empty_part(),
            }
        };
        *cell = Cell(self.calculator.slots.iter().enumerate().map(part).collect());
    }

    pub fn restore_cell(&self, stored: &snapshot::Cell) -> io::Result<Cell> {
        let (mut bytes, kinds) = (&stored[..], if stored.is_empty() { &[] } else { &self.old_kinds[..] });
        let mut parts = Vec::with_capacity(kinds.len());
        for (kind, is_split) in kinds {
            parts.push(match is_split {
                true => Part::Split(Box::new(Split::decode(kind, &mut bytes)?)),
                false => Part::Whole(kind.decode(&mut bytes).map_err(damage)?),
            });
        }
        let mut cell = Cell(parts.into_iter().collect());
        self.cell(&mut cell);
        Ok(cell)
    }

    /// Whether a record that was read under the old plan lacks something.
    pub fn lacks_inputs(&self) -> bool {
        self.inputs.contains(&None)
    }

    pub fn inputs(&self, old: Box<[Input<'static>]>) -> Box<[Input<'static>]> {
        if old.len() == self.inputs.len() && is_unmoved(self.inputs.iter().copied()) {
            return old;
        }
        self.inputs
            .iter()
            .map(|origin| origin.and_then(|origin| old.get(origin)).cloned().unwrap_or(Input::Nothing))
            .collect()
    }

    /// For each new track.
    pub fn tracks(&self) -> &[Lineage] {
        &self.tracks
    }

    /// The new tracks in which all of an old one goes on.
    pub fn heirs_of(&self, old: usize) -> impl Iterator<Item = usize> {
        (0..self.tracks.len()).filter(move |&new| self.tracks[new].is_whole && self.tracks[new].value == Some(old))
    }
}

fn is_unmoved(origins: impl Iterator<Item = Option<usize>>) -> bool {
    origins.enumerate().all(|(position, origin)| origin == Some(position))
}
