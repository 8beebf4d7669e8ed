//! `while` and `by`: where the things that a field is given go.

use std::rc::Rc;

use super::inputs::Input;
use crate::{
    model::json::Json,
    snapshot::{self, stored_as},
};

/// The positions of their outcomes among the inputs.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Switches {
    pub passes: Option<usize>,
    pub key: Option<usize>,
}

/// Of `while` and of `by`. `None` is not known.
#[derive(Clone, Copy, PartialEq)]
pub struct Outcomes<Key> {
    pub passes: Option<bool>,
    pub key: Option<Key>,
}

impl<Key> Default for Outcomes<Key> {
    fn default() -> Self {
        Outcomes { passes: None, key: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Way<Key = Rc<str>> {
    #[default]
    Whole,
    /// The field takes nothing.
    Shut,
    Keyed(Key),
}

stored_as!(Way => enum snapshot::Way { Whole, Shut, Keyed(key) });

impl Way {
    pub fn borrowed(&self) -> Way<&str> {
        match self {
            Way::Whole => Way::Whole,
            Way::Shut => Way::Shut,
            Way::Keyed(key) => Way::Keyed(key),
        }
    }
}

impl Switches {
    #[inline]
    pub fn has_any(self) -> bool {
        self.passes.is_some() || self.key.is_some()
    }

    #[inline]
    pub fn read<'i>(self, inputs: &'i [Input<'_>]) -> Outcomes<&'i str> {
        let at = |position: Option<usize>| inputs[position?].get();
        Outcomes {
            passes: at(self.passes).map(|it| matches!(it, Json::Bool(true))),
            key: at(self.key).and_then(Json::as_str),
        }
    }

    /// `None` until enough is known.
    #[inline]
    pub fn way<Key>(self, outcomes: Outcomes<Key>) -> Option<Way<Key>> {
        match (self.passes.map_or(Some(true), |_| outcomes.passes)?, self.key) {
            (false, _) => Some(Way::Shut),
            (true, None) => Some(Way::Whole),
            (true, Some(_)) => outcomes.key.map(Way::Keyed),
        }
    }
}
