//! Episodes through outages, steps of the clock and edits.

use super::{Episodes, news::Kind, tally::Phase, watch::Watch};
use crate::{
    engine::{calculator::Carry, context::Context, group::Group, result::Ending, window::interface::Event},
    model::time::{Millis, Timestamp},
    plan::{self, Edit, Expression},
};

impl Episodes {
    /// No sample that it has taken is later.
    pub fn latest(&self) -> Timestamp {
        self.scene.timeline.latest()
    }

    pub(super) fn undergo(&mut self, event: Event) {
        let (has_own_time, scene) = (self.scene.timeline.has_own_time(), &mut self.scene);
        match event {
            Event::Doubt => return scene.doubt(),
            Event::Listening { resumed } => scene.listen(resumed),
            Event::AlwaysListening => scene.timeline.assume_listening(),
            Event::Deaf => scene.stop_listening(),
            Event::Downtime { .. } if has_own_time => scene.stop_listening(),
            Event::Downtime { to, .. } => {
                scene.stop_listening();
                scene.quiet_until = Some(to - 1);
                self.groups.ids().into_iter().for_each(|id| self.groups[id].state.anchor.outlive_process());
            }
            Event::Step { to, .. } if has_own_time => scene.step_gateway(to),
            Event::Step { from, to, .. } => {
                scene.timeline.step(to);
                self.shift(to - from, to);
            }
            Event::RanUnrecorded { until } => {
                scene.stop_listening();
                scene.timeline.assume_ran_until(until);
                scene.doubt();
            }
        }
        self.review_all();
    }

    /// The devices' clocks and the gateway's have all gone back from `clock` to about `time`.
    pub(super) fn start_again(&mut self, clock: Timestamp, time: Timestamp, context: &mut Context<'_>) {
        self.decide_all(None, context);
        self.shift(time - clock.max(self.latest()), time);
        self.scene.timeline.restart();
        self.review_all();
    }

    pub(super) fn end_all(&mut self, context: &mut Context<'_>) {
        self.decide_all(Some(Ending::Edit), context);
    }

    /// Gives all that waits its turn.
    fn decide_all(&mut self, ending: Option<Ending>, context: &mut Context<'_>) {
        let (mut ids, latest) = (self.groups.ids(), self.latest());
        self.groups.sort(&mut ids);
        for id in ids {
            let watch = &self.groups[id].state;
            let time = (latest - watch.lag).max(watch.waiting.back().map_or(watch.decided, |news| news.time));
            let mut turn = self.turn(id, context);
            turn.advance(time, time);
            ending.into_iter().for_each(|ending| turn.end(time, ending));
            self.review(id, context.budget);
        }
    }

    fn shift(&mut self, step: Millis, time: Timestamp) {
        for id in self.groups.ids() {
            let Group { last_seen, state: watch, .. } = &mut self.groups[id];
            watch.shift(step, *last_seen);
        }
        self.groups.shift_time(step);
        self.scene.shift(step, time);
    }

    pub fn succeed(&mut self, old: &mut Episodes, edit: &Edit<'_>, carry: &Carry<'_>) {
        if edit.keeps_time() {
            self.scene.succeed(&old.scene);
        }
        if edit.cut_by.is_some() {
            return;
        }
        if edit.adds_fields() {
            self.scene.doubt();
        }
        let (rules, horizon) = ((&old.scene.rules, &self.scene.rules), old.scene.horizon().unwrap_or_default());
        let kept = Kept::between(rules);
        self.groups.take_over(&mut old.groups, |_, group| {
            let time = group.state.decided.max(horizon - group.state.lag);
            group.state.follow(edit, carry, kept);
            if kept.has_other_waits {
                group.state.decided = time;
            }
            group.follow(edit, carry, time)
        });
        self.review_all();
    }
}

/// Which outcomes still stand after an edit. Another threshold on the same paths applies from the next message.
#[derive(Clone, Copy)]
struct Kept {
    starts: bool,
    ends: bool,
    label: bool,
    /// What is due earlier under the new plan happens now.
    has_other_waits: bool,
}

impl Kept {
    fn between((old, new): (&plan::Episodes, &plan::Episodes)) -> Self {
        let paths = |condition: &Option<Expression>| condition.as_ref().map(Expression::paths);
        let waits = |it: &plan::Episodes| (it.start_after, it.start_when_silent, it.progress.clone());
        Kept {
            starts: paths(&old.start_when) == paths(&new.start_when),
            ends: paths(&old.end_when) == paths(&new.end_when),
            label: old.end_on_change == new.end_on_change,
            has_other_waits: waits(old) != waits(new),
        }
    }
}

impl Watch {
    fn follow(&mut self, edit: &Edit<'_>, carry: &Carry<'_>, kept: Kept) {
        self.last.keep_only(&edit.new.output.keep);
        let mut is_ending = false;
        if let Some(episode) = &mut self.episode {
            carry.cell(&mut episode.cell);
            if let Phase::Ending(_, rest) = &mut episode.phase {
                carry.cell(&mut rest.cell);
                rest.last_before.keep_only(&edit.new.output.keep);
                is_ending = true;
            }
        }
        // Until a message has the new paths, all stays as it is.
        let (outcomes, goes_on) = (&mut self.outcomes, self.episode.is_some() && !is_ending);
        if !(kept.starts && kept.ends) {
            (outcomes.starts, outcomes.ends) = (goes_on, is_ending);
        }
        outcomes.lacks_label |= !kept.label;
        for news in &mut self.waiting {
            news.carry(carry);
            if let Kind::Sample(cue) = &mut news.kind {
                cue.starts = cue.starts.filter(|_| kept.starts);
                cue.ends = cue.ends.filter(|_| kept.ends);
                cue.label = cue.label.filter(|_| kept.label);
            }
        }
    }
}
