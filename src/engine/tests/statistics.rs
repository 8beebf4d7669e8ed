//! Statistics over time: held values, counters, sliding windows and progress, against recomputations.

use proptest::prelude::*;
use serde_json::Value;

use super::{Bench, EIGHT, seeded, time_of};
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND, Timestamp};

/// Pause, how far the sample's time is behind its arrival, and its value.
type Stream = Vec<(Millis, Millis, f64)>;

fn stream(most_behind: Millis) -> impl Strategy<Value = Stream> {
    let pause = prop_oneof![6 => 0..8 * SECOND, 1 => 0..2 * MINUTE];
    let value = prop_oneof![4 => 380..440, 1 => 0..800].prop_map(|quarters| f64::from(quarters) / 4.0);
    prop::collection::vec((pause, 0..=most_behind, value), 1..80)
}

/// Gives the results of `settings`, and the samples in order of time.
fn run(settings: &str, stream: &Stream, then_wait: Millis) -> (Vec<Value>, Vec<(Timestamp, f64)>) {
    let mut bench = Bench::new(&format!("keep_properties = false\n{settings}"), EIGHT - HOUR);
    bench.wait(HOUR);
    let mut samples = Vec::new();
    for &(pause, behind, value) in stream {
        bench.wait(pause);
        bench.sample_at("a", bench.now.wall - behind, value);
        samples.push((bench.now.wall - behind, value));
        assert_eq!(bench.engine.budget.used_bytes(), bench.engine.aggregates[0].weight());
    }
    bench.wait(then_wait);
    assert_eq!(bench.out.rejections(), []);
    samples.sort_by_key(|(time, _)| *time);
    (bench.finish().payloads(), samples)
}

fn end_of(result: &Value) -> Timestamp {
    time_of(result, "timestamp")
}

fn total(results: &[Value], field: &str) -> f64 {
    results.iter().filter_map(|result| result[field].as_f64()).sum()
}

fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(1.0)
}

/// In value-hours, between two times, with each value held for at most `max_hold`.
fn area(samples: &[(Timestamp, f64)], from: Timestamp, to: Timestamp, max_hold: Millis) -> f64 {
    let piece = |(index, (time, value)): (usize, &(Timestamp, f64))| {
        let until = samples.get(index + 1).map_or(Timestamp::MAX, |next| next.0).min(time + max_hold);
        value * (until.min(to) - from.max(*time)).max(0) as f64 / HOUR as f64
    };
    samples.iter().enumerate().map(piece).sum()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn short_windows_add_up_to_the_long_one(stream in stream(4 * SECOND), hold in 1..100 as Millis) {
        // Only a long window can have a misreading taken back, so this meter has none.
        let stream: Stream = stream.iter().scan(0, |time, &(pause, behind, _)| {
            *time += pause;
            Some((pause, behind, ((*time - behind) / 100).pow(2) as f64 * (*time - behind).signum() as f64))
        }).collect();
        let common = format!("time_property = 't'\ngrace = '5s'\nstatistics = ['increase', 'integral']\nmax_hold = '{hold}s'");
        let (short, samples) = run(&format!("{common}\nsample_interval = '10s'"), &stream, HOUR);
        let (long, _) = run(&format!("{common}\nsample_interval = '24h'"), &stream, HOUR);
        prop_assert_eq!(long.len(), 1);
        prop_assert_eq!(total(&short, "increase"), total(&long, "increase"));
        prop_assert!(is_near(total(&short, "integral"), total(&long, "integral")));
        prop_assert!(is_near(total(&long, "integral"), area(&samples, 0, EIGHT + DAY, hold * SECOND)));

        let pauses = samples.iter().scan(EIGHT - 5 * SECOND, |last, &(time, value)| Some((time - std::mem::replace(last, time), 0, value)));
        let (in_order, _) = run("statistics = 'increase'\nsample_interval = '24h'", &pauses.collect(), 0);
        prop_assert_eq!(total(&in_order, "increase"), total(&long, "increase"));
    }

    #[test]
    fn a_sliding_window_equals_a_recomputation(stream in stream(4 * SECOND), panes in 2..12 as Millis, with_median: bool) {
        let (length, median) = (panes * 5 * SECOND, if with_median { ", 'median'" } else { "" });
        let settings = format!(
            "time_property = 't'\nemit_every = '5s'\nsample_interval = {length}\nmax_hold = '20s'\n\
             statistics = ['count', 'sum', 'min', 'first', 'last', 'variance', 'integral'{median}]"
        );
        let (results, samples) = run(&settings, &stream, HOUR);
        let ends = (EIGHT..EIGHT + 4 * HOUR).step_by(5000);
        let reaches = |end: &Timestamp| samples.iter().any(|(time, _)| time < end && time + 20 * SECOND > end - length);
        prop_assert_eq!(results.iter().map(end_of).collect::<Vec<_>>(), ends.filter(reaches).collect::<Vec<_>>());
        for result in &results {
            let window = end_of(result) - length..end_of(result);
            let mut values: Vec<f64> = samples.iter().filter(|(time, _)| window.contains(time)).map(|(_, value)| *value).collect();
            let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
            let found = |field: &str| result[field].as_f64();
            prop_assert_eq!((found("count"), found("sum")), (Some(count), Some(sum)));
            prop_assert_eq!((found("first"), found("last")), (values.first().copied(), values.last().copied()));
            prop_assert!(is_near(found("integral").unwrap(), area(&samples, window.start, window.end, 20 * SECOND)));
            let variance = values.iter().map(|value| (value - sum / count).powi(2)).sum::<f64>() / (count - 1.0);
            prop_assert!(found("variance").map_or(count < 2.0, |found| is_near(found, variance)));
            values.sort_by(f64::total_cmp);
            prop_assert_eq!(found("min"), values.first().copied());
            let middle = (!values.is_empty()).then(|| (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0);
            prop_assert_eq!(found("median"), middle.filter(|_| with_median));
        }
    }

    #[test]
    fn progress_shows_the_window_so_far_and_leaves_its_result_alone(stream in stream(4 * SECOND)) {
        let common = "time_property = 't'\ngrace = '5s'\nsample_interval = '2m'\nmax_hold = '30s'\nstatistics = ['count', 'increase', 'integral']";
        let (plain, samples) = run(common, &stream, HOUR);
        let (all, _) = run(&format!("{common}\nprogress_every = '25s'"), &stream, HOUR);
        let (progress, finals): (Vec<_>, Vec<_>) = all.into_iter().partition(|result| result["open"] == true);
        prop_assert_eq!(finals.len(), plain.len());
        for (with, without) in finals.iter().zip(&plain) {
            prop_assert!(["timestamp", "count", "increase", "stale"].iter().all(|field| with[field] == without[field]));
            prop_assert!(is_near(with["integral"].as_f64().unwrap(), without["integral"].as_f64().unwrap()));
        }
        // A sample well inside its window has a progress result after it.
        let is_early = |(time, _): &(Timestamp, f64)| time % (2 * MINUTE) < MINUTE;
        prop_assert!(!progress.is_empty() || !samples.iter().any(is_early));
        for result in &progress {
            let window = end_of(result) - end_of(result) % (2 * MINUTE)..end_of(result);
            prop_assert_eq!(&result["count"], samples.iter().filter(|(time, _)| window.contains(time)).count());
            prop_assert!(is_near(result["integral"].as_f64().unwrap(), area(&samples, window.start, window.end, 30 * SECOND)));
        }
    }
}

#[test]
fn a_sample_that_is_late_only_for_a_progress_result_counts_in_full() {
    let settings = "time_property = 't'\ngrace = '5s'\nsample_interval = '1h'\nprogress_every = '30m'\nstatistics = ['count', 'integral']";
    let (results, _) = run(settings, &vec![(0, 0, 100.0), (40 * MINUTE, 25 * MINUTE, 200.0)], 0);
    let fields = |result: &Value| (result["count"].as_u64().unwrap(), result["integral"].as_f64().unwrap());
    assert_eq!(results.iter().map(fields).collect::<Vec<_>>(), [(1, 50.0), (2, 175.0)]);
}

#[test]
fn a_step_of_the_clock_adds_no_area_and_keeps_the_baseline() {
    // 600 holds for 40 minutes, and 660 for what is left of the hour: 10 minutes after a step forward, else 20.
    for (step, expected) in [
        (365 * DAY + 10 * MINUTE, &["300.0 0.0", "210.0 60.0"][..]),
        (10 * MINUTE, &["510.0 60.0"]),
        (-10 * MINUTE, &["620.0 60.0"]),
    ] {
        let mut bench = Bench::new("sample_interval = '1h'\nstatistics = ['integral', 'increase']", EIGHT);
        bench.sample("a", 600.0);
        bench.wait(30 * MINUTE);
        bench.step(step);
        bench.wait(10 * MINUTE);
        bench.sample("a", 660.0);
        bench.wait(20 * MINUTE);
        assert_eq!(bench.take(&["integral", "increase"]), expected);
    }
}

#[test]
fn a_step_closes_each_sliding_window_that_holds_a_sample_once() {
    let mut bench = Bench::new("sample_interval = '1m'\nemit_every = '20s'", EIGHT);
    bench.sample("a", 1.0);
    bench.wait(25 * SECOND);
    bench.step(DAY);
    bench.wait(2 * HOUR);
    assert_eq!(bench.take(&["timestamp", "count"]), ["08:00:20 1", "08:00:40 1", "08:01:00 1"]);
    assert_eq!(bench.engine.budget.used_bytes(), bench.engine.aggregates[0].weight());
}

#[test]
fn progress_that_falls_in_a_downtime_is_not_made_up_for() {
    let mut bench =
        Bench::new("sample_interval = '1h'\nprogress_every = '10m'\nstatistics = ['count', 'integral']", EIGHT);
    bench.sample("a", 60.0);
    bench.restart(45 * MINUTE, true);
    bench.wait(15 * MINUTE);
    assert_eq!(bench.take(&["timestamp", "count", "integral", "open"]), ["08:50:00 1 50.0 true", "09:00:00 1 60.0 -"]);
}

#[test]
fn whatever_grows_stays_inside_max_memory_and_counting_goes_on() {
    for settings in [
        "statistics = ['count', 'median']\nsample_interval = '1h'",
        "statistics = ['count', 'integral']\nsample_interval = '1h'\ntime_property = 't'\ngrace = '1h'",
        "statistics = 'count'\nsample_interval = '20m'\nemit_every = '1s'",
    ] {
        let mut bench =
            Bench::with_config(&format!("[service]\nmax_memory = '16 KiB'\n[[aggregate]]\n{settings}"), EIGHT);
        for value in 0..1000 {
            bench.sample_at("a", bench.now.wall, value.into());
            bench.wait(SECOND);
            assert!(bench.engine.aggregates[0].weight() <= 16 * 1024, "{settings}");
        }
        assert_eq!(bench.out.rejections(), []);
        let results = bench.finish().payloads();
        assert!(results.iter().any(|result| result["count"] == 1000 || result["truncated"] == true), "{settings}");
    }
}
