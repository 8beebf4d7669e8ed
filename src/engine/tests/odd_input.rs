//! No bytes in any format cause a panic, and what is rejected changes nothing.

use proptest::prelude::*;
use prost::Message;

use super::{Bench, EIGHT, seeded};
use crate::{
    engine::intake::decode::sparkplug::wire::{Metric, Payload, Value},
    model::{
        outcome::{Outcome, Reason},
        time::{MINUTE, SECOND},
    },
};

const CONFIGS: &[&str] = &[
    "",
    "time_property = 't'\nignore_empty_measurements = false\nforget_after = '2m'\nmax_groups = 3",
    "time_property = 't'\nmax_ahead = 'off'\ntime_format = '%d.%m.%Y'\ntimezone = 'Europe/Oslo'\nsample_interval = '24h'",
    "sample_mode = 'count'\nsample_count = 2\ntime_property = 't'\nvalue_property = '*'\ntarget_property = 'a.b'",
    "subscribe = '{root}/{rest#}'\nexclude = 'aggregates/#'\nunwind = ['a', 'a.b.*']\nkeep_empty_arrays = true\n\
     source_property = ['name', 'a.b.key', 'rest']\nvalue_property = ['value', 'a.*']\nkeep_properties = ['a.1.b', 't']\n\
     decimal_comma = true\nvalue_map = { x = 1 }",
    "match = { a = { ne = 0 } }\nsort = '-s'\nnest = { group_by = 'a.b', into = 'i', max_lines = 1 }\nmax_values = 2\n\
     calculate = { s = { sum = 'a' }, m = { min = 'b' }, l = { last = '*', order_by = 't' }, p = { push = ['a', 'b'] }, u = { add_to_set = 'v' } }",
    "sample_mode = 'count'\nsample_count = 3\ncalculate = { m = { max = 'b' }, p = { push = '*' } }",
    "sample_mode = 'continuous'\nrecord_key = 'id'\nunwind = 'a'\nkeep_empty_arrays = true\nvalue_property = '*'\nmax_groups = 4\nforget_after = '20s'",
    "pipeline = \"[{$unwind: '$a'}, {$sort: {b: 1}}, {$group: {_id: '$n', s: {$sum: {$divide: ['$v', '$b']}}, p: {$push: '$a.b'}}}, {$sort: {p: 1}}]\"",
    "time_property = 't'\nemit_every = '10s'\ndecimals = 2\nstatistics = ['stddev', 'p99', 'integral', 'increase', 'circular_average']",
    "progress_every = '7s'\ncalculate = { a = { time_weighted_average = 'a' }, v = { increase = 'v' } }\ncounter_resets = true",
    "format = 'mergeable'",
    "subscribe = 'sensors/#'\nformat = 'senml'\ntime_property = 'time'",
    "subscribe = 'spBv1.0/#'\nformat = 'sparkplug'\ntime_property = 'time'",
];
const TOPICS: &[&str] =
    &["sensors/a", "spBv1.0/g/NBIRTH/n", "spBv1.0/g/NDATA/n", "spBv1.0/g/DBIRTH/n/d", "spBv1.0/g/DDATA/n/d"];
const KEYS: &[&str] = &["name", "value", "t", "a", "b", "a.b", "", "n", "v", "vb", "bn", "bt", "bv", "id"];
const SCALARS: &[&str] = &[
    "0",
    "-1.5",
    "1.7e308",
    "-1.7e308",
    "1e999",
    "nan",
    "null",
    "true",
    "1773129600",
    "1773129590000",
    "253402000000",
    "-9e18",
    "18446744073709551615",
    r#""""#,
    r#""x""#,
    r#""4,5""#,
    r#""é/#\u0000""#,
    r#""2026-03-10 08:00""#,
    r#""31.12.9999""#,
];

fn json() -> impl Strategy<Value = String> {
    let object = |values: BoxedStrategy<String>| {
        let entry = (prop::sample::select(KEYS), values).prop_map(|(key, value)| format!("\"{key}\":{value}"));
        prop::collection::vec(entry, 0..8).prop_map(|entries| format!("{{{}}}", entries.join(",")))
    };
    let tree = prop::sample::select(SCALARS).prop_map(String::from).prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(","))),
            object(inner)
        ]
    });
    prop_oneof![1 => tree.clone(), 1 => object(tree.boxed()), 2 => object(prop::sample::select(SCALARS).prop_map(String::from).boxed())]
}

fn sparkplug() -> impl Strategy<Value = Vec<u8>> {
    let value = prop_oneof![
        any::<u32>().prop_map(Value::Int),
        any::<u64>().prop_map(Value::Long),
        prop::num::f32::ANY.prop_map(Value::Float),
        any::<bool>().prop_map(Value::Boolean)
    ];
    let time = prop::option::of(prop_oneof![Just(EIGHT as u64), any::<u64>()]);
    let metric = ("[ab]?", prop::option::of(0..3u64), time, 0..15u32, prop::option::of(value)).prop_map(
        |(name, alias, timestamp, datatype, value)| Metric {
            name,
            alias,
            timestamp,
            datatype,
            value,
            ..Metric::default()
        },
    );
    prop::collection::vec(metric, 0..3)
        .prop_map(|metrics| Payload { timestamp: None, metrics, uuid: None }.encode_to_vec())
}

/// Well-formed, or with a byte changed, or cut off, or just noise.
fn payload() -> impl Strategy<Value = Vec<u8>> {
    let whole = prop_oneof![6 => json().prop_map(String::into_bytes), 3 => sparkplug(), 1 => any::<Vec<u8>>()];
    (whole, 0..10, any::<prop::sample::Index>(), any::<u8>()).prop_map(|(mut bytes, harm, place, byte)| {
        let place = place.index(bytes.len() + 1);
        match (harm, bytes.get_mut(place)) {
            (0, Some(old)) => *old = byte,
            (1, _) => bytes.truncate(place),
            _ => {}
        }
        bytes
    })
}

fn state(bench: &Bench) -> Vec<u8> {
    let mut bytes = Vec::new();
    bench.engine.save_aggregate(0, &mut bytes).unwrap();
    bytes
}

proptest! {
    #![proptest_config(seeded(1600))]

    #[test]
    fn any_payload_is_accounted_for_and_a_rejected_one_changes_nothing(
        settings in prop::sample::select(CONFIGS),
        messages in prop::collection::vec((prop::sample::select(&TOPICS[1..]), payload(), 0..20 * SECOND), 1..12),
    ) {
        let mut bench = Bench::new(settings, EIGHT);
        for (topic, payload, pause) in &messages {
            let topic = if settings.contains("sparkplug") { topic } else { TOPICS[0] };
            bench.wait(*pause);
            bench.give(crate::model::message::Input::Timeout);
            let (before, results) = (state(&bench), bench.out.results.len());
            bench.out.outcomes.clear();
            bench.send_on(topic, payload);
            prop_assert!(!bench.out.outcomes.is_empty());
            // A birth that can be read declares its aliases, whatever becomes of its values.
            let is_birth = topic.contains("BIRTH") && Payload::decode(&payload[..]).is_ok();
            if !is_birth && !bench.out.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Accepted | Outcome::Filtered)) {
                prop_assert!(state(&bench) == before && bench.out.results.len() == results);
            }
            prop_assert_eq!(bench.engine.budget.used_bytes(), bench.engine.aggregates[0].weight());
        }
        bench.wait(MINUTE);
        let out = bench.finish();
        prop_assert!(out.payloads().iter().all(serde_json::Value::is_object));
        prop_assert!(out.results.iter().all(|(topic, _)| crate::model::topic::check_text(topic).is_ok()));
    }
}

#[test]
fn a_payload_that_multiplies_without_end_is_cut_off() {
    let mut bench = Bench::new("unwind = ['a', 'b', 'c']\nkeep_properties = false", EIGHT);
    let ones = vec!["1"; 1000].join(",");
    bench.send(&format!(r#"{{"value":1,"pad":"{}","a":[{ones}],"b":[{ones}],"c":[{ones}]}}"#, "x".repeat(100_000)));
    assert_eq!(bench.out.rejections(), [Reason::TooManyValues]);
    assert!(bench.out.outcomes.len() < 3000);
}
