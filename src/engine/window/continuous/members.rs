//! One group's share of the records.

use std::{collections::BTreeMap, io};

use super::tree::{Member, Tree};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell, Input},
        group::Last,
    },
    plan::Keep,
    snapshot::{self, Stored},
};

/// Of an earlier member's kept properties, beside their text.
const EARLIER_WEIGHT: u64 = 64;

#[derive(Default)]
pub struct Members {
    /// Their positions are the order of their latest updates.
    tree: Tree,
    next_position: u64,
    /// That of the newest member, or of the last to leave.
    pub last: Last,
    /// A hash of what was last published.
    pub published: Option<u64>,
    pub changed: bool,
    /// The members before this position were read before an edit added a field.
    lacking_before: u64,
}

fn earlier_weight(member: &Member) -> u64 {
    member.earlier.as_ref().map_or(0, |last| EARLIER_WEIGHT + last.weight())
}

fn take_earlier(member: &mut Member, budget: &mut Budget) -> Option<Box<Last>> {
    budget.release(earlier_weight(member));
    member.earlier.take()
}

impl Members {
    pub fn is_empty(&self) -> bool {
        self.tree.len() == 0
    }

    pub fn get(&self, position: u64) -> &[Input<'static>] {
        self.tree.get(position).map_or(&[], |member| &member.inputs)
    }

    pub fn insert(&mut self, inputs: Box<[Input<'static>]>) -> u64 {
        let position = self.next_position;
        self.next_position += 1;
        self.tree.push(Member { position, inputs, earlier: None });
        position
    }

    pub fn remove(&mut self, position: u64, budget: &mut Budget) {
        budget.release(self.tree.remove(position).as_ref().map_or(0, earlier_weight));
        if let Some(newest) = self.tree.newest().filter(|newest| newest.position < position && self.last.has_kept()) {
            let heir = take_earlier(newest, budget).map_or_else(|| self.last.without_kept(), |last| *last);
            budget.charge(heir.weight());
            std::mem::replace(&mut self.last, heir).clear(budget);
        }
    }

    /// Before a newer member comes. Returns whether there was anything to keep, and room for it.
    pub fn set_last_aside(&mut self, budget: &mut Budget) -> bool {
        let weight = EARLIER_WEIGHT + self.last.weight();
        let is_wanted = self.last.has_kept() && budget.has_spare(weight + budget.limit() / 8);
        let Some(newest) = self.tree.newest().filter(|_| is_wanted) else { return false };
        take_earlier(newest, budget);
        budget.charge(weight);
        newest.earlier = Some(Box::new(self.last.clone()));
        true
    }

    pub fn forget_earlier(&mut self, budget: &mut Budget) {
        self.tree.change_each(&mut |member| drop(take_earlier(member, budget)));
    }

    /// The budget is not told.
    pub fn keep_only(&mut self, keep: &Keep) {
        self.last.keep_only(keep);
        self.tree.change_each(&mut |member| {
            member.earlier.iter_mut().for_each(|last| last.keep_only(keep));
            member.earlier.take_if(|last| !last.has_kept());
        });
    }

    pub fn kept_weight(&self) -> u64 {
        let mut weight = self.last.weight();
        self.tree.each(&mut |member| weight += earlier_weight(member));
        weight
    }

    pub fn summary(&mut self, calculator: &Calculator) -> Cell {
        self.tree.summary(calculator)
    }

    pub fn is_partial(&self) -> bool {
        self.lacking_before > 0 && self.tree.oldest().is_some_and(|member| member.position < self.lacking_before)
    }

    pub fn carry(&mut self, carry: &Carry<'_>) {
        self.tree.change_each(&mut |member| member.inputs = carry.inputs(std::mem::take(&mut member.inputs)));
        if carry.lacks_inputs() {
            self.lacking_before = self.next_position;
        }
    }

    pub fn store(&self) -> snapshot::Members {
        let Members { next_position, published, changed, lacking_before, .. } = *self;
        let (mut inputs, mut earlier) = (BTreeMap::new(), BTreeMap::new());
        self.tree.each(&mut |member| {
            inputs.insert(member.position, member.inputs.iter().map(Input::store).collect());
            earlier.extend(member.earlier.as_deref().map(|last| (member.position, last.store())));
        });
        snapshot::Members {
            inputs,
            next_position,
            last: self.last.store(),
            published,
            changed,
            lacking_before,
            earlier,
        }
    }

    pub fn restore(stored: snapshot::Members, carry: &Carry<'_>) -> io::Result<Self> {
        let snapshot::Members { inputs, next_position, last, published, changed, lacking_before, mut earlier } = stored;
        let mut tree = Tree::default();
        for (position, inputs) in inputs {
            let (inputs, earlier) = (carry.inputs(Vec::restore(inputs)?.into()), earlier.remove(&position));
            tree.push(Member { position, inputs, earlier: earlier.map(Last::restore).transpose()?.map(Box::new) });
        }
        Ok(Members { tree, next_position, last: Last::restore(last)?, published, changed, lacking_before })
    }
}
