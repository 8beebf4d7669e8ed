//! The store's side of the broker's session: which messages count, and what the broker knows that we have had.

use super::{
    Observer, Store,
    record::Record,
    redelivery::{Mark, Verdict},
};
use crate::model::{
    message::{Input, Message},
    time::Now,
};

/// Where a message from the broker went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// To at least one aggregate.
    Routed,
    /// As well, though it may have been counted already.
    Doubtful,
    Unrouted,
    /// It had been counted already.
    Repeated,
}

impl Store {
    /// A message at QoS 0 or 1, unless it has been counted already.
    pub fn receive(
        &mut self,
        now: Now,
        message: Message<'_>,
        packet_id: Option<u16>,
        has_dup: bool,
        observer: Observer<'_>,
    ) -> Fate {
        let Some(message) = self.admit(message, packet_id) else { return Fate::Unrouted };
        let judged = packet_id.filter(|_| has_dup || self.redeliveries.is_watchful(now.monotonic));
        let judge = |packet_id| self.redeliveries.judge(Mark::of(packet_id, &message), has_dup, now.monotonic);
        let Verdict { is_repeat, is_sure } = judged.map_or(Verdict::NEW, judge);
        // A retained message is no sample.
        let is_doubtful = !is_sure && !message.retained;
        if is_repeat {
            if is_doubtful {
                self.handle(now, Input::Doubt(message.topic.unwrap_or_default()), observer);
            }
            return Fate::Repeated;
        }
        self.apply(
            Record::Input { now, input: Input::Message(Message { is_doubtful, ..message }), packet_id },
            observer,
        );
        if is_doubtful { Fate::Doubtful } else { Fate::Routed }
    }

    /// The same at QoS 2, where the broker will call for [`Store::release`].
    pub fn receive_once(&mut self, now: Now, message: Message<'_>, packet_id: u16, observer: Observer<'_>) -> Fate {
        let Some(message) = self.admit(message, Some(packet_id)) else { return Fate::Unrouted };
        let mark = Mark::of(packet_id, &message);
        if self.redeliveries.is_unreleased(mark) {
            return Fate::Repeated;
        }
        self.apply(Record::Input { now, input: Input::Message(message), packet_id: Some(packet_id) }, observer);
        self.note(Record::Unreleased(mark));
        Fate::Routed
    }

    pub fn release(&mut self, packet_id: u16) {
        self.note(Record::Released(packet_id));
    }

    /// A message from the broker that no aggregate is to see.
    pub fn pass_over(&mut self, packet_id: Option<u16>) {
        self.passed_over += u64::from(packet_id.is_some());
    }

    /// The broker has had all our acknowledgements but the `latest`.
    pub fn confirm(&mut self, latest: u64, now: Now) {
        if let Some((latest, settles)) =
            self.redeliveries.review(latest.saturating_sub(self.passed_over), now.monotonic)
        {
            self.note(Record::Confirmed { latest, settles });
        }
    }

    /// Whether some message has been counted that the broker may take to be undelivered.
    pub fn has_unconfirmed(&self) -> bool {
        self.redeliveries.has_unconfirmed()
    }

    /// The broker has no session for us, so it holds no filter, will repeat nothing, and numbers packets anew. Returns
    /// whether there had been one.
    pub fn begin_session(&mut self) -> bool {
        let had_session = self.redeliveries.has_session();
        self.head.stale_filters.clear();
        self.passed_over = 0;
        self.note(Record::SessionLost);
        had_session
    }

    fn admit<'m>(&mut self, message: Message<'m>, packet_id: Option<u16>) -> Option<Message<'m>> {
        let needed = self.engine.needed_part(message);
        if needed.is_none() {
            self.pass_over(packet_id);
        } else if self.passed_over > 0 {
            let count = std::mem::take(&mut self.passed_over);
            self.note(Record::PassedOver(count));
        }
        needed
    }
}
