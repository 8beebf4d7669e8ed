//! Puts a record's contributions in the place of its old ones.

use smallvec::SmallVec;

use super::{Records, topics::Standing};
use crate::{
    engine::{
        budget::Budget,
        calculator::Input,
        group::{GroupId, Key},
    },
    model::outcome::{Reason, Rejection},
};

/// A member's place in its group and its record, without its inputs.
const MEMBER_WEIGHT: u64 = 64;

/// A sample that waits until the rest of its record has been read.
pub struct Contribution {
    key: Key,
    about: Vec<u8>,
    inputs: Box<[Input<'static>]>,
}

impl Contribution {
    pub fn new(key: &[u8], about: &[u8], inputs: &[Input<'_>]) -> Self {
        Contribution { key: Key::new(key), about: about.into(), inputs: inputs.iter().map(Input::owned).collect() }
    }
}

#[derive(Default)]
pub struct Record {
    /// The group and position of each of its contributions.
    pub members: SmallVec<[(GroupId, u64); 1]>,
    /// With `merge_updates`, even while it contributes nothing.
    pub message: Option<Box<str>>,
}

fn message_weight(message: &Option<Box<str>>) -> u64 {
    message.as_ref().map_or(0, |text| 16 + text.len() as u64)
}

impl Records {
    /// The number of samples that wait for [`Records::commit`].
    pub fn staged(&self) -> usize {
        self.staged.len()
    }

    pub fn message(&self, key: &[u8]) -> Option<&str> {
        if self.merges_updates { self.records[self.records.find(key)?].state.message.as_deref() } else { None }
    }

    /// Gives the record the staged contributions instead of its old ones, or changes nothing. With none and no
    /// `message`, it is removed. Returns false if the message is older than what is known of the record.
    pub fn commit(&mut self, key: &[u8], message: Option<Box<str>>, budget: &mut Budget) -> Result<bool, Rejection> {
        let (contributions, known) = (std::mem::take(&mut self.staged), self.records.find(key));
        let standing = self.visit.map_or(Standing::News, |visit| visit.standing);
        let (is_allowed, gives) = (
            standing.allows(known.map(|id| self.records[id].last_seen)),
            !contributions.is_empty() || message.is_some(),
        );
        match known {
            _ if !is_allowed => {}
            _ if gives => self.replace(key, known, (contributions, message), budget)?,
            Some(id) => self.remove(id, budget),
            None => {}
        }
        if let Some(visit) = &mut self.visit {
            *visit.gave_records.get_or_insert_default() |= gives;
        }
        Ok(is_allowed)
    }

    pub(super) fn remove(&mut self, id: GroupId, budget: &mut Budget) {
        let record = self.records.remove(id, budget);
        self.withdraw(&record, budget);
    }

    pub(super) fn record_weight(&self, record: &Record) -> u64 {
        let weight = |&(group, position): &(GroupId, u64)| self.member_weight(self.groups[group].state.get(position));
        record.members.iter().map(weight).sum::<u64>() + message_weight(&record.message)
    }

    fn replace(
        &mut self,
        key: &[u8],
        known: Option<GroupId>,
        (contributions, message): (Vec<Contribution>, Option<Box<str>>),
        budget: &mut Budget,
    ) -> Result<(), Rejection> {
        let weight: u64 = contributions.iter().map(|contribution| self.member_weight(&contribution.inputs)).sum();
        let (weight, mut admitted) = (weight + message_weight(&message), Vec::new());
        let mut outcome = self.admit(key, known, &contributions, weight, &mut admitted, budget);
        if outcome.as_ref().is_err_and(|it| it.reason == Reason::OutOfMemory)
            && std::mem::take(&mut self.may_have_spare)
        {
            // Records matter more than the properties that may be shown of them.
            self.groups.ids().into_iter().for_each(|id| self.groups[id].state.forget_earlier(budget));
            outcome = self.admit(key, known, &contributions, weight, &mut admitted, budget);
        }
        let id = outcome.inspect_err(|_| admitted.iter().for_each(|&id| drop(self.groups.remove(id, budget))))?;
        let old = std::mem::take(&mut self.records[id].state);
        self.withdraw(&old, budget);
        budget.charge(weight);
        (self.records[id].last_seen, self.records[id].state.message) = (self.time, message);
        for Contribution { key, about, inputs } in contributions {
            let Some(group) = self.groups.find(key.as_bytes()) else { continue };
            let members = &mut self.groups[group].state;
            self.may_have_spare |= members.set_last_aside(budget);
            members.last.replace(self.time, &about, budget);
            self.records[id].state.members.push((group, members.insert(inputs)));
            self.note_change(group);
        }
        Ok(())
    }

    /// Makes sure of the record, its groups and its memory. New groups are noted in `admitted`.
    fn admit(
        &mut self,
        key: &[u8],
        known: Option<GroupId>,
        contributions: &[Contribution],
        weight: u64,
        admitted: &mut Vec<GroupId>,
        budget: &mut Budget,
    ) -> Result<GroupId, Rejection> {
        for Contribution { key, about, .. } in contributions {
            if self.groups.find(key.as_bytes()).is_none() {
                admitted.push(self.groups.admit(key.as_bytes(), self.time, about.len() as u64, budget)?);
            }
        }
        let Some(id) = known else { return self.records.admit(key, self.time, weight, budget) };
        let growth = weight.saturating_sub(self.record_weight(&self.records[id].state));
        budget.check(growth, "a larger record").map(|()| id)
    }

    fn withdraw(&mut self, record: &Record, budget: &mut Budget) {
        budget.release(self.record_weight(record));
        for &(group, position) in &record.members {
            self.groups[group].state.remove(position, budget);
            self.note_change(group);
        }
    }

    fn member_weight(&self, inputs: &[Input<'_>]) -> u64 {
        MEMBER_WEIGHT + self.cache_weight + inputs.iter().map(Input::weight).sum::<u64>()
    }
}
