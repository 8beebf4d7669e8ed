//! Merging the results of any split of a stream gives the result of the whole.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Bench, EIGHT, seeded};
use crate::model::{
    outcome::Reason,
    time::{HOUR, MINUTE, Millis, SECOND},
};

const STATISTICS: &str = "statistics = ['min', 'max', 'avg', 'count', 'sum', 'first', 'last', 'stddev', 'median', 'p90', 'circular_average']";
const READING: &str = "source_property = ['site', 'name']\nvalue_property = ['value']\nkeep_properties = 'unit'";

fn producer(number: usize, interval: &str) -> Bench {
    Bench::new(
        &format!("name = 'p{number}'\nmergeable = true\nsample_interval = '{interval}'\n{READING}\n{STATISTICS}"),
        EIGHT,
    )
}

/// Takes results an hour later, with time to wait for all.
fn merger(settings: &str) -> Bench {
    Bench::new(&format!("format = 'mergeable'\ngrace = '2h'\n{settings}\n{STATISTICS}"), EIGHT + 3 * HOUR)
}

fn merged(settings: &str, results: &[(String, String)]) -> Vec<(String, String)> {
    let mut merger = merger(settings);
    results.iter().for_each(|(_, payload)| merger.send(payload));
    assert_eq!(merger.out.rejections(), []);
    merger.finish().results
}

fn one_result() -> String {
    let mut producer = producer(0, "10s");
    [1.0, 2.0].into_iter().for_each(|value| producer.sample("a", value));
    producer.finish().results.remove(0).1
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_split_merges_to_the_whole_in_any_order_with_repeats_and_in_two_levels(
        samples in prop::collection::vec((1..5 * SECOND as Millis, 0..3usize, "[ab]", -2000..2000), 1..150),
        offset in prop_oneof![Just(0.0), Just(1e9)],
        shuffle: u64,
    ) {
        let mut whole = Bench::new(&format!("sample_interval = '1m'\n{READING}\n{STATISTICS}"), EIGHT);
        let mut parts = [producer(0, "1m"), producer(1, "10s"), producer(2, "15s")];
        for (pause, part, name, tenths) in samples {
            let message = json!({"site": 7, "name": name, "value": offset + f64::from(tenths) / 10.0, "unit": "C", "rssi": -70}).to_string();
            parts.iter_mut().chain([&mut whole]).for_each(|bench| bench.wait(pause));
            [&mut whole, &mut parts[part]].into_iter().for_each(|bench| bench.send(&message));
        }
        let mut results: Vec<_> = parts.into_iter().flat_map(|part| part.finish().results).collect();
        results.extend_from_within(..results.len() / 2);
        fastrand::Rng::with_seed(shuffle).shuffle(&mut results);
        let expected = whole.finish().results;
        // A part that has no sample in some minute counts as missing.
        let unmarked = |results: Vec<(String, String)>| -> Vec<_> {
            results.into_iter().map(|(topic, payload)| (topic, payload.replace(r#","partial":true"#, ""))).collect()
        };
        prop_assert_eq!(&unmarked(merged("sample_interval = '1m'", &results)), &expected);
        prop_assert_eq!(&unmarked(merged("sample_interval = '1m'", &merged("sample_interval = '1m'\nmergeable = true", &results))), &expected);
    }

    #[test]
    fn no_change_to_merge_state_causes_a_panic(place: prop::sample::Index, with in prop::sample::select(
        vec!["-1", "0", "1e308", "-1e308", "null", "[]", "\"x\"", "68719476736", "18446744073709551615", "1.5"]
    )) {
        let result = one_result();
        let state = result.find("merge_state").unwrap();
        let is_numeric = |c: char| c.is_ascii_digit() || "-.".contains(c);
        let starts: Vec<_> = result.match_indices([':', ',', '[']).map(|(at, _)| at + 1).filter(|&at| at > state && result[at..].starts_with(is_numeric)).collect();
        let (before, rest) = result.split_at(*place.get(&starts));
        let mut merger = merger("mergeable = true");
        merger.send(&format!("{before}{with}{}", rest.trim_start_matches(|c| is_numeric(c) || c == 'e')));
        merger.send(&result);
        prop_assert_eq!(merger.out.outcomes.len(), 2);
        prop_assert!(merger.finish().payloads().iter().all(Value::is_object));
    }
}

/// Gateways upgrade at different times, so this text must always be read, and version 1 always written like it.
#[test]
fn version_1_stays_as_released() {
    assert_eq!(one_result(), include_str!("merge_state_1.json").trim_end());
}

#[test]
fn equal_results_of_two_producers_count_twice_and_a_partial_one_marks_the_merge() {
    let mut results = Vec::new();
    for number in 0..2 {
        let mut producer = producer(number, "10s");
        producer.sample("a", 1.0);
        producer.restart(number as Millis, true);
        results.extend(producer.finish().results);
    }
    let result: Value = serde_json::from_str(&merged("", &results)[0].1).unwrap();
    assert_eq!((&result["count"], &result["partial"]), (&json!(2), &json!(true)));
}

#[test]
fn a_window_that_lacks_a_contributor_to_the_one_before_is_partial() {
    let mut parts = [producer(0, "10s"), producer(1, "10s")];
    for present in [2, 2, 1, 1, 2] {
        parts[..present].iter_mut().for_each(|part| part.sample("a", 1.0));
        parts.iter_mut().for_each(|part| part.wait(10 * SECOND));
    }
    let mut merger = merger("sample_interval = '10s'");
    parts.into_iter().flat_map(|part| part.finish().results).for_each(|(_, payload)| merger.send(&payload));
    merger.wait(3 * HOUR);
    assert_eq!(merger.take(&["count", "partial"]), ["2 -", "2 -", "1 true", "1 -", "2 -"]);
}

#[test]
fn a_result_that_straddles_or_lacks_a_statistic_is_rejected() {
    let mut merger = merger("sample_interval = '5s'");
    merger.send(&one_result());
    let mut plain = Bench::new("mergeable = true\nsample_interval = '5s'", EIGHT);
    plain.sample("a", 1.0);
    merger.send(&plain.finish().results[0].1);
    merger.send(r#"{"name":"a","value":1}"#);
    merger.wait(3 * HOUR + MINUTE);
    assert_eq!((merger.out.rejections(), merger.out.results), (vec![Reason::Unmergeable; 3], vec![]));
}

#[test]
fn a_kept_property_called_field_is_kept_and_only_a_groups_own_chooses_the_topic() {
    for (values, topic, field) in [("'value'", "aggregates/a", "north"), ("['value']", "aggregates/a/value", "value")] {
        let mut producer = Bench::new(&format!("mergeable = true\nvalue_property = {values}\n{STATISTICS}"), EIGHT);
        producer.send(r#"{"name":"a","value":1,"field":"north"}"#);
        let results = producer.finish().results;
        for arrangement in ["", "limit = 5"] {
            let (merged_on, result) = merged(arrangement, &results).remove(0);
            let result: Value = serde_json::from_str(&result).unwrap();
            assert_eq!((merged_on.as_str(), &result["field"]), (topic, &json!(field)), "{values} {arrangement}");
        }
    }
}
