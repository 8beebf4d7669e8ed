//! An aggregate's time, and the stretches of it that went unheard.

use std::io;

use super::{interface::Reference, sample_clock::SampleClock, set_back::SetBack};
use crate::{
    model::time::{Millis, Timestamp},
    snapshot::{self, Stored},
};

/// Beyond this many, the two oldest gaps are taken as one, which can only mark more windows partial.
const MAX_GAPS: usize = 32;
/// Stands for all time before the aggregate first listened.
pub const EVER: Timestamp = Timestamp::MIN;

/// The plan's rules for samples that carry their own time.
#[derive(Clone, Copy)]
pub struct OwnTime {
    pub grace: Millis,
    /// `None` lifts the cap of the gateway's clock.
    pub max_ahead: Option<Millis>,
    /// The clock moves only by [`Timeline::lead_to`].
    pub is_led: bool,
}

pub struct Timeline {
    gateway: Timestamp,
    /// `None` while listening.
    deaf_since: Option<Timestamp>,
    /// Stretches in which nothing was heard, oldest first.
    gaps: Vec<(Timestamp, Timestamp)>,
    /// `None` where a sample's time is its arrival.
    own: Option<(OwnTime, SampleClock)>,
    set_back: SetBack,
    end_shift: Millis,
}

impl Timeline {
    pub fn new(own_time: Option<OwnTime>, end_shift: Millis) -> Self {
        let own = own_time.map(|rules| (rules, SampleClock::default()));
        Timeline { gateway: 0, deaf_since: Some(EVER), gaps: Vec::new(), own, set_back: SetBack::default(), end_shift }
    }

    pub fn gateway(&self) -> Timestamp {
        self.gateway
    }

    /// 1 where a window includes its end, and else 0. A sample counts where one so much earlier would.
    pub fn end_shift(&self) -> Millis {
        self.end_shift
    }

    /// The aggregate's clock.
    pub fn time(&self) -> Option<Timestamp> {
        self.own.as_ref().map_or(Some(self.gateway), |(_, clock)| clock.time())
    }

    /// No sample so far is later.
    pub fn latest(&self) -> Timestamp {
        self.time().max(self.reference().newest).unwrap_or(self.gateway)
    }

    /// The time of a message that has none of its own.
    pub fn present(&self) -> Timestamp {
        // In a backlog, the gateway's clock is far ahead of what is being read.
        if self.gateway - self.latest() > self.grace() { self.latest() } else { self.gateway.max(self.latest()) }
    }

    /// Whether the samples' clock waits for the end of a broker's backlog.
    pub fn is_held(&self) -> bool {
        self.own.as_ref().is_some_and(|(_, clock)| clock.is_held())
    }

    /// For how long it has not been listening, if it is not. Time before it first did is none.
    pub fn deaf_for(&self) -> Option<Millis> {
        self.deaf_since.map(|since| if since == EVER { 0 } else { self.gateway - since })
    }

    pub fn has_own_time(&self) -> bool {
        self.own.is_some()
    }

    pub fn grace(&self) -> Millis {
        self.own.as_ref().map_or(0, |(rules, _)| rules.grace)
    }

    /// How long after its end a window closes.
    pub fn delay(&self) -> Millis {
        self.grace() + self.end_shift
    }

    pub fn is_led(&self) -> bool {
        self.own.as_ref().is_some_and(|(rules, _)| rules.is_led)
    }

    pub fn lead_to(&mut self, time: Timestamp) {
        self.own.iter_mut().for_each(|(_, clock)| clock.lead_to(time));
    }

    pub fn reference(&self) -> Reference {
        Reference {
            newest: self.own.as_ref().and_then(|(_, clock)| clock.newest()),
            set_back: self.set_back.0,
            lead: 0,
        }
    }

    /// The gateway's time at which to look again whether the aggregate's clock has reached `time`.
    pub fn when_at(&self, time: Timestamp) -> Option<Timestamp> {
        let Some((rules, clock)) = &self.own else { return Some(time) };
        let deadline = self.gateway + clock.time_to(time).filter(|_| self.deaf_since.is_none() && !rules.is_led)?;
        Some(if rules.max_ahead.is_some() && !clock.is_held() {
            deadline.max(time - self.set_back.0)
        } else {
            deadline
        })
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
        self.with_clock(|clock, _| clock.force(elapsed));
    }

    pub fn observe(&mut self, sample_time: Timestamp) {
        let gateway = self.gateway + self.set_back.0;
        self.own.iter_mut().for_each(|(_, clock)| clock.observe(sample_time, gateway));
    }

    /// Lets the samples observed so far move the clock. A backlog does not stop it from reaching `urgent_end`'s close.
    pub fn catch_up(&mut self, urgent_end: Option<Timestamp>) {
        let grace = self.grace();
        self.with_clock(|clock, cap| {
            clock.catch_up(cap);
            urgent_end.into_iter().for_each(|end| clock.advance_towards(end + grace, cap));
        });
    }

    /// The aggregate's clock, if a sample of `time` shows that the devices are so far behind it, as the gateway is,
    /// that none could be accepted any more.
    pub fn stranded_by(&mut self, time: Timestamp) -> Option<Timestamp> {
        let (rules, clock) = self.own.as_ref()?;
        self.set_back.observe(time, self.gateway, rules.max_ahead);
        let most_ahead = self.gateway + rules.max_ahead? + rules.grace;
        clock.time().filter(|&time| self.set_back.0 == 0 && time > most_ahead)
    }

    /// The gateway's time, if a sample of `time` is the first, and shows that the devices' clocks differ from it.
    pub fn before_first(&self, time: Timestamp) -> Option<Timestamp> {
        let (rules, clock) = self.own.as_ref()?;
        (clock.newest().is_none() && (time - self.gateway).abs() > rules.grace).then_some(self.gateway)
    }

    /// If `resumed`, the broker has kept what came meanwhile. Samples with their own time then lose nothing.
    pub fn listen(&mut self, resumed: bool) {
        let Some(since) = self.deaf_since.take() else { return };
        let gap = match &mut self.own {
            None => Some((since, self.gateway)),
            Some((rules, clock)) => {
                if resumed && !rules.is_led {
                    clock.expect_backlog();
                }
                // Older samples that come after the first start were stored by their senders.
                let unheard = if since == EVER { 0 } else { self.gateway - since };
                let by_gateway = self.gateway + self.set_back.0 - unheard;
                let from = clock.time().filter(|_| rules.max_ahead.is_none()).unwrap_or(by_gateway);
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

    /// The gateway's clock has been set to `gateway`.
    pub fn step(&mut self, gateway: Timestamp) {
        let step = gateway - std::mem::replace(&mut self.gateway, gateway);
        self.deaf_since = self.deaf_since.map(|since| if since == EVER { since } else { since + step });
        match &self.own {
            Some((rules, _)) => self.set_back.step(step, rules.max_ahead),
            // The open windows are marked for the step, and later ones will have heard those times.
            None => self.gaps.retain(|_| step > 0),
        }
    }

    /// The samples' clock starts again, and nothing is known of what lies before it.
    pub fn restart(&mut self) {
        self.gaps.clear();
        self.own.iter_mut().for_each(|(_, clock)| *clock = SampleClock::default());
    }

    /// Whether part of the window went unheard.
    pub fn is_partial(&self, start: Timestamp, end: Timestamp) -> bool {
        self.deaf_since.is_some_and(|since| since < end) || self.gaps.iter().any(|&(from, to)| from < end && to > start)
    }

    pub fn store(&self) -> snapshot::Timeline {
        let Timeline { gateway, deaf_since, .. } = *self;
        let samples = self.own.as_ref().map(|(_, clock)| clock.store());
        snapshot::Timeline { gateway, deaf_since, gaps: self.gaps.clone(), samples, set_back: self.set_back.store() }
    }

    /// Keeps its own rules.
    pub fn restore(&mut self, stored: snapshot::Timeline) -> io::Result<()> {
        (self.gateway, self.deaf_since, self.gaps) = (stored.gateway, stored.deaf_since, stored.gaps);
        self.set_back = SetBack(stored.set_back);
        if let (Some((_, clock)), Some(stored)) = (&mut self.own, stored.samples) {
            *clock = SampleClock::restore(stored)?;
        }
        Ok(())
    }

    /// Goes on from `old` under its own rules. Both have their time from the same place.
    pub fn succeed(&mut self, old: &Timeline) {
        let own = self.own.take().zip(old.own.as_ref()).map(|((rules, _), (_, clock))| (rules, clock.clone()));
        *self = Timeline { own, gaps: old.gaps.clone(), end_shift: self.end_shift, ..*old };
    }

    /// Gives `change` the samples' clock, if there is one that goes by itself, and its cap.
    fn with_clock(&mut self, change: impl FnOnce(&mut SampleClock, Timestamp)) {
        if let Some((rules, clock)) = self.own.as_mut().filter(|(rules, _)| !rules.is_led) {
            change(clock, if rules.max_ahead.is_some() { self.gateway + self.set_back.0 } else { Timestamp::MAX });
        }
    }
}
