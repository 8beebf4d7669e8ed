//! Value properties that edits have added. Their groups lack what came before, and the other groups do not.

use std::io;

use crate::{
    engine::group::Key,
    model::time::{Millis, Timestamp},
    plan::{Edit, Selector},
    snapshot::{self, Stored},
};

/// Beyond this many, the two oldest are taken as one, which can only mark more results partial.
const MAX_EDITS: usize = 32;

/// The time of each edit, and what was read until then.
#[derive(Clone, Default)]
pub struct Additions(Vec<(Timestamp, Vec<Selector>)>);

impl Additions {
    pub fn note(&mut self, edit: &Edit<'_>, time: Timestamp) {
        self.0.extend(edit.values_before_additions().map(|before| (time, before)));
        if self.0.len() > MAX_EDITS {
            let (time, later) = self.0.remove(1);
            self.0[0].0 = time;
            self.0[0].1.retain(|selector| later.contains(selector));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the group's value has not been read all the time since `start`.
    pub fn concern(&self, key: &Key, start: Timestamp) -> bool {
        let was_read = |before: &[Selector]| key.field().is_none_or(|field| before.iter().any(|it| it.selects(field)));
        self.0.iter().any(|(time, before)| *time >= start && !was_read(before))
    }

    /// Nothing from before `start` is asked about any more. Returns whether that has ended any.
    pub fn forget_before(&mut self, start: Timestamp) -> bool {
        self.0.extract_if(.., |(time, _)| *time < start).count() > 0
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.0.iter_mut().for_each(|(time, _)| *time += step);
    }
}

impl Stored for Additions {
    type Form = snapshot::Additions;

    fn store(&self) -> Self::Form {
        self.0.store()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        Stored::restore(form).map(Additions)
    }
}
