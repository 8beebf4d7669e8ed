//! Feeds the outbox to a broker, in order, and decides what to do with a result that the broker will not take.
//!
//! The outbox alone knows what is undelivered: after any trouble, sending starts again at its oldest result.

use std::{collections::VecDeque, fmt::Write, time::Duration};

use tracing::{info, warn};

use super::{
    pace::Pace,
    throttle::Throttle,
    trials::{Step, Trial, Trials},
    turnaround::Turnaround,
};
use crate::{
    model::{
        text::Quoted,
        time::{MINUTE, Millis, Now, SECOND},
    },
    monitor::Results,
    mqtt::{Code, Connection, Error},
    store::{Dropped, Store, Waiting},
};

/// A broker that hangs up this many times in a row on one result alone has refused it.
const MAX_STRIKES: u32 = 2;
/// Between two rounds of trials. It is longer where each trial costs the connection that brings the samples.
const LONGEST_PAUSE: Millis = 20 * SECOND;
const LONGEST_PAUSE_OF_SOURCE: Millis = 10 * MINUTE;
const HANGS_UP: &str = "it hangs up; check its access list, and that it allows this size, qos and retain";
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
    /// Of the payloads in flight.
    sizes: VecDeque<usize>,
    trials: Trials,
    longest_pause: Millis,
    /// Why the broker last refused a result that is kept.
    pub refusal: Option<String>,
    /// The next sequence number at the start, less the results that were waiting.
    first: u64,
    delivered: u64,
    refused: u64,
    refusals: Throttle,
    drops: Throttle,
    overflows: Throttle,
    dropped: Dropped,
}

impl Delivery {
    pub fn new(max_rate: Option<f64>, store: &mut Store) -> Self {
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
            sizes: VecDeque::new(),
            trials: Trials::default(),
            longest_pause: LONGEST_PAUSE,
            refusal: None,
            first: store.next_sequence() - store.results_waiting(),
            delivered: 0,
            refused: 0,
            refusals: Throttle::default(),
            drops: Throttle::default(),
            overflows: Throttle::default(),
            dropped: Dropped::default(),
        }
    }

    pub fn follow_reload(&mut self, max_rate: Option<f64>) {
        self.pace = Pace::new(max_rate);
        if !self.is_on_trial() {
            self.trials.hurry();
        }
    }

    /// Results go to another connection now.
    pub fn start_over(&mut self) {
        (self.next, self.rewinding, self.strikes) = (0, false, 0);
        self.sizes.clear();
        self.trials.hurry();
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
        if !self.is_on_trial() {
            self.trials.prepare(store, self.longest_pause, now);
        }
        while !self.rewinding && !self.stopping && connection.can_publish() {
            let is_idle = connection.results_in_flight() == 0;
            let waiting = match &self.trials.current {
                Some(_) if !is_idle => break,
                Some(trial) => store.result(trial.sequence, now).filter(|it| it.sequence == trial.sequence),
                None => store.next_result(&mut self.next, now),
            };
            let Some(Waiting { sequence, result, .. }) = waiting else {
                if self.trials.current.take().is_none() && is_idle {
                    store.pass_held(self.next);
                }
                self.trials.prepare(store, self.longest_pause, now);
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

    /// How long to leave the broker alone, if the last [`Delivery::send`] left it with all that it takes.
    pub fn time_for_answers(&self) -> Option<Duration> {
        self.turnaround.pause()
    }

    /// Whether `send_at` is that of the next result, and not that of a round of trials.
    pub fn is_paced(&self, send_at: Option<Millis>) -> bool {
        send_at.is_some() && send_at != self.trials.due()
    }

    pub fn has_unsent(&self, store: &Store) -> bool {
        store.has_results_from(self.next)
    }

    pub fn settled(&mut self, sequence: u64, refusal: Option<Code>, store: &mut Store, now: Now) {
        let bytes = self.sizes.pop_front().filter(|_| refusal.is_none());
        self.trials.largest_taken = self.trials.largest_taken.max(bytes.unwrap_or(0));
        if let Some(trial) = self.trials.current.take_if(|trial| trial.is_sent) {
            return self.tried(trial, refusal.as_ref().map(Refusal::of), store, now);
        }
        match refusal {
            _ if self.rewinding => {}
            None => self.delivered += self.remove(sequence, store),
            Some(code) if !code.is_congestion() && self.refused(sequence, Refusal::of(&code), store, now) => {}
            Some(code) => {
                (self.rewinding, self.singly_until) = (true, self.next);
                self.paused_until = now.monotonic + PAUSE_AFTER_REFUSAL;
                if let Some(more) = self.refusals.pass(now.monotonic) {
                    warn!("the broker refused a result ({code}); it will be sent again{more}");
                }
            }
        }
    }

    /// On 3.1.1, hanging up is a broker's only way to refuse. With `is_source`, samples came over that connection too.
    pub fn connection_lost(
        &mut self,
        error: &Error,
        (in_flight, is_source): (usize, bool),
        store: &mut Store,
        now: Now,
    ) {
        let (sent_until, trial) = (std::mem::take(&mut self.next), self.trials.current.take_if(|trial| trial.is_sent));
        self.rewinding = false;
        self.sizes.clear();
        if in_flight == 0 || !error.may_be_objection() {
            return;
        }
        let hang_up = Refusal { words: HANGS_UP.into(), is_vague: true, is_about_payload: false };
        let refusal = if let Error::Disconnected(code) = error { Refusal::of(code) } else { hang_up };
        if let Some(trial) = trial {
            self.longest_pause = if is_source { LONGEST_PAUSE_OF_SOURCE } else { LONGEST_PAUSE };
            self.trials.cut_round_short();
            return self.tried(trial, Some(refusal), store, now);
        }
        self.singly_until = self.singly_until.max(sent_until);
        self.strikes += u32::from(in_flight == 1);
        if self.strikes >= MAX_STRIKES {
            self.strikes = 0;
            self.refused(sent_until - 1, refusal, store, now);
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

    pub fn report(&self, store: &mut Store) -> Results {
        let (delivered, refused, Dropped { for_room, damaged }) = (self.delivered, self.refused, self.dropped);
        let (queued, held) = (store.next_sequence() - self.first, store.results_held());
        Results { queued, held, delivered, refused, overflowed: for_room, damaged }
    }

    pub fn log_totals(&self) {
        let (refused, Dropped { for_room, damaged }) = (self.refused, self.dropped);
        if refused + for_room + damaged > 0 {
            warn!("results dropped: {refused} refused by the broker, {for_room} from a full outbox, {damaged} damaged");
        }
    }

    fn is_on_trial(&self) -> bool {
        self.trials.current.as_ref().is_some_and(|trial| trial.is_sent)
    }

    /// For a result that was sent in its turn. Returns false if it still stands in the way of the others.
    fn refused(&mut self, sequence: u64, refusal: Refusal, store: &mut Store, now: Now) -> bool {
        let topic = store.topic_of(sequence).unwrap_or_default();
        if refusal.is_about_payload {
            self.log_drop(&topic, &refusal, now);
            self.refused += self.remove(sequence, store);
            return true;
        }
        let is_held = store.hold(sequence);
        if let Some(more) = is_held.then(|| self.refusals.pass(now.monotonic)).flatten() {
            warn!("the broker refused a result on {}, so that topic waits: {}{more}", Quoted(&topic), refusal.words);
        }
        self.refusal = Some(refusal.words);
        is_held
    }

    fn tried(&mut self, trial: Trial, refusal: Option<Refusal>, store: &mut Store, now: Now) {
        match (trial.step, refusal) {
            (Step::Witness, None) => {
                let again =
                    |sequence| Trial { sequence, step: Step::LastChance, is_sent: false, topic: trial.topic.clone() };
                self.trials.current = store.first_held(&trial.topic).map(again);
                return;
            }
            (Step::Witness, Some(_)) => return,
            (_, None) => {
                info!("the broker takes results on {} again, so those that waited follow", Quoted(&trial.topic));
                self.delivered += u64::from(store.mend(trial.sequence, &trial.topic));
            }
            (step, Some(refusal)) if refusal.is_about_payload || refusal.is_vague && step == Step::LastChance => {
                self.log_drop(&trial.topic, &refusal, now);
                self.refused += u64::from(store.mend(trial.sequence, &trial.topic));
            }
            (_, Some(refusal)) => {
                if refusal.is_vague {
                    self.trials.seek_witness(trial, store, now);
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

    /// Returns how many results have left the outbox by this: none, if it had overflowed meanwhile.
    fn remove(&mut self, sequence: u64, store: &mut Store) -> u64 {
        self.strikes = 0;
        store.settle(sequence).into()
    }
}

struct Refusal {
    words: String,
    is_vague: bool,
    is_about_payload: bool,
}

impl Refusal {
    fn of(code: &Code) -> Self {
        Refusal { words: code.to_string(), is_vague: code.is_vague(), is_about_payload: code.is_about_payload() }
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
