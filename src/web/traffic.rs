//! The last minutes of messages, for the workbench. They are only ever in memory.

use crate::model::{
    message::{Message, Payload},
    time::{MINUTE, Millis, Timestamp},
};

/// There are two halves. The older is dropped when the newer has reached either of these.
const HALF_BYTES: usize = 512 * 1024;
const HALF_TIME: Millis = 5 * MINUTE;
const MAX_MESSAGE_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Traffic {
    older: Half,
    newer: Half,
}

#[derive(Default)]
struct Half {
    bytes: Vec<u8>,
    count: u64,
    since: Option<Timestamp>,
}

impl Traffic {
    pub fn record(&mut self, time: Timestamp, message: &Message<'_>) {
        let (Some(topic), Payload::Bytes(payload)) = (message.topic, message.payload) else { return };
        if topic.len() + payload.len() > MAX_MESSAGE_BYTES {
            return;
        }
        if self.newer.bytes.len() >= HALF_BYTES
            || self.newer.since.is_some_and(|since| (time - since).abs() >= HALF_TIME)
        {
            std::mem::swap(&mut self.older, &mut self.newer);
            self.newer.bytes.clear();
            (self.newer.count, self.newer.since) = (0, None);
        }
        let Half { bytes, count, since } = &mut self.newer;
        (*count, *since) = (*count + 1, since.or(Some(time)));
        bytes.extend(time.to_le_bytes().into_iter().chain([message.retained.into()]));
        put(topic.as_bytes(), bytes);
        put(payload, bytes);
    }

    pub fn count_and_start(&self) -> (u64, Option<Timestamp>) {
        (self.older.count + self.newer.count, self.older.since.or(self.newer.since))
    }

    /// `config`, and then the messages, as [`unpack`] reads them.
    pub fn pack(&self, config: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        put(config.as_bytes(), &mut bytes);
        [&bytes[..], &self.older.bytes, &self.newer.bytes].concat()
    }
}

pub fn unpack(mut bytes: &[u8]) -> (&str, impl Iterator<Item = (Timestamp, Message<'_>)>) {
    let config = take(&mut bytes).and_then(|text| str::from_utf8(text).ok()).unwrap_or_default();
    let message = move || {
        let (time, retained) = (bytes.split_off(..8)?.try_into().ok()?, *bytes.split_off_first()? > 0);
        let (topic, payload) = (str::from_utf8(take(&mut bytes)?).ok()?, Payload::Bytes(take(&mut bytes)?));
        Some((Timestamp::from_le_bytes(time), Message { retained, ..Message::live(Some(topic), payload) }))
    };
    (config, std::iter::from_fn(message))
}

fn put(part: &[u8], out: &mut Vec<u8>) {
    out.extend((part.len() as u32).to_le_bytes());
    out.extend_from_slice(part);
}

fn take<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}
