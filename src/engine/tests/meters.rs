//! `interpolate`, and holds that end.

use proptest::prelude::*;

use super::{Bench, EIGHT, plan, seeded, time_of};
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND, Timestamp};

const SHARED: &str = "sample_interval = '15m'\ninterpolate = true\nstatistics = ['count', 'increase']";

/// What a meter that runs evenly between its readings shows at `time`.
fn level(readings: &[(Timestamp, f64)], time: Timestamp) -> f64 {
    let between = |pair: &[(Timestamp, f64)]| {
        (pair[1].1 - pair[0].1) * ((time - pair[0].0) as f64 / (pair[1].0 - pair[0].0) as f64).clamp(0.0, 1.0)
    };
    readings.windows(2).map(between).sum()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn interpolate_conserves_the_total_and_shares_by_time(
        samples in prop::collection::vec((prop_oneof![1..40 * MINUTE, Just(15 * MINUTE), 1..5 * HOUR], 0..2usize, prop_oneof![0..30, 0..3000]), 1..50),
        max_hold in prop::sample::select(vec!["1s", "20m", "2h", "off"]),
        more in prop::sample::select(vec!["", "time_property = 't'", "time_property = 't'\ngrace = '1h'", "progress_every = '4m'", "window_includes = 'end'"]),
        max_memory in prop::sample::select(vec!["16 KiB", "16 MiB"]),
    ) {
        let config = format!("[service]\nmax_memory = '{max_memory}'\n[[aggregate]]\n{SHARED}\nmax_hold = '{max_hold}'\n{more}");
        let (mut bench, mut restored, plan) = (Bench::with_config(&config, EIGHT), Bench::with_config(&config, EIGHT), plan(&config));
        let mut readings: [Vec<(Timestamp, f64)>; 2] = Default::default();
        // A leap waits for the next reading.
        for (pause, group, step) in samples.into_iter().chain([(SECOND, 0, 1), (SECOND, 1, 1), (SECOND, 0, 1), (SECOND, 1, 1)]) {
            let value = readings[group].last().map_or(1e6, |(_, value)| value + f64::from(step));
            readings[group].push((bench.now.wall + pause, value));
            for bench in [&mut bench, &mut restored] {
                bench.wait(pause);
                bench.sample_at(&group.to_string(), bench.now.wall, value);
            }
            restored.store_and_restore(&plan);
        }
        prop_assert_eq!(bench.out.rejections(), []);
        let results = bench.finish();
        prop_assert!(results == restored.finish());
        for (name, readings) in ["0", "1"].into_iter().zip(&readings) {
            let finals: Vec<_> = results.payloads().into_iter().filter(|it| it["name"] == name && it["open"] != true).collect();
            prop_assert!(finals.is_sorted_by(|a, b| time_of(a, "timestamp") < time_of(b, "timestamp")));
            let shares = || finals.iter().map(|result| result["increase"].as_f64().unwrap());
            prop_assert!((shares().sum::<f64>() - level(readings, Timestamp::MAX / 2)).abs() < 1e-6);
            prop_assert_eq!(finals.iter().map(|result| result["count"].as_u64().unwrap()).sum::<u64>(), readings.len() as u64);
            for (result, share) in finals.iter().zip(shares()) {
                let end = time_of(result, "timestamp");
                let due = level(readings, end) - level(readings, end - 15 * MINUTE);
                prop_assert!(result["gap"] == true || share < due + 1e-6, "{} for {}", result, due);
                prop_assert!(max_hold != "off" || max_memory == "16 KiB" || (share - due).abs() < 1e-6, "{} for {}", result, due);
            }
        }
    }
}

#[test]
fn a_window_waits_for_the_next_reading_or_for_max_hold() {
    for (own_time, grace) in [("", 0), ("time_property = 't'\ngrace = '10s'", 10 * SECOND + 1)] {
        let mut bench = Bench::new(&format!("{SHARED}\nmax_hold = '1h'\n{own_time}"), EIGHT);
        let after = |bench: &mut Bench, time: Millis| {
            bench.wait(time);
            bench.take(&["name", "timestamp", "increase"])
        };
        ["a", "b"].into_iter().for_each(|name| bench.sample_at(name, EIGHT, 100.0));
        assert!(after(&mut bench, 40 * MINUTE).is_empty());
        bench.sample_at("a", bench.now.wall, 140.0);
        assert_eq!(after(&mut bench, grace), ["a 08:15:00 15.0", "a 08:30:00 15.0"]);
        assert!(after(&mut bench, 34 * MINUTE).is_empty());
        assert_eq!(after(&mut bench, MINUTE), ["b 08:15:00 0.0"]);
    }
}

#[test]
fn a_spike_settles_no_window() {
    let mut bench = Bench::new(SHARED, EIGHT);
    for value in [100.0, 104.0, 108.0, 112.0, 9000.0, 120.0] {
        assert!(bench.out.results.is_empty());
        bench.sample("a", value);
        bench.wait(4 * MINUTE);
    }
    assert_eq!(bench.take(&["timestamp", "increase"]), ["08:15:00 15.0"]);
}

#[test]
fn an_edit_that_ends_interpolate_publishes_what_waits_and_loses_no_rise() {
    let mut bench = Bench::new(SHARED, EIGHT);
    bench.sample("a", 100.0);
    bench.wait(20 * MINUTE);
    bench.edit(&SHARED.replace("interpolate", "#"));
    bench.sample("a", 120.0);
    bench.wait(11 * MINUTE);
    bench.edit(SHARED);
    bench.wait(9 * MINUTE);
    bench.sample("a", 140.0);
    bench.wait(DAY);
    assert_eq!(
        bench.take(&["timestamp", "increase", "gap"]),
        ["08:15:00 0.0 -", "08:30:00 20.0 -", "08:45:00 20.0 true"]
    );
}

#[test]
fn a_null_that_comes_out_of_order_ends_the_hold_at_its_own_time() {
    let mut bench =
        Bench::new("sample_interval = '1h'\ntime_property = 't'\ngrace = '30m'\nstatistics = 'integral'", EIGHT);
    bench.wait(30 * MINUTE);
    bench.sample_at("a", EIGHT, 60.0);
    bench.sample_at("a", EIGHT + 30 * MINUTE, 600.0);
    bench.send(&format!(r#"{{"name":"a","value":null,"t":{}}}"#, EIGHT + 10 * MINUTE));
    bench.store_and_restore(&plan(
        "[[aggregate]]\nsample_interval = '1h'\ntime_property = 't'\ngrace = '30m'\nstatistics = 'integral'",
    ));
    bench.wait(HOUR);
    assert_eq!(bench.take(&["integral", "stale"]), ["310.0 true"]);
}
