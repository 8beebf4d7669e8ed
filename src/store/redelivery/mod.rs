//! Recognises messages that were journalled, but whose acknowledgement never reached the broker.
//!
//! The DUP flag proves nothing: the first copy may not have arrived, and some brokers never set it. A packet id is proof
//! only where the broker numbers in sequence, across connections, and keeps an id when it resends. On any other, there
//! is just the content, which is proof only where devices do not repeat themselves. `docs/how-it-works/guarantees.md` has the rules.

mod marks;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, io};

use serde::{Deserialize, Serialize};

pub use self::marks::Mark;
use self::marks::{Habit, LONGEST, Marks};
use crate::{
    model::time::{MINUTE, Millis, SECOND},
    snapshot::{Loader, Saver},
};

/// What a broker resends with no flag comes first on a connection, and with no longer pause than this.
const RESENDING_PAUSE: Millis = 5 * SECOND;
/// Some resend, with the flag, only when a timer of their own has run out.
const LATEST_RESENDING: Millis = 2 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub is_repeat: bool,
    pub is_sure: bool,
}

impl Verdict {
    pub const NEW: Verdict = Verdict { is_repeat: false, is_sure: true };
    const DOUBTFUL: Verdict = Verdict { is_repeat: false, is_sure: false };

    pub fn repeat(is_sure: bool) -> Self {
        Verdict { is_repeat: true, is_sure }
    }
}

#[derive(Default)]
pub struct Redeliveries {
    marks: Marks,
    standing: Standing,
    resumption: Resumption,
    has_lost_link: bool,
}

/// It is stored as it is here.
#[derive(Default, Serialize, Deserialize)]
struct Standing {
    has_session: bool,
    /// The broker has been seen to flag what it resends.
    #[serde(default)]
    sets_dup: bool,
    /// It has been seen to go on with its numbers on a new connection.
    #[serde(default)]
    numbers_on: bool,
    /// For so many of the latest marks, the broker is not known to have had the acknowledgement.
    unconfirmed: u64,
    /// So many may still come again with the DUP flag.
    unsettled: u64,
    /// Messages at QoS 2 that the broker has yet to release, by packet id.
    unreleased: BTreeMap<u16, Mark>,
}

/// What is known of the present connection.
#[derive(Default)]
struct Resumption {
    /// Whether ids are proof. `None` before its first message.
    goes_by_ids: Option<bool>,
    /// Resending is in order, so no mark before this position comes again by its id.
    reached: u64,
    /// The position of its first mark.
    began: u64,
    /// So many more of its first messages may be resent ones, if they come by `resends_until`.
    resends_left: u64,
    resends_until: Millis,
    settles_at: Millis,
    has_had_dup: bool,
    may_reach_further: bool,
}

impl Redeliveries {
    pub fn has_session(&self) -> bool {
        self.standing.has_session
    }

    pub fn has_unconfirmed(&self) -> bool {
        self.standing.unconfirmed > 0
    }

    pub fn begin_session(&mut self) {
        *self = Redeliveries::default();
        self.standing.has_session = true;
    }

    /// A connection goes on with the session.
    pub fn resume(&mut self, monotonic: Millis) {
        self.resumption = Resumption {
            began: self.marks.end(),
            resends_left: self.standing.unconfirmed,
            resends_until: monotonic + RESENDING_PAUSE,
            settles_at: monotonic + if self.standing.unsettled > 0 { LATEST_RESENDING } else { 0 },
            ..Resumption::default()
        };
    }

    /// A connection has ended, or with `false` a process.
    pub fn break_off(&mut self, has_lost_link: bool) {
        self.has_lost_link = has_lost_link;
    }

    pub fn insert(&mut self, mark: Mark) {
        self.standing.unconfirmed = LONGEST.min(self.standing.unconfirmed + 1);
        self.marks.push(mark, self.standing.unconfirmed);
        self.standing.unsettled = self.marks.len().min(self.standing.unsettled + 1);
    }

    /// Makes way for `count` packet ids that need not be recognised.
    pub fn age(&mut self, count: u64) {
        (0..count.min(LONGEST)).for_each(|_| self.insert(Mark::default()));
    }

    /// The broker has had all acknowledgements but the `latest`. Returns what to give [`Redeliveries::confirm`], if
    /// that would change anything.
    pub fn review(&mut self, latest: u64, monotonic: Millis) -> Option<(u64, bool)> {
        if !std::mem::take(&mut self.resumption.has_had_dup) {
            self.marks.drop_census();
        }
        let settles = monotonic >= self.resumption.settles_at;
        let is_news = latest < if settles { self.standing.unsettled } else { self.standing.unconfirmed };
        (is_news && !self.may_be_resending(monotonic)).then_some((latest, settles))
    }

    pub fn confirm(&mut self, latest: u64, settles: bool) {
        let Standing { unconfirmed, unsettled, .. } = &mut self.standing;
        *unconfirmed = latest.min(*unconfirmed);
        *unsettled = if settles { *unconfirmed } else { *unsettled };
    }

    /// At QoS 2, the id is proof until the broker releases it. The content guards against a release that was lost.
    pub fn is_unreleased(&self, mark: Mark) -> bool {
        self.standing.unreleased.get(&mark.packet_id()) == Some(&mark)
    }

    pub fn await_release(&mut self, mark: Mark) {
        self.standing.unreleased.insert(mark.packet_id(), mark);
    }

    pub fn release(&mut self, packet_id: u16) {
        self.standing.unreleased.remove(&packet_id);
    }

    /// If not, a message without the DUP flag is new.
    pub fn is_watchful(&self, monotonic: Millis) -> bool {
        self.resumption.goes_by_ids.is_none() || self.may_be_resending(monotonic)
    }

    /// For a message at QoS 1.
    pub fn judge(&mut self, mark: Mark, has_dup: bool, monotonic: Millis) -> Verdict {
        let (is_first, is_early) = (self.resumption.goes_by_ids.is_none(), self.may_be_resending(monotonic));
        if is_first {
            self.resumption.goes_by_ids = Some(self.goes_on_in_sequence(mark));
            // So much is unconfirmed that the broker may resend what has been forgotten.
            self.resumption.may_reach_further =
                self.standing.unconfirmed == LONGEST && self.marks.next_packet_id() != Some(mark.packet_id());
        }
        let by_id = (self.resumption.goes_by_ids == Some(true)).then(|| self.by_id(mark, has_dup, is_early)).flatten();
        self.resumption.goes_by_ids = Some(by_id.is_some());
        let mut verdict = by_id.unwrap_or_else(|| self.by_content(mark, has_dup, is_early));
        if is_first && self.marks.next_packet_id().is_some() {
            self.standing.numbers_on = by_id.is_some();
        }
        let own = &mut self.resumption;
        // Ids may have come round, so only a repeat that is known by its content shows where the broker begins.
        own.may_reach_further &= has_dup && !(verdict.is_repeat && self.marks.habit(mark) == Habit::Varying);
        verdict.is_sure &= !own.may_reach_further;
        own.has_had_dup |= has_dup;
        self.standing.sets_dup |= has_dup;
        own.resends_left = if verdict == Verdict::NEW { 0 } else { own.resends_left.saturating_sub(1) };
        own.resends_until = monotonic + RESENDING_PAUSE;
        verdict.is_sure &= verdict.is_repeat || !(is_first && self.has_gone_back(mark));
        verdict
    }

    fn may_be_resending(&self, monotonic: Millis) -> bool {
        self.resumption.resends_left > 0 && monotonic < self.resumption.resends_until
    }

    fn is_among(&self, latest: u64, position: u64) -> bool {
        position + latest >= self.marks.end()
    }

    /// For a connection's first message.
    fn goes_on_in_sequence(&mut self, mark: Mark) -> bool {
        let Some(next) = self.marks.next_packet_id() else { return true };
        let follows_on = mark.packet_id() == next || self.marks.with_id_of(mark).is_some();
        follows_on && self.may_be_in_sequence(mark)
    }

    /// 1 is also where a broker begins that numbers anew, or that reuses the lowest id.
    fn may_be_in_sequence(&mut self, first: Mark) -> bool {
        let is_due = self.marks.next_packet_id() == Some(1)
            || self.marks.with_id_of(first).is_some_and(|(at, _)| self.is_among(self.standing.unconfirmed, at));
        (first.packet_id() != 1 || self.standing.numbers_on && is_due)
            && !self.marks.has_reused_ids()
            && !self.marks.has_leaps()
    }

    /// A broker that was killed goes back to its last save, and has lost or will repeat what came after it.
    fn has_gone_back(&mut self, mark: Mark) -> bool {
        let may_have = self.has_lost_link || self.standing.unsettled > 0;
        may_have && self.may_be_in_sequence(mark) && self.marks.with_id_of(mark).is_some()
    }

    /// `None` if this message shows that ids are no proof after all.
    fn by_id(&mut self, mark: Mark, has_dup: bool, is_early: bool) -> Option<Verdict> {
        let Some((position, is_same)) = self.marks.with_id_of(mark) else {
            self.resumption.reached = self.resumption.reached.max(self.resumption.began);
            return Some(Verdict::NEW);
        };
        if !is_same || position < self.resumption.reached || self.marks.has_reused_ids() {
            return None;
        }
        self.resumption.reached = (position + 1).min(self.resumption.began);
        let (is_owed, is_varying) =
            (self.is_among(self.standing.unconfirmed, position), self.marks.habit(mark) == Habit::Varying);
        if is_varying && !is_owed {
            // The broker resends more than it should have to, so more may follow.
            self.resumption.resends_left = self.marks.end() - position;
        }
        (is_varying || has_dup || is_owed && is_early).then_some(Verdict::repeat(is_varying || has_dup && is_owed))
    }

    fn by_content(&mut self, mark: Mark, has_dup: bool, is_early: bool) -> Verdict {
        let suspects = match (has_dup, is_early) {
            (true, _) => self.standing.unsettled,
            (false, true) if !self.standing.sets_dup => self.standing.unconfirmed,
            (false, _) => return Verdict::NEW,
        };
        let twin =
            self.marks.with_id_of(mark).filter(|&(position, is_same)| is_same && self.is_among(suspects, position));
        // Only a new connection gives a message another id.
        let may_be_renumbered = suspects > self.marks.end() - self.resumption.began;
        let has_equal = self.marks.with_content_of(mark).is_some_and(|position| self.is_among(suspects, position));
        if twin.is_none() && !(may_be_renumbered && has_equal) {
            return Verdict::NEW;
        }
        let has_its_id = twin.is_some() && !self.marks.has_reused_ids();
        match self.marks.habit(mark) {
            Habit::Varying => Verdict::repeat(true),
            Habit::Unknown if has_its_id => Verdict::repeat(false),
            Habit::Unknown | Habit::Repeating => Verdict::DOUBTFUL,
        }
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&self.marks)?;
        saver.put(&self.standing)
    }

    /// Before format 9 there were just the marks.
    pub fn load(loader: &mut dyn Loader, has_standing: bool) -> io::Result<Self> {
        let marks: Marks = loader.take()?;
        let (unconfirmed, unsettled) = (marks.end(), marks.end());
        let assumed = Standing { has_session: true, unconfirmed, unsettled, ..Standing::default() };
        Ok(Redeliveries {
            marks,
            standing: if has_standing { loader.take()? } else { assumed },
            ..Redeliveries::default()
        })
    }
}
