//! What has been heard on each topic, so that a retained message counts only when it is news.
//!
//! A broker sends retained messages again at each subscription, and does not say which live ones it has retained. So a
//! retained message is old if its bytes have come on its topic before.

use std::io;

use hashbrown::HashMap;
use smallvec::SmallVec;
use twox_hash::XxHash3_64;

use crate::{
    engine::budget::Budget,
    model::{
        message::{Message, Payload, Qos},
        time::{Millis, Timestamp},
    },
    snapshot::{self, Loader, Saver},
};

const TOPIC_WEIGHT: u64 = 96;
const RECENT: usize = 4;
/// So many more topics than records are remembered, for records that have been deleted.
const SPARE_TOPICS: u64 = 65_536;

/// What a message may do to the records.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    News,
    /// Of unknown age, so it replaces no record.
    Undated,
    /// The newest of its topic, read again after an edit. It replaces no record that is newer than it, and brings back
    /// none that has gone since.
    Reread { heard_at: Timestamp, may_add: bool },
}

impl Standing {
    /// `last_seen` is that of the record, if there is one.
    pub fn allows(self, last_seen: Option<Timestamp>) -> bool {
        match self {
            Standing::News => true,
            Standing::Undated => last_seen.is_none(),
            Standing::Reread { heard_at, may_add } => last_seen.map_or(may_add, |time| time <= heard_at),
        }
    }
}

/// A message that is being read.
#[derive(Clone, Copy)]
pub struct Visit {
    topic: u64,
    payload: u32,
    retained: bool,
    pub standing: Standing,
    /// `None` until it has been applied to a record, and then whether it has left any.
    pub gave_records: Option<bool>,
}

#[derive(Default)]
struct Heard {
    /// Hashes of the last payload that came as retained, and of the latest that came live since, oldest first.
    retained: Option<u32>,
    recent: SmallVec<[u32; RECENT]>,
    /// When the newest came.
    at: Timestamp,
    /// More have come than `recent` holds.
    has_overflowed: bool,
    /// The broker has not kept the topic's messages for us all the time since.
    may_have_missed: bool,
    gave_records: bool,
    /// The newest was read under settings that have changed.
    is_outdated: bool,
}

/// By a hash of the topic.
#[derive(Default)]
pub struct Topics(HashMap<u64, Heard>);

impl Topics {
    /// `Err` for a retained message that is old news. A message with no topic cannot be retained.
    pub fn judge(&mut self, message: &Message<'_>, is_listening: bool) -> Result<Option<Visit>, ()> {
        let (Some(topic), Payload::Bytes(payload)) = (message.topic, message.payload) else { return Ok(None) };
        let (topic, payload) = (XxHash3_64::oneshot(topic.as_bytes()), XxHash3_64::oneshot(payload) as u32);
        let standing = match message.retained.then(|| self.0.get_mut(&topic)) {
            None => Standing::News,
            Some(None) => Standing::Undated,
            Some(Some(heard)) => heard.judge(payload, is_listening && message.qos == Qos::AtLeastOnce).ok_or(())?,
        };
        Ok(Some(Visit { topic, payload, retained: message.retained, standing, gave_records: None }))
    }

    /// There are `records` in all.
    pub fn note(&mut self, visit: Visit, time: Timestamp, records: usize, budget: &mut Budget) {
        let Some(gave_records) = visit.gave_records else { return };
        if !self.0.contains_key(&visit.topic) {
            self.make_room(records, budget);
            if budget.require(TOPIC_WEIGHT, "a topic").is_err() {
                return;
            }
        }
        let heard = self.0.entry(visit.topic).or_default();
        match visit.standing {
            Standing::Reread { .. } => (heard.at, heard.gave_records, heard.is_outdated) = (time, gave_records, false),
            _ if visit.retained => {
                *heard = Heard { retained: Some(visit.payload), at: time, gave_records, ..Heard::default() }
            }
            _ => {
                heard.recent.retain(|earlier| *earlier != visit.payload);
                if heard.recent.len() == RECENT {
                    // The first is kept, since a record mostly begins with the message that is retained.
                    heard.recent.remove(1);
                    heard.has_overflowed = true;
                }
                heard.recent.push(visit.payload);
                (heard.at, heard.gave_records, heard.is_outdated) = (time, gave_records, false);
            }
        }
    }

    pub fn note_gap(&mut self) {
        self.0.values_mut().for_each(|heard| heard.may_have_missed = true);
    }

    /// Messages are read in another way now. Unless the records were `kept`, none is there.
    pub fn outdate(&mut self, kept: bool) {
        self.0
            .values_mut()
            .for_each(|heard| (heard.is_outdated, heard.gave_records) = (true, heard.gave_records && kept));
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.0.values_mut().for_each(|heard| heard.at += step);
    }

    pub fn weight(&self) -> u64 {
        self.0.len() as u64 * TOPIC_WEIGHT
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        let mut topics: Vec<u64> = self.0.keys().copied().collect();
        topics.sort_unstable();
        saver.put(&(topics.len() as u64))?;
        topics.into_iter().try_for_each(|topic| {
            let Heard { retained, ref recent, at, has_overflowed, may_have_missed, gave_records, is_outdated } =
                self.0[&topic];
            let recent = recent.clone();
            let heard =
                snapshot::Heard { retained, recent, at, has_overflowed, may_have_missed, gave_records, is_outdated };
            saver.put_compact(&(topic, heard))
        })
    }

    pub fn load(&mut self, loader: &mut dyn Loader) -> io::Result<()> {
        for _ in 0..loader.take::<u64>()? {
            let (topic, heard): snapshot::Topic = loader.take()?;
            let snapshot::Heard { retained, recent, at, has_overflowed, may_have_missed, gave_records, is_outdated } =
                heard;
            self.0.insert(
                topic,
                Heard { retained, recent, at, has_overflowed, may_have_missed, gave_records, is_outdated },
            );
        }
        Ok(())
    }

    /// Forgets the topics that have been silent for longest, many at a time. The spare ones may take a sixteenth of
    /// `max_memory`.
    fn make_room(&mut self, records: usize, budget: &mut Budget) {
        let spare = SPARE_TOPICS.min(budget.limit() / 16 / TOPIC_WEIGHT) as usize;
        if self.0.len() < records + spare {
            return;
        }
        let mut ages: Vec<_> = self.0.iter().map(|(topic, heard)| (heard.at, *topic)).collect();
        let excess = ages.len() - records - spare * 3 / 4;
        ages.select_nth_unstable(excess - 1);
        ages[..excess].iter().for_each(|(_, topic)| drop(self.0.remove(topic)));
        budget.release(excess as u64 * TOPIC_WEIGHT);
    }
}

impl Heard {
    /// `None` for old news. If it `would_be_queued`, it has come before, unless the session was lost.
    fn judge(&mut self, payload: u32, would_be_queued: bool) -> Option<Standing> {
        let newest = self.recent.last().copied().or(self.retained);
        let is_known = self.retained == Some(payload) || self.recent.contains(&payload);
        let must_have_come = self.has_overflowed && would_be_queued && !self.may_have_missed;
        if !is_known && !must_have_come {
            return Some(Standing::News);
        }
        (self.retained, self.may_have_missed) = (Some(payload), false);
        (self.is_outdated && newest == Some(payload))
            .then_some(Standing::Reread { heard_at: self.at, may_add: !self.gave_records })
    }
}
