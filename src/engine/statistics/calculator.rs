//! Knows which accumulator each calculated field is read from, and what each accumulator is fed. Fields that can share
//! either one do.

use smallvec::SmallVec;

use super::{
    Accumulator, Cell, Entry, Input, Rules, Subject,
    inputs::{Conversion, Feed},
};
use crate::{
    engine::budget::Budget,
    model::{json::Json, numbers::Numbers, outcome::Rejection},
    plan::{Calculation, Field, Operand, Order},
};

const ACCUMULATOR_WEIGHT: u64 = 40;

#[derive(PartialEq)]
struct Slot {
    empty: Accumulator,
    rules: Rules,
    /// Positions among the inputs.
    value: usize,
    order: Option<usize>,
}

pub struct Calculator {
    feeds: Vec<Feed>,
    slots: Vec<Slot>,
    /// Each with the position of its slot.
    fields: Vec<(Field, usize)>,
    numbers: Numbers,
    empty: Cell,
}

fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Calculator {
    pub fn new(calculation: &Calculation, numbers: &Numbers) -> Self {
        let Calculation { dialect, max_values, .. } = *calculation;
        let (mut feeds, mut slots, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for field in &calculation.fields {
            let (empty, variant) = Accumulator::serving(field.statistic, field.operand == Operand::Value);
            let value =
                position_or_push(&mut feeds, Feed::Operand(field.operand.clone(), Conversion::of(field, dialect)));
            let order =
                (field.order != Order::Arrival).then(|| position_or_push(&mut feeds, Feed::Order(field.order.clone())));
            let descending = if let Order::Sorted(descending) = &field.order { descending.clone() } else { Vec::new() };
            let rules = Rules { dialect, variant, descending, max_values };
            fields.push((field.clone(), position_or_push(&mut slots, Slot { empty, rules, value, order })));
        }
        let empty = Cell(slots.iter().map(|slot| slot.empty.clone()).collect());
        Calculator { feeds, slots, fields, numbers: numbers.clone(), empty }
    }

    pub fn empty(&self) -> &Cell {
        &self.empty
    }

    /// What an empty cell takes.
    pub fn cell_weight(&self) -> u64 {
        self.slots.iter().map(|slot| ACCUMULATOR_WEIGHT + slot.empty.fixed_weight()).sum()
    }

    /// Whether a cell grows with the number of samples.
    pub fn gathers(&self) -> bool {
        self.fields.iter().any(|(field, _)| field.statistic.is_list())
    }

    /// All that the accumulators need from one sample.
    pub fn inputs<'a>(&'a self, subject: Subject<'a>) -> Result<SmallVec<[Input<'a>; 2]>, Rejection> {
        self.feeds.iter().map(|feed| feed.read(subject, &self.numbers)).collect()
    }

    /// Charges `budget` for what the cell gathers. What does not fit is left out, and the cell says so.
    pub fn add(&self, cell: &mut Cell, inputs: &[Input<'_>], budget: &mut Budget) {
        for (accumulator, slot) in cell.0.iter_mut().zip(&self.slots) {
            let order = slot.order.map_or(Some(&Json::Null), |order| inputs[order].get());
            let (Some(value), Some(order)) = (inputs[slot.value].get(), order) else { continue };
            let before = accumulator.gathered();
            accumulator.add(Entry { value, order, room: budget.room() }, &slot.rules);
            budget.charge(accumulator.gathered());
            budget.release(before);
        }
    }

    pub fn merge(&self, cell: &mut Cell, later: &Cell) {
        for ((accumulator, later), slot) in cell.0.iter_mut().zip(&later.0).zip(&self.slots) {
            accumulator.merge(later, &slot.rules);
        }
    }

    pub fn write<'a>(&'a self, cell: &Cell, result: &mut Json<'a>) {
        for (field, slot) in &self.fields {
            *field.name.iter().fold(&mut *result, Json::slot) =
                cell.0[*slot].read(field.statistic, &self.slots[*slot].rules);
        }
    }

    /// The documents of a pipeline that has no `$group`, as text.
    pub fn documents<'c>(&self, cell: &'c Cell) -> Vec<&'c str> {
        if let Some(Accumulator::List(list)) = cell.0.first() { list.texts(&self.slots[0].rules) } else { Vec::new() }
    }
}
