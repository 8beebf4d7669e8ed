//! Now and then sends one result of a topic that the broker has refused, to see whether it still does.

use crate::{
    model::time::{Millis, Now, SECOND},
    store::Queue,
};

const FIRST_PAUSE: Millis = SECOND;
/// So many topics are tried in one round, where a refusal does not cost the connection.
const TOPICS_IN_A_ROUND: usize = 10;
/// How far back to look for a smaller result on the same topic.
const WITNESS_REACH: u64 = 10_000;

pub struct Trial {
    pub sequence: u64,
    pub topic: String,
    pub step: Step,
    pub is_sent: bool,
}

/// A broker that gives no reason may object to the topic, or just to one result's size.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Oldest,
    /// A smaller result on the topic, out of its turn.
    Witness,
    /// The oldest again, after the witness was taken.
    LastChance,
}

#[derive(Default)]
pub struct Trials {
    pub current: Option<Trial>,
    /// The topics that are still to be tried in this round, the next one last.
    round: Vec<String>,
    /// Each round begins with the topic that has waited longest, and goes on in order of name after this one.
    last_tried: String,
    /// In this round.
    tried: usize,
    due: Option<Millis>,
    pause: Millis,
    pub largest_taken: usize,
}

impl Trials {
    /// When the next round is.
    pub fn due(&self) -> Option<Millis> {
        self.due
    }

    /// Makes `current` the trial that is due, if one is.
    pub fn prepare(&mut self, queue: &mut Queue<'_>, longest_pause: Millis, now: Now) {
        if !queue.has_held() {
            return self.hurry();
        }
        if self.current.is_some() || queue.is_sweeping() {
            return;
        }
        if self.due.take_if(|due| *due <= now.monotonic).is_some() {
            self.begin_round(queue);
        }
        while let Some(topic) = self.round.pop() {
            self.tried += 1;
            if self.tried > 1 {
                self.last_tried.clone_from(&topic);
            }
            if let Some(sequence) = queue.first_held(&topic) {
                self.current = Some(Trial { sequence, topic, step: Step::Oldest, is_sent: false });
                return;
            }
        }
        if self.due.is_none() {
            self.pause = (2 * self.pause).clamp(FIRST_PAUSE, longest_pause);
            self.due = Some(now.monotonic + self.pause);
        }
    }

    /// As after a reload, which may have come with the mending.
    pub fn hurry(&mut self) {
        (self.current, self.due, self.pause) = (None, None, 0);
        self.round.clear();
    }

    /// A refusal has cost the connection, so a round has room for just one topic beside the oldest.
    pub fn cut_round_short(&mut self) {
        self.round.drain(..self.round.len().saturating_sub(usize::from(self.tried == 1)));
    }

    /// The oldest result has been refused with no reason. If it is larger than any that was taken, a smaller one follows.
    pub fn seek_witness(&mut self, trial: Trial, queue: &mut Queue<'_>, now: Now) {
        let bytes = queue.result(trial.sequence, now).map_or(0, |it| it.result.payload.len());
        let witness =
            (bytes > self.largest_taken).then(|| queue.small_held(&trial.topic, bytes - bytes / 10 - 1, WITNESS_REACH));
        self.current =
            witness.flatten().map(|sequence| Trial { sequence, step: Step::Witness, is_sent: false, ..trial });
    }

    fn begin_round(&mut self, queue: &Queue<'_>) {
        let topics = queue.held_topics();
        let oldest = topics.clone().min_by_key(|&(_, from)| from).map(|(topic, _)| topic);
        let others = topics.map(|(topic, _)| topic).filter(|&topic| Some(topic) != oldest);
        let (before, after): (Vec<_>, Vec<_>) = others.partition(|&topic| topic <= self.last_tried.as_str());
        self.round = oldest.into_iter().chain(after).chain(before).take(TOPICS_IN_A_ROUND).map(String::from).collect();
        self.round.reverse();
        self.tried = 0;
    }
}
