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

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redeliveries {
    /// Of the latest messages, oldest first.
    marks: VecDeque<u64>,
    /// How many marks have each packet id, once anyone has asked. A whole backlog may come with the DUP flag.
    #[serde(skip)]
    uses: Option<Vec<u16>>,
}

impl Redeliveries {
    pub fn contains(&mut self, packet_id: u16, message: &Message<'_>) -> bool {
        let uses = self.uses.get_or_insert_with(|| {
            let mut uses = vec![0; 1 << 16];
            self.marks.iter().for_each(|&mark| uses[packet_id_of(mark)] += 1);
            uses
        });
        uses[usize::from(packet_id)] > 0 && self.marks.contains(&mark(packet_id, message))
    }

    pub fn insert(&mut self, packet_id: u16, message: &Message<'_>) {
        self.push(mark(packet_id, message));
    }

    /// Makes way for `count` packet ids that need not be recognised.
    pub fn age(&mut self, count: u64) {
        (0..count.min(LENGTH as u64)).for_each(|_| self.push(0));
    }

    fn push(&mut self, mark: u64) {
        let oldest = if self.marks.len() >= LENGTH { self.marks.pop_front() } else { None };
        self.marks.push_back(mark);
        if let Some(uses) = &mut self.uses {
            oldest.into_iter().for_each(|oldest| uses[packet_id_of(oldest)] -= 1);
            uses[packet_id_of(mark)] += 1;
        }
    }
}

fn packet_id_of(mark: u64) -> usize {
    usize::from(mark as u16)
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
