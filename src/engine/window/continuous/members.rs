//! One group's share of the records, and its statistics.
//!
//! Statistics are never updated by subtraction, which would drift, and cannot undo a minimum. They are merged afresh up
//! a binary tree over the members' positions, in which only the branches that changed are worked out again. The tree's
//! shape depends on the positions alone, so its cache need not be stored.

use std::{collections::BTreeMap, io};

use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell, Input},
        group::Last,
    },
    plan::Keep,
    snapshot::{self, Stored},
};

/// A branch with no more members than this is added up directly, and not cached.
const TWIG: usize = 8;
/// Of an earlier member's kept properties, beside their text.
const EARLIER_WEIGHT: u64 = 64;

#[derive(Default)]
pub struct Members {
    /// By position, which is the order of their latest updates.
    inputs: BTreeMap<u64, Box<[Input<'static>]>>,
    next_position: u64,
    /// That of the newest member, or of the last to leave.
    pub last: Last,
    /// Those of the other members, as far as there is room to spare.
    earlier: BTreeMap<u64, Last>,
    /// A hash of what was last published.
    pub published: Option<u64>,
    pub changed: bool,
    /// The members before this position were read before an edit added a field.
    lacking_before: u64,
    /// By height and index: the branch that covers the positions from `index << height` on.
    branches: hashbrown::HashMap<(u32, u64), Cell>,
}

impl Members {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    pub fn get(&self, position: u64) -> &[Input<'static>] {
        self.inputs.get(&position).map_or(&[], |inputs| inputs)
    }

    pub fn insert(&mut self, inputs: Box<[Input<'static>]>) -> u64 {
        let position = self.next_position;
        self.next_position += 1;
        self.inputs.insert(position, inputs);
        self.invalidate(position);
        position
    }

    pub fn remove(&mut self, position: u64, budget: &mut Budget) {
        self.inputs.remove(&position);
        self.invalidate(position);
        match self.inputs.last_key_value().map(|(newest, _)| *newest) {
            Some(newest) if newest < position && self.last.has_kept() => {
                let heir = self.take_earlier(newest, budget).unwrap_or_else(|| self.last.without_kept());
                budget.charge(heir.weight());
                std::mem::replace(&mut self.last, heir).clear(budget);
            }
            _ => drop(self.take_earlier(position, budget)),
        }
    }

    /// Before a newer member comes. Returns whether there was anything to keep, and room for it.
    pub fn set_last_aside(&mut self, budget: &mut Budget) -> bool {
        let weight = EARLIER_WEIGHT + self.last.weight();
        let is_wanted = self.last.has_kept() && budget.has_spare(weight + budget.limit() / 8);
        let Some((&newest, _)) = self.inputs.last_key_value().filter(|_| is_wanted) else { return false };
        self.take_earlier(newest, budget);
        budget.charge(weight);
        self.earlier.insert(newest, self.last.clone());
        true
    }

    pub fn forget_earlier(&mut self, budget: &mut Budget) {
        budget.release(self.kept_weight() - self.last.weight());
        self.earlier.clear();
    }

    /// The budget is not told.
    pub fn keep_only(&mut self, keep: &Keep) {
        self.earlier.values_mut().chain([&mut self.last]).for_each(|last| last.keep_only(keep));
        self.earlier.retain(|_, last| last.has_kept());
    }

    pub fn kept_weight(&self) -> u64 {
        self.last.weight() + self.earlier.values().map(|last| EARLIER_WEIGHT + last.weight()).sum::<u64>()
    }

    pub fn summary(&mut self, calculator: &Calculator) -> Cell {
        let mut cell = calculator.empty().clone();
        self.merge_branch(self.root_height(), 0, &mut cell, calculator);
        cell
    }

    pub fn is_partial(&self) -> bool {
        self.inputs.first_key_value().is_some_and(|(position, _)| *position < self.lacking_before)
    }

    pub fn carry(&mut self, carry: &Carry<'_>) {
        self.inputs.values_mut().for_each(|inputs| *inputs = carry.inputs(std::mem::take(inputs)));
        self.branches.clear();
        if carry.lacks_inputs() {
            self.lacking_before = self.next_position;
        }
    }

    pub fn store(&self) -> snapshot::Members {
        let Members { next_position, published, changed, lacking_before, .. } = *self;
        let inputs =
            self.inputs.iter().map(|(position, inputs)| (*position, inputs.iter().map(Input::store).collect()));
        snapshot::Members {
            inputs: inputs.collect(),
            next_position,
            last: self.last.store(),
            published,
            changed,
            lacking_before,
            earlier: self.earlier.store(),
        }
    }

    pub fn restore(stored: snapshot::Members, carry: &Carry<'_>) -> io::Result<Self> {
        let snapshot::Members { inputs, next_position, last, published, changed, lacking_before, earlier } = stored;
        let restore = |(position, inputs)| Ok((position, carry.inputs(Vec::restore(inputs)?.into())));
        let (inputs, last) = (inputs.into_iter().map(restore).collect::<io::Result<_>>()?, Last::restore(last)?);
        let earlier = Stored::restore(earlier)?;
        Ok(Members { inputs, next_position, last, earlier, published, changed, lacking_before, ..Members::default() })
    }

    fn take_earlier(&mut self, position: u64, budget: &mut Budget) -> Option<Last> {
        self.earlier.remove(&position).inspect(|last| budget.release(EARLIER_WEIGHT + last.weight()))
    }

    fn invalidate(&mut self, position: u64) {
        if !self.branches.is_empty() {
            (1..=self.root_height()).for_each(|height| drop(self.branches.remove(&(height, position >> height))));
        }
    }

    fn root_height(&self) -> u32 {
        u64::BITS - self.next_position.leading_zeros()
    }

    /// Merges the members of one branch into `cell`.
    fn merge_branch(&mut self, height: u32, index: u64, cell: &mut Cell, calculator: &Calculator) {
        if let Some(cached) = self.branches.get(&(height, index)) {
            return calculator.merge(cell, cached);
        }
        let members = self.inputs.range(index << height..(index + 1) << height);
        // Lists in every branch would take the members' memory many times over.
        if calculator.gathers() || members.clone().nth(TWIG).is_none() {
            let mut unlimited = Budget::new(u64::MAX);
            return members.for_each(|(_, inputs)| calculator.add(cell, inputs, &mut unlimited));
        }
        // Down to the lowest branch that has them all, so that both of its halves hold some.
        let mut positions = members.map(|(position, _)| *position);
        let (first, last) = (positions.next().unwrap_or_default(), positions.next_back().unwrap_or_default());
        let halves = (first ^ last).ilog2();
        let mut branch = calculator.empty().clone();
        for position in [first, last] {
            self.merge_branch(halves, position >> halves, &mut branch, calculator);
        }
        calculator.merge(cell, &branch);
        self.branches.insert((height, index), branch);
    }
}
