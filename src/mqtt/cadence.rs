//! How long to leave a busy connection unread. At sensor rates the cost is in waking up, so one read of twenty
//! messages costs a fraction of twenty reads of one.
//!
//! A broker stops sending when its window of unacknowledged messages is full, and need not say how large that is. The
//! most messages that have come in one read show how large it is at least. A read that brings just so many again may
//! have found it full, so the next pauses aim to stay below that.
//!
//! Under Nagle's algorithm a broker on another machine sends nothing until it hears from us. A message may then wait
//! two pauses, and two batches share the window, so pauses are halved. Those could never show that the window holds
//! two, so now and then one is whole: a probe.
//!
//! A broker on this machine hears from us at once, and what it held back is part of the same read. Now and then it comes
//! just too late, so a read that brings much less than expected shortens the next pause.

use std::time::{Duration, Instant};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Rates are measured over this long, or this many messages if they come sooner.
const MEASURING: Duration = Duration::from_millis(20);
const MEASURED_MESSAGES: u32 = 40;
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
/// A read may fall short by this share of a pause by chance. Such a wait is still within 25 ms, and within the window.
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
}

impl Cadence {
    pub fn new(largest_window: u32, buffer_bytes: u32, round_trip: Option<Duration>, now: Instant) -> Self {
        Cadence {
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
        if was_probe || self.round_trip.is_none() && may_have_held_up && batch.to_acknowledge <= self.largest_batch {
            self.cautious_until = at + CAUTION;
        }
        self.largest_batch = self.largest_batch.max(batch.to_acknowledge);
        self.last_read = at;
        self.measured.messages += batch.messages;
        self.measured.to_acknowledge += batch.to_acknowledge;
        self.measured.bytes += batch.bytes;
        let (elapsed, before) = (at - self.measuring_since, self.interval);
        if may_have_held_up || batch.was_cut_short {
            let is_short = self.interval < SHORT_PAUSE && !batch.was_cut_short;
            self.interval = if is_short { self.interval.mul_f64(SHORT_BACK_OFF) } else { self.interval / BACK_OFF };
            self.has_paused = batch.was_cut_short;
        } else if !is_in_doubt && (elapsed >= MEASURING || self.measured.messages >= MEASURED_MESSAGES) {
            self.choose_interval(known_window, at < self.cautious_until, elapsed);
        } else {
            return;
        }
        // From afar, a longer pause holds messages back for longer, which is no fall in their rate.
        let held_back = self.round_trip.map_or(Duration::ZERO, |_| self.interval.saturating_sub(before));
        (self.measured, self.measuring_since) = (Batch::default(), at + held_back);
    }

    /// When to read next, if not at once. There is at most one pause after each read.
    pub fn take_pause(&mut self, now: Instant) -> Option<Instant> {
        let end = self.last_read + self.interval.saturating_sub(self.overdue);
        let is_due = !self.has_paused && end > now;
        self.has_paused |= is_due;
        is_due.then_some(end)
    }

    /// The part of the last pause that the messages of `batch` do not account for.
    fn shortfall(&self, batch: Batch, at: Instant) -> Duration {
        if !self.has_paused || self.round_trip.is_some() || self.interval < SHORT_PAUSE {
            return Duration::ZERO;
        }
        let accounted_for = self.spacing * batch.messages + self.interval.mul_f64(CHANCE_SHORTFALL);
        self.interval.min(at - self.last_read).saturating_sub(accounted_for)
    }

    /// By the rates that were measured over `elapsed`.
    fn choose_interval(&mut self, known_window: u32, is_cautious: bool, elapsed: Duration) {
        self.spacing = elapsed / self.measured.messages.max(1);
        let shortest = self.round_trip.unwrap_or_default().mul_f64(FEWEST_ROUND_TRIPS);
        let worthwhile = |time: Duration| {
            let gathered = f64::from(self.measured.messages) * time.div_duration_f64(elapsed);
            if gathered >= FEWEST_MESSAGES && time >= shortest { time } else { Duration::ZERO }
        };
        let wanted = self.time_to_gather(SHARE * f64::from(self.largest_window), elapsed);
        let share = self.round_trip.map_or(CAUTIOUS_SHARE, |_| REMOTE_SHARE);
        let safe = self.time_to_gather(share * f64::from(known_window), elapsed).min(wanted);
        self.interval = match self.round_trip {
            None => worthwhile(if is_cautious { safe } else { wanted }),
            Some(_) if is_cautious || worthwhile(wanted / 2) <= safe / 2 => worthwhile(safe / 2),
            // A probe has no pause before it, or a message could wait for both.
            Some(_) if !self.interval.is_zero() => Duration::ZERO,
            Some(_) => {
                self.is_probing = true;
                wanted
            }
        };
    }

    fn time_to_gather(&self, places: f64, elapsed: Duration) -> Duration {
        let Batch { to_acknowledge, bytes, .. } = self.measured;
        // An empty measurement gives infinity or NaN, and `min` passes over both.
        let room = (places / f64::from(to_acknowledge)).min(SHARE * f64::from(self.buffer_bytes) / f64::from(bytes));
        let seconds = (elapsed.as_secs_f64() * room).min(LONGEST_PAUSE.as_secs_f64());
        Duration::from_secs_f64(seconds).saturating_sub(OVERSLEEP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICROS_PER_MESSAGE: u64 = 2;
    const MICROS_OVERSLEPT: u64 = 65;

    struct Run {
        reads: usize,
        longest_delay: Duration,
        /// Reads after a pause that found the window full and more behind it.
        starved: usize,
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Broker {
        Local,
        /// Now and then, all but the first message of a pause miss the read.
        LocalWithLapses,
        Remote,
        RemoteWithNagle,
    }

    /// A broker with a `window`, of which the client knows only that it is at most `largest_window`.
    fn run(window: usize, largest_window: u32, broker: Broker, arrival_micros: impl IntoIterator<Item = u64>) -> Run {
        let start = Instant::now();
        let arrivals: Vec<_> = arrival_micros.into_iter().map(|micros| start + Duration::from_micros(micros)).collect();
        let is_remote = matches!(broker, Broker::Remote | Broker::RemoteWithNagle);
        let (mut cadence, mut now, mut unread) =
            (Cadence::new(largest_window, 65_536, is_remote.then_some(Duration::ZERO), start), start, &arrivals[..]);
        let mut run = Run { reads: 0, longest_delay: Duration::ZERO, starved: 0 };
        let mut previous = 0;
        while let Some(&oldest) = unread.first() {
            let answered_at = now;
            let pause = cadence.take_pause(now);
            now = pause.map_or(now, |end| end + Duration::from_micros(MICROS_OVERSLEPT)).max(oldest);
            let waiting = unread.partition_point(|arrival| *arrival <= now);
            let mut count = waiting.min(window).min(500);
            if broker == Broker::RemoteWithNagle && pause.is_some() {
                // Nagle's algorithm has let out only what was ready when we last answered.
                count =
                    unread.partition_point(|arrival| *arrival <= answered_at).min(window - previous).clamp(1, count);
            }
            if broker == Broker::LocalWithLapses && pause.is_some() && run.reads % 47 == 46 {
                count = 1;
            }
            previous = count;
            let messages = count as u32;
            let batch =
                Batch { messages, to_acknowledge: messages, bytes: messages * 130, was_cut_short: count == 500 };
            cadence.has_read(batch, now);
            run.reads += 1;
            run.starved += usize::from(pause.is_some() && waiting > window);
            run.longest_delay = run.longest_delay.max(now - oldest);
            now += Duration::from_micros(10 + count as u64 * MICROS_PER_MESSAGE);
            unread = &unread[count..];
        }
        run
    }

    fn evenly(per_second: u64, seconds: std::ops::Range<u64>) -> impl Iterator<Item = u64> {
        (seconds.start * per_second..seconds.end * per_second).map(move |index| index * 1_000_000 / per_second)
    }

    #[test]
    fn a_steady_stream_is_read_in_batches_that_fit_the_window() {
        let streams = [(8192, 1000, 15), (20, 1000, 10), (20, 10_000, 10), (20, 90_000, 10), (8192, 50_000, 100)];
        for (window, rate, least_batch) in streams {
            let run = run(window, window as u32, Broker::Local, evenly(rate, 0..10));
            assert!(run.reads as u64 * least_batch <= rate * 10, "{window}, {rate}: {} reads", run.reads);
            assert!(run.longest_delay <= LONGEST_PAUSE && run.starved == 0, "{window}, {rate}");
        }
    }

    #[test]
    fn messages_that_miss_a_read_do_not_wait_for_a_second_whole_pause() {
        let rates = [200, 500, 800, 1000, 3000, 10_000];
        for (window, rate) in [20, 8192].into_iter().flat_map(|window| rates.map(|rate| (window, rate))) {
            let run = run(window, window as u32, Broker::LocalWithLapses, evenly(rate, 0..10));
            assert!(run.longest_delay <= Duration::from_millis(25), "{window}, {rate}: {:?}", run.longest_delay);
            assert_eq!(run.starved, 0, "{window}, {rate}");
        }
    }

    #[test]
    fn a_remote_broker_is_read_in_batches_of_half_the_size() {
        for broker in [Broker::Remote, Broker::RemoteWithNagle] {
            for (window, least_batch) in [(8192, 6), (20, 4)] {
                let mut random = fastrand::Rng::with_seed(1);
                let arrivals = evenly(1000, 0..10).map(|micros| micros + random.u64(..900));
                let reads = run(window, window as u32, broker, arrivals).reads;
                assert!(reads * least_batch <= 10_000, "{broker:?}, {window}: {reads} reads");
            }
        }
    }

    #[test]
    fn a_pause_is_made_only_if_it_is_well_over_a_round_trip() {
        for (round_trip, is_paused) in [(4, true), (7, false)] {
            let start = Instant::now();
            let mut cadence = Cadence::new(8192, 65_536, Some(Duration::from_millis(round_trip)), start);
            let at = start + Duration::from_millis(100);
            cadence.has_read(Batch { messages: 100, to_acknowledge: 100, bytes: 13_000, was_cut_short: false }, at);
            assert_eq!(cadence.take_pause(at).is_some(), is_paused, "{round_trip} ms");
        }
    }

    #[test]
    fn a_fast_and_uneven_stream_is_still_read_in_batches() {
        let mut random = fastrand::Rng::with_seed(1);
        let arrivals = (0..100_000).scan(0, |micros, _| {
            *micros += random.u64(..=100) * random.u64(..=2);
            Some(*micros)
        });
        let run = run(20, 20, Broker::Local, arrivals);
        assert!(run.reads <= 100_000 / 10, "{} reads", run.reads);
        assert!(run.longest_delay <= Duration::from_millis(5), "{:?}", run.longest_delay);
    }

    #[test]
    fn sparse_messages_are_read_at_once() {
        assert_eq!(run(20, 20, Broker::Local, evenly(20, 0..10)).longest_delay, Duration::ZERO);
    }

    #[test]
    fn neither_a_surge_nor_an_unannounced_small_window_delays_a_message_by_25_ms() {
        for (window, largest_window) in [(20, 20), (1, 20), (10, 20), (1, 8192), (32, 8192), (8192, 8192)] {
            let brokers = [Broker::Local, Broker::Remote, Broker::RemoteWithNagle];
            for (surge, broker) in [500, 1000, 2000, 10_000].into_iter().flat_map(|surge| brokers.map(|it| (surge, it)))
            {
                let arrivals = evenly(300, 0..3).chain(evenly(surge, 3..6)).chain(evenly(1000, 6..9));
                let delay = run(window, largest_window, broker, arrivals).longest_delay;
                assert!(delay <= Duration::from_millis(25), "window {window}, {surge}/s, {broker:?}: {delay:?}");
            }
        }
    }
}
