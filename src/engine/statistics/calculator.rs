//! Knows which accumulator each calculated field is read from, and what each accumulator is fed. Fields that can share
//! either one do.

use smallvec::SmallVec;

use super::{
    Accumulator, Cell, Entry, Input, Rules, Subject,
    inputs::{Conversion, Feed},
    ranks::SUMMARY_WEIGHT,
    tracks::TRACK_WEIGHT,
};
use crate::{
    engine::budget::Budget,
    model::{json::Json, numbers::Numbers, outcome::Rejection},
    plan::{Calculation, Field, Operand, Order, Statistic},
};

const ACCUMULATOR_WEIGHT: u64 = 40;

#[derive(PartialEq)]
pub(super) struct Slot {
    pub empty: Accumulator,
    pub rules: Rules,
    /// Positions among the inputs.
    pub value: usize,
    order: Option<usize>,
}

impl Slot {
    /// Whether it is fed by a track, and not directly.
    fn is_ordered(&self) -> bool {
        self.rules.variant.is_some_and(Statistic::needs_sequence)
    }
}

pub struct Calculator {
    feeds: Vec<Feed>,
    pub(super) slots: Vec<Slot>,
    /// Each with the position of its slot.
    pub(super) fields: Vec<(Field, usize)>,
    decimals: Option<u8>,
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
        let Calculation { dialect, max_values, decimals, max_hold, counter, .. } = *calculation;
        let (mut feeds, mut slots, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for field in &calculation.fields {
            let (empty, variant) = Accumulator::serving(field.statistic, field.operand == Operand::Value);
            let value =
                position_or_push(&mut feeds, Feed::Operand(field.operand.clone(), Conversion::of(field, dialect)));
            let order =
                (field.order != Order::Arrival).then(|| position_or_push(&mut feeds, Feed::Order(field.order.clone())));
            let descending = if let Order::Sorted(descending) = &field.order { descending.clone() } else { Vec::new() };
            let rules = Rules { dialect, variant, descending, max_values, max_hold, counter };
            fields.push((field.clone(), position_or_push(&mut slots, Slot { empty, rules, value, order })));
        }
        let empty = Cell(slots.iter().map(|slot| slot.empty.clone()).collect());
        Calculator { feeds, slots, fields, decimals, numbers: numbers.clone(), empty }
    }

    /// Makes this the calculator of a roll-up.
    pub fn note_origins(&mut self) {
        self.slots.push(Slot {
            empty: Accumulator::Origins(Box::default()),
            rules: Rules::PLAIN,
            value: 0,
            order: None,
        });
        self.empty = Cell(self.slots.iter().map(|slot| slot.empty.clone()).collect());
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
        self.fields
            .iter()
            .any(|(field, _)| field.statistic.is_list() || matches!(field.statistic, Statistic::Percentile(_)))
    }

    /// Whether a cell never gathers anything.
    pub fn is_fixed_size(&self) -> bool {
        let may_be_text = |field: &Field| {
            field.operand != Operand::Value
                && (field.statistic.keeps_values() || matches!(field.statistic, Statistic::Min | Statistic::Max))
        };
        !self.gathers() && !self.fields.iter().any(|(field, _)| may_be_text(field))
    }

    pub fn depends_on_order(&self) -> bool {
        self.slots.iter().any(Slot::is_ordered)
    }

    /// What a group's tracks take while no sample waits.
    pub fn tracks_weight(&self) -> u64 {
        self.ordered().count() as u64 * TRACK_WEIGHT
    }

    pub(super) fn ordered(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().enumerate().filter(|(_, slot)| slot.is_ordered())
    }

    /// All that the accumulators need from one sample.
    pub fn inputs<'a>(&'a self, subject: Subject<'a>) -> Result<SmallVec<[Input<'a>; 2]>, Rejection> {
        let mut inputs = SmallVec::new();
        for feed in &self.feeds {
            inputs.push(feed.read(subject, &self.numbers)?);
        }
        Ok(inputs)
    }

    /// Charges `budget` for what the cell gathers. What does not fit is left out, and the cell says so.
    pub fn add(&self, cell: &mut Cell, inputs: &[Input<'_>], budget: &mut Budget) {
        for (accumulator, slot) in cell.0.iter_mut().zip(&self.slots).filter(|(_, slot)| !slot.is_ordered()) {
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

    pub fn merge_charging(&self, cell: &mut Cell, later: &Cell, budget: &mut Budget) {
        let before = cell.gathered();
        self.merge(cell, later);
        budget.charge(cell.gathered());
        budget.release(before);
    }

    /// The most that a cell can grow by merging another's result.
    pub fn growth_from(&self, later: &Cell) -> u64 {
        later.gathered() + if self.gathers() { SUMMARY_WEIGHT } else { 0 }
    }

    pub fn write<'a>(&'a self, cell: &Cell, result: &mut Json<'a>) {
        for (field, slot) in &self.fields {
            let value = cell.0[*slot].read(field.statistic, &self.slots[*slot].rules);
            *field.name.iter().fold(&mut *result, Json::slot) = match (self.decimals, &value) {
                (Some(decimals), Json::Number(number)) if number.is_f64() && field.is_rounded() => {
                    let rounded = round(number.as_f64().unwrap_or_default(), decimals);
                    Json::float(if field.statistic == Statistic::CircularAverage { rounded % 360.0 } else { rounded })
                }
                _ => value,
            };
        }
    }

    /// The documents of a pipeline that has no `$group`, as text.
    pub fn documents<'c>(&self, cell: &'c Cell) -> Vec<&'c str> {
        if let Some(Accumulator::List(list)) = cell.0.first() { list.texts(&self.slots[0].rules) } else { Vec::new() }
    }
}

/// Halves go away from zero, and there is no -0.
fn round(value: f64, decimals: u8) -> f64 {
    const FIRST_WITHOUT_FRACTION: f64 = (1_u64 << 52) as f64;
    let scale = 10_u64.pow(decimals.into()) as f64;
    if (value * scale).abs() < FIRST_WITHOUT_FRACTION { (value * scale).round() / scale + 0.0 } else { value }
}
