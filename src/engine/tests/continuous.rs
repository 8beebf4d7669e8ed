//! Continuous mode against a recomputation from the surviving records.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Bench, EIGHT, seeded};
use crate::model::{
    outcome::Reason,
    time::{HOUR, SECOND},
};

const BASE: &str = "sample_mode = 'continuous'\nsample_interval = '1s'\nrecord_key = 'id'\n";
const PLAIN: &str = "keep_properties = false\ndelete_when = { gone = true }\nmatch = { value = { gte = 0 } }\n[aggregate.calculate]\n\
                     n = { count = '*' }\nsum = { sum = 'value' }\nmin = { min = 'value' }\nmax = { max = 'value' }\n\
                     first = { first = 'id' }\nlast = { last = 'id' }\n";

#[derive(Clone, Debug)]
enum Change {
    /// Record, group and value. A negative value stops matching.
    Put(u8, u8, i32),
    Delete(u8),
    Tick,
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let change = prop_oneof![
        12 => (0..60u8, prop_oneof![6 => Just(0u8), 1 => 1..3u8], -3..40).prop_map(|(id, group, value)| Change::Put(id, group, value)),
        2 => (0..60u8).prop_map(Change::Delete),
        2 => Just(Change::Tick),
    ];
    prop::collection::vec(change, 1..300)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn exactly_the_changed_groups_are_published_and_equal_a_recomputation(changes in changes(), with_list: bool) {
        let list = if with_list { "ids = { push = 'id' }" } else { "" };
        let mut bench = Bench::new(&format!("{BASE}{PLAIN}{list}"), EIGHT);
        let mut records: Vec<(u8, u8, f64)> = Vec::new();
        let mut published: BTreeMap<u8, Value> = BTreeMap::new();
        for change in changes.iter().chain([&Change::Tick]) {
            if let Change::Put(id, ..) | Change::Delete(id) = change {
                records.retain(|record| record.0 != *id);
            }
            match *change {
                Change::Put(id, group, value) => {
                    let value = f64::from(value) / 4.0;
                    bench.send(&json!({"id": id, "name": group, "value": value}).to_string());
                    records.extend((value >= 0.0).then_some((id, group, value)));
                    continue;
                }
                Change::Delete(id) => {
                    bench.send(&json!({"id": id, "gone": true}).to_string());
                    continue;
                }
                Change::Tick => bench.wait(SECOND),
            }
            let mut expected = Vec::new();
            for group in 0..3 {
                let (ids, values): (Vec<u8>, Vec<f64>) = records.iter().filter(|r| r.1 == group).map(|r| (r.0, r.2)).unzip();
                let all = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick);
                let mut fields = json!({
                    "name": group.to_string(), "n": ids.len(), "sum": all(|a, b| a + b).map_or(json!(0), Value::from),
                    "min": all(f64::min), "max": all(f64::max), "first": ids.first(), "last": ids.last(),
                });
                if with_list {
                    fields["ids"] = json!(ids);
                }
                let before = if ids.is_empty() { published.remove(&group) } else { published.insert(group, fields.clone()) };
                if before.as_ref() != Some(&fields) && (before.is_some() || !ids.is_empty()) {
                    expected.push(fields);
                }
            }
            let mut found = bench.out.payloads();
            found.iter_mut().for_each(|result| drop(result.as_object_mut().unwrap().remove("timestamp")));
            prop_assert_eq!(found, expected);
            prop_assert_eq!(bench.engine.budget.used_bytes(), bench.engine.aggregates[0].weight());
            bench.out.results.clear();
        }
    }
}

fn put(bench: &mut Bench, id: u32, name: &str, value: f64) {
    bench.send(&json!({"id": id, "name": name, "value": value}).to_string());
}

#[test]
fn a_sum_keeps_no_trace_of_values_that_have_left() {
    let mut bench = Bench::new(&format!("{BASE}statistics = ['sum', 'max']"), EIGHT);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        put(&mut bench, random.u32(..100), "a", random.f64() * 10_f64.powi(random.i32(-5..300)));
        bench.wait(10);
    }
    (0..100).for_each(|id| put(&mut bench, id, "a", 0.1));
    bench.wait(SECOND);
    assert_eq!(bench.take(&["sum", "max"]).pop().unwrap(), "10.0 0.1");
}

#[test]
fn a_silent_record_leaves_at_forget_after_but_not_during_a_downtime() {
    let mut bench = Bench::new(&format!("{BASE}forget_after = '10s'"), EIGHT);
    put(&mut bench, 1, "a", 1.0);
    bench.wait(5 * SECOND);
    put(&mut bench, 2, "a", 1.0);
    bench.wait(6 * SECOND);
    bench.restart(HOUR, true);
    put(&mut bench, 2, "a", 1.0);
    bench.wait(HOUR);
    assert_eq!(bench.take(&["timestamp", "count"]), ["08:00:01 1", "08:00:06 2", "08:00:11 1", "09:00:22 0"]);
    assert_eq!(bench.engine.time_until_due(bench.now), None);
    assert!(bench.engine.budget.used_bytes() < 100, "only the topic is remembered");
}

#[test]
fn a_rejected_update_leaves_the_record_as_it_was() {
    let mut bench = Bench::new(&format!("{BASE}max_groups = 1"), EIGHT);
    put(&mut bench, 1, "a", 1.0);
    put(&mut bench, 1, "b", 2.0);
    bench.send(r#"{"id":1,"name":"a","value":"broken"}"#);
    bench.send(r#"{"name":"a","value":3}"#);
    bench.send("");
    bench.wait(SECOND);
    assert_eq!(bench.out.rejections(), [Reason::TooManyGroups, Reason::BadValue, Reason::NoRecordKey]);
    assert_eq!(bench.take(&["name", "max", "count"]), ["a 1.0 1"]);
}

#[test]
fn at_max_memory_new_records_are_rejected_and_known_ones_go_on() {
    let mut bench = Bench::with_config(&format!("[service]\nmax_memory = '32 KiB'\n[[aggregate]]\n{BASE}"), EIGHT);
    (0..200).for_each(|id| put(&mut bench, id, "a", 1.0));
    put(&mut bench, 0, "a", 9.0);
    bench.wait(SECOND);
    let accepted = 200 - bench.out.rejections().len();
    assert!((20..100).contains(&accepted));
    assert_eq!(bench.take(&["max", "count"]), [format!("9.0 {accepted}")]);
}

#[test]
fn an_unwound_message_is_one_record_unless_the_key_lies_inside() {
    for (key, expected) in [("'id'", "4 1"), ("['id', 'lines.sku']", "6 2")] {
        let settings = format!(
            "sample_mode = 'continuous'\nrecord_key = {key}\nunwind = 'lines'\n\
                                calculate = {{ sum = {{ sum = 'lines.n' }}, count = {{ count = '*' }} }}"
        );
        let mut bench = Bench::new(&settings, EIGHT);
        bench.send(r#"{"id":1,"lines":[{"sku":"a","n":1},{"sku":"b","n":2}]}"#);
        bench.wait(30 * SECOND);
        bench.send(r#"{"id":1,"lines":[{"sku":"a","n":4}]}"#);
        bench.wait(30 * SECOND);
        assert_eq!(bench.take(&["sum", "count"]), ["3 2", expected]);
    }
}

#[test]
fn a_row_that_is_pushed_out_of_the_limit_is_deleted() {
    let pipeline =
        "[{$sort: {value: -1}}, {$group: {_id: '$name', top: {$first: '$value'}}}, {$sort: {top: -1}}, {$limit: 1}]";
    let mut bench = Bench::new(&format!("{BASE}pipeline = \"{pipeline}\""), EIGHT);
    for (id, name, value) in [(1, "a", 5.0), (2, "a", 3.0), (3, "b", 4.0), (1, "a", 1.0)] {
        put(&mut bench, id, name, value);
        bench.wait(SECOND);
    }
    let expected = ["08:00:01 a 5.0 -", "08:00:04 b 4.0 -", "08:00:04 a - true"];
    assert_eq!(bench.take(&["timestamp", "_id", "top", "deleted"]), expected);
}
