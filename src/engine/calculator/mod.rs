//! Knows which accumulator each calculated field is read from, and what each accumulator is fed. Fields that can share
//! either one do.

mod carry;
mod cell;
mod inputs;
mod sharing;

use smallvec::SmallVec;
use twox_hash::XxHash3_64;

use self::inputs::{Conversion, Feed};
pub use self::{
    carry::Carry,
    cell::Cell,
    inputs::{Input, Subject},
};
use super::budget::Budget;
use crate::{
    model::{json::Json, numbers::Numbers, order::identity, outcome::Rejection, path::Path},
    plan::{Aggregate, Calculation, Field, Format, Operand, Order},
    snapshot::{Layout, Place},
    statistics::{
        Accumulator, Entry, Feeding, Growth, Rules, Stretch, angles::CIRCULAR_AVERAGE, ranks::SUMMARY_WEIGHT,
    },
};

const ACCUMULATOR_WEIGHT: u64 = 40;
/// While no sample waits.
const TRACK_WEIGHT: u64 = 384;

#[derive(PartialEq)]
struct Slot {
    empty: Accumulator,
    rules: Rules,
    /// Positions among the inputs.
    value: usize,
    order: Option<usize>,
    /// Among a group's tracks, if one feeds it.
    track: Option<usize>,
    /// Fields that began at different times have different ones.
    origin: Option<u32>,
}

/// What one of a group's tracks follows.
#[derive(Clone, Copy, PartialEq)]
pub struct Followed {
    pub feeding: Feeding,
    /// A position among the inputs.
    pub value: usize,
}

pub struct Calculator {
    feeds: Vec<Feed>,
    tracks: Vec<Followed>,
    slots: Vec<Slot>,
    /// Each with the position of its slot.
    fields: Vec<(Field, usize)>,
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
    /// Only fields with equal `origins` share an accumulator.
    pub fn of(plan: &Aggregate, origins: &[Option<u32>]) -> Self {
        let mut calculator = Calculator::new(&plan.calculation, &plan.reading.numbers, origins);
        if plan.reading.format == Format::Mergeable {
            let empty = Accumulator::Origins(Box::default());
            calculator.slots.push(Slot {
                empty,
                rules: Rules::PLAIN,
                value: 0,
                order: None,
                track: None,
                origin: None,
            });
            calculator.empty = Cell(calculator.slots.iter().map(|slot| slot.empty.clone()).collect());
        }
        calculator
    }

    pub fn new(calculation: &Calculation, numbers: &Numbers, origins: &[Option<u32>]) -> Self {
        let Calculation { dialect, max_values, decimals, .. } = *calculation;
        let (mut feeds, mut tracks, mut slots, mut fields) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, field @ Field { statistic, operand, .. }) in calculation.fields.iter().enumerate() {
            let value = position_or_push(&mut feeds, Feed::Operand(operand.clone(), Conversion::of(field, dialect)));
            let order =
                (field.order != Order::Arrival).then(|| position_or_push(&mut feeds, Feed::Order(field.order.clone())));
            let followed = Followed { feeding: statistic.feeding, value };
            let descending = if let Order::Sorted(descending) = &field.order { descending.clone() } else { Vec::new() };
            let slot = Slot {
                empty: Accumulator::serving(*statistic, *operand == Operand::Value),
                rules: Rules {
                    dialect,
                    variant: statistic.takes_order().then_some(*statistic),
                    descending,
                    max_values,
                },
                value,
                order,
                track: statistic.needs_sequence().then(|| position_or_push(&mut tracks, followed)),
                origin: origins.get(index).copied().flatten(),
            };
            fields.push((field.clone(), position_or_push(&mut slots, slot)));
        }
        let empty = Cell(slots.iter().map(|slot| slot.empty.clone()).collect());
        Calculator { feeds, tracks, slots, fields, decimals, numbers: numbers.clone(), empty }
    }

    pub fn layout(&self) -> Layout {
        let place = |&(_, slot): &(Field, usize)| {
            let Slot { value, order, track, .. } = self.slots[slot];
            let [order, track] = [order, track].map(|position| position.map(|position| position as u32));
            Place { accumulator: slot as u32, value: value as u32, order, track }
        };
        Layout {
            kinds: self.slots.iter().map(|slot| slot.empty.kind().into()).collect(),
            fields: self.fields.iter().map(place).collect(),
        }
    }

    /// Whether `other`, which has the same fields, shares only accumulators that are equal in all of `cells`.
    pub fn fits_into<'c>(&self, other: &Calculator, mut cells: impl Iterator<Item = &'c Cell>) -> bool {
        let slots = || self.fields.iter().zip(&other.fields).map(|((_, own), (_, other))| (*own, *other));
        let joined =
            slots().flat_map(|(a, shared)| slots().filter(move |b| b.1 == shared && b.0 < a).map(move |b| (a, b.0)));
        let joined: Vec<_> = joined.collect();
        joined.is_empty() || cells.all(|cell| joined.iter().all(|&(a, b)| cell.0.get(a) == cell.0.get(b)))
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
        self.slots.iter().any(|slot| slot.empty.growth() == Growth::WithSamples)
    }

    /// Whether a cell never gathers anything.
    pub fn is_fixed_size(&self) -> bool {
        self.fields.iter().all(|(field, slot)| match self.slots[*slot].empty.growth() {
            Growth::None => true,
            Growth::WithText => field.operand == Operand::Value,
            Growth::WithSamples => false,
        })
    }

    pub fn tracks(&self) -> &[Followed] {
        &self.tracks
    }

    pub fn has_holds(&self) -> bool {
        self.tracks.iter().any(|track| track.feeding == Feeding::Holds)
    }

    /// The value in `inputs` that the track would hold.
    pub fn held_value(&self, track: usize, inputs: &[Input<'_>]) -> Option<f64> {
        let Followed { feeding, value } = self.tracks[track];
        inputs[value].get()?.as_f64().filter(|_| feeding == Feeding::Holds)
    }

    /// The property that the track holds, in `calculate`.
    pub fn held_path(&self, track: usize) -> Option<&Path> {
        match (self.tracks[track].feeding, &self.feeds[self.tracks[track].value]) {
            (Feeding::Holds, Feed::Operand(Operand::Property(path), _)) => Some(path),
            _ => None,
        }
    }

    /// Equal for samples whose values are.
    pub fn fingerprint(&self, inputs: &[Input<'_>]) -> u64 {
        let values = inputs.iter().zip(&self.feeds).filter(|(_, feed)| matches!(feed, Feed::Operand(..)));
        values.fold(0, |hash, (input, _)| match input.get() {
            Some(Json::Number(number)) => {
                XxHash3_64::oneshot_with_seed(hash, &(number.as_f64().unwrap_or_default() + 0.0).to_le_bytes())
            }
            other => XxHash3_64::oneshot_with_seed(hash, other.map(identity).unwrap_or_default().as_bytes()),
        })
    }

    pub fn tracks_weight(&self) -> u64 {
        self.tracks.len() as u64 * TRACK_WEIGHT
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
        for (accumulator, slot) in cell.0.iter_mut().zip(&self.slots).filter(|(_, slot)| slot.track.is_none()) {
            let order = slot.order.map_or(Some(&Json::Null), |order| inputs[order].get());
            let (Some(value), Some(order)) = (inputs[slot.value].get(), order) else { continue };
            let before = accumulator.gathered();
            accumulator.add(Entry { value, order, room: budget.room() }, &slot.rules);
            budget.charge(accumulator.gathered());
            budget.release(before);
        }
    }

    pub fn add_rise(&self, cell: &mut Cell, track: usize, rise: f64) {
        let entry = Entry { value: &Json::float(rise), order: &Json::Null, room: 0 };
        self.fed_by(cell, track).for_each(|(accumulator, slot)| accumulator.add(entry, &slot.rules));
    }

    pub fn add_stretch(&self, cell: &mut Cell, track: usize, stretch: Stretch) {
        self.fed_by(cell, track).for_each(|(accumulator, _)| accumulator.hold(stretch));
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
                    Json::float(if field.statistic == CIRCULAR_AVERAGE { rounded % 360.0 } else { rounded })
                }
                _ => value,
            };
        }
    }

    /// The documents of a pipeline that has no `$group`, as text.
    pub fn documents<'c>(&self, cell: &'c Cell) -> Vec<&'c str> {
        if let Some(Accumulator::List(list)) = cell.0.first() { list.texts(&self.slots[0].rules) } else { Vec::new() }
    }

    fn fed_by<'c>(&self, cell: &'c mut Cell, track: usize) -> impl Iterator<Item = (&'c mut Accumulator, &Slot)> {
        cell.0.iter_mut().zip(&self.slots).filter(move |(_, slot)| slot.track == Some(track))
    }
}

/// Halves go away from zero, and there is no -0.
fn round(value: f64, decimals: u8) -> f64 {
    const FIRST_WITHOUT_FRACTION: f64 = (1_u64 << 52) as f64;
    let scale = 10_u64.pow(decimals.into()) as f64;
    if (value * scale).abs() < FIRST_WITHOUT_FRACTION { (value * scale).round() / scale + 0.0 } else { value }
}
