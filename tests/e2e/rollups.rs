//! A roll-up gives what one process would have given for the same samples.
//!
//! A mergeable result names its producer at random, so these cannot be cases: one `replay` feeds another.

mod scale_out;

use serde_json::{Value, json};

use crate::support::replay_capture;

/// 2026-03-10T08:00:00Z, in Unix milliseconds.
const START: i64 = 1_773_129_600_000;
const MINUTE: i64 = 60_000;

const EVERY_STATISTIC: &str = "statistics = ['min', 'max', 'average', 'count', 'sum', 'first', 'last', 'stddev', \
                               'variance', 'median', 'p99.9', 'circular_average']";

/// A message as `--capture` takes it, or a result as it is printed there.
#[derive(Clone, Debug)]
struct Message {
    arrival: i64,
    topic: String,
    payload: Value,
}

fn reading(millis_after_start: i64, payload: Value) -> Message {
    Message { arrival: START + millis_after_start, topic: "sensors/a".into(), payload }
}

/// One sample of the group `a` for each value, in the first seconds.
fn readings(values: &[i64]) -> Vec<Message> {
    values
        .iter()
        .zip(1..)
        .map(|(value, second)| reading(second * 1000, json!({ "name": "a", "value": value })))
        .collect()
}

struct Replayed {
    /// Each arrives at its `timestamp`.
    results: Vec<Message>,
    rejections: Vec<String>,
}

impl Replayed {
    fn column(&self, field: &str) -> Value {
        self.results.iter().map(|result| result.payload[field].clone()).collect()
    }
}

fn replay(settings: &str, messages: &[Message]) -> Replayed {
    let lines = messages.iter().map(|Message { arrival, topic, payload }| {
        let tst = chrono::DateTime::from_timestamp_millis(*arrival).unwrap().to_rfc3339();
        json!({ "tst": tst, "topic": topic, "retain": 0, "payload": payload.to_string() })
    });
    let (results, log) = replay_capture(&format!("[[aggregate]]\n{settings}"), lines);
    let results = results.into_iter().map(|line| {
        let end = chrono::DateTime::parse_from_rfc3339(line["payload"]["timestamp"].as_str().unwrap()).unwrap();
        let topic = line["topic"].as_str().unwrap().into();
        Message { arrival: end.timestamp_millis(), topic, payload: line["payload"].clone() }
    });
    let rejections = log.lines().filter(|line| line.starts_with("line ")).map(String::from).collect();
    Replayed { results: results.collect(), rejections }
}

/// The mergeable results of one producer, on topics that say nothing of their groups.
fn produce(settings: &str, samples: &[Message]) -> Vec<Message> {
    replay(&format!("mergeable = true\npublish = 'shares/all'\n{settings}"), samples).results
}

fn merge(settings: &str, shares: &[Message]) -> Replayed {
    let mut shares = shares.to_vec();
    shares.sort_by_key(|share| share.arrival);
    replay(&format!("format = 'mergeable'\nsubscribe = 'shares/{{worker}}'\n{settings}"), &shares)
}

/// The same properties and values, but for the last digits of a float.
#[track_caller]
fn assert_same(merged: &Value, direct: &Value) {
    let (got, want) = (merged.as_object().unwrap(), direct.as_object().unwrap());
    let agrees = |(key, want): (&String, &Value)| match (got.get(key), want.as_f64()) {
        (Some(Value::Number(got)), Some(want)) => (got.as_f64().unwrap() - want).abs() <= 1e-9 * want.abs().max(1.0),
        (got, _) => got == Some(want),
    };
    assert!(got.len() == want.len() && want.iter().all(agrees), "the roll-up gives\n{merged}\nand not\n{direct}");
}

/// Deals `samples` to three producers of 30 s windows. Only they are told how to read; `output` is for all.
#[track_caller]
fn assert_rolls_up(reading: &str, output: &str, samples: &[Message]) {
    let settings = format!("{reading}\n{output}");
    let hand = |producer| samples.iter().skip(producer).step_by(3).cloned().collect::<Vec<_>>();
    let shares: Vec<_> = (0..3).flat_map(|producer| produce(&settings, &hand(producer))).collect();
    let merged = merge(&format!("sample_interval = '2m'\n{output}"), &shares);
    let direct = replay(&format!("sample_interval = '2m'\n{settings}"), samples);
    assert_eq!(merged.rejections, [""; 0]);
    assert!(!direct.results.is_empty());
    assert_eq!(merged.results.len(), direct.results.len());
    for (merged, direct) in merged.results.iter().zip(&direct.results) {
        assert_eq!(merged.topic, direct.topic);
        assert_same(&merged.payload, &direct.payload);
    }
}

/// A message a second for five minutes.
fn stream(mut payload: impl FnMut(&mut fastrand::Rng) -> Value) -> Vec<Message> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..300).map(|second| reading(second * 1000, payload(&mut random))).collect()
}

#[test]
fn every_statistic_rolls_up() {
    let samples =
        stream(|random| json!({ "name": format!("s{}", random.u8(..4)), "value": 1e6 + random.f64() * 90.0 }));
    assert_rolls_up("keep_properties = false", &format!("{EVERY_STATISTIC}\ninclude_start = true"), &samples);
}

#[test]
fn source_values_fields_and_default_topics_are_the_producers() {
    // Two of these tuples have the name "a/b/c", and are different groups.
    let places = [json!(["a/b", "c"]), json!(["a", "b/c"]), json!([7, true]), json!(["a", null])];
    let samples = stream(|random| {
        let place = &places[random.usize(..places.len())];
        json!({ "site": place[0], "device": { "id": place[1] }, "air": { "t": random.i8(..), "rh": random.u8(..) } })
    });
    let reading = "source_property = ['site', 'device.id']\nvalue_property = 'air.*'\nkeep_properties = false";
    assert_rolls_up(reading, "", &samples);
    assert_rolls_up("source_property = ''\nvalue_property = ['air.t']\nkeep_properties = false", "", &samples);
}

#[test]
fn kept_properties_are_those_of_the_last_sample_of_any_producer() {
    let samples = stream(|random| json!({ "name": "a", "value": random.u8(..), "tag": { "id": random.u32(..) } }));
    assert_rolls_up("", "", &samples);
    assert_rolls_up("keep_properties = 'tag.id'", "", &samples);
}

#[test]
fn sample_time_decides_first_and_last_across_producers() {
    let mut samples = stream(|random| json!({ "name": "a", "value": random.u16(..) }));
    for (sample, delay) in samples.iter_mut().zip([0, 2500, 100, 1700].into_iter().cycle()) {
        sample.payload["time"] = (sample.arrival - delay).into();
    }
    assert_rolls_up("time_property = 'time'\nkeep_properties = false", "statistics = ['first', 'last']", &samples);
}

#[test]
fn a_producers_other_fields_are_not_kept_properties() {
    let settings = "statistics = ['max', 'sum']\ninclude_start = true\nkeep_properties = false";
    let merged = merge("statistics = 'sum'", &produce(settings, &readings(&[1, 2])));
    assert_same(&merged.results[0].payload, &json!({ "name": "a", "sum": 3, "timestamp": "2026-03-10T08:00:30.000Z" }));
}

#[test]
fn a_producers_rounding_does_not_reach_the_roll_up() {
    let shares = produce("decimals = 0", &readings(&[1, 1, 1, 2]));
    assert_eq!(shares[0].payload["average"].as_f64(), Some(1.0));
    assert_eq!(merge("", &shares).column("average"), json!([1.25]));
}

#[test]
fn a_roll_up_can_be_rolled_up() {
    let samples = stream(|random| json!({ "name": "a", "value": random.f64() }));
    let settings = format!("sample_interval = '1m'\nmergeable = true\npublish = 'site'\n{EVERY_STATISTIC}");
    let halves = samples.chunks(140).flat_map(|part| merge(&settings, &produce(EVERY_STATISTIC, part)).results);
    let minutes: Vec<_> = halves.map(|minute| Message { topic: "shares/site".into(), ..minute }).collect();
    let settings = format!("sample_interval = '4m'\n{EVERY_STATISTIC}");
    assert_same(&merge(&settings, &minutes).results[0].payload, &replay(&settings, &samples).results[0].payload);
}

#[test]
fn a_roll_up_can_slide_and_show_progress() {
    let samples = stream(|random| json!({ "name": "a", "value": random.u8(..) }));
    // Beyond the last sample, a producer's clock is at the window's end and that of one process is not.
    for (output, results) in [("emit_every = '1m'", 5), ("progress_every = '1m'", 4)] {
        let settings = format!("sample_interval = '2m'\n{output}");
        let (merged, direct) = (merge(&settings, &produce("", &samples)), replay(&settings, &samples));
        for index in 0..results {
            assert_same(&merged.results[index].payload, &direct.results[index].payload);
        }
    }
}

#[test]
fn a_result_belongs_to_the_window_that_ends_with_it() {
    let samples = [MINUTE - 1, MINUTE].map(|time| reading(time, json!({ "value": time })));
    let merged = merge("sample_interval = '1m'", &produce("", &samples));
    assert_eq!(merged.column("timestamp"), json!(["2026-03-10T08:01:00.000Z", "2026-03-10T08:02:00.000Z"]));
    assert_eq!(merged.column("count"), json!([1, 1]));
}

#[test]
fn hours_in_utc_roll_up_into_a_local_day_of_23() {
    // From 2026-03-29T00:00:00+01:00.
    let hours = (0..24).map(|hour| reading((18 * 24 + 15 + hour) * 60 * MINUTE, json!({ "value": 1 })));
    let shares = produce("sample_interval = '1h'", &hours.collect::<Vec<_>>());
    assert_eq!(merge("sample_interval = '24h'\ntimezone = 'Europe/Berlin'", &shares).column("count"), json!([23, 1]));
}

#[test]
fn a_repeated_result_counts_once() {
    let samples = [0, 30_000].map(|time| reading(time, json!({ "value": 1 })));
    let [first, second] = produce("", &samples).try_into().unwrap();
    let resent = Message { arrival: second.arrival, ..first.clone() };
    let merged = merge("sample_interval = '1m'", &[first.clone(), first, second.clone(), resent, second]);
    assert_eq!(merged.column("count"), json!([2]));
}

#[test]
fn equal_results_of_two_producers_count_twice() {
    let shares = [produce("", &readings(&[1, 2])), produce("", &readings(&[1, 2]))].concat();
    assert_eq!(merge("", &shares).column("count"), json!([4]));
}

#[test]
fn an_empty_window_adds_nothing() {
    let samples = [0, 90_000].map(|time| reading(time, json!({ "value": 5 + time })));
    let shares = produce(&format!("ignore_empty_measurements = false\n{EVERY_STATISTIC}"), &samples);
    assert_eq!(shares.len(), 4);
    let settings = format!("sample_interval = '2m'\n{EVERY_STATISTIC}");
    assert_same(&merge(&settings, &shares).results[0].payload, &replay(&settings, &samples).results[0].payload);
}

#[test]
fn a_result_after_grace_is_rejected_as_late() {
    let delayed = |seconds: i64| {
        let share = produce("", &readings(&[1])).remove(0);
        Message { arrival: share.arrival + seconds * 1000, ..share }
    };
    let merged = merge("grace = '10s'", &[delayed(0), delayed(9), delayed(11)]);
    assert_eq!(merged.column("count"), json!([2]));
    assert!(matches!(&merged.rejections[..], [only] if only.starts_with("line 3: late")), "{:?}", merged.rejections);
}

#[test]
fn a_result_that_straddles_windows_is_rejected() {
    // From 08:00:00 to 08:00:40, 08:01:20 and 08:02:00.
    let samples = [0, 40_000, 80_000].map(|time| reading(time, json!({ "value": 1 })));
    let merged = merge("sample_interval = '1m'", &produce("sample_interval = '40s'", &samples));
    assert_eq!(merged.column("count"), json!([1, 1]));
    assert!(matches!(&merged.rejections[..], [only] if only.starts_with("line 2:")), "{:?}", merged.rejections);
}

#[test]
fn a_result_that_lacks_a_statistic_is_rejected_whole() {
    let settings = "statistics = ['count', 'p95']";
    let shares = [produce("", &readings(&[1, 2])), produce(settings, &readings(&[3]))].concat();
    let merged = merge(settings, &shares);
    assert_eq!(merged.column("count"), json!([1]));
    assert!(matches!(&merged.rejections[..], [only] if only.contains("p95")), "{:?}", merged.rejections);
}

/// It has to remember each merged result, to know a repeat.
#[test]
fn at_max_memory_a_roll_up_rejects_results_until_its_window_closes() {
    let samples = [0, 60_000].map(|time| reading(time, json!({ "value": 1 })));
    let [first, later] = produce("", &samples).try_into().unwrap();
    let from_producer = |number: u32| {
        let mut share = first.clone();
        share.payload["merge_state"]["producer"] = number.to_string().into();
        share
    };
    let shares: Vec<_> = (0..1000).map(from_producer).chain([later]).collect();
    let merged = merge("[service]\nmax_memory = '16 KiB'", &shares);
    let counts = merged.column("count");
    assert!((1..1000).contains(&counts[0].as_u64().unwrap()) && counts[1] == 1, "{counts}");
    assert!(merged.rejections[0].contains("max_memory"), "{:?}", merged.rejections);
}

#[test]
fn a_result_without_merge_state_is_rejected() {
    let merged = merge("", &replay("publish = 'shares/all'", &readings(&[1])).results);
    assert!(merged.results.is_empty());
    assert!(matches!(&merged.rejections[..], [only] if only.contains("merge_state")), "{:?}", merged.rejections);
}

#[test]
fn a_damaged_merge_state_is_rejected_and_spoils_nothing() {
    let sound = produce(EVERY_STATISTIC, &readings(&[1, 2, 6]));
    let other = produce(EVERY_STATISTIC, &readings(&[10, 20])).remove(0);
    let alone = merge(EVERY_STATISTIC, &sound).results.remove(0);
    for (place, damage) in [
        ("", json!("text")),
        ("/version", json!(2)),
        ("/version", json!("1")),
        ("/producer", json!(null)),
        ("/start", json!(START + MINUTE)),
        ("/end", json!(i64::MAX)),
        ("/kept", json!([1])),
        ("/statistics", json!([])),
        ("/statistics/range", json!([20, 10])),
        ("/statistics/total/0", json!(-2)),
        ("/statistics/total/0", json!(2.5)),
        ("/statistics/total/0", json!(u64::MAX)),
        ("/statistics/total/0", json!(3)),
        ("/statistics/total/1", json!("30")),
        ("/statistics/spread/3", json!(-50)),
        ("/statistics/ranks", json!([10])),
        ("/statistics/ranks", json!([[20, 1, 0], [10, 1, 0]])),
        ("/statistics/first", json!({})),
        ("/statistics/angles", json!([2])),
    ] {
        let mut damaged = other.clone();
        *damaged.payload["merge_state"].pointer_mut(place).expect(place) = damage.clone();
        let merged = merge(EVERY_STATISTIC, &[damaged, sound[0].clone()]);
        assert_eq!(merged.rejections.len(), 1, "{damage} passes at {place:?}");
        assert_eq!(merged.results.len(), 1);
        assert_eq!(merged.results[0].payload, alone.payload);
    }
}

#[test]
fn a_merge_state_may_hold_keys_of_a_later_release() {
    let mut shares = produce("", &readings(&[1, 2]));
    shares[0].payload["merge_state"]["new"] = json!(true);
    shares[0].payload["merge_state"]["statistics"]["new"] = json!([1]);
    assert_eq!(merge("", &shares).column("count"), json!([2]));
}
