//! Continuous mode: keeps what the newest message of each record contributes, and publishes the groups that changed.

mod changes;
mod members;

use std::io;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::members::Members;
use super::{
    Loader, Saver,
    budget::Budget,
    group::{GroupId, Groups, Limits},
    key::Key,
    shape::Span,
    statistics::Input,
    window::Context,
};
use crate::model::{outcome::Rejection, schedule::Schedule, time::Timestamp};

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

/// The group and position of each of a record's contributions. As stored, a group is its place in the stored order.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Record(SmallVec<[(GroupId, u64); 1]>);

pub struct Records {
    schedule: Schedule,
    records: Groups<Record>,
    groups: Groups<Members>,
    changed: Vec<GroupId>,
    /// Each member's share of its group's cached branches.
    cache_weight: u64,
    time: Timestamp,
    /// The end of the interval in which the groups in `changed` did.
    due: Option<Timestamp>,
    /// Records expire no earlier than this, so that updates which waited out a downtime can reach them.
    resumed_at: Timestamp,
    /// The last end to close before its time, and whether it is cut short.
    early_close: Option<(Timestamp, bool)>,
}

impl Records {
    pub fn new(schedule: &Schedule, limits: Limits) -> Self {
        Records {
            schedule: schedule.clone(),
            records: Groups::new(Limits { max_groups: u32::MAX.into(), reserved_bytes: 0, ..limits }),
            groups: Groups::new(Limits { forget_after: None, ..limits }),
            changed: Vec::new(),
            cache_weight: limits.reserved_bytes / 2,
            time: 0,
            due: None,
            resumed_at: Timestamp::MIN,
            early_close: None,
        }
    }

    /// Gives the record these contributions instead of its old ones, or changes nothing. None at all remove it.
    pub fn replace(
        &mut self,
        key: &[u8],
        contributions: Vec<Contribution>,
        budget: &mut Budget,
    ) -> Result<(), Rejection> {
        let known = self.records.find(key);
        if contributions.is_empty() {
            let removed = known.map(|id| self.records.remove(id, budget));
            removed.into_iter().for_each(|record| self.withdraw(&record, budget));
            return Ok(());
        }
        let weight: u64 = contributions.iter().map(|contribution| self.member_weight(&contribution.inputs)).sum();
        let mut admitted = Vec::new();
        let outcome = self.admit(key, known, &contributions, weight, &mut admitted, budget);
        let id = outcome.inspect_err(|_| admitted.iter().for_each(|&id| drop(self.groups.remove(id, budget))))?;
        let old = std::mem::take(&mut self.records[id].state);
        self.withdraw(&old, budget);
        budget.charge(weight);
        self.records[id].last_seen = self.time;
        for Contribution { key, about, inputs } in contributions {
            let Some(group) = self.groups.find(key.as_bytes()) else { continue };
            let members = &mut self.groups[group].state;
            members.last.replace(self.time, &about, budget);
            self.records[id].state.0.push((group, members.insert(inputs)));
            self.note_change(group);
        }
        Ok(())
    }

    pub fn run_to(&mut self, time: Timestamp) {
        self.time = time;
    }

    pub fn resume(&mut self, time: Timestamp) {
        self.resumed_at = time;
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        let expiry = self.records.next_review().map(|review| self.schedule.end_after(review.max(self.resumed_at)));
        self.due.into_iter().chain(expiry).min()
    }

    pub fn due_end(&self) -> Option<Timestamp> {
        self.next_end().filter(|&end| end <= self.early_close.map_or(self.time, |(last_end, _)| last_end))
    }

    pub fn close_next(&mut self, context: &mut Context<'_>) {
        let Some(end) = self.next_end() else { return };
        while end > self.resumed_at
            && let Some(record) = self.records.pop_silent(end - 1, |_| None, context.budget)
        {
            self.withdraw(&record, context.budget);
        }
        self.due = None;
        let partial = self.early_close.is_some_and(|(_, cut_short)| cut_short);
        let span = Span { start: self.schedule.start_before(end), end, partial, is_open: false, cut_at: None };
        changes::publish(&mut self.groups, std::mem::take(&mut self.changed), span, context);
    }

    /// Makes the open interval due.
    pub fn close_early(&mut self, cut_short: bool) {
        self.early_close = Some((self.schedule.end_after(self.time), cut_short));
    }

    pub fn end_step(&mut self, from: Timestamp, to: Timestamp, _: &mut Budget) {
        (self.early_close, self.time, self.resumed_at) = (None, to, Timestamp::MIN);
        self.records.shift_time(to - from);
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.groups.iter().map(|(_, group)| &group.key)
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(|members| members.last.weight())
            + self.records.total_weight(|record| self.record_weight(record))
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        saver.put(&(self.due, self.resumed_at))?;
        self.groups.save(saver)?;
        let ids = self.groups.ids();
        let renumbered =
            |&(id, position): &(GroupId, u64)| (GroupId::nth(ids.partition_point(|other| *other < id)), position);
        self.records.save_as(saver, |record| Record(record.0.iter().map(renumbered).collect()))
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        (self.due, self.resumed_at) = loader.take()?;
        self.groups.load(loader)?;
        self.changed = self.groups.iter().filter(|(_, group)| group.state.changed).map(|(id, _)| id).collect();
        self.records.load(loader)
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
        for &(group, position) in &record.0 {
            self.groups[group].state.remove(position);
            self.note_change(group);
        }
    }

    fn note_change(&mut self, group: GroupId) {
        if !std::mem::replace(&mut self.groups[group].state.changed, true) {
            self.changed.push(group);
            self.due.get_or_insert_with(|| self.schedule.end_after(self.time));
        }
    }

    fn record_weight(&self, record: &Record) -> u64 {
        record.0.iter().map(|&(group, position)| self.member_weight(self.groups[group].state.get(position))).sum()
    }

    fn member_weight(&self, inputs: &[Input<'_>]) -> u64 {
        MEMBER_WEIGHT + self.cache_weight + inputs.iter().map(Input::weight).sum::<u64>()
    }
}
