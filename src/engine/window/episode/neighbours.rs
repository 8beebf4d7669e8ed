//! What episodes do for the rest of the engine: they hold values, and are a source for `from`.

use super::{
    Episodes,
    news::{Kind, News},
};
use crate::{
    engine::{
        calculator::Input,
        context::Context,
        group::GroupId,
        window::interface::{Holding, Source},
    },
    model::{outcome::Rejection, time::Timestamp},
};

impl Episodes {
    /// A message with no time of its own comes after all that its group has had.
    fn present(&self, id: GroupId) -> Timestamp {
        self.scene.timeline.present() - self.groups[id].state.lag
    }

    fn deliver_undated(&mut self, id: GroupId, news: News<'_>, context: &mut Context<'_>) {
        if self.scene.timeline.time().is_none() {
            self.scene.timeline.observe(news.time);
        }
        self.deliver(id, news, context);
    }
}

impl Holding for Episodes {
    fn start_holds(
        &mut self,
        (key, about): (&[u8], &[u8]),
        inputs: &[Input<'_>],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let time = self.scene.timeline.present();
        let news = News { time, kind: Kind::Retained, inputs: inputs.into(), about: about.into() };
        let id = self.find_or_admit(key, &news, context.budget)?;
        self.deliver_undated(id, News { time: self.present(id), ..news }, context);
        Ok(())
    }

    fn end_holds(
        &mut self,
        (key, _): (&[u8], bool),
        time: Option<Timestamp>,
        ended: &dyn Fn(usize) -> bool,
        context: &mut Context<'_>,
    ) {
        let Some(id) = self.groups.find(key) else { return };
        let time = time.unwrap_or_else(|| self.present(id));
        if time >= self.groups[id].last_seen {
            let kind = Kind::Absence((0..context.calculator.tracks().len()).filter(|&track| ended(track)).collect());
            self.deliver_undated(id, News { time, kind, inputs: Vec::new().into(), about: Vec::new().into() }, context);
        }
    }
}

/// An end is published when it is sure, which may be `end_after` or `max_gap` after its time.
impl Source for Episodes {
    fn given_until(&self) -> Option<(Timestamp, Timestamp)> {
        let (rules, horizon) = (&self.scene.rules, self.scene.horizon()?);
        let time = self.timers.first().map_or(horizon, |first| first.min(horizon));
        let by_gap = rules.max_gap.map_or(time, |gap| self.scene.hearing.before(time, gap));
        Some((by_gap.min(time - rules.end_after) - 1, horizon))
    }

    fn owes(&self, end: Timestamp) -> bool {
        self.timers.first().is_some_and(|first| first <= end)
    }

    fn time_to_give(&self, end: Timestamp) -> Option<Timestamp> {
        let (rules, after) = (&self.scene.rules, end + 1);
        let by_gap = rules.max_gap.map_or(Some(after), |gap| self.scene.hearing.after(after, gap))?;
        Some(by_gap.max(after + rules.end_after) + self.scene.timeline.delay())
    }

    fn is_led(&self) -> bool {
        false
    }

    fn when_at(&self, time: Timestamp) -> Option<Timestamp> {
        self.scene.when_at(time)
    }
}
