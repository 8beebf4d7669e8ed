//! An aggregate's time, and the stretches of it that went unheard.

use serde::{Deserialize, Serialize};

use super::sample_clock::SampleClock;
use crate::model::time::{Millis, Timestamp};

/// Beyond this many, the two oldest gaps are taken as one, which can only mark more windows partial.
const MAX_GAPS: usize = 32;
/// Stands for all time before the aggregate first listened.
const EVER: Timestamp = Timestamp::MIN;

/// The plan's rules for samples that carry their own time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnTime {
    pub grace: Millis,
    /// `None` lifts the cap of the gateway's clock.
    pub max_ahead: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    gateway: Timestamp,
    /// `None` while listening.
    deaf_since: Option<Timestamp>,
    /// Stretches in which nothing was heard, oldest first.
    gaps: Vec<(Timestamp, Timestamp)>,
    /// The latest stretch in which no process ran.
    downtime: Option<(Timestamp, Timestamp)>,
    /// `None` where a sample's time is its arrival.
    #[serde(default)]
    own: Option<(OwnTime, SampleClock)>,
}

impl Timeline {
    pub fn new(own_time: Option<OwnTime>) -> Self {
        let own = own_time.map(|rules| (rules, SampleClock::default()));
        Timeline { gateway: 0, deaf_since: Some(EVER), gaps: Vec::new(), downtime: None, own }
    }

    /// The aggregate's clock.
    pub fn time(&self) -> Option<Timestamp> {
        self.own.as_ref().map_or(Some(self.gateway), |(_, clock)| clock.time())
    }

    pub fn has_own_time(&self) -> bool {
        self.own.is_some()
    }

    pub fn grace(&self) -> Millis {
        self.own.as_ref().map_or(0, |(rules, _)| rules.grace)
    }

    /// The windows that end at or before this are closed.
    pub fn closed_until(&self) -> Timestamp {
        self.time().map_or(EVER, |time| time - self.grace())
    }

    /// The gateway's time at which to look again, if the next window to close ends at `end`.
    pub fn deadline(&self, end: Option<Timestamp>) -> Option<Timestamp> {
        let Some((rules, clock)) = &self.own else { return end };
        let closing = end.filter(|_| self.deaf_since.is_none())? + rules.grace;
        let deadline = self.gateway + clock.time_to(closing)?;
        Some(if rules.max_ahead.is_some() && !clock.is_held() { deadline.max(closing) } else { deadline })
    }

    pub fn run_to(&mut self, gateway: Timestamp) {
        let elapsed = gateway - std::mem::replace(&mut self.gateway, gateway);
        if self.deaf_since.is_none() {
            self.with_clock(|clock, cap| clock.run(elapsed, cap));
        }
    }

    /// Moves the samples' clock as if the gateway had been connected, with no backlog, until `gateway`.
    pub fn assume_ran_until(&mut self, gateway: Timestamp) {
        let elapsed = gateway - self.gateway;
        if let Some((_, clock)) = &mut self.own {
            clock.force(elapsed);
        }
    }

    pub fn newest_sample_time(&self) -> Option<Timestamp> {
        self.own.as_ref()?.1.newest()
    }

    pub fn observe(&mut self, sample_time: Timestamp) {
        let gateway = self.gateway;
        self.with_clock(|clock, _| clock.observe(sample_time, gateway));
    }

    /// Lets the samples observed so far move the clock. A backlog does not stop it from reaching `urgent_end`'s close.
    pub fn catch_up(&mut self, urgent_end: Option<Timestamp>) {
        let grace = self.grace();
        self.with_clock(|clock, cap| {
            clock.catch_up(cap);
            urgent_end.into_iter().for_each(|end| clock.advance_towards(end + grace, cap));
        });
    }

    /// The aggregate's clock, if the gateway's has been set so far back that no sample could be accepted any more.
    pub fn stranded_at(&self) -> Option<Timestamp> {
        let (rules, clock) = self.own.as_ref()?;
        let most_ahead = self.gateway + rules.max_ahead? + rules.grace;
        clock.time().filter(|&time| time > most_ahead)
    }

    /// If `resumed`, the broker has kept what came meanwhile. Samples with their own time then lose nothing.
    pub fn listen(&mut self, resumed: bool) {
        let Some(since) = self.deaf_since.take() else { return };
        let gap = match &mut self.own {
            None => Some((since, self.gateway)),
            Some((rules, clock)) => {
                if resumed {
                    clock.expect_backlog();
                }
                // Older samples that come after the first start were stored by their senders.
                let unheard = if since == EVER { 0 } else { self.gateway - since };
                let from = clock.time().filter(|_| rules.max_ahead.is_none()).unwrap_or(self.gateway - unheard);
                (since == EVER || !resumed).then_some((from - rules.grace, from + unheard))
            }
        };
        self.gaps.extend(gap);
        if self.gaps.len() > MAX_GAPS {
            self.gaps[0].1 = self.gaps.remove(1).1;
        }
    }

    pub fn stop_listening(&mut self) {
        self.deaf_since.get_or_insert(self.gateway);
    }

    pub fn assume_listening(&mut self) {
        self.deaf_since = None;
    }

    /// No process ran from `from` to `to`.
    pub fn skip(&mut self, from: Timestamp, to: Timestamp) {
        self.deaf_since.get_or_insert(from);
        self.downtime = (!self.has_own_time()).then_some((from, to));
    }

    /// The gateway's clock has been set to `gateway`, which is nothing to samples with their own time.
    pub fn step_under_own_time(&mut self, gateway: Timestamp) {
        let step = gateway - std::mem::replace(&mut self.gateway, gateway);
        self.deaf_since = self.deaf_since.map(|since| if since == EVER { since } else { since + step });
    }

    /// The aggregate's time goes on from `time`, and nothing is known of what lies before it.
    pub fn restart(&mut self, time: Timestamp) {
        (self.deaf_since, self.gaps, self.downtime) = (self.deaf_since.map(|_| EVER), vec![(EVER, time + 1)], None);
        match &mut self.own {
            Some((_, clock)) => *clock = SampleClock::default(),
            None => self.gateway = time,
        }
    }

    /// Whether part of the window went unheard.
    pub fn is_partial(&self, start: Timestamp, end: Timestamp) -> bool {
        self.deaf_since.is_some_and(|since| since < end) || self.gaps.iter().any(|&(from, to)| from < end && to > start)
    }

    /// When the process came back, if the window lies wholly inside a downtime.
    pub fn downtime_around(&self, start: Timestamp, end: Timestamp) -> Option<Timestamp> {
        self.downtime.filter(|&(from, to)| from < start && end <= to).map(|(_, to)| to)
    }

    /// Gives `change` the samples' clock, if there is one, and its cap.
    fn with_clock(&mut self, change: impl FnOnce(&mut SampleClock, Timestamp)) {
        if let Some((rules, clock)) = &mut self.own {
            change(clock, if rules.max_ahead.is_some() { self.gateway } else { Timestamp::MAX });
        }
    }
}
