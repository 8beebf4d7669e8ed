//! A group's open panes, and the last message before them. It seldom has both, so they share one place.

use std::{
    borrow::Cow,
    ops::{Deref, DerefMut},
};

use smallvec::SmallVec;

use crate::{
    engine::{budget::Budget, calculator::Cell, group::Last},
    model::time::Timestamp,
};

pub struct Pane {
    pub end: Timestamp,
    pub cell: Cell,
    pub last: Last,
}

pub type Open = SmallVec<[Pane; 1]>;

/// In order of their ends. `before` is from the latest closed pane.
pub enum Panes {
    Closed { before: Last },
    One { before: Timestamp, open: Pane },
    Any { before: Last, open: Vec<Pane> },
}

impl Default for Panes {
    fn default() -> Self {
        Panes::Closed { before: Last::default() }
    }
}

impl Panes {
    pub fn new(before: Last, mut open: Open) -> Self {
        match open.len() {
            0 => Panes::Closed { before },
            1 if before.weight() == 0 => Panes::One { before: before.time, open: open.remove(0) },
            length => {
                let mut open = open.into_vec();
                if open.capacity() > 2 * (length + 1) {
                    open.shrink_to_fit();
                }
                Panes::Any { before, open }
            }
        }
    }

    pub fn change<T>(&mut self, change: impl FnOnce(&mut Last, &mut Open) -> T) -> T {
        let (mut before, mut open) = match std::mem::take(self) {
            Panes::Closed { before } => (before, Open::new()),
            Panes::One { before, open } => (Last::starting_at(before), [open].into()),
            Panes::Any { before, open } => (before, open.into()),
        };
        let outcome = change(&mut before, &mut open);
        *self = Panes::new(before, open);
        outcome
    }

    pub fn before(&self) -> Cow<'_, Last> {
        match self {
            Panes::Closed { before } | Panes::Any { before, .. } => Cow::Borrowed(before),
            Panes::One { before, .. } => Cow::Owned(Last::starting_at(*before)),
        }
    }

    /// Of the group's last message.
    pub fn latest(&self) -> &Last {
        match self {
            Panes::Closed { before } => before,
            Panes::One { open, .. } => &open.last,
            Panes::Any { before, open } => open.last().map_or(before, |pane| &pane.last),
        }
    }

    #[inline]
    pub fn clear_before(&mut self, budget: &mut Budget) {
        if matches!(self, Panes::Closed { before } | Panes::Any { before, .. } if before.weight() > 0) {
            self.change(|before, _| before.clear(budget));
        }
    }
}

impl Deref for Panes {
    type Target = [Pane];

    #[inline]
    fn deref(&self) -> &[Pane] {
        match self {
            Panes::Closed { .. } => &[],
            Panes::One { open, .. } => std::slice::from_ref(open),
            Panes::Any { open, .. } => open,
        }
    }
}

impl DerefMut for Panes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Pane] {
        match self {
            Panes::Closed { .. } => &mut [],
            Panes::One { open, .. } => std::slice::from_mut(open),
            Panes::Any { open, .. } => open,
        }
    }
}
