//! The latest messages of the session, and what they show of the broker's numbering and of the devices.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::model::message::{Message, Payload};

/// It must forget, because packet ids come round after 65,535 and sensors repeat themselves. This outlasts our window.
const USUAL_LENGTH: u64 = 16_384;
/// mosquitto 2.0.11 overshoots any window, and can be this far behind with our acknowledgements.
pub const LONGEST: u64 = 60_000;
/// So many messages, all different, show that devices do not repeat themselves.
const ENOUGH_TO_TELL: u32 = 16;
/// A broker that numbers in sequence skips the ids of what it drops, and we miss those of what a power cut takes.
const LONGEST_SKIP: u16 = 1024;
/// Retained messages come again at each subscription, which says nothing of the devices.
const RETAINED: usize = 0;

/// 40 bits of a hash of topic and payload, 8 of the topic alone, and the packet id. 0 is a message that was passed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mark(pub u64);

impl Mark {
    pub fn of(packet_id: u16, message: &Message<'_>) -> Self {
        let topic = XxHash3_64::oneshot(message.topic.unwrap_or_default().as_bytes());
        let hash = match message.payload {
            Payload::Bytes(bytes) => XxHash3_64::oneshot_with_seed(topic, bytes),
            Payload::TooLarge(size) => topic ^ size << 16,
        };
        let class = if message.retained { RETAINED as u64 } else { (topic & 0xff).max(1) };
        Mark(hash & !0xff_ffff | class << 16 | u64::from(packet_id))
    }

    pub fn packet_id(self) -> u16 {
        self.0 as u16
    }

    fn content(self) -> u64 {
        self.0 >> 24
    }

    fn class(self) -> usize {
        usize::from((self.0 >> 16) as u8)
    }
}

/// A position counts marks since it was made or loaded.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Marks {
    /// Oldest first.
    latest: VecDeque<Mark>,
    #[serde(skip)]
    forgotten: u64,
    /// Only while it is asked for. A whole backlog may come with the DUP flag.
    #[serde(skip)]
    census: Option<Box<Census>>,
}

/// Whether devices send the same message twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    Repeating,
    Varying,
    Unknown,
}

impl Marks {
    /// Keeps at least the `needed` latest, this one among them.
    pub fn push(&mut self, mark: Mark, needed: u64) {
        while self.len() >= needed.max(USUAL_LENGTH) {
            let oldest = self.latest.pop_front().unwrap_or_default();
            self.census.iter_mut().for_each(|census| census.remove(oldest));
            self.forgotten += 1;
        }
        let position = self.end();
        self.census.iter_mut().for_each(|census| census.add(mark, position));
        self.latest.push_back(mark);
    }

    /// The position of the next.
    pub fn end(&self) -> u64 {
        self.forgotten + self.len()
    }

    pub fn len(&self) -> u64 {
        self.latest.len() as u64
    }

    /// What a broker that numbers in sequence would give next.
    pub fn next_packet_id(&self) -> Option<u16> {
        let (after, mark) = self.latest.iter().rev().enumerate().find(|(_, mark)| **mark != Mark::default())?;
        Some(((usize::from(mark.packet_id()) + after) % usize::from(u16::MAX) + 1) as u16)
    }

    /// Whether the numbering has ever gone on from somewhere else.
    pub fn has_leaps(&self) -> bool {
        let known = self.latest.iter().enumerate().filter(|(_, mark)| **mark != Mark::default());
        let offsets = known.map(|(at, mark)| mark.packet_id().wrapping_sub(at as u16));
        offsets.clone().zip(offsets.skip(1)).any(|(a, b)| a.wrapping_sub(b).min(b.wrapping_sub(a)) > LONGEST_SKIP)
    }

    pub fn has_reused_ids(&mut self) -> bool {
        self.census().ids.twins > 0
    }

    /// The position of the last with this one's packet id, and whether it has the same content.
    pub fn with_id_of(&mut self, mark: Mark) -> Option<(u64, bool)> {
        let position = self.census().ids.last(mark.packet_id())?;
        Some((position, self.latest[(position - self.forgotten) as usize].content() == mark.content()))
    }

    /// The position of the last with this one's content.
    pub fn with_content_of(&mut self, mark: Mark) -> Option<u64> {
        self.census().contents.last(mark.content())
    }

    /// On the topics of this one's class, or else on all.
    pub fn habit(&mut self, mark: Mark) -> Habit {
        let classes = &self.census().classes;
        let all = classes[RETAINED + 1..].iter().fold((0, 0), |sum, class| (sum.0 + class.0, sum.1 + class.1));
        match (classes[mark.class()], all) {
            ((_, 1..), _) => Habit::Repeating,
            ((ENOUGH_TO_TELL.., _), _) | (_, (ENOUGH_TO_TELL.., 0)) => Habit::Varying,
            _ => Habit::Unknown,
        }
    }

    pub fn drop_census(&mut self) {
        self.census = None;
    }

    fn census(&mut self) -> &Census {
        self.census.get_or_insert_with(|| {
            let mut census = Census { ids: Tally::new(), contents: Tally::new(), classes: [(0, 0); 256] };
            self.latest.iter().zip(self.forgotten..).for_each(|(&mark, position)| census.add(mark, position));
            Box::new(census)
        })
    }
}

struct Census {
    ids: Tally<u16>,
    contents: Tally<u64>,
    /// For each class of topics: its marks, and those of them whose content an earlier one has.
    classes: [(u32, u32); 256],
}

impl Census {
    fn add(&mut self, mark: Mark, position: u64) {
        if mark != Mark::default() {
            self.ids.add(mark.packet_id(), position);
            let (is_twin, class) = (self.contents.add(mark.content(), position), &mut self.classes[mark.class()]);
            *class = (class.0 + 1, class.1 + u32::from(is_twin));
        }
    }

    fn remove(&mut self, mark: Mark) {
        if mark != Mark::default() {
            self.ids.remove(mark.packet_id());
            let (was_twin, class) = (self.contents.remove(mark.content()), &mut self.classes[mark.class()]);
            *class = (class.0 - 1, class.1.saturating_sub(was_twin.into()));
        }
    }
}

struct Tally<K> {
    /// How often each occurs, and where last.
    seen: HashMap<K, (u32, u64)>,
    twins: u32,
}

impl<K: Copy + Eq + Hash> Tally<K> {
    fn new() -> Self {
        Tally { seen: HashMap::new(), twins: 0 }
    }

    fn last(&self, key: K) -> Option<u64> {
        self.seen.get(&key).map(|&(_, position)| position)
    }

    /// Returns whether it was there already.
    fn add(&mut self, key: K, position: u64) -> bool {
        let entry = self.seen.entry(key).or_default();
        *entry = (entry.0 + 1, position);
        self.twins += u32::from(entry.0 > 1);
        entry.0 > 1
    }

    /// Returns whether it is still there.
    fn remove(&mut self, key: K) -> bool {
        let Some((count, _)) = self.seen.get_mut(&key).filter(|(count, _)| *count > 1) else {
            self.seen.remove(&key);
            return false;
        };
        *count -= 1;
        self.twins -= 1;
        true
    }
}
