//! One group's share of the records, and its statistics.
//!
//! Statistics are never updated by subtraction, which would drift, and cannot undo a minimum. They are merged afresh up
//! a binary tree over the members' positions, in which only the branches that changed are worked out again. The tree's
//! shape depends on the positions alone, so its cache need not be stored.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::engine::{
    budget::Budget,
    last::Last,
    statistics::{Calculator, Cell, Input},
};

/// A branch with no more members than this is added up directly, and not cached.
const TWIG: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Members {
    /// By position, which is the order of their latest updates.
    inputs: BTreeMap<u64, Box<[Input<'static>]>>,
    next_position: u64,
    pub last: Last,
    /// A hash of what was last published.
    pub published: Option<u64>,
    pub changed: bool,
    /// By height and index: the branch that covers the positions from `index << height` on.
    #[serde(skip)]
    branches: HashMap<(u32, u64), Cell>,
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

    pub fn remove(&mut self, position: u64) {
        self.inputs.remove(&position);
        self.invalidate(position);
    }

    pub fn summary(&mut self, calculator: &Calculator) -> Cell {
        self.branch(0, u64::MAX, calculator)
    }

    fn invalidate(&mut self, position: u64) {
        let heights = if self.branches.is_empty() { 0 } else { u64::BITS - self.next_position.leading_zeros() };
        for height in 1..=heights {
            self.branches.remove(&(height, position >> height));
        }
    }

    /// The summary of the members from position `from` to `to`, which are the bounds of a branch.
    fn branch(&mut self, from: u64, to: u64, calculator: &Calculator) -> Cell {
        let members = self.inputs.range(from..=to);
        // Lists in every branch would take the members' memory many times over.
        if calculator.gathers() || members.clone().nth(TWIG).is_none() {
            let (mut cell, mut unlimited) = (calculator.empty().clone(), Budget::new(u64::MAX));
            members.for_each(|(_, inputs)| calculator.add(&mut cell, inputs, &mut unlimited));
            return cell;
        }
        // Down to the lowest branch that has them all, so that both of its halves hold some.
        let mut positions = members.map(|(position, _)| *position);
        let (first, last) = (positions.next().unwrap_or(from), positions.next_back().unwrap_or(to));
        let height = u64::BITS - (first ^ last).leading_zeros();
        if let Some(cell) = self.branches.get(&(height, first >> height)) {
            return cell.clone();
        }
        let middle = last >> (height - 1) << (height - 1);
        let mut cell = self.branch(first, middle - 1, calculator);
        calculator.merge(&mut cell, &self.branch(middle, last, calculator));
        self.branches.insert((height, first >> height), cell.clone());
        cell
    }
}
