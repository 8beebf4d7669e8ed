//! Continuous mode: keeps what the newest message of each record contributes, and publishes the groups that changed.

mod changes;
mod members;
mod records;
mod succession;
mod topics;
mod tree;

use std::io;

use self::{
    members::Members,
    records::{Contribution, Record},
    topics::{Topics, Visit},
};
use super::{
    additions::Additions,
    interface::{Added, Closing, Content, Event, Sample, Window},
};
use crate::{
    engine::{
        budget::Budget,
        calculator::Carry,
        context::Context,
        group::{GroupId, Groups, Key, Limits},
        result::Span,
    },
    model::{
        message::Message,
        outcome::Rejection,
        schedule::Schedule,
        time::{Millis, Timestamp},
    },
    plan::Continuous,
    snapshot::{self, Loader, Saver, Stored, stored_as},
};

/// The interval in which groups have changed.
#[derive(Clone, Copy)]
struct Due {
    end: Timestamp,
    /// How long before its end it closes, having outlasted a step back.
    lead: Millis,
    partial: bool,
}

stored_as!(Due => struct snapshot::Due { end, lead, partial });

pub struct Records {
    schedule: Schedule,
    merges_updates: bool,
    /// Whether any group may hold the kept properties of earlier members.
    may_have_spare: bool,
    records: Groups<Record>,
    groups: Groups<Members>,
    topics: Topics,
    additions: Additions,
    changed: Vec<GroupId>,
    due: Option<Due>,
    /// Each member's share of its group's cached branches.
    cache_weight: u64,
    time: Timestamp,
    /// Records expire no earlier than this, so that updates which waited out a downtime can reach them.
    resumed_at: Timestamp,
    is_listening: bool,
    /// The last end to close before its time, and whether it is cut short.
    early_close: Option<(Timestamp, bool)>,
    /// The message that is being read, and what it gives to its present record.
    visit: Option<Visit>,
    staged: Vec<Contribution>,
}

impl Records {
    pub fn new(plan: &Continuous, limits: Limits) -> Self {
        Records {
            schedule: plan.schedule.clone(),
            merges_updates: plan.merges_updates,
            may_have_spare: true,
            records: Groups::new(Limits { max_groups: u32::MAX.into(), reserved_bytes: 0, ..limits }),
            groups: Groups::new(Limits { forget_after: None, ..limits }),
            topics: Topics::default(),
            additions: Additions::default(),
            changed: Vec::new(),
            due: None,
            cache_weight: limits.reserved_bytes / 2,
            time: 0,
            resumed_at: Timestamp::MIN,
            is_listening: false,
            early_close: None,
            visit: None,
            staged: Vec::new(),
        }
    }

    fn note_change(&mut self, group: GroupId) {
        if !std::mem::replace(&mut self.groups[group].state.changed, true) {
            self.changed.push(group);
            self.due.get_or_insert_with(|| Due { end: self.schedule.end_after(self.time), lead: 0, partial: false });
        }
    }

    fn step(&mut self, from: Timestamp, to: Timestamp, cuts: bool, context: &mut Context<'_>) {
        if cuts {
            self.early_close = Some((self.schedule.end_after(from), false));
            while self.due_end().is_some() {
                self.close_next(context);
            }
        }
        (self.early_close, self.time, self.resumed_at) = (None, to, Timestamp::MIN);
        self.due = self.due.map(|due| Due { lead: (due.lead + from - to).max(0), partial: true, ..due });
        self.records.shift_silence(to - from);
        self.topics.shift_time(to - from);
        self.additions.shift_time(to - from);
    }

    /// The time of the record that has gone longest without an update, if that matters.
    fn oldest_update(&mut self) -> Timestamp {
        if self.additions.is_empty() {
            return Timestamp::MAX;
        }
        let oldest = self.records.iter().map(|(_, record)| record.last_seen).min().unwrap_or(Timestamp::MAX);
        if self.additions.forget_before(oldest) {
            self.groups.ids().into_iter().for_each(|id| self.note_change(id));
        }
        oldest
    }
}

impl Window for Records {
    fn run_to(&mut self, time: Timestamp) {
        self.time = time;
    }

    fn notice(&mut self, event: Event, context: &mut Context<'_>) {
        match event {
            Event::Listening { resumed } => {
                if !std::mem::replace(&mut self.is_listening, true) && !resumed {
                    self.topics.note_gap();
                }
            }
            Event::Deaf => self.is_listening = false,
            Event::Downtime { to, .. } => self.resumed_at = to,
            Event::Step { from, to, cuts } => self.step(from, to, cuts, context),
            // An update that comes twice changes nothing.
            Event::Doubt | Event::AlwaysListening | Event::RanUnrecorded { .. } => {}
        }
    }

    fn begin_payload(&mut self, message: &Message<'_>) -> bool {
        self.topics.judge(message, self.is_listening).map(|visit| self.visit = visit).is_ok()
    }

    fn add(&mut self, sample: Sample<'_>, _: &mut Context<'_>) -> Result<Added, Rejection> {
        let Content::Inputs(inputs) = sample.content else {
            unreachable!("the config allows a roll-up only in time mode")
        };
        self.staged.push(Contribution::new(sample.key, sample.about, inputs));
        Ok(Added::Staged(inputs.iter().map(|input| input.weight()).sum()))
    }

    fn end_payload(&mut self, budget: &mut Budget) {
        self.staged = Vec::new();
        if let Some(visit) = self.visit.take() {
            self.topics.note(visit, self.time, self.records.len(), budget);
        }
    }

    fn deadline(&self) -> Option<Timestamp> {
        let expiry = self.records.next_review().map(|review| self.schedule.end_after(review.max(self.resumed_at)));
        self.due.map(|due| due.end - due.lead).into_iter().chain(expiry).min()
    }

    fn due_end(&self) -> Option<Timestamp> {
        self.deadline().filter(|&end| end <= self.early_close.map_or(self.time, |(last_end, _)| last_end))
    }

    fn close_next(&mut self, context: &mut Context<'_>) {
        let Some(time) = self.deadline() else { return };
        let due = self.due.filter(|due| due.end - due.lead == time);
        while time > self.resumed_at
            && let Some(id) = self.records.next_silent(time - 1, |_| None)
        {
            self.remove(id, context.budget);
        }
        let (oldest, end) = (self.oldest_update(), due.map_or(time, |due| due.end));
        self.due = None;
        let partial = self.early_close.is_some_and(|(_, cut_short)| cut_short) || due.is_some_and(|due| due.partial);
        let span = Span::new(self.schedule.start_before(end), end, partial);
        let is_new = |key: &Key| self.additions.concern(key, oldest);
        changes::publish(&mut self.groups, std::mem::take(&mut self.changed), span, is_new, context);
    }

    fn close_early(&mut self, closing: Closing<'_>, _: &mut Context<'_>) {
        let cuts = self.groups.keys().any(|key| closing.cuts(key));
        if cuts || matches!(closing, Closing::AtEnd) {
            let pending = self.due.map_or(Timestamp::MIN, |due| due.end - due.lead);
            self.early_close = Some((self.schedule.end_after(self.time).max(pending), cuts));
        }
    }

    fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        self.groups.keys()
    }

    fn weight(&self) -> u64 {
        self.groups.total_weight(Members::kept_weight)
            + self.records.total_weight(|record| self.record_weight(record))
            + self.topics.weight()
    }

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        let Records { resumed_at, is_listening, .. } = *self;
        saver.put(&snapshot::Records {
            due: self.due.store(),
            resumed_at,
            is_listening,
            additions: self.additions.store(),
        })?;
        self.groups.save(saver, |_, members, saver| saver.put_compact(&members.store()))?;
        let ids = self.groups.ids();
        let renumbered = |&(id, position): &(GroupId, u64)| (ids.partition_point(|other| *other < id) as u32, position);
        self.records.save(saver, |_, record, saver| {
            saver.put_compact(&record.members.iter().map(renumbered).collect::<snapshot::Record>())?;
            if self.merges_updates { saver.put_compact(&record.message) } else { Ok(()) }
        })?;
        self.topics.save(saver)
    }

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()> {
        let snapshot::Records { due, resumed_at, is_listening, additions } = loader.take()?;
        (self.due, self.additions) = (Stored::restore(due)?, Stored::restore(additions)?);
        (self.resumed_at, self.is_listening) = (resumed_at, is_listening);
        self.groups.load(loader, carry, |_, loader| Members::restore(loader.take()?, carry))?;
        self.changed = self.groups.iter().filter(|(_, group)| group.state.changed).map(|(id, _)| id).collect();
        self.records.load(loader, carry, |_, loader| {
            let record: snapshot::Record = loader.take()?;
            let members =
                record.into_iter().map(|(place, position)| (GroupId::nth(place as usize), position)).collect();
            Ok(Record { members, message: if self.merges_updates { loader.take()? } else { None } })
        })?;
        self.topics.load(loader)
    }
}
