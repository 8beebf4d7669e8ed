//! For a destination that takes many results at once, one batch after the other: what goes next, and when.

use tracing::{info, warn};

use super::gate::Gate;
use crate::{
    model::{
        item::Item,
        text::{Quoted, counted},
        time::{Millis, Now, SECOND, Zone},
    },
    monitor::Fault,
    service::throttle::Throttle,
    store::Queue,
};

/// What InfluxDB advises.
const MAX_RESULTS: usize = 5_000;
const MAX_BYTES: usize = 512 * 1024;
const LONGEST_PAUSE: Millis = 30 * SECOND;

pub struct Batches {
    pub name: String,
    gate: Gate,
    /// The sequence numbers of the batch that is on its way.
    in_flight: Vec<u64>,
    /// It falls when a batch is too large, and then creeps up again.
    most: usize,
    retry_at: Millis,
    /// 0 while all is well.
    pause: Millis,
    pub last_error: Option<Fault>,
    errors: Throttle,
    drops: Throttle,
}

impl Batches {
    pub fn new(name: &str, every: Option<Millis>, queue: &mut Queue<'_>) -> Self {
        // A batch has no topics to hold.
        queue.sweep();
        Batches {
            name: name.into(),
            gate: Gate::new(every, queue),
            in_flight: Vec::new(),
            most: MAX_RESULTS,
            retry_at: Millis::MIN,
            pause: 0,
            last_error: None,
            errors: Throttle::default(),
            drops: Throttle::default(),
        }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn is_failing(&self) -> bool {
        self.pause > 0
    }

    /// As after a reload.
    pub fn hurry(&mut self) {
        self.retry_at = Millis::MIN;
    }

    /// The next batch, or else when to call again, if only time stands in the way.
    pub fn take(&mut self, queue: &mut Queue<'_>, now: Now) -> Result<Vec<Item>, Option<Millis>> {
        let (mut cursor, mut items, mut bytes) = (0, Vec::new(), 0);
        if !self.in_flight.is_empty() || now.monotonic < self.retry_at {
            return Err(Some(self.retry_at).filter(|_| self.in_flight.is_empty()));
        }
        let has_results = queue.seek(&mut cursor);
        queue.pass_to(cursor);
        has_results.then_some(()).ok_or(None)?;
        self.gate.admit(cursor, queue, now)?;
        while items.len() < self.most && bytes < MAX_BYTES && queue.seek(&mut cursor) && self.gate.is_open(cursor) {
            let Some(waiting) = queue.result(cursor, now) else {
                // It has yet to be synced, which is worth waiting for where batches are few.
                items.retain(|_| !self.gate.gathers());
                break;
            };
            let (result, whole, route, time) = (waiting.result, waiting.whole.into(), waiting.route, waiting.time);
            let (topic, payload): (String, Vec<u8>) = (result.topic.into(), result.payload.into());
            bytes += topic.len() + payload.len();
            items.push(Item {
                sequence: cursor,
                topic,
                payload,
                whole,
                time: time.unwrap_or(0),
                form: queue.form(route),
            });
            cursor += 1;
        }
        self.in_flight = items.iter().map(|item| item.sequence).collect();
        if items.is_empty() { Err(None) } else { Ok(items) }
    }

    /// The first `count` in flight need no sending again, and those at the positions in `refused` are dropped. The
    /// others will be taken again.
    pub fn settle(&mut self, count: usize, refused: &[usize], queue: &mut Queue<'_>) {
        if count == self.most {
            self.most = MAX_RESULTS.min(count + count / 16 + 1);
        }
        for (position, sequence) in self.in_flight.drain(..).enumerate().take(count) {
            queue.settle(sequence, refused.binary_search(&position).is_err());
        }
    }

    pub fn were_too_many(&mut self, count: usize) {
        self.most = (count / 2).max(1);
    }

    pub fn has_succeeded(&mut self) {
        if std::mem::take(&mut self.pause) > 0 {
            info!("{} takes results again", Quoted(&self.name));
        }
    }

    pub fn has_failed(&mut self, why: &str, retry_after: Option<Millis>, now: Now) {
        if let Some(more) = self.errors.pass(now.monotonic) {
            warn!("results for {} wait in the outbox: {why}{more}", Quoted(&self.name));
        }
        self.pause = (2 * self.pause).clamp(SECOND / 2, LONGEST_PAUSE);
        self.retry_at = now.monotonic + self.pause.max(retry_after.unwrap_or(0));
        self.note_error(why, now);
    }

    pub fn has_dropped(&mut self, count: usize, first: &str, why: &str, now: Now) {
        if let Some(more) = self.drops.pass(now.monotonic) {
            let (name, count, first) = (Quoted(&self.name), counted(count as u64, "result"), Quoted(first));
            warn!("{name} refused {count} for good, from one on {first}, so that is dropped: {why}{more}");
        }
        self.note_error(why, now);
    }

    fn note_error(&mut self, why: &str, now: Now) {
        self.last_error = Some(Fault { time: Zone::UTC.format(now.wall), message: why.into() });
    }
}
