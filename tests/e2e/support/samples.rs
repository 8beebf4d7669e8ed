//! Samples to send, and what their results must add up to.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde_json::json;

use super::{Publisher, Received, Subscriber};

pub fn sample(name: &str, value: i64) -> String {
    json!({ "name": name, "value": value }).to_string()
}

/// The results of all that the broker has taken so far, in time mode or with `sample_count = 1`.
///
/// It sends one more sample to `topic`, whose group sorts after every other. Results keep their order, so once that
/// one is back no other is still to come, and a test can show that there are none too many without sleeping.
#[track_caller]
pub fn results_so_far(sensors: &mut Publisher, topic: &str, results: &Subscriber) -> Vec<Received> {
    const LAST_GROUP: &str = "\u{10fffd}";
    sensors.flush();
    sensors.publish(topic, sample(LAST_GROUP, 0));
    let mut taken = results.take_through(|result| result.name() == LAST_GROUP);
    taken.pop();
    taken
}

/// The number of samples in each group, over all of `results`, in order of name.
pub fn counts(results: &[Received]) -> Vec<(&str, u64)> {
    let mut counts = BTreeMap::new();
    for result in results {
        *counts.entry(result.name()).or_default() += result.count();
    }
    counts.into_iter().collect()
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
