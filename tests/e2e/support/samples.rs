//! Samples to send, and what their results must add up to.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{Publisher, Received, Subscriber};

pub fn sample(name: &str, value: i64) -> String {
    json!({ "name": name, "value": value }).to_string()
}

/// A sample with `bytes` more that do not compress.
pub fn noisy_sample(name: &str, value: i64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(value as u64);
    let noise: String = (0..bytes).map(|_| random.alphanumeric()).collect();
    json!({ "name": name, "value": value, "noise": noise }).to_string()
}

/// Samples of the group `a`, about one a millisecond.
pub fn send_steadily(sensors: &mut Publisher, values: Range<i64>) {
    for value in values {
        sensors.publish("sensors/a", sample("a", value));
        sensors.flush();
        thread::sleep(Duration::from_millis(1));
    }
}

/// The results of all that the broker has taken so far, in time mode or with `sample_count = 1`.
///
/// It sends one more sample to `topic`, whose group sorts after every other. Results keep their order, so once that
/// one is back no other is still to come, and a test can show that there are none too many without sleeping.
#[track_caller]
pub fn results_so_far(sensors: &mut Publisher, topic: &str, results: &Subscriber) -> Vec<Received> {
    const LAST_GROUP: &str = "\u{10fffd}";
    // Tells this sample's result from a repeat of an earlier one.
    static SENT: AtomicI64 = AtomicI64::new(0);
    let value = SENT.fetch_add(1, Ordering::Relaxed);
    sensors.flush();
    sensors.publish(topic, sample(LAST_GROUP, value));
    let mut taken = results
        .take_through(|result| result.name() == LAST_GROUP && result.payload["max"].as_f64() == Some(value as f64));
    taken.retain(|result| result.name() != LAST_GROUP);
    taken
}

/// Results arrive at least once, and a repeat has the same bytes.
pub fn without_repeats(mut results: Vec<Received>) -> Vec<Received> {
    let mut seen = HashSet::new();
    results.retain(|result| seen.insert((result.topic.clone(), result.bytes.clone())));
    results
}

/// Drops repeats, and shows that no time window has two different results.
#[track_caller]
pub fn one_per_window(results: Vec<Received>) -> Vec<Received> {
    let results = without_repeats(results);
    let mut windows = BTreeMap::new();
    for result in &results {
        if let Some(other) = windows.insert((&result.topic, result.time()), &result.payload) {
            panic!("one window has two results: {other} and {}", result.payload);
        }
    }
    results
}

/// The number of samples in each group, over all of `results`, in order of name.
pub fn counts(results: &[Received]) -> Vec<(&str, u64)> {
    let mut counts = BTreeMap::new();
    for result in results {
        *counts.entry(result.name()).or_default() += result.count();
    }
    counts.into_iter().collect()
}

/// Topic, count and `partial` of each result, sorted.
pub fn outline(results: Vec<Received>) -> Vec<String> {
    let line = |it: &Received| format!("{} {}{}", it.topic, it.count(), if it.is_partial() { " partial" } else { "" });
    let mut lines: Vec<_> = without_repeats(results).iter().map(line).collect();
    lines.sort();
    lines
}

/// Sends seeded samples in 50 groups to a service with the default topics, and holds each result to its share of them.
pub fn assert_exact_statistics(broker: SocketAddr, samples: usize) {
    let results = Subscriber::connect(broker, "aggregates/#");
    let mut sensors = Publisher::connect(broker);
    let mut random = fastrand::Rng::with_seed(1);
    let mut unreported: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    for _ in 0..samples {
        let (name, value) = (format!("sensor-{}", random.u8(..50)), random.i64(-1_000_000..1_000_000));
        sensors.publish(&format!("sensors/{name}"), sample(&name, value));
        unreported.entry(name).or_default().push(value);
    }

    // Wherever the windows happen to end, each holds the next `count` samples of its group.
    for result in results_so_far(&mut sensors, "sensors/last", &results) {
        assert_eq!(result.topic, format!("aggregates/{}", result.name()));
        let values = unreported.get_mut(result.name()).unwrap();
        let count = usize::try_from(result.count()).unwrap();
        assert!(count <= values.len(), "more samples than were sent: {result:?}");
        let window: Vec<i64> = values.drain(..count).collect();
        let sum = (result.number("average") * count as f64).round();
        assert_eq!(sum, window.iter().sum::<i64>() as f64, "{result:?}");
        assert_eq!(result.number("min"), *window.iter().min().unwrap() as f64, "{result:?}");
        assert_eq!(result.number("max"), *window.iter().max().unwrap() as f64, "{result:?}");
    }
    assert_eq!(unreported.values().map(Vec::len).sum::<usize>(), 0, "samples are missing from the results");
}
