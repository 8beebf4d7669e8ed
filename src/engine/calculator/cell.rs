//! The accumulators of one group in one window.

use super::split::Split;
use crate::{
    snapshot,
    statistics::{Accumulator, origins::Origins},
};

/// In the order of its calculator's slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell(pub(super) Box<[Part]>);

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Whole(Accumulator),
    Split(Box<Split>),
}

impl Part {
    pub fn whole(&self) -> Option<&Accumulator> {
        if let Part::Whole(accumulator) = self { Some(accumulator) } else { None }
    }

    pub fn gathered(&self) -> u64 {
        match self {
            Part::Whole(accumulator) => accumulator.gathered(),
            Part::Split(split) => split.gathered(),
        }
    }
}

impl Cell {
    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.0.iter().map(Part::gathered).sum()
    }

    pub fn is_truncated(&self) -> bool {
        self.0.iter().any(|part| match part {
            Part::Whole(accumulator) => accumulator.is_truncated(),
            Part::Split(split) => split.is_truncated(),
        })
    }

    /// Whether a hold ran out.
    pub fn is_stale(&self) -> bool {
        self.0.iter().any(|part| match part {
            Part::Whole(accumulator) => accumulator.is_stale(),
            Part::Split(split) => split.stale,
        })
    }

    /// Whether it has taken a partial result.
    pub fn is_partial(&self) -> bool {
        self.origins().is_some_and(|origins| origins.partial)
    }

    /// Whether it has merged the result that `other` came from.
    pub fn has_origin_of(&self, other: &Cell) -> bool {
        self.origins().zip(other.origins()).is_some_and(|(own, other)| other.ids.iter().any(|id| own.ids.contains(id)))
    }

    /// For a pane that can get no more results.
    pub fn forget_origins(&mut self) {
        self.origins_mut().into_iter().for_each(|origins| origins.ids.clear());
    }

    pub fn store(&self) -> snapshot::Cell {
        let mut bytes = Vec::with_capacity(32 * self.0.len());
        self.0.iter().for_each(|part| match part {
            Part::Whole(accumulator) => accumulator.encode(&mut bytes),
            Part::Split(split) => split.encode(&mut bytes),
        });
        bytes.into()
    }

    pub(super) fn origins_mut(&mut self) -> Option<&mut Origins> {
        if let Some(Part::Whole(Accumulator::Origins(origins))) = self.0.last_mut() { Some(origins) } else { None }
    }

    fn origins(&self) -> Option<&Origins> {
        if let Some(Part::Whole(Accumulator::Origins(origins))) = self.0.last() { Some(origins) } else { None }
    }
}
