//! What was heard, in bounded memory.

use std::collections::{BTreeMap, HashMap};

use crate::{
    config::Config,
    engine::looks_like_result,
    model::{
        json::Json,
        message::{Message, Payload},
        text::payload_text,
        time::Timestamp,
    },
};

pub const MAX_PAYLOAD_BYTES: u64 = 64 * 1024;
const MAX_TOPIC_BYTES: usize = 256;
/// All that is kept, of which half is for the first few messages of each topic…
const MAX_BYTES: usize = 16 * 1024 * 1024;
const FIRST_FEW: usize = 2;
/// …and no first level gets more than this, so that one busy branch cannot hide the others.
const MAX_BYTES_PER_ROOT: usize = MAX_BYTES / 4;
const OVERHEAD_BYTES: usize = 128;

pub struct Survey<'a> {
    config: &'a Config,
    /// One that has no messages is to be kept out of every aggregate.
    pub topics: BTreeMap<String, Topic>,
    pub heard: u64,
    /// Whether something had no room.
    pub is_full: bool,
    bytes: usize,
    bytes_by_root: HashMap<String, usize>,
}

pub struct Topic {
    pub name: String,
    pub messages: Vec<Kept>,
}

pub struct Kept {
    pub payload: Box<[u8]>,
    pub arrival: Timestamp,
    pub retained: bool,
}

impl Kept {
    pub fn text(&self) -> Option<&str> {
        payload_text(&self.payload).ok()
    }
}

impl<'a> Survey<'a> {
    /// The results of `config`, and of the defaults, are no readings.
    pub fn new(config: &'a Config) -> Self {
        Survey { config, topics: BTreeMap::new(), heard: 0, is_full: false, bytes: 0, bytes_by_root: HashMap::new() }
    }

    pub fn hear(&mut self, message: Message<'_>, arrival: Timestamp) {
        self.heard += 1;
        let (Some(name), Payload::Bytes(payload)) = (message.topic, message.payload) else { return };
        let root = name.split('/').next().unwrap_or_default();
        let is_too_large = name.len() > MAX_TOPIC_BYTES || payload.len() as u64 > MAX_PAYLOAD_BYTES;
        if is_too_large || payload.is_empty() || root.starts_with('$') || root == "aggregates" {
            return;
        }
        let kept = self.topics.get(name).map(|topic| topic.messages.len());
        let is_wanted = !self.is_ours(name, payload) && !super::families::is_announcement(name);
        let bytes = OVERHEAD_BYTES + 2 * name.len() + if is_wanted { payload.len() } else { 0 };
        let share = if kept.unwrap_or(0) < FIRST_FEW { 1 } else { 2 };
        let root_bytes = self.bytes_by_root.get(root).copied().unwrap_or(0) + bytes;
        if kept.is_some() && !is_wanted {
            return;
        }
        if self.bytes + bytes > MAX_BYTES / share || root_bytes > MAX_BYTES_PER_ROOT / share {
            return self.is_full = true;
        }
        self.bytes += bytes;
        self.bytes_by_root.insert(root.into(), root_bytes);
        let topic = self.topics.entry(name.into()).or_insert_with(|| Topic { name: name.into(), messages: Vec::new() });
        if is_wanted {
            topic.messages.reserve_exact(usize::from(topic.messages.is_empty()));
            topic.messages.push(Kept { payload: payload.into(), arrival, retained: message.retained });
        }
    }

    fn is_ours(&self, topic: &str, payload: &[u8]) -> bool {
        let json = payload_text(payload).ok().and_then(|text| Json::parse(text).ok()).unwrap_or_default();
        let has_all = |keys: &[&str]| keys.iter().all(|key| json.member(key).is_some());
        self.config.monitoring.is_own_topic(topic)
            || self.config.plan.aggregates.iter().any(|plan| looks_like_result(plan, topic, &json).is_some())
            // Another Windrow's results and rejections.
            || has_all(&["name", "timestamp", "count", "average"])
            || has_all(&["merge_state"])
            || has_all(&["aggregate", "reason", "excerpt"])
    }
}
