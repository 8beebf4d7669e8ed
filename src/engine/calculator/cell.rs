//! The accumulators of one group in one window.

use std::ops::{Deref, DerefMut};

use super::split::Split;
use crate::{
    model::cache,
    snapshot,
    statistics::{Accumulator, origins::Origins},
};

/// In the order of its calculator's slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell(pub(super) Parts);

/// The default statistics need two. Those are held in place, which saves each group an allocation.
#[derive(Clone, Debug, PartialEq)]
pub enum Parts {
    One(Part),
    Two([Part; 2]),
    Other(Box<[Part]>),
}

impl Default for Parts {
    fn default() -> Self {
        Parts::Other(Box::default())
    }
}

impl FromIterator<Part> for Parts {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let parts: Vec<Part> = parts.into_iter().collect();
        let one = |parts| <[Part; 1]>::try_from(parts).map(|[part]| Parts::One(part));
        parts.try_into().map(Parts::Two).or_else(one).unwrap_or_else(|parts| Parts::Other(parts.into()))
    }
}

impl Deref for Parts {
    type Target = [Part];

    #[inline]
    fn deref(&self) -> &[Part] {
        match self {
            Parts::One(part) => std::slice::from_ref(part),
            Parts::Two(parts) => parts,
            Parts::Other(parts) => parts,
        }
    }
}

impl DerefMut for Parts {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Part] {
        match self {
            Parts::One(part) => std::slice::from_mut(part),
            Parts::Two(parts) => parts,
            Parts::Other(parts) => parts,
        }
    }
}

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
    /// Becomes like `other`, in the memory that it has.
    pub fn copy(&mut self, other: &Cell) {
        if self.0.len() != other.0.len() {
            return *self = other.clone();
        }
        for parts in self.0.iter_mut().zip(other.0.iter()) {
            match parts {
                (Part::Whole(own), Part::Whole(other)) => own.copy(other),
                (own, other) => *own = other.clone(),
            }
        }
    }

    /// Asks the cache for the parts that it does not hold in place.
    #[inline(always)]
    pub fn prefetch_parts(&self) {
        if let Parts::Other(parts) = &self.0 {
            cache::prefetch(&**parts);
        }
    }

    /// Asks the cache for what its parts point to.
    #[inline(always)]
    pub fn prefetch_accumulators(&self) {
        for part in self.0.iter() {
            if let Part::Whole(accumulator) = part {
                accumulator.prefetch();
            }
        }
    }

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
