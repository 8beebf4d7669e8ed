//! Feeds the outbox to a broker, in order, and decides what to do with a result that the broker will not take.
//!
//! The outbox alone knows what is undelivered: after any trouble, sending starts again at its oldest result.

use std::{fmt::Write, time::Duration};

use tracing::warn;

use super::{pace::Pace, throttle::Throttle, turnaround::Turnaround};
use crate::{
    model::{
        text::Quoted,
        time::{Millis, Now, SECOND},
    },
    monitor::Results,
    mqtt::{Code, Connection, Error},
    store::{Dropped, Store, Waiting},
};

/// A result that is refused without a reason this many times in a row is refused for good.
const MAX_STRIKES: u32 = 5;
const PAUSE_AFTER_REFUSAL: Millis = SECOND;

pub struct Delivery {
    pace: Pace,
    ids: Ids,
    turnaround: Turnaround,
    stopping: bool,
    /// The sequence number to send next.
    next: u64,
    /// After a refusal, the answers for the results behind it do not count.
    rewinding: bool,
    paused_until: Millis,
    /// Results before this one go one at a time, to find the one that the broker objects to.
    singly_until: u64,
    /// How often the oldest result has been refused.
    strikes: u32,
    /// The oldest result that was waiting at the start.
    first: u64,
    delivered: u64,
    refused: u64,
    refusals: Throttle,
    overflows: Throttle,
    dropped: Dropped,
}

impl Delivery {
    pub fn new(max_rate: Option<f64>, store: &Store) -> Self {
        Delivery {
            pace: Pace::new(max_rate),
            ids: Ids::new(store.producer()),
            turnaround: Turnaround::new(),
            stopping: false,
            next: 0,
            rewinding: false,
            paused_until: 0,
            singly_until: 0,
            strikes: 0,
            first: store.next_sequence() - store.results_waiting(),
            delivered: 0,
            refused: 0,
            refusals: Throttle::default(),
            overflows: Throttle::default(),
            dropped: Dropped::default(),
        }
    }

    pub fn set_max_rate(&mut self, max_rate: Option<f64>) {
        self.pace = Pace::new(max_rate);
    }

    /// Results go to another connection now.
    pub fn start_over(&mut self) {
        (self.next, self.rewinding, self.strikes) = (0, false, 0);
    }

    pub fn send_no_more(&mut self) {
        self.stopping = true;
    }

    /// Publishes what may go now. Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, store: &mut Store, connection: &mut Connection, now: Now) -> Option<Millis> {
        self.turnaround.has_woken(connection.results_in_flight() == 0);
        if self.rewinding && connection.results_in_flight() == 0 {
            (self.rewinding, self.next) = (false, 0);
        }
        while !self.rewinding && !self.stopping && connection.can_publish() {
            let Waiting { sequence, result, .. } = store.next_result(self.next, now)?;
            if sequence < self.singly_until && connection.results_in_flight() > 0 {
                break;
            }
            if now.monotonic < self.paused_until {
                return Some(self.paused_until);
            }
            if let Err(next_turn) = self.pace.take_turn(now.monotonic) {
                return Some(next_turn);
            }
            connection.publish(sequence, result, self.ids.make(sequence, result.payload));
            self.next = sequence + 1;
        }
        if !connection.can_publish() {
            self.turnaround.has_filled_window();
        }
        None
    }

    /// How long to leave the broker alone, if the last [`Delivery::send`] left it with all that it takes.
    pub fn time_for_answers(&self) -> Option<Duration> {
        self.turnaround.pause()
    }

    pub fn has_unsent(&self, store: &Store) -> bool {
        store.results_waiting() > 0 && self.next < store.next_sequence()
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, store: &mut Store, now: Now) {
        match refusal {
            _ if self.rewinding => {}
            None => self.delivered += self.remove(sequence, store),
            Some(code) if code.is_final() || self.strikes + 1 >= MAX_STRIKES && !code.is_congestion() => {
                self.give_up(sequence, &code.to_string(), store, now);
            }
            Some(code) => {
                self.strikes += u32::from(!code.is_congestion());
                (self.rewinding, self.singly_until) = (true, self.next);
                self.paused_until = now.monotonic + PAUSE_AFTER_REFUSAL;
                if let Some(more) = self.refusals.pass(now.monotonic) {
                    warn!("the broker refused a result ({code}); it will be sent again{more}");
                }
            }
        }
    }

    /// On 3.1.1, hanging up is a broker's only way to refuse.
    pub fn connection_lost(&mut self, error: &Error, in_flight: usize, store: &mut Store, now: Now) {
        let sent_until = std::mem::take(&mut self.next);
        self.rewinding = false;
        if in_flight == 0 || !error.may_be_objection() {
            return;
        }
        self.singly_until = self.singly_until.max(sent_until);
        self.strikes += u32::from(in_flight == 1);
        if self.strikes >= MAX_STRIKES {
            self.give_up(sent_until - 1, "it hangs up each time that the result is sent", store, now);
        }
    }

    pub fn report_dropped(&mut self, store: &mut Store, now: Now) {
        let Dropped { for_room, damaged } = store.take_dropped();
        self.dropped.for_room += for_room;
        self.dropped.damaged += damaged;
        if for_room > 0 && self.overflows.pass(now.monotonic).is_some() {
            warn!("the outbox is full (max_outbox): the oldest {} results have been dropped", self.dropped.for_room);
        }
    }

    pub fn notice_refused(&mut self, code: Code, now: Now) {
        if let Some(more) = self.refusals.pass(now.monotonic) {
            warn!("the broker refused a message on status_topic or reject_topic: {code}{more}");
        }
    }

    pub fn report(&self, store: &Store) -> Results {
        let (delivered, refused, Dropped { for_room, damaged }) = (self.delivered, self.refused, self.dropped);
        Results { queued: store.next_sequence() - self.first, delivered, refused, overflowed: for_room, damaged }
    }

    pub fn log_totals(&self) {
        let (refused, Dropped { for_room, damaged }) = (self.refused, self.dropped);
        if refused + for_room + damaged > 0 {
            warn!("results dropped: {refused} refused by the broker, {for_room} from a full outbox, {damaged} damaged");
        }
    }

    fn give_up(&mut self, sequence: u64, why: &str, store: &mut Store, now: Now) {
        if let Some(more) = self.refusals.pass(now.monotonic) {
            let topic = store.next_result(sequence, now).map(|waiting| waiting.result.topic).unwrap_or_default();
            warn!("the broker refused a result on {} for good, so it is dropped: {why}{more}", Quoted(topic));
        }
        self.refused += self.remove(sequence, store);
    }

    /// Returns how many results have left the outbox by this: none, if it had overflowed meanwhile.
    fn remove(&mut self, sequence: u64, store: &mut Store) -> u64 {
        self.strikes = 0;
        store.settle(sequence).into()
    }
}

/// Spells the id of each result in the same space.
struct Ids {
    text: String,
    prefix_bytes: usize,
}

impl Ids {
    fn new(producer: u64) -> Self {
        let text = format!("{producer:016x}-");
        Ids { prefix_bytes: text.len(), text }
    }

    /// The checksum keeps ids apart where damage or a full disk has made sequence numbers repeat.
    fn make(&mut self, sequence: u64, payload: &[u8]) -> &str {
        self.text.truncate(self.prefix_bytes);
        write!(self.text, "{sequence}-{:08x}", crc32fast::hash(payload)).expect("a String takes every write");
        &self.text
    }
}
