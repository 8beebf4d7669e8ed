//! How long to leave a busy connection unread. At sensor rates the cost is in waking up, so one read of twenty
//! messages costs a fraction of twenty reads of one.
//!
//! A broker stops sending when its window of unacknowledged messages is full, and need not say how large that is. The
//! most messages that have come in one read show how large it is at least. A read that brings just so many again may
//! have found it full, so the next pauses aim to stay below that.
//!
//! Under Nagle's algorithm a broker on another machine sends nothing until it hears from us. A message may then wait
//! two pauses, and two batches share the window, so pauses are halved. Those could never show that the window holds
//! two, so now and then one is whole: a probe. As long as each brings more than any read before, the next follows.
//!
//! A broker on this machine hears from us at once, and what it held back is part of the same read. Now and then it comes
//! just too late, so a read that brings much less than expected shortens the next pause.
//!
//! Where messages may wait for longer, so may a pause. Behind a full window, a surge would then overflow the broker's
//! queue. So a long pause goes in steps, and takes the next only if what has gathered shows that the window has room.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

/// Without patience, a pause is one step.
pub const LONGEST_STEP: Duration = Duration::from_millis(20);
/// A pause of this length leaves the caches cold.
const COOLING_PAUSE: Duration = Duration::from_millis(4);
/// With more messages than this, a read is worth the warming up.
const SMALL_BATCH: u32 = 64;
/// Rates are measured over this long, or this many messages if they come sooner.
const MEASURING: Duration = Duration::from_millis(20);
const MEASURED_MESSAGES: u32 = 40;
/// In messages. More than this in full reads is a surge, and no backlog of a read that was late.
const LONGEST_BACKLOG: u32 = 200;
/// How much of the window, or of the buffer, a pause is meant to fill.
const SHARE: f64 = 0.75;
/// A pause is one more wake-up, so it must save some.
const FEWEST_MESSAGES: f64 = 2.0;
/// Nagle's algorithm gathers for one round trip anyway.
const FEWEST_ROUND_TRIPS: f64 = 1.5;
/// A read that was full divides the pause by this, so that all further pauses of a surge add up to little.
const BACK_OFF: u32 = 8;
/// A pause under this only shrinks by a share. Such a rate is about the broker's own limit, where a full read is no sign
/// of a surge, and reading at once would bring the messages one by one, no sooner and at twice the cost.
const SHORT_PAUSE: Duration = Duration::from_millis(1);
const SHORT_BACK_OFF: f64 = 0.85;
/// A sleep lasts about this much longer than asked: the kernel's 50 µs of timer slack, and the waking.
const OVERSLEEP: Duration = Duration::from_micros(70);
/// After a read that may have shown the window's size, pauses keep within that for this long.
const CAUTION: Duration = Duration::from_secs(2);
const CAUTIOUS_SHARE: f64 = 0.9;
/// Two batches vary by more than one does.
const REMOTE_SHARE: f64 = 0.8;
/// A read may fall short by this share of a pause by chance. Such a wait is still within 25 ms.
const CHANCE_SHORTFALL: f64 = 0.15;

/// What one read brought.
#[derive(Clone, Copy, Default)]
pub struct Batch {
    pub messages: u32,
    /// Those at QoS 1, which take a place in the window.
    pub to_acknowledge: u32,
    pub bytes: u32,
    /// There may have been more.
    pub was_cut_short: bool,
}

pub struct Cadence {
    /// For how long messages may wait, if that is over [`LONGEST_STEP`].
    pub patience: Duration,
    /// The most bytes that have been seen to wait. The window holds so many at least.
    most_unread: u64,
    /// It changes whenever a pause is ended early. Steps at the same moments would each time find just `most_unread`.
    has_short_first_step: bool,
    /// The window is no larger than this.
    largest_window: u32,
    buffer_bytes: u32,
    /// `None` for a broker on this machine.
    round_trip: Option<Duration>,
    largest_batch: u32,
    previous_batch: u32,
    measured: Batch,
    measuring_since: Instant,
    cautious_until: Instant,
    /// From one read to the next.
    interval: Duration,
    last_read: Instant,
    /// From one message to the next.
    spacing: Duration,
    /// The next pause is shorter by this: how long what the last read lacked may have waited already.
    overdue: Duration,
    /// Since the last read, or as good as: what that read left behind is not to wait again.
    has_paused: bool,
    is_probing: bool,
    /// From afar, a longer pause may hold messages back for longer, so the next read says nothing of their rate.
    is_settling: bool,
    /// Each read since a long pause has been full. With the first that leaves room, they show the rate together.
    is_catching_up: bool,
}

impl Cadence {
    pub fn new(largest_window: u32, buffer_bytes: u32, round_trip: Option<Duration>, now: Instant) -> Self {
        Cadence {
            patience: Duration::ZERO,
            most_unread: 0,
            has_short_first_step: false,
            largest_window,
            buffer_bytes,
            round_trip,
            largest_batch: 0,
            previous_batch: 0,
            measured: Batch::default(),
            measuring_since: now,
            cautious_until: now,
            interval: Duration::ZERO,
            last_read: now,
            spacing: Duration::ZERO,
            overdue: Duration::ZERO,
            has_paused: false,
            is_probing: false,
            is_settling: false,
            is_catching_up: false,
        }
    }

    pub fn has_read(&mut self, batch: Batch, at: Instant) {
        let overdue = self.shortfall(batch, at);
        // Only the next read tells whether the rate has fallen.
        let is_in_doubt = std::mem::replace(&mut self.overdue, overdue).is_zero() && !overdue.is_zero();
        let known_window = self.largest_batch.clamp(1, self.largest_window);
        let previous = std::mem::replace(&mut self.previous_batch, batch.to_acknowledge);
        let in_window = batch.to_acknowledge + self.round_trip.map_or(0, |_| previous);
        let was_probe = std::mem::take(&mut self.is_probing);
        let may_have_held_up = std::mem::take(&mut self.has_paused) && in_window >= known_window || was_probe;
        if (was_probe || self.round_trip.is_none() && may_have_held_up) && batch.to_acknowledge <= self.largest_batch {
            self.cautious_until = at + CAUTION;
        }
        self.largest_batch = self.largest_batch.max(batch.to_acknowledge);
        let waited = at - std::mem::replace(&mut self.last_read, at);
        self.measured.messages += batch.messages;
        self.measured.to_acknowledge += batch.to_acknowledge;
        self.measured.bytes += batch.bytes;
        let (elapsed, before) = (at - self.measuring_since, self.interval);
        let is_measured = elapsed >= MEASURING || self.measured.messages >= MEASURED_MESSAGES;
        self.is_catching_up |= may_have_held_up && before >= COOLING_PAUSE && self.round_trip.is_none();
        self.is_catching_up &= in_window >= known_window && self.measured.messages < LONGEST_BACKLOG;
        if may_have_held_up || batch.was_cut_short {
            let is_short = before < SHORT_PAUSE && !batch.was_cut_short;
            self.interval = if is_short { before.mul_f64(SHORT_BACK_OFF) } else { before.min(waited) / BACK_OFF };
            self.has_paused = batch.was_cut_short;
        } else if is_measured && !is_in_doubt && !self.is_settling && !self.is_catching_up {
            self.choose_interval(known_window, at < self.cautious_until, elapsed);
        } else if !self.is_settling {
            return;
        }
        self.is_settling = self.round_trip.is_some() && self.interval.mul_f64(REMOTE_SHARE) > before;
        if !self.is_catching_up {
            (self.measured, self.measuring_since) = (Batch::default(), at);
        }
    }

    /// When to read next, if not at once. There is at most one pause after each read.
    pub fn take_pause(&mut self, now: Instant) -> Option<Instant> {
        let end = self.last_read + self.pause();
        let is_due = !self.has_paused && end > now;
        self.has_paused |= is_due;
        is_due.then_some(end)
    }

    /// Whether the next read will be a small one with cold caches, and come no later than `end`.
    pub fn wakes_cold_by(&self, end: Instant) -> bool {
        let pause = self.pause();
        !self.has_paused
            && (COOLING_PAUSE..self.spacing * SMALL_BATCH).contains(&pause)
            && self.last_read + pause <= end
    }

    /// Of a pause that is to last for `length`.
    pub fn first_step(&self, length: Duration) -> Duration {
        if length > LONGEST_STEP && self.has_short_first_step { LONGEST_STEP / 2 } else { length.min(LONGEST_STEP) }
    }

    /// Whether a pause may go on, given the bytes that waited before its last step and after it.
    pub fn allows_step(&mut self, before: u64, unread: u64) -> bool {
        self.most_unread = self.most_unread.max(unread);
        let has_room = before < unread && unread < self.most_unread.min(u64::from(self.buffer_bytes) / 2);
        self.has_short_first_step ^= !has_room;
        has_room
    }

    fn pause(&self) -> Duration {
        self.interval.min(self.patience.max(LONGEST_STEP)).saturating_sub(self.overdue)
    }

    /// The part of the last pause that the messages of `batch` do not account for.
    fn shortfall(&self, batch: Batch, at: Instant) -> Duration {
        if !self.has_paused || self.round_trip.is_some() || self.interval < SHORT_PAUSE {
            return Duration::ZERO;
        }
        let lacking = self.interval.min(at - self.last_read).saturating_sub(self.spacing * batch.messages);
        if lacking > self.interval.mul_f64(CHANCE_SHORTFALL) { lacking } else { Duration::ZERO }
    }

    /// By the rates that were measured over `elapsed`.
    fn choose_interval(&mut self, known_window: u32, is_cautious: bool, elapsed: Duration) {
        self.spacing = elapsed / self.measured.messages.max(1);
        let shortest = self.round_trip.unwrap_or_default().mul_f64(FEWEST_ROUND_TRIPS);
        let worthwhile = |time: Duration| {
            let gathered = f64::from(self.measured.messages) * time.div_duration_f64(elapsed);
            if gathered >= FEWEST_MESSAGES && time >= shortest { time } else { Duration::ZERO }
        };
        let wanted = self.time_to_gather(self.places_to_fill(), elapsed);
        let share = self.round_trip.map_or(CAUTIOUS_SHARE, |_| REMOTE_SHARE);
        let safe = self.time_to_gather(share * f64::from(known_window), elapsed).min(wanted);
        self.interval = match self.round_trip {
            None => worthwhile(if is_cautious { safe } else { wanted }),
            Some(_) if is_cautious || worthwhile(wanted / 2).mul_f64(SHARE) <= worthwhile(safe / 2) => {
                worthwhile(safe / 2)
            }
            // A probe has no pause before it, or a message could wait for both.
            Some(_) if !self.interval.is_zero() => Duration::ZERO,
            Some(_) => {
                self.is_probing = true;
                wanted
            }
        };
    }

    fn places_to_fill(&self) -> f64 {
        let window = f64::from(self.largest_window);
        // A short pause varies too much to aim closely.
        let varies = self.round_trip.is_some() || self.spacing.mul_f64(window) < LONGEST_STEP / 2;
        if varies { SHARE * window } else { window - 1.0 }
    }

    fn time_to_gather(&self, places: f64, elapsed: Duration) -> Duration {
        let Batch { to_acknowledge, bytes, .. } = self.measured;
        // An empty measurement gives infinity or NaN, and `min` passes over both.
        let room = (places / f64::from(to_acknowledge)).min(SHARE * f64::from(self.buffer_bytes) / f64::from(bytes));
        let seconds = (elapsed.as_secs_f64() * room).min(self.longest_interval().as_secs_f64());
        Duration::from_secs_f64(seconds).saturating_sub(OVERSLEEP)
    }

    fn longest_interval(&self) -> Duration {
        // A kill loses what waits at QoS 0.
        let is_safe = self.measured.to_acknowledge == self.measured.messages;
        let fills_steps = self.spacing.mul_f64(FEWEST_MESSAGES) <= LONGEST_STEP;
        if is_safe && fills_steps { self.patience.max(LONGEST_STEP) } else { LONGEST_STEP }
    }
}
