//! Readers of other aggregates' results, against the same numbers worked out directly.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::Value;

use super::{Bench, EIGHT, plan, seeded, time_of};
use crate::model::time::{HOUR, MINUTE, SECOND, Timestamp};

/// Sums by the minute, of which the second takes five and the third fifteen minutes' worth.
fn config(source: &str, readers: &str) -> String {
    format!(
        "[[aggregate]]\nname = 'one'\nto = []\nsample_interval = '1m'\nstatistics = 'sum'\n{source}
        [[aggregate]]\nname = 'five'\nfrom = 'one'\nto = []\nsample_interval = '5m'\n{readers}
        calculate = {{ sum = {{ sum = 'sum' }}, peak = {{ max = 'sum' }} }}
        [[aggregate]]\nname = 'top'\nfrom = 'five'\nsample_interval = '15m'\nkeep_properties = false\n{readers}
        calculate = {{ sum = {{ sum = 'sum' }}, peak = {{ max = 'peak' }} }}"
    )
}

type Totals = BTreeMap<(String, Timestamp), (f64, f64)>;

fn directly(samples: &[(&str, Timestamp, f64)]) -> Totals {
    let (mut minutes, mut totals) = (BTreeMap::new(), Totals::new());
    samples.iter().for_each(|(name, time, value)| *minutes.entry((*name, time / MINUTE)).or_insert(0.0) += value);
    for ((name, minute), sum) in minutes {
        let total = totals.entry((name.into(), (minute / 15 + 1) * 15 * MINUTE)).or_insert((0.0, f64::MIN));
        *total = (total.0 + sum, total.1.max(sum));
    }
    totals
}

/// The latest result of each window.
fn published(results: &[Value]) -> Totals {
    let total = |it: &Value| (it["sum"].as_f64().unwrap(), it["peak"].as_f64().unwrap());
    let closed = results.iter().filter(|result| result["open"] != true);
    closed.map(|it| ((it["name"].as_str().unwrap().into(), time_of(it, "timestamp")), total(it))).collect()
}

/// Seconds to wait, the group, the value, how many seconds old it is, and what happens to the process before it.
fn traffic(oldest: i64) -> impl Strategy<Value = Vec<(i64, &'static str, i32, i64, u8)>> {
    let wait = prop_oneof![6 => 0..90i64, 2 => Just(60), 1 => 600..2000i64];
    prop::collection::vec((wait, prop::sample::select(&["a", "b"][..]), -9..99, 0..=oldest, 0..12u8), 1..60)
}

fn run(config: &str, traffic: Vec<(i64, &'static str, i32, i64, u8)>) -> (Vec<Value>, Totals) {
    let (mut bench, mut now, mut samples) = (Bench::with_config(config, EIGHT), EIGHT, Vec::new());
    for (wait, name, value, age, upheaval) in traffic {
        match upheaval {
            0 => bench.restart(wait * SECOND, true),
            1 => bench.jump(wait * SECOND),
            _ => bench.wait(wait * SECOND),
        }
        if upheaval < 4 {
            bench.store_and_restore(&plan(config));
        }
        now += wait * SECOND;
        // The first sample sets the clock, so it is on time.
        let time = if samples.is_empty() { now } else { now - age * SECOND };
        bench.sample_at(name, time, value.into());
        samples.push((name, time, value.into()));
    }
    // All must come by the engine's own deadlines, and nothing at the end of the input.
    bench.wait(HOUR);
    let before_end = bench.out.payloads();
    let out = bench.finish();
    assert_eq!((out.rejections(), out.payloads().len()), (Vec::new(), before_end.len()));
    (before_end, directly(&samples))
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_chain_by_the_gateways_clock_gives_each_window_once(traffic in traffic(0)) {
        let (results, expected) = run(&config("", ""), traffic);
        prop_assert_eq!((results.len(), published(&results)), (expected.len(), expected));
    }

    #[test]
    fn a_reader_waits_for_its_sources_late_samples(traffic in traffic(100)) {
        let (results, expected) = run(&config("time_property = 't'\ngrace = '2m'", ""), traffic);
        prop_assert_eq!((results.len(), published(&results)), (expected.len(), expected));
    }

    #[test]
    fn a_revised_result_replaces_its_earlier_self(traffic in traffic(1500), has_progress: bool) {
        let readers = if has_progress { "revise_for = '1h'\nprogress_every = '2m'" } else { "revise_for = '1h'" };
        let (results, expected) = run(&config("time_property = 't'\ngrace = '5s'\nrevise_for = '30m'", readers), traffic);
        prop_assert_eq!(published(&results), expected);
    }
}

#[test]
fn a_reader_closes_as_soon_as_its_source_has() {
    let mut bench = Bench::with_config(&config("time_property = 't'\ngrace = '20s'", ""), EIGHT - HOUR);
    bench.wait(HOUR + MINUTE);
    bench.sample_at("a", EIGHT + MINUTE, 3.0);
    bench.wait(14 * MINUTE + 20 * SECOND - 1);
    assert!(bench.take(&["sum"]).is_empty());
    bench.wait(1);
    assert_eq!(bench.take(&["sum", "partial"]), ["3.0 -"]);
}

#[test]
fn a_reader_takes_what_an_edit_of_its_source_cuts_short_and_is_partial() {
    let mut bench = Bench::with_config(&config("", ""), EIGHT - HOUR);
    bench.wait(HOUR + 10 * SECOND);
    bench.sample("a", 3.0);
    let edited = config("", "").replace("'1m'", "'30s'");
    bench.engine.adopt(&plan(&edited), &mut bench.out);
    bench.wait(2 * MINUTE);
    bench.sample("a", 4.0);
    bench.wait(HOUR);
    assert_eq!(bench.take(&["sum", "partial"]), ["7.0 true"]);
}

#[test]
fn a_step_of_the_clock_loses_no_result_and_counts_none_twice() {
    for step in [-24 * HOUR, -HOUR, -7 * MINUTE, -3 * SECOND, 3 * SECOND, 7 * MINUTE, 24 * HOUR] {
        let mut bench = Bench::with_config(&config("", ""), EIGHT);
        for number in 0..200 {
            bench.sample("a", 1.0);
            bench.wait(17 * SECOND);
            if number == 20 {
                bench.step(step);
            }
        }
        bench.wait(2 * HOUR);
        assert_eq!(bench.out.payloads().iter().map(|it| it["sum"].as_f64().unwrap()).sum::<f64>(), 200.0, "{step}");
    }
}
