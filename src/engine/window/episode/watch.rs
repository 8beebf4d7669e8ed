//! What is known of one group, and what is next to happen to it.

use std::{collections::VecDeque, io};

use super::{
    news::News,
    scene::Scene,
    tally::{Episode, Phase},
};
use crate::{
    engine::{calculator::Carry, group::Last, window::interface::Cue},
    model::time::{EARLIEST_TRUE_TIME, Millis, Timestamp},
    plan,
    snapshot::{self, Loader, Saver, Stored, stored_as},
};

#[derive(Default)]
pub struct Watch {
    /// False before its first sample has had its turn, and once it is forgotten.
    pub is_known: bool,
    pub outcomes: Outcomes,
    pub episode: Option<Box<Episode>>,
    pub anchor: Anchor,
    pub last: Last,
    /// Nothing can happen to it before this any more.
    pub decided: Timestamp,
    /// How far its samples' times are behind the aggregate's clock, where that is more than `grace`.
    pub lag: Millis,
    /// In order of time.
    pub waiting: VecDeque<News<'static>>,
    /// Its entry among the timers.
    pub wake: Option<Timestamp>,
}

/// What the settings gave for the last message that had their paths.
#[derive(Clone, Copy, Default)]
pub struct Outcomes {
    pub starts: bool,
    pub ends: bool,
    pub label: u64,
    /// An edit has named another path, whose first value is no change.
    pub lacks_label: bool,
}

/// Keeps the `start` of an episode, or of a silence, at its true time when the gateway's clock is put right.
#[derive(Clone, Copy, Default)]
pub struct Anchor {
    /// How far the clock has been set back since. `None` if it has only run, in one process: then the start was as
    /// wrong as the clock.
    set_back: Option<Millis>,
    /// What steps forward have added to its length.
    pub skipped: Millis,
}

stored_as!(Outcomes => struct snapshot::Steering { starts, ends, label, lacks_label });
stored_as!(Anchor => struct snapshot::Anchor { set_back, skipped });

/// At one time, they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Happening {
    Silence,
    Start,
    End,
    Gap,
    Forgetting,
    Progress,
    News,
}

impl Outcomes {
    /// Returns whether the label has changed.
    pub fn learn(&mut self, cue: Cue, is_idle: bool) -> bool {
        self.starts = cue.starts.unwrap_or(self.starts);
        // Where one message starts and another ends, the last end must not stand in the way of the next start.
        self.ends = cue.ends.unwrap_or(self.ends && !(is_idle && cue.starts == Some(true)));
        let Some(label) = cue.label else { return false };
        let was_unknown = std::mem::take(&mut self.lacks_label);
        std::mem::replace(&mut self.label, label) != label && !was_unknown
    }

    /// Whether an episode is to start, and whether one is to end.
    pub fn verdict(&self, rules: &plan::Episodes) -> (bool, bool) {
        let starts = self.starts || rules.start_when.is_none();
        let ends = if rules.end_when.is_some() { self.ends } else { !starts };
        (starts && !ends, ends)
    }
}

impl Anchor {
    pub fn outlive_process(&mut self) {
        self.set_back.get_or_insert(0);
    }

    fn step(&mut self, step: Millis, start: Timestamp) {
        match &mut self.set_back {
            set_back if step < 0 => *set_back.get_or_insert(0) -= step,
            Some(set_back) if start - self.skipped + *set_back >= EARLIEST_TRUE_TIME => {
                self.skipped += (step - *set_back).max(0);
                *set_back = (*set_back - step).max(0);
            }
            _ => {}
        }
    }
}

impl Watch {
    /// In the group's own time. Its last sample was at `last_seen`.
    pub fn next(&self, last_seen: Timestamp, scene: &Scene) -> Option<(Timestamp, Happening)> {
        let (rules, episode) = (&scene.rules, self.episode.as_deref());
        let silent_for = |length: Option<Millis>| {
            Some(scene.hearing.after(last_seen + self.lag, length.filter(|_| self.is_known)?)? - self.lag)
        };
        let of_phase = match episode.map(|episode| (episode.start, &episode.phase)) {
            None => (silent_for(rules.start_when_silent), Happening::Silence),
            Some((start, Phase::Arming)) => (Some(start + rules.start_after), Happening::Start),
            Some((_, Phase::Ending(_, rest))) => (Some(rest.since + rules.end_after), Happening::End),
            Some((_, Phase::Open(_))) => (None, Happening::End),
        };
        let progress = rules.progress.as_ref().zip(episode.and_then(Episode::shown_until)).map(|(every, shown)| {
            every.end_after(scene.quiet_until.map_or(shown, |until| until.max(shown)).max(self.decided - 1))
        });
        let all = [
            of_phase,
            (silent_for(rules.max_gap.filter(|_| episode.is_some())), Happening::Gap),
            (silent_for(scene.forget_after), Happening::Forgetting),
            (progress, Happening::Progress),
            (self.waiting.front().map(|news| news.time), Happening::News),
        ];
        let (time, happening) = all.into_iter().filter_map(|(time, happening)| Some((time?, happening))).min()?;
        // An edit may have shortened a wait that is over by now.
        Some((time.max(self.decided), happening))
    }

    /// The clock has stepped, and nothing waits.
    pub fn shift(&mut self, step: Millis, last_seen: Timestamp) {
        self.anchor.step(step, self.episode.as_ref().map_or(last_seen, |episode| episode.start));
        self.episode.iter_mut().for_each(|episode| episode.shift(step));
        self.decided += step;
    }

    pub fn weight(&self) -> u64 {
        let waiting: u64 = self.waiting.iter().map(News::weight).sum();
        self.last.weight() + self.episode.as_deref().map_or(0, Episode::weight) + waiting
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put_compact(&snapshot::Watch {
            is_known: self.is_known,
            outcomes: self.outcomes.store(),
            episode: self.episode.as_deref().map(Episode::store),
            anchor: self.anchor.store(),
            last: self.last.store(),
            decided: self.decided,
            lag: self.lag,
            waiting: self.waiting.len() as u64,
        })?;
        self.waiting.iter().try_for_each(|news| saver.put_compact(&news.store()))
    }

    pub fn load(loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<Self> {
        let snapshot::Watch { is_known, outcomes, episode, anchor, last, decided, lag, waiting } = loader.take()?;
        Ok(Watch {
            is_known,
            outcomes: Outcomes::restore(outcomes)?,
            episode: episode.map(|episode| Episode::restore(episode, carry).map(Box::new)).transpose()?,
            anchor: Anchor::restore(anchor)?,
            last: Last::restore(last)?,
            decided,
            lag,
            waiting: (0..waiting).map(|_| News::restore(loader.take()?, carry)).collect::<io::Result<_>>()?,
            wake: None,
        })
    }
}
