//! Takes one group through its samples and timers, in order of time.

use super::{
    news::{Kind, News},
    scene::Scene,
    tally::{Booker, Episode, Phase},
    watch::{Anchor, Happening, Outcomes, Watch},
};
use crate::{
    engine::{
        calculator::Cell,
        context::Context,
        group::{Group, Last},
        result::{Ending, Row, Shaper, Span},
        window::interface::Cue,
    },
    model::time::Timestamp,
};

/// Where the samples' own times leap over more results of `progress_every` than this, those are left out.
const MAX_PROGRESS_BEHIND: i64 = 1000;

pub struct Turn<'a, 'c> {
    pub group: &'a mut Group<Watch>,
    pub scene: &'a Scene,
    pub context: &'a mut Context<'c>,
}

impl Turn<'_, '_> {
    /// Lets all happen that is due by `until`. The group's clock has `reached` that, or more.
    pub fn advance(&mut self, until: Timestamp, reached: Timestamp) {
        while let Some((time, happening)) = self.group.state.next(self.group.last_seen, self.scene)
            && time <= until
        {
            self.happen(time, happening, reached);
        }
    }

    /// Returns whether an episode has started, ended or changed its phase.
    pub fn take(&mut self, news: &News<'_>) -> bool {
        let (Group { tracks, state: watch, last_seen, .. }, time) = (&mut *self.group, news.time);
        watch.decided = time;
        match &news.kind {
            Kind::Sample(cue) => {
                let was_known = std::mem::replace(&mut watch.is_known, true);
                *last_seen = time;
                let is_silence = self.scene.rules.start_when_silent.is_some();
                return (if is_silence { self.break_silence(news) } else { self.take_sample(news, *cue) })
                    || !was_known;
            }
            Kind::Absence(ended) => tracks.cut_holds(time, ended, self.context.calculator),
            // It would book held values beyond the last sample, where a gap ends the episode.
            Kind::Retained if watch.episode.is_some() && self.scene.rules.max_gap.is_some() => {}
            Kind::Retained => {
                let lacking = tracks.lacking(&news.inputs, time, self.context.calculator);
                tracks.put(time, &|it| lacking[it], 0, self.context, &mut Booker::new(watch.episode.as_deref_mut()));
                if !std::mem::replace(&mut watch.is_known, true) {
                    watch.last.replace(time, &news.about, self.context.budget);
                    *last_seen = time;
                    return true;
                }
            }
        }
        false
    }

    /// Publishes its end, if it was sure.
    pub fn end(&mut self, time: Timestamp, ending: Ending) {
        let Some(episode) = self.group.state.episode.take() else { return };
        if episode.shown_until().is_some() {
            let cell = episode.cell_at(time, &self.group.tracks, self.context);
            self.publish((episode.start, time), Some(ending), &cell, None);
        }
        self.context.budget.release(episode.weight());
    }

    fn happen(&mut self, time: Timestamp, happening: Happening, reached: Timestamp) {
        let (rules, last_seen, watch) = (&self.scene.rules, self.group.last_seen, &mut self.group.state);
        let decided = std::mem::replace(&mut watch.decided, time);
        match happening {
            Happening::Silence => {
                // Where the broker has kept all that came during an outage, that only put off the certainty.
                let undisturbed = decided.max(last_seen + rules.start_when_silent.unwrap_or_default());
                let time = if self.scene.is_partial(last_seen, time, watch.lag) { time } else { undisturbed };
                watch.episode = Some(Box::new(Episode::new(last_seen, false, self.context.calculator)));
                self.show(time);
            }
            Happening::Start => self.show(time),
            Happening::End => {
                let Some(episode) = watch.episode.take() else { return };
                if let Some(rest) = episode.rest() {
                    let span = (episode.start, rest.since);
                    self.publish(span, Some(Ending::Condition), &episode.cell, Some(&rest.last_before));
                }
                self.context.budget.release(episode.weight());
            }
            Happening::Gap => self.end(last_seen, Ending::Gap),
            Happening::Forgetting => {
                (watch.is_known, watch.outcomes) = (false, Outcomes::default());
                self.end(if rules.start_when_silent.is_some() { time } else { last_seen }, Ending::Forgotten);
            }
            Happening::Progress => {
                let interval = rules.progress.as_ref().map_or(0, |every| every.interval);
                if self.scene.timeline.has_own_time() && (reached - time) / MAX_PROGRESS_BEHIND > interval {
                    watch.episode.iter_mut().for_each(|episode| episode.show_until(reached - interval));
                } else {
                    self.show(time);
                }
            }
            Happening::News => {
                let Some(news) = watch.waiting.pop_front() else { return };
                if watch.waiting.capacity() > 4 * watch.waiting.len() + 4 {
                    watch.waiting.shrink_to(2 * watch.waiting.len());
                }
                self.context.budget.release(news.weight());
                self.take(&News { time, ..news });
            }
        }
    }

    fn break_silence(&mut self, news: &News<'_>) -> bool {
        let was_silent = self.group.state.episode.is_some();
        self.end(news.time, Ending::Condition);
        self.group.state.anchor = Anchor::default();
        self.group.state.last.replace(news.time, &news.about, self.context.budget);
        was_silent
    }

    fn take_sample(&mut self, news: &News<'_>, cue: Cue) -> bool {
        let (Group { tracks, state: watch, .. }, calculator) = (&mut *self.group, self.context.calculator);
        let recalled = tracks.recall(&news.inputs, news.time, calculator);
        let mut booker = Booker::new(watch.episode.as_deref_mut());
        tracks.add(&news.inputs, news.time, 0, self.context, &mut booker);
        let starts = booker.starts;
        let is_at_bound = self.steer(news.time, cue);
        let (watch, budget) = (&mut self.group.state, &mut *self.context.budget);
        watch.last.replace(news.time, &news.about, budget);
        if let Some(episode) = &mut watch.episode {
            let cell = episode.taking_cell();
            calculator.add(cell, recalled.as_deref().unwrap_or(&news.inputs), budget);
            starts.iter().for_each(|(track, way)| calculator.add_rise(cell, (*track, way), 1.0, budget));
            if episode.shown_until().is_none() && self.scene.rules.start_after == 0 {
                self.show(news.time);
            }
        }
        if is_at_bound {
            self.group.tracks.seal();
        }
        is_at_bound
    }

    /// Ends and starts episodes for a sample that has not been counted yet. Returns whether it did anything.
    fn steer(&mut self, time: Timestamp, cue: Cue) -> bool {
        let (Group { tracks, state: watch, .. }, rules) = (&mut *self.group, &self.scene.rules);
        let has_changed = watch.outcomes.learn(cue, watch.episode.is_none());
        let (starts, ends) = watch.outcomes.verdict(rules);
        let follows = watch.episode.as_ref().is_some_and(|episode| episode.shown_until().is_some());
        match watch.episode.as_deref_mut() {
            None if starts => {}
            None => return false,
            Some(_) if has_changed => self.end(time, Ending::Change),
            Some(episode) => match episode.phase {
                Phase::Arming if !starts => self.end(time, Ending::Condition),
                Phase::Open(_) if ends && rules.end_after == 0 => self.end(time, Ending::Condition),
                Phase::Open(_) if ends => {
                    episode.begin_to_end(time, std::mem::take(&mut watch.last), tracks, self.context)
                }
                Phase::Ending(..) if !ends => episode.go_on(self.context),
                _ => return false,
            },
        }
        let watch = &mut self.group.state;
        if starts && watch.episode.is_none() {
            watch.episode = Some(Box::new(Episode::new(time, follows, self.context.calculator)));
            watch.anchor = Anchor::default();
        }
        true
    }

    /// Publishes it as open.
    fn show(&mut self, time: Timestamp) {
        let Some(episode) = &self.group.state.episode else { return };
        let (span, cell) = ((episode.start, time), episode.cell_at(time, &self.group.tracks, self.context));
        self.publish(span, None, &cell, None);
        self.group.state.episode.iter_mut().for_each(|episode| episode.show_until(time));
    }

    fn publish(
        &mut self,
        (start, end): (Timestamp, Timestamp),
        ending: Option<Ending>,
        cell: &Cell,
        last: Option<&Last>,
    ) {
        let watch = &self.group.state;
        let is_cut = matches!(ending, Some(Ending::Forgotten | Ending::Edit));
        let partial = is_cut || self.scene.is_partial(start, end, watch.lag);
        let is_progress = watch.episode.as_ref().is_some_and(|episode| episode.shown_until().is_some());
        let span = Span {
            is_open: ending.is_none(),
            is_progress,
            ending,
            ..Span::new(start - watch.anchor.skipped, end, partial)
        };
        Shaper::new(span, self.context)
            .take(Row::new(&self.group.key, cell, last.unwrap_or(&watch.last)), self.context);
    }
}
