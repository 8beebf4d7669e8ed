//! Knows which accumulator each calculated field is read from, and what each accumulator is fed. Fields that can share
//! either one do.

mod carry;
mod cell;
mod feeding;
mod inputs;
mod sharing;
mod split;
mod switches;
mod writing;

use std::num::NonZeroU64;

use twox_hash::XxHash3_64;

pub use self::{
    carry::{Carry, Lineage},
    cell::Cell,
    inputs::{Input, Inputs, Subject},
    switches::{Outcomes, Switches, Way},
    writing::round,
};
use self::{
    cell::Part,
    inputs::{Conversion, Feed},
};
use crate::{
    expr::{Condition, Conventions},
    model::{json::Json, order::identity, outcome::Rejection, time::Millis},
    plan::{Aggregate, Calculation, CounterRules, Field, Format, Operand, Order},
    snapshot::{Layout, Place},
    statistics::{Accumulator, Feeding, Growth, Rules},
};

const ACCUMULATOR_WEIGHT: u64 = 40;
/// While no sample waits.
const TRACK_WEIGHT: u64 = 384;
/// What `while` or `by` adds to a track.
const GATE_WEIGHT: u64 = 512;
/// In a layout, before the kind of a field that has `by`.
const SPLIT_PREFIX: &str = "by:";

#[derive(PartialEq)]
struct Slot {
    /// With `by`, of each entry.
    empty: Accumulator,
    rules: Rules,
    /// Positions among the inputs.
    value: usize,
    order: Option<usize>,
    switches: Switches,
    /// Among a group's tracks: the one that feeds it, or else the one that remembers its outcomes.
    track: Option<usize>,
    needs_sequence: bool,
    never_grows: bool,
    /// Fields that began at different times have different ones.
    origin: Option<u32>,
}

impl Slot {
    fn kind(&self) -> String {
        [if self.switches.key.is_some() { SPLIT_PREFIX } else { "" }, self.empty.kind()].concat()
    }

    fn empty_part(&self) -> Part {
        if self.switches.key.is_some() { Part::Split(Box::default()) } else { Part::Whole(self.empty.clone()) }
    }
}

/// What one of a group's tracks follows. With `Feeding::Samples` that is nothing but the outcomes.
#[derive(Clone, Copy, PartialEq)]
pub struct Followed {
    pub feeding: Feeding,
    /// A position among the inputs.
    pub value: usize,
    pub switches: Switches,
    /// The field is of `"*"`, so what holds is the outcome itself.
    pub holds_outcome: bool,
    pub max_hold: Option<Millis>,
    pub counter: CounterRules,
}

impl Followed {
    fn by(field: &Field, (value, switches): (usize, Switches), calculation: &Calculation) -> Option<Self> {
        let statistic = field.statistic;
        (statistic.needs_sequence() || switches.has_any()).then(|| Followed {
            feeding: statistic.feeding,
            value: if statistic.needs_sequence() { value } else { 0 },
            switches,
            holds_outcome: statistic.holds_values() && field.operand == Operand::Message,
            max_hold: calculation.max_hold_of(field).filter(|_| statistic.holds_values()),
            counter: if statistic.reads_counter() { calculation.counter_of(field) } else { CounterRules::default() },
        })
    }
}

#[derive(PartialEq)]
pub struct Calculator {
    pub conventions: Conventions,
    feeds: Vec<Feed>,
    tracks: Vec<Followed>,
    slots: Vec<Slot>,
    /// Each with the position of its slot.
    fields: Vec<(Field, usize)>,
    decimals: Option<u8>,
    empty: Cell,
    /// Whether no sample is earlier than the one before it.
    takes_in_order: bool,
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
        let mut calculator = Calculator::new(&plan.calculation, plan.conventions(), origins);
        calculator.takes_in_order = plan.reading.time.is_none() && !plan.is_reader();
        if plan.reading.format == Format::Mergeable || plan.is_reader() {
            calculator.slots.push(Slot {
                empty: Accumulator::Origins(Box::default()),
                rules: Rules::PLAIN,
                value: if plan.is_reader() { position_or_push(&mut calculator.feeds, Feed::Partial) } else { 0 },
                order: None,
                switches: Switches::default(),
                track: None,
                needs_sequence: false,
                never_grows: false,
                origin: None,
            });
            calculator.empty = Cell(calculator.slots.iter().map(Slot::empty_part).collect());
        }
        calculator
    }

    pub fn new(calculation: &Calculation, conventions: Conventions, origins: &[Option<u32>]) -> Self {
        let Calculation { dialect, max_values, decimals, .. } = *calculation;
        let (mut feeds, mut tracks, mut slots, mut fields) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, field @ Field { statistic, operand, options, .. }) in calculation.fields.iter().enumerate() {
            let mut position = |feed| position_or_push(&mut feeds, feed);
            let value = position(Feed::Operand(operand.clone(), Conversion::of(field, dialect)));
            let weight = options.weight.clone().map(|path| Feed::Operand(Operand::Property(path), Conversion::Number));
            let order = weight.or((field.order != Order::Arrival).then(|| Feed::Order(field.order.clone())));
            let order = order.map(&mut position);
            let switches = Switches {
                passes: options.gate.only_while.as_ref().map(|test| position(Feed::Passes(Condition::new(test)))),
                key: options.gate.by.clone().map(|path| position(Feed::Key(path))),
            };
            let descending = if let Order::Sorted(descending) = &field.order { descending.clone() } else { Vec::new() };
            let empty = Accumulator::serving(*statistic, *operand == Operand::Value);
            let slot = Slot {
                never_grows: empty.growth() == Growth::None,
                empty,
                rules: Rules { dialect, variant: statistic.variant(), descending, max_values },
                value,
                order,
                switches,
                track: Followed::by(field, (value, switches), calculation).map(|it| position_or_push(&mut tracks, it)),
                needs_sequence: statistic.needs_sequence(),
                origin: origins.get(index).copied().flatten(),
            };
            fields.push((field.clone(), position_or_push(&mut slots, slot)));
        }
        let empty = Cell(slots.iter().map(Slot::empty_part).collect());
        Calculator { conventions, feeds, tracks, slots, fields, decimals, empty, takes_in_order: false }
    }

    pub fn layout(&self) -> Layout {
        let stored = |position: Option<usize>| position.map(|position| position as u32);
        let place = |&(_, slot): &(Field, usize)| {
            let Slot { value, order, track, switches, .. } = self.slots[slot];
            let [order, track, passes, key] = [order, track, switches.passes, switches.key].map(stored);
            Place { accumulator: slot as u32, value: value as u32, order, track, passes, key }
        };
        Layout {
            kinds: self.slots.iter().map(Slot::kind).collect(),
            fields: self.fields.iter().map(place).collect(),
            partial: stored(self.feeds.iter().position(|feed| *feed == Feed::Partial)),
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
        self.slots.iter().any(|slot| slot.empty.growth() == Growth::WithSamples || slot.switches.key.is_some())
    }

    /// Whether a cell never gathers anything.
    pub fn is_fixed_size(&self) -> bool {
        let takes_text = |(field, slot): &(Field, usize)| {
            self.slots[*slot].empty.growth() == Growth::WithText && field.operand != Operand::Value
        };
        !self.gathers() && !self.fields.iter().any(takes_text)
    }

    pub fn tracks(&self) -> &[Followed] {
        &self.tracks
    }

    /// A bit for the outcome of each `while` of the fields that take each sample as it comes. `None` unless samples come
    /// in order, and `inputs` has all that such fields go by.
    #[inline]
    pub fn verdicts(&self, inputs: &[Input<'_>]) -> Option<NonZeroU64> {
        if !self.takes_in_order {
            return None;
        }
        let mut switches = self.tracks.iter().filter(|it| it.feeding == Feeding::Samples).map(|it| it.switches);
        let bits = switches.try_fold(1_u64, |bits, switches| {
            let passes = switches.read(inputs).passes.filter(|_| switches.key.is_none())?;
            Some(bits.checked_mul(2)? + u64::from(passes))
        });
        NonZeroU64::new(bits?)
    }

    pub fn has_holds(&self) -> bool {
        self.tracks.iter().any(|track| track.feeding == Feeding::Holds)
    }

    /// Whether any track puts samples in order.
    pub fn has_sequences(&self) -> bool {
        self.tracks.iter().any(|track| track.feeding != Feeding::Samples)
    }

    /// Whether `message` says that the value which the track holds is gone, in `calculate`. To an outcome, null is a
    /// value like any other, unless the message `is_void`.
    pub fn ends_hold(&self, track: usize, message: &Json<'_>, is_void: bool) -> bool {
        let Followed { feeding, value, switches, holds_outcome, .. } = self.tracks[track];
        let feeds = if holds_outcome && is_void { [switches.passes, switches.key] } else { [Some(value), None] };
        let mut found = feeds.into_iter().flatten().flat_map(|feed| self.feeds[feed].paths()).map(|it| it.get(message));
        feeding == Feeding::Holds && found.any(|found| found.is_some_and(|it| self.conventions.numbers.is_absent(it)))
    }

    /// Equal for samples whose values are.
    pub fn fingerprint(&self, inputs: &[Input<'_>], seed: u64) -> u64 {
        let values = inputs.iter().zip(&self.feeds).filter(|(_, feed)| !matches!(feed, Feed::Order(_) | Feed::Partial));
        values.fold(seed, |hash, (input, _)| match input.get() {
            Some(Json::Number(number)) => {
                XxHash3_64::oneshot_with_seed(hash, &(number.as_f64().unwrap_or_default() + 0.0).to_le_bytes())
            }
            other => XxHash3_64::oneshot_with_seed(hash, other.map(identity).unwrap_or_default().as_bytes()),
        })
    }

    pub fn tracks_weight(&self) -> u64 {
        self.tracks.iter().map(|track| TRACK_WEIGHT + if track.switches.has_any() { GATE_WEIGHT } else { 0 }).sum()
    }

    /// For a message that has nothing for the accumulators.
    pub fn no_inputs(&self) -> Inputs<'static> {
        self.feeds.iter().map(|_| Input::Nothing).collect()
    }

    /// All that the accumulators need from one sample.
    #[inline]
    pub fn read_inputs<'a>(&'a self, subject: Subject<'a>, inputs: &mut Inputs<'a>) -> Result<(), Rejection> {
        self.feeds.iter().try_for_each(|feed| feed.read_into(inputs, &subject, &self.conventions))
    }
}
