use super::*;

const MICROS_PER_MESSAGE: u64 = 2;
const MICROS_OVERSLEPT: u64 = 65;

struct Run {
    reads: usize,
    longest_delay: Duration,
    /// Reads after a pause that found the window full and more behind it.
    starved: usize,
    /// The most messages that have waited behind the window.
    longest_queue: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Broker {
    Local,
    /// Now and then, all but the first message of a pause miss the read.
    LocalWithLapses,
    /// Now and then, a pause ends so many microseconds late.
    LocalAndBusy(u64),
    Remote,
    RemoteWithNagle,
}

/// A broker with a `window`, of which the client knows only that it is at most `largest_window`.
fn run(window: usize, largest_window: u32, broker: Broker, arrival_micros: impl IntoIterator<Item = u64>) -> Run {
    run_with(Duration::ZERO, (window, largest_window), broker, arrival_micros)
}

fn run_with(
    patience: Duration,
    (window, largest_window): (usize, u32),
    broker: Broker,
    arrival_micros: impl IntoIterator<Item = u64>,
) -> Run {
    let start = Instant::now();
    let arrivals: Vec<_> = arrival_micros.into_iter().map(|micros| start + Duration::from_micros(micros)).collect();
    let is_remote = matches!(broker, Broker::Remote | Broker::RemoteWithNagle);
    let (mut cadence, mut now, mut unread) =
        (Cadence::new(largest_window, 65_536, is_remote.then_some(Duration::ZERO), start), start, &arrivals[..]);
    let mut run = Run { reads: 0, longest_delay: Duration::ZERO, starved: 0, longest_queue: 0 };
    let mut previous = 0;
    cadence.patience = patience;
    while let Some(&oldest) = unread.first() {
        let answered_at = now;
        let pause = cadence.take_pause(now).map(|end| {
            let bytes = |at: Instant| 130 * unread.partition_point(|arrival| *arrival <= at).min(window) as u64;
            let (mut at, mut before) = (now + cadence.first_step(end - now), 0);
            while at < end && cadence.allows_step(std::mem::replace(&mut before, bytes(at)), bytes(at)) {
                at += LONGEST_STEP;
            }
            at.min(end)
        });
        let overslept = match broker {
            Broker::LocalAndBusy(micros) if run.reads % 23 == 22 => micros,
            _ => MICROS_OVERSLEPT,
        };
        now = pause.map_or(now, |end| end + Duration::from_micros(overslept)).max(oldest);
        let waiting = unread.partition_point(|arrival| *arrival <= now);
        let mut count = waiting.min(window).min(500);
        if broker == Broker::RemoteWithNagle && pause.is_some() {
            // Nagle's algorithm has let out only what was ready when we last answered.
            count = unread.partition_point(|arrival| *arrival <= answered_at).min(window - previous).clamp(1, count);
        }
        if broker == Broker::LocalWithLapses && pause.is_some() && run.reads % 47 == 46 {
            count = 1;
        }
        previous = count;
        let messages = count as u32;
        let batch = Batch { messages, to_acknowledge: messages, bytes: messages * 130, was_cut_short: count == 500 };
        cadence.has_read(batch, now);
        run.reads += 1;
        run.longest_queue = run.longest_queue.max(waiting.saturating_sub(window));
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
        assert!(run.longest_delay <= LONGEST_STEP && run.starved == 0, "{window}, {rate}");
    }
}

#[test]
fn an_even_stream_fills_more_of_a_small_window() {
    let run = run(20, 20, Broker::Local, unevenly(evenly(1000, 0..20)));
    assert!(run.reads * 17 <= 20_000 && run.starved == 0, "{} reads, {} starved", run.reads, run.starved);
}

#[test]
fn after_a_late_read_pauses_are_whole_again_as_soon_as_it_is_caught_up_with() {
    for late in [4000, 50_000] {
        let run = run(20, 20, Broker::LocalAndBusy(late), unevenly(evenly(1000, 0..20)));
        assert!(run.reads * 17 <= 20_000 && run.starved >= 40, "{late}: {} reads, {} starved", run.reads, run.starved);
        assert!(run.longest_delay <= LONGEST_STEP + Duration::from_micros(late), "{late}: {:?}", run.longest_delay);
    }
}

#[test]
fn a_stream_at_random_times_is_read_in_batches_of_over_half_a_small_window() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut arrivals: Vec<_> = (0..20_000).map(|_| random.u64(..20_000_000)).collect();
    arrivals.sort();
    let run = run(20, 20, Broker::Local, arrivals);
    assert!(run.reads * 11 <= 20_000, "{} reads", run.reads);
    assert!(run.longest_delay <= Duration::from_millis(25), "{:?}", run.longest_delay);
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
        for (surge, broker) in [500, 1000, 2000, 10_000].into_iter().flat_map(|surge| brokers.map(|it| (surge, it))) {
            let arrivals = evenly(300, 0..3).chain(evenly(surge, 3..6)).chain(evenly(1000, 6..9));
            let delay = run(window, largest_window, broker, arrivals).longest_delay;
            assert!(delay <= Duration::from_millis(25), "window {window}, {surge}/s, {broker:?}: {delay:?}");
        }
    }
}

const PATIENCE: Duration = Duration::from_millis(200);

fn unevenly(arrivals: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut arrivals: Vec<_> = arrivals.map(|micros| micros + random.u64(..900)).collect();
    arrivals.sort();
    arrivals
}

#[test]
fn with_patience_a_broker_with_a_large_window_is_soon_read_seldom() {
    for (broker, least_batch) in [(Broker::Local, 150), (Broker::Remote, 50)] {
        for arrivals in [evenly(1000, 0..20).collect(), unevenly(evenly(1000, 0..20))] {
            let [first, all] =
                [&arrivals[..8000], &arrivals].map(|it| run_with(PATIENCE, (8192, 8192), broker, it.to_vec()));
            let reads = all.reads - first.reads;
            assert!(reads * least_batch <= 12_000 && all.longest_delay <= PATIENCE, "{broker:?}: {reads}");
        }
    }
    assert_eq!(run_with(PATIENCE, (8192, 8192), Broker::Local, evenly(20, 0..10)).longest_delay, Duration::ZERO);
}

#[test]
fn patience_lets_no_surge_queue_for_longer_than_one_step() {
    for (window, offset) in [20, 32, 128, 300].into_iter().flat_map(|it| (0..20).map(move |offset| (it, offset))) {
        let surge = evenly(8000, 5..6).map(|micros| micros + offset * 11_000);
        let run = run_with(PATIENCE, (window, 8192), Broker::Local, unevenly(evenly(1000, 0..7).chain(surge)));
        assert!(run.longest_queue <= 9000 / 50 + 10, "window {window}, {offset}: {}", run.longest_queue);
    }
}

#[test]
fn only_a_small_read_after_a_long_pause_is_cold() {
    let is_cold = |per_second: u32, within_millis: u64| {
        let start = Instant::now();
        let (mut cadence, at) = (Cadence::new(8192, 65_536, None, start), start + Duration::from_millis(100));
        let messages = per_second / 10;
        cadence.has_read(Batch { messages, to_acknowledge: messages, bytes: messages * 130, was_cut_short: false }, at);
        cadence.wakes_cold_by(at + Duration::from_millis(within_millis))
    };
    assert_eq!([10, 1000, 50_000].map(|rate| is_cold(rate, 200)), [false, true, false]);
    assert!(!is_cold(1000, 10), "the pause would pass the time that is left");
}
