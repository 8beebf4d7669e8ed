//! Feeds the outbox to a broker, in order, and decides what to do with a result that the broker will not take.
//!
//! The outbox alone knows what is undelivered: after any trouble, sending starts again at its oldest result.

use tracing::warn;

use super::throttle::Throttle;
use crate::{
    model::{
        text::Quoted,
        time::{Millis, SECOND},
    },
    mqtt::{Code, Connection, Error},
    store::Outbox,
};

/// A result that is refused without a reason this many times in a row is refused for good.
const MAX_STRIKES: u32 = 5;
const PAUSE_AFTER_REFUSAL: Millis = SECOND;

#[derive(Default)]
pub struct Delivery {
    /// The sequence number to send next.
    next: u64,
    /// After a refusal, the answers for the results behind it do not count.
    rewinding: bool,
    paused_until: Millis,
    /// Results before this one go one at a time, to find the one that the broker objects to.
    singly_until: u64,
    /// How often the oldest result has been refused.
    strikes: u32,
    refused: u64,
    refusals: Throttle,
    overflows: Throttle,
    overflowed: u64,
}

impl Delivery {
    /// Publishes what may go now. Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, outbox: &mut Outbox, connection: &mut Connection, monotonic: Millis) -> Option<Millis> {
        if self.rewinding && connection.results_in_flight() == 0 {
            (self.rewinding, self.next) = (false, 0);
        }
        while !self.rewinding && connection.can_publish() {
            let (sequence, result) = outbox.peek(self.next)?;
            if sequence < self.singly_until && connection.results_in_flight() > 0 {
                break;
            }
            if monotonic < self.paused_until {
                return Some(self.paused_until);
            }
            connection.publish(sequence, result, || sequence.to_string());
            self.next = sequence + 1;
        }
        None
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, outbox: &mut Outbox, monotonic: Millis) {
        match refusal {
            _ if self.rewinding => {}
            None => self.remove(sequence, outbox),
            Some(code) if code.is_final() || self.strikes + 1 >= MAX_STRIKES && !code.is_congestion() => {
                self.give_up(sequence, &code.to_string(), outbox, monotonic);
            }
            Some(code) => {
                self.strikes += u32::from(!code.is_congestion());
                (self.rewinding, self.singly_until) = (true, self.next);
                self.paused_until = monotonic + PAUSE_AFTER_REFUSAL;
                if let Some(more) = self.refusals.pass(monotonic) {
                    warn!("the broker refused a result ({code}); it will be sent again{more}");
                }
            }
        }
    }

    /// On 3.1.1, hanging up is a broker's only way to refuse.
    pub fn connection_lost(&mut self, error: &Error, in_flight: usize, outbox: &mut Outbox, monotonic: Millis) {
        let sent_until = std::mem::take(&mut self.next);
        self.rewinding = false;
        if in_flight == 0 || !error.may_be_objection() {
            return;
        }
        self.singly_until = self.singly_until.max(sent_until);
        self.strikes += u32::from(in_flight == 1);
        if self.strikes >= MAX_STRIKES {
            self.give_up(sent_until - 1, "it hangs up each time that the result is sent", outbox, monotonic);
        }
    }

    pub fn report_overflow(&mut self, outbox: &mut Outbox, monotonic: Millis) {
        let dropped = outbox.take_dropped();
        self.overflowed += dropped;
        if dropped > 0 && self.overflows.pass(monotonic).is_some() {
            warn!("the outbox is full: {} of the oldest results have been dropped", self.overflowed);
        }
    }

    pub fn log_totals(&self) {
        if self.refused + self.overflowed > 0 {
            warn!("results dropped: {} refused by the broker, {} from a full outbox", self.refused, self.overflowed);
        }
    }

    fn give_up(&mut self, sequence: u64, why: &str, outbox: &mut Outbox, monotonic: Millis) {
        self.refused += 1;
        if let Some(more) = self.refusals.pass(monotonic) {
            let topic = outbox.peek(sequence).map(|(_, result)| result.topic).unwrap_or_default();
            warn!("the broker refused a result on {} for good, so it is dropped: {why}{more}", Quoted(topic));
        }
        self.remove(sequence, outbox);
    }

    fn remove(&mut self, sequence: u64, outbox: &mut Outbox) {
        self.strikes = 0;
        outbox.settle(sequence);
    }
}
