//! Windows and batches against references that store every sample and search minute by minute.

use std::collections::BTreeMap;

use chrono::DateTime;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Bench, EIGHT, plan, seeded};
use crate::model::time::{DAY, HOUR, MINUTE, Millis, Timestamp, Zone};

/// Each with a day on which its offset changes: by half an hour, at midnight, by two hours, by a whole day.
const ZONES: &[(&str, &str)] = &[
    ("UTC", "2026-03-10"),
    ("-02:30", "2026-03-10"),
    ("Asia/Kathmandu", "2026-03-10"),
    ("Europe/Stockholm", "2026-03-29"),
    ("Europe/Stockholm", "2026-10-25"),
    ("Europe/Stockholm", "2050-10-30"),
    ("America/St_Johns", "2026-11-01"),
    ("America/St_Johns", "2010-11-07"),
    ("Australia/Lord_Howe", "2026-04-04"),
    ("Australia/Lord_Howe", "2026-10-03"),
    ("Pacific/Chatham", "2026-09-26"),
    ("America/Sao_Paulo", "2018-02-18"),
    ("America/Sao_Paulo", "2018-11-04"),
    ("America/Havana", "2022-11-06"),
    ("Antarctica/Troll", "2026-10-25"),
    ("Pacific/Apia", "2011-12-30"),
];
const MINUTES: &[Millis] = &[7, 15, 20, 45, 60, 90, 120, 180, 300, 480, 720, 1440];

/// Looks at the local clock once a minute.
fn boundaries(zone: &Zone, interval: Millis, from: Timestamp, to: Timestamp) -> Vec<Timestamp> {
    let local = |time: Timestamp| if DAY % interval == 0 { time + zone.offset(time) } else { time };
    let is_boundary = |&time: &Timestamp| {
        let mut jumped_over = (local(time - MINUTE) + MINUTE..local(time)).step_by(MINUTE as usize);
        local(time) % interval == 0 || jumped_over.any(|shown| shown % interval == 0)
    };
    (from..to).step_by(MINUTE as usize).filter(is_boundary).collect()
}

fn summary(name: &str, values: &[f64], start: Timestamp, end: Timestamp) -> Value {
    let (min, max) = (values.iter().copied().reduce(f64::min), values.iter().copied().reduce(f64::max));
    json!([name, min, max, values.iter().sum::<f64>() / values.len() as f64, values.len(), start, end])
}

fn summarise(result: &Value) -> Value {
    let time = |key: &str| DateTime::parse_from_rfc3339(result[key].as_str().unwrap()).unwrap().timestamp_millis();
    json!([
        result["name"],
        result["min"],
        result["max"],
        result["average"],
        result["count"],
        time("start"),
        time("timestamp")
    ])
}

/// Pause, group and value. Whole minutes hit boundaries exactly; quarters add up without rounding.
fn samples() -> impl Strategy<Value = Vec<(Millis, String, f64)>> {
    let pause = (0..200 as Millis, prop_oneof![Just(0), Just(MINUTE - 1), Just(1), 0..MINUTE]);
    let sample = (
        pause.prop_map(|(minutes, rest)| minutes * MINUTE + rest),
        "[abc]",
        (-400..400).prop_map(|q| f64::from(q) / 4.0),
    );
    prop::collection::vec(sample, 1..40)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn time_windows_match_a_naive_reference(
        (zone, day) in prop::sample::select(ZONES),
        minutes in prop::sample::select(MINUTES),
        samples in samples(),
        publish_empty: bool,
        with_timeouts: bool,
        forget_minutes in 1..900 as Millis,
    ) {
        let settings = format!(
            "timezone = '{zone}'\nsample_interval = '{minutes}m'\ninclude_start = true\n\
             ignore_empty_measurements = {}\nforget_after = '{forget_minutes}m'",
            !publish_empty
        );
        let begin = DateTime::parse_from_rfc3339(&format!("{day}T00:00:00Z")).unwrap().timestamp_millis() - 12 * HOUR;
        let mut bench = Bench::new(&settings, begin);
        let mut groups: BTreeMap<&str, Vec<(Timestamp, f64)>> = BTreeMap::new();
        for (pause, name, value) in &samples {
            if with_timeouts { bench.wait(*pause) } else { bench.jump(*pause) }
            bench.sample(name, *value);
            groups.entry(name).or_default().push((bench.now.wall, *value));
        }
        let last = bench.now.wall;

        let zone = plan(&format!("[[aggregate]]\n{settings}")).aggregates.remove(0).output.zone;
        let mut expected = Vec::new();
        for window in boundaries(&zone, minutes * MINUTE, begin - 2 * DAY, last + 2 * DAY).windows(2).filter(|w| w[0] <= last) {
            for (name, samples) in &groups {
                let so_far = || samples.iter().filter(|(time, _)| *time < window[1]);
                let values: Vec<f64> = so_far().filter(|(time, _)| *time >= window[0]).map(|(_, value)| *value).collect();
                let is_known = so_far().any(|(time, _)| window[1] <= time + forget_minutes * MINUTE);
                if !values.is_empty() || publish_empty && is_known {
                    expected.push(summary(name, &values, window[0], window[1]));
                }
            }
        }
        prop_assert_eq!(bench.finish().payloads().iter().map(summarise).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn count_batches_match_a_naive_reference(samples in samples(), size in 1..5usize, forget_minutes in 1..900 as Millis) {
        let settings = format!("sample_mode = 'count'\nsample_count = {size}\ninclude_start = true\nforget_after = '{forget_minutes}m'");
        let mut bench = Bench::new(&settings, EIGHT);
        let mut batches: BTreeMap<&str, Vec<(Timestamp, f64)>> = BTreeMap::new();
        let mut expected = Vec::new();
        let mut publish = |name: &str, batch: &mut Vec<(Timestamp, f64)>, partial: bool| {
            let (start, end) = (batch[0].0, batch[batch.len() - 1].0);
            expected.push((summary(name, &batch.drain(..).map(|(_, value)| value).collect::<Vec<_>>(), start, end), partial));
        };
        for (pause, name, value) in &samples {
            bench.wait(*pause);
            bench.sample(name, *value);
            let now = bench.now.wall;
            let is_forgotten = |batch: &[(Timestamp, f64)]| batch.last().is_some_and(|(time, _)| now - time >= forget_minutes * MINUTE);
            let mut forgotten: Vec<_> = batches.iter_mut().filter(|(_, batch)| is_forgotten(batch)).collect();
            forgotten.sort_by_key(|(_, batch)| batch[batch.len() - 1].0);
            forgotten.into_iter().for_each(|(name, batch)| publish(name, batch, true));
            let batch = batches.entry(name).or_default();
            batch.push((now, *value));
            if batch.len() == size {
                publish(name, batch, false);
            }
        }
        let results: Vec<_> = bench.finish().payloads().iter().map(|result| (summarise(result), result["partial"] == true)).collect();
        prop_assert_eq!(results, expected);
    }
}
