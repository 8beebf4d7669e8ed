//! Recognises messages that were journalled, but whose acknowledgement never reached the broker.
//!
//! Such a message comes again with the DUP flag and its old packet id. DUP alone proves nothing, since the first copy
//! may not have arrived. The table must forget, because packet ids come round after 65,535 and sensors repeat
//! themselves; and it must outlast the broker's window, which mosquitto was seen to stretch to 6,508 messages.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::model::message::{Message, Payload};

const LENGTH: usize = 16_384;

/// The marks of the latest messages, oldest first.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Redeliveries(VecDeque<u64>);

impl Redeliveries {
    pub fn contains(&self, packet_id: u16, message: &Message<'_>) -> bool {
        self.0.contains(&mark(packet_id, message))
    }

    pub fn insert(&mut self, packet_id: u16, message: &Message<'_>) {
        self.push(mark(packet_id, message));
    }

    /// Makes way for `count` packet ids that need not be recognised.
    pub fn age(&mut self, count: u64) {
        (0..count.min(LENGTH as u64)).for_each(|_| self.push(0));
    }

    fn push(&mut self, mark: u64) {
        if self.0.len() >= LENGTH {
            self.0.pop_front();
        }
        self.0.push_back(mark);
    }
}

/// The packet id, and 48 bits of a hash of topic and payload.
fn mark(packet_id: u16, message: &Message<'_>) -> u64 {
    let topic = XxHash3_64::oneshot(message.topic.unwrap_or_default().as_bytes());
    let hash = match message.payload {
        Payload::Bytes(bytes) => XxHash3_64::oneshot_with_seed(topic, bytes),
        Payload::TooLarge(size) => topic ^ size << 16,
    };
    hash & !0xffff | u64::from(packet_id)
}
