//! `reject_topic`: rejections as messages. They pass the outbox by, so that a flood of them cannot push results out.

use serde_json::json;

use crate::{
    model::{
        outcome::Reason,
        time::{Millis, Now, SECOND, Zone},
    },
    monitor::Example,
    mqtt::Connection,
};

const MAX_PER_SECOND: usize = 10;

#[derive(Default)]
pub struct Notices {
    pub topic: Option<String>,
    waiting: Vec<String>,
    /// When each of the latest was made, oldest first.
    made_at: Vec<Millis>,
    /// Rejections since the last notice that got none.
    skipped: u64,
}

impl Notices {
    pub fn offer(&mut self, aggregate: &str, reason: Reason, example: &Example, now: Now) {
        if self.topic.is_none() {
            return;
        }
        self.made_at.retain(|&time| now.monotonic - time <= SECOND);
        if self.made_at.len().max(self.waiting.len()) >= MAX_PER_SECOND {
            self.skipped += 1;
            return;
        }
        self.made_at.push(now.monotonic);
        let notice = json!({
            "aggregate": aggregate,
            "reason": reason.label(),
            "detail": example.detail,
            "topic": example.topic,
            "excerpt": example.excerpt,
            "skipped": std::mem::take(&mut self.skipped),
            "timestamp": Zone::UTC.format(now.wall),
        });
        self.waiting.push(notice.to_string());
    }

    pub fn send(&mut self, connection: &mut Connection) {
        while let Some(topic) = &self.topic
            && !self.waiting.is_empty()
            && connection.can_publish()
        {
            connection.publish_notice(topic, self.waiting.remove(0).as_bytes());
        }
    }
}
