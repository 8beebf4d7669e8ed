//! `batch_topic`: many results to a broker in one message.

use super::{batches::Batches, ids::Ids, pace::Pace, refusal::Refusal};
use crate::{
    config::{Broker, Bundling},
    model::{
        message::{Publication, Qos},
        time::{Millis, Now},
    },
    mqtt::Connection,
    post,
    store::Queue,
};

/// Below the 128 KiB of AWS IoT Core, which on 3.1.1 cannot announce it.
const MAX_PAYLOAD_BYTES: usize = 120 * 1024;
const GZIP_LEVEL: u32 = 6;
/// A broker that gives no reason may object to the size. Below this, that is not tried.
const LEAST_SUSPECT_BYTES: usize = 1024;

pub struct Bundles {
    pub batches: Batches,
    bundling: Bundling,
    pub pace: Pace,
    ids: Ids,
    /// Of the message in flight: its size, and the topic of its first result.
    sent: (usize, String),
}

impl Bundles {
    pub fn new(name: &str, broker: &Broker, bundling: Bundling, queue: &mut Queue<'_>) -> Self {
        let (batches, pace) = (Batches::new(name, broker.batch_every, queue), Pace::new(broker.max_rate));
        Bundles { batches, bundling, pace, ids: Ids::new(queue.producer()), sent: (0, String::new()) }
    }

    /// Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, queue: &mut Queue<'_>, connection: &mut Connection, now: Now) -> Option<Millis> {
        if let Some(next_turn) = self.pace.next_turn(now.monotonic).filter(|_| queue.has_results_from(0)) {
            return Some(next_turn);
        }
        while connection.can_publish() {
            let items = match self.batches.take(queue, now) {
                Ok(items) => items,
                Err(send_at) => return send_at,
            };
            let plain = post::bundle(&items);
            let payload = &if self.bundling.is_gzipped { post::gzip(&plain, GZIP_LEVEL) } else { plain };
            if payload.len() > MAX_PAYLOAD_BYTES && items.len() > 1 {
                self.batches.settle(0, &[], queue);
                self.batches.were_too_many(items.len());
                continue;
            }
            let message = Publication { topic: &self.bundling.topic, payload, qos: Qos::AtLeastOnce, retain: false };
            connection.publish(items[0].sequence, message, self.ids.make(items[0].sequence, payload));
            let _ = self.pace.take_turn(now.monotonic);
            queue.counts().bytes_sent += payload.len() as u64;
            self.sent = (payload.len(), items[0].topic.clone());
        }
        None
    }

    pub fn settled(&mut self, refusal: Option<Refusal>, queue: &mut Queue<'_>, now: Now) {
        let (batches, (bytes, first)) = (&mut self.batches, &self.sent);
        let count = batches.in_flight();
        match refusal {
            None => {
                batches.settle(count, &[], queue);
                batches.has_succeeded();
            }
            Some(refusal) if refusal.is_about_payload && count == 1 => {
                batches.settle(1, &[0], queue);
                batches.has_dropped(1, first, &refusal.words, now);
            }
            Some(refusal) => {
                batches.settle(0, &[], queue);
                if refusal.is_about_payload || refusal.is_vague && *bytes >= LEAST_SUSPECT_BYTES {
                    batches.were_too_many(count);
                }
                if !refusal.is_about_payload {
                    batches.has_failed(&refusal.words, None, now);
                }
            }
        }
    }
}
