//! The accumulators of one group in one window.

use crate::{
    snapshot,
    statistics::{Accumulator, origins::Origins},
};

/// In the order of its calculator's slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell(pub(super) Box<[Accumulator]>);

impl Cell {
    /// What it has charged to the budget.
    pub fn gathered(&self) -> u64 {
        self.0.iter().map(Accumulator::gathered).sum()
    }

    pub fn is_truncated(&self) -> bool {
        self.0.iter().any(Accumulator::is_truncated)
    }

    /// Whether a hold ran out.
    pub fn is_stale(&self) -> bool {
        self.0.iter().any(Accumulator::is_stale)
    }

    /// Whether it has merged a partial result.
    pub fn is_partial(&self) -> bool {
        self.origins().is_some_and(|origins| origins.partial)
    }

    /// Whether it has merged the result that `other` came from.
    pub fn has_origin_of(&self, other: &Cell) -> bool {
        self.origins().zip(other.origins()).is_some_and(|(own, other)| other.ids.iter().any(|id| own.ids.contains(id)))
    }

    /// For a pane that can get no more results.
    pub fn forget_origins(&mut self) {
        if let Some(Accumulator::Origins(origins)) = self.0.last_mut() {
            origins.ids.clear();
        }
    }

    pub fn store(&self) -> snapshot::Cell {
        let mut bytes = Vec::with_capacity(32 * self.0.len());
        self.0.iter().for_each(|accumulator| accumulator.encode(&mut bytes));
        bytes.into()
    }

    fn origins(&self) -> Option<&Origins> {
        if let Some(Accumulator::Origins(origins)) = self.0.last() { Some(origins) } else { None }
    }
}
