//! Feeds the outbox to a broker, in order, and decides what to do with a result that the broker will not take.
//!
//! The outbox alone knows what is undelivered: after any trouble, sending starts again at its oldest result.

use std::{collections::VecDeque, time::Duration};

use tracing::{info, warn};

use super::{
    gate::Gate,
    ids::Ids,
    pace::Pace,
    refusal::Refusal,
    trials::{Step, Trial, Trials},
    turnaround::Turnaround,
};
use crate::{
    config::Broker,
    model::{
        text::Quoted,
        time::{MINUTE, Millis, Now, SECOND},
    },
    mqtt::{Code, Connection},
    service::throttle::Throttle,
    store::{Queue, Waiting},
};

/// A broker that hangs up this many times in a row on one result alone has refused it.
const MAX_STRIKES: u32 = 2;
/// Between two rounds of trials. It is longer where each trial costs the connection that brings the samples.
const LONGEST_PAUSE: Millis = 20 * SECOND;
const LONGEST_PAUSE_OF_SOURCE: Millis = 10 * MINUTE;
const PAUSE_AFTER_REFUSAL: Millis = SECOND;

pub struct Delivery {
    pace: Pace,
    ids: Ids,
    turnaround: Turnaround,
    gate: Gate,
    /// The sequence number to send next.
    next: u64,
    /// After a refusal, the answers for the results behind it do not count.
    rewinding: bool,
    paused_until: Millis,
    /// Results before this one go one at a time, to find the one that the broker objects to.
    singly_until: u64,
    /// How often the oldest result has been refused.
    strikes: u32,
    /// Of the payloads in flight.
    sizes: VecDeque<usize>,
    trials: Trials,
    longest_pause: Millis,
    /// Why the broker last refused a result that is kept.
    pub refusal: Option<String>,
    refusals: Throttle,
    drops: Throttle,
}

impl Delivery {
    pub fn new(broker: &Broker, queue: &Queue<'_>) -> Self {
        Delivery {
            pace: Pace::new(broker.max_rate),
            ids: Ids::new(queue.producer()),
            turnaround: Turnaround::new(),
            gate: Gate::new(broker.batch_every, queue),
            next: 0,
            rewinding: false,
            paused_until: 0,
            singly_until: 0,
            strikes: 0,
            sizes: VecDeque::new(),
            trials: Trials::default(),
            longest_pause: LONGEST_PAUSE,
            refusal: None,
            refusals: Throttle::default(),
            drops: Throttle::default(),
        }
    }

    pub fn follow_reload(&mut self, max_rate: Option<f64>) {
        self.pace = Pace::new(max_rate);
        if !self.is_on_trial() {
            self.trials.hurry();
        }
    }

    /// Publishes what may go now. Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, queue: &mut Queue<'_>, connection: &mut Connection, now: Now) -> Option<Millis> {
        self.turnaround.has_woken(connection.results_in_flight() == 0);
        if self.rewinding && connection.results_in_flight() == 0 {
            (self.rewinding, self.next) = (false, 0);
        }
        if !self.is_on_trial() {
            self.trials.prepare(queue, self.longest_pause, now);
        }
        while !self.rewinding && connection.can_publish() {
            let is_idle = connection.results_in_flight() == 0;
            let waiting = match &self.trials.current {
                Some(_) if !is_idle => break,
                Some(trial) => queue.result(trial.sequence, now),
                None if !queue.seek(&mut self.next) => None,
                None => match self.gate.admit(self.next, queue, now) {
                    Ok(()) => queue.result(self.next, now),
                    Err(opens_at) => return Some(opens_at),
                },
            };
            let Some(Waiting { sequence, result, .. }) = waiting else {
                if self.trials.current.take().is_none() && is_idle {
                    queue.pass_to(self.next);
                }
                self.trials.prepare(queue, self.longest_pause, now);
                return if self.trials.current.is_some() { Some(now.monotonic) } else { self.trials.due() };
            };
            if sequence < self.singly_until && !is_idle {
                break;
            }
            if now.monotonic < self.paused_until {
                return Some(self.paused_until);
            }
            if let Err(next_turn) = self.pace.take_turn(now.monotonic) {
                return Some(next_turn);
            }
            connection.publish(sequence, result, self.ids.make(sequence, result.payload));
            self.sizes.push_back(result.payload.len());
            queue.counts().bytes_sent += self.sizes.back().map_or(0, |&bytes| bytes as u64);
            match &mut self.trials.current {
                Some(trial) => trial.is_sent = true,
                None => self.next = sequence + 1,
            }
        }
        if !connection.can_publish() {
            self.turnaround.has_filled_window();
        }
        None
    }

    /// Whether it waits for a sync or for the broker's answers, as of a [`Delivery::send`] that gave `send_at`.
    pub fn is_busy(&self, send_at: Option<Millis>, queue: &Queue<'_>) -> bool {
        (send_at.is_none() || send_at == self.trials.due()) && queue.has_results_from(self.next)
    }

    /// How long to leave the broker alone, if the last [`Delivery::send`] left it with all that it takes.
    pub fn time_for_answers(&self) -> Option<Duration> {
        self.turnaround.pause()
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, queue: &mut Queue<'_>, now: Now) {
        let bytes = self.sizes.pop_front().filter(|_| refusal.is_none());
        self.trials.largest_taken = self.trials.largest_taken.max(bytes.unwrap_or(0));
        if let Some(trial) = self.trials.current.take_if(|trial| trial.is_sent) {
            return self.tried(trial, refusal.as_ref().map(Refusal::of), queue, now);
        }
        match refusal {
            _ if self.rewinding => {}
            None => self.remove(sequence, true, queue),
            Some(code) if !code.is_congestion() && self.refused(sequence, Refusal::of(&code), queue, now) => {}
            Some(code) => {
                (self.rewinding, self.singly_until) = (true, self.next);
                self.paused_until = now.monotonic + PAUSE_AFTER_REFUSAL;
                if let Some(more) = self.refusals.pass(now.monotonic) {
                    warn!("the broker refused a result ({code}); it will be sent again{more}");
                }
            }
        }
    }

    /// With `is_source`, samples came over that connection too.
    pub fn connection_lost(
        &mut self,
        refusal: Option<Refusal>,
        (in_flight, is_source): (usize, bool),
        queue: &mut Queue<'_>,
        now: Now,
    ) {
        let (sent_until, trial) = (std::mem::take(&mut self.next), self.trials.current.take_if(|trial| trial.is_sent));
        self.rewinding = false;
        self.sizes.clear();
        let Some(refusal) = refusal else { return };
        if let Some(trial) = trial {
            self.longest_pause = if is_source { LONGEST_PAUSE_OF_SOURCE } else { LONGEST_PAUSE };
            self.trials.cut_round_short();
            return self.tried(trial, Some(refusal), queue, now);
        }
        self.singly_until = self.singly_until.max(sent_until);
        self.strikes += u32::from(in_flight == 1);
        if self.strikes >= MAX_STRIKES {
            self.strikes = 0;
            self.refused(sent_until - 1, refusal, queue, now);
        }
    }

    fn is_on_trial(&self) -> bool {
        self.trials.current.as_ref().is_some_and(|trial| trial.is_sent)
    }

    /// For a result that was sent in its turn. Returns false if it still stands in the way of the others.
    fn refused(&mut self, sequence: u64, refusal: Refusal, queue: &mut Queue<'_>, now: Now) -> bool {
        let topic = queue.topic_of(sequence).unwrap_or_default();
        if refusal.is_about_payload {
            self.log_drop(&topic, &refusal, now);
            self.remove(sequence, false, queue);
            return true;
        }
        let is_held = queue.hold(sequence);
        if let Some(more) = is_held.then(|| self.refusals.pass(now.monotonic)).flatten() {
            warn!("the broker refused a result on {}, so that topic waits: {}{more}", Quoted(&topic), refusal.words);
        }
        self.refusal = Some(refusal.words);
        is_held
    }

    fn tried(&mut self, trial: Trial, refusal: Option<Refusal>, queue: &mut Queue<'_>, now: Now) {
        match (trial.step, refusal) {
            (Step::Witness, None) => {
                let again =
                    |sequence| Trial { sequence, step: Step::LastChance, is_sent: false, topic: trial.topic.clone() };
                self.trials.current = queue.first_held(&trial.topic).map(again);
                return;
            }
            (Step::Witness, Some(_)) => return,
            (_, None) => {
                info!("the broker takes results on {} again, so those that waited follow", Quoted(&trial.topic));
                queue.mend(trial.sequence, &trial.topic, true);
            }
            (step, Some(refusal)) if refusal.is_about_payload || refusal.is_vague && step == Step::LastChance => {
                self.log_drop(&trial.topic, &refusal, now);
                queue.mend(trial.sequence, &trial.topic, false);
            }
            (_, Some(refusal)) => {
                if refusal.is_vague {
                    self.trials.seek_witness(trial, queue, now);
                }
                self.refusal = Some(refusal.words);
                return;
            }
        }
        (self.next, self.longest_pause) = (0, LONGEST_PAUSE);
        self.trials.hurry();
    }

    fn log_drop(&mut self, topic: &str, refusal: &Refusal, now: Now) {
        if let Some(more) = self.drops.pass(now.monotonic) {
            warn!(
                "the broker refused a result on {} for good, so it is dropped: {}{more}",
                Quoted(topic),
                refusal.words
            );
        }
    }

    fn remove(&mut self, sequence: u64, taken: bool, queue: &mut Queue<'_>) {
        self.strikes = 0;
        queue.settle(sequence, taken);
    }
}
