//! What all groups of an aggregate go by: its rules, its clock, and the times that it cannot vouch for.

use std::io;

use super::hearing::Hearing;
use crate::{
    engine::window::timeline::{OwnTime, Timeline},
    model::time::{MINUTE, Millis, Timestamp},
    plan::{self, Aggregate},
    snapshot::{self, Stored},
};

/// The samples' clock stands still in an outage. If no sample has moved it on so long after, it makes up the time.
const CATCH_UP_AFTER: Millis = MINUTE;

pub struct Scene {
    pub rules: plan::Episodes,
    pub forget_after: Option<Millis>,
    pub timeline: Timeline,
    pub hearing: Hearing,
    /// No progress is published for this time or before, since no process ran.
    pub quiet_until: Option<Timestamp>,
    /// An episode that had begun by then is partial.
    doubted_at: Option<Timestamp>,
    catch_up_in: Option<Millis>,
}

impl Scene {
    pub fn new(plan: &Aggregate, rules: &plan::Episodes) -> Self {
        let own_time = plan.reading.time.as_ref();
        let own_time = own_time.map(|time| OwnTime { grace: rules.grace, max_ahead: time.max_ahead, is_led: false });
        Scene {
            rules: rules.clone(),
            forget_after: plan.forget_after,
            // A source's result tells of the time before it, so it comes before a timer of its time.
            timeline: Timeline::new(own_time, plan.is_reader().into()),
            hearing: Hearing::default(),
            quiet_until: None,
            doubted_at: None,
            catch_up_in: None,
        }
    }

    /// All up to this time can be decided.
    pub fn horizon(&self) -> Option<Timestamp> {
        Some(self.timeline.time()? - self.timeline.delay())
    }

    /// The gateway's time at which to look again whether the aggregate's clock has reached `time`.
    pub fn when_at(&self, time: Timestamp) -> Option<Timestamp> {
        let catch_up = self.catch_up_in.map(|wait| self.timeline.gateway() + wait);
        self.timeline.when_at(time).into_iter().chain(catch_up).min()
    }

    pub fn run_to(&mut self, gateway: Timestamp) {
        let before = self.timeline.gateway();
        if let Some(wait) = self.catch_up_in.take_if(|wait| before + *wait <= gateway) {
            self.timeline.run_to(before + wait);
            if let Some(time) = self.hearing.resumed_at().filter(|_| !self.timeline.is_held()) {
                self.timeline.lead_to(time + CATCH_UP_AFTER);
            }
        }
        self.catch_up_in = self.catch_up_in.map(|wait| wait - (gateway - before));
        self.timeline.run_to(gateway);
    }

    pub fn stop_listening(&mut self) {
        self.timeline.time().into_iter().for_each(|time| self.hearing.stop(time));
        self.timeline.stop_listening();
        self.catch_up_in = None;
    }

    pub fn listen(&mut self, resumed: bool) {
        let gateway = self.timeline.gateway();
        if !self.timeline.has_own_time() {
            self.hearing.resume(|_| gateway);
        } else if let Some(unheard) = self.timeline.deaf_for() {
            self.hearing.resume(|from| from + unheard);
            self.catch_up_in = Some(CATCH_UP_AFTER).filter(|_| unheard > 0 && self.timeline.time().is_some());
        }
        self.timeline.listen(resumed);
    }

    /// The gateway's clock has been set to `gateway`, and samples have their own time. A step forward may stand for
    /// a downtime that a gateway with no battery did not know of.
    pub fn step_gateway(&mut self, gateway: Timestamp) {
        let step = gateway - self.timeline.gateway();
        self.timeline.step(gateway);
        let Some(time) = self.timeline.time().filter(|_| step > 0) else { return };
        self.hearing.stop(time);
        self.hearing.resume(|from| (from + step).min(gateway));
        if self.timeline.deaf_for().is_some() {
            self.hearing.stop(time);
        }
    }

    /// The aggregate's clock has jumped to `time`.
    pub fn shift(&mut self, step: Millis, time: Timestamp) {
        self.hearing.shift(step);
        self.quiet_until = self.quiet_until.map(|until| until + step);
        self.doubted_at = Some(time - 1);
    }

    pub fn doubt(&mut self) {
        self.doubted_at = Some(self.timeline.latest());
    }

    /// For a group whose clock has this `lag`.
    pub fn is_partial(&self, start: Timestamp, end: Timestamp, lag: Millis) -> bool {
        Some(start + lag) <= self.doubted_at || self.timeline.is_partial(start + lag, end + lag)
    }

    /// Goes on from `old` under its own rules. Both have their time from the same place.
    pub fn succeed(&mut self, old: &Scene) {
        self.timeline.succeed(&old.timeline);
        self.hearing = old.hearing.clone();
        (self.quiet_until, self.doubted_at, self.catch_up_in) = (old.quiet_until, old.doubted_at, old.catch_up_in);
    }

    pub fn store(&self) -> snapshot::Scene {
        let Scene { quiet_until, doubted_at, catch_up_in, .. } = *self;
        let (timeline, hearing) = (self.timeline.store(), self.hearing.store());
        snapshot::Scene { timeline, hearing, quiet_until, doubted_at, catch_up_in }
    }

    pub fn restore(&mut self, stored: snapshot::Scene) -> io::Result<()> {
        let snapshot::Scene { timeline, hearing, quiet_until, doubted_at, catch_up_in } = stored;
        (self.quiet_until, self.doubted_at, self.catch_up_in) = (quiet_until, doubted_at, catch_up_in);
        self.hearing = Hearing::restore(hearing)?;
        self.timeline.restore(timeline)
    }
}
