//! Each sample counts exactly once, however often the service is killed or stopped.
//!
//! The soak is the same test at length; 1,250 interruptions are 1,000 kills and 250 stops:
//! `WINDROW_INTERRUPTIONS=1250 cargo test --release --test e2e kills::identical -- --ignored --nocapture`
//! For 200 kills among episodes, give 250 and `kills::each_episode`.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    EACH_SECOND, MARKER, Publisher, Received, Site, Subscriber, counts, now_millis, on_both_protocols, one_per_window,
    replay_capture, sample, send_steadily, size_from_env, without_repeats,
};

const SAMPLES_PER_INTERRUPTION: u64 = 6_000;
const BY_HUNDREDS: &str = "[[aggregate]]\nsample_mode = 'count'\nsample_count = 100";

on_both_protocols! {
    identical_samples_count_exactly_once,
    batches_are_exact_when_every_acknowledgement_waits_for_a_sync,
    each_episode_is_raised_once_and_cleared_once,
    a_steady_stream_is_exact_through_kills_stops_and_reloads,
}

fn identical_samples_count_exactly_once(protocol: &str) {
    let mut run = Run::with_interruptions(protocol, EACH_SECOND, &|_| sample("a", 1));
    run.results.extend(run.site.results_so_far());
    let samples = run.samples;
    let results = one_per_window(run.finish());
    assert!(results.is_sorted_by_key(Received::time), "results came out of order");
    assert_eq!(counts(&results), [("a", samples)]);
}

fn batches_are_exact_when_every_acknowledgement_waits_for_a_sync(protocol: &str) {
    const BATCH: u64 = 100;
    let settings = format!(
        "[service]\nsync_interval = '0s'\n{MARKER}\n[[aggregate]]\nsample_mode = 'count'\nsample_count = {BATCH}"
    );
    // Numbered, because two batches of identical samples in one millisecond would look like a repeat.
    let mut run = Run::with_interruptions(protocol, &settings, &|number| sample("a", number as i64));
    run.results.extend(run.site.catch_up());
    let samples = run.samples;
    let results = without_repeats(run.finish());
    for (result, first) in results.iter().zip((0..).step_by(BATCH as usize)) {
        let expected = [first, first + BATCH - 1, BATCH].map(|number| number as f64);
        assert_eq!(["min", "max", "count"].map(|field| result.number(field)), expected);
    }
    assert_eq!(counts(&results), [("a", samples)]);
}

fn each_episode_is_raised_once_and_cleared_once(protocol: &str) {
    const RULES: &str = "sample_mode = 'episode'\nstart_when = 'value > 97'\nend_when = 'value < 30'\nretain = false\n\
        calculate = { from = { first = 'n' }, to = { last = 'n' }, sum = { sum = 'value' }, n = { count = '*' } }";
    let timed = "name = 'timed'\ntime_property = 't'\nstart_after = '1ms'\nend_after = '1ms'\ngrace = '2s'";
    let aggregates = format!("[[aggregate]]\n{RULES}\n[[aggregate]]\n{timed}\n{}", RULES.replace("97", "30"));
    let sent = Mutex::new(Vec::new());
    let message_of = |number: u64| {
        let level = fastrand::Rng::with_seed(number / 60 * 3 + number % 3).u64(0..100);
        let message = json!({ "name": number % 3, "t": now_millis(), "n": number, "value": level + number % 7 });
        sent.lock().unwrap().push(message.clone());
        message.to_string()
    };
    let mut run = Run::with_interruptions(protocol, &format!("{MARKER}\n{aggregates}"), &message_of);
    let last = json!({ "name": "last", "t": now_millis() + 10, "value": 50 });
    run.site.sensors.publish("sensors/a", last.to_string());
    run.site.sensors.flush();
    run.results.extend(run.site.results.take_through(|result| result.topic == "aggregates/timed/last"));
    run.results.pop();

    let capture = sent.into_inner().unwrap().into_iter().chain([last]).map(|message| {
        let time = chrono::DateTime::from_timestamp_millis(message["t"].as_i64().unwrap()).unwrap();
        json!({ "tst": time.to_rfc3339(), "topic": "sensors/a", "retain": 0, "payload": message.to_string() })
    });
    let comparable = |results: Vec<(String, Value)>| {
        let mut by_topic: HashMap<String, Vec<Value>> = HashMap::new();
        for (topic, mut result) in results {
            // By arrival, the times of a backlog are those of its delivery.
            for key in ["start", "timestamp", "seconds", "partial"].iter().filter(|_| !topic.contains("timed")) {
                result.as_object_mut().unwrap().remove(*key);
            }
            by_topic.entry(topic).or_default().push(result);
        }
        by_topic
    };
    let undisturbed = replay_capture(&aggregates, capture).0.into_iter();
    let undisturbed =
        comparable(undisturbed.map(|it| (it["topic"].as_str().unwrap().into(), it["payload"].clone())).collect());
    let killed = without_repeats(run.finish()).into_iter();
    let killed = comparable(killed.map(|it| (it.topic, serde_json::from_slice(it.bytes.as_ref()).unwrap())).collect());
    assert_eq!(undisturbed.len(), 6);
    for (topic, results) in &undisturbed {
        results.iter().zip(&killed[topic]).for_each(|(wanted, found)| assert_eq!(found, wanted, "{topic}"));
        assert_eq!(killed[topic].len(), results.len(), "{topic}");
        assert!(results.iter().enumerate().all(|(at, result)| result["open"] == (at % 2 == 0)), "{topic}");
    }
}

/// At this pace there are several reads to a turn of the event loop, and in windows the engine's work is put off.
fn a_steady_stream_is_exact_through_kills_stops_and_reloads(protocol: &str) {
    const ROUNDS: i64 = 9;
    const PER_ROUND: i64 = 700;
    for settings in ["[[aggregate]]\nsample_interval = '1s'\nstatistics = ['count', 'max', 'integral']", BY_HUNDREDS] {
        let mut site = Site::start("max_queued_messages 100000", protocol, settings);
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..ROUNDS {
            let (sensors, service) = (&mut site.sensors, &mut site.service);
            thread::scope(|scope| {
                scope.spawn(|| send_steadily(sensors, round * PER_ROUND..(round + 1) * PER_ROUND));
                thread::sleep(Duration::from_millis(random.u64(300..600)));
                match round % 3 {
                    0 => service.process.kill(),
                    1 => service.stop(),
                    _ => return service.reload(),
                }
                service.start_again();
            });
        }
        // As many as fill a batch, and they sort last.
        site.send("z", 0..100);
        let results = without_repeats(site.results.take_through(|result| result.name() == "z"));
        assert_eq!(counts(&results)[0], ("a", (ROUNDS * PER_ROUND) as u64), "{settings}");
    }
}

struct Run {
    site: Site,
    protocol: String,
    samples: u64,
    results: Vec<Received>,
}

impl Run {
    /// Half of the samples come while the service is down, and half while it starts, works and is interrupted.
    fn with_interruptions(protocol: &str, settings: &str, message_of: &(dyn Fn(u64) -> String + Sync)) -> Self {
        let mut site = Site::start("max_queued_messages 100000000", protocol, settings);
        site.results = Subscriber::connect_with_mqtt_5(site.broker.address, "aggregates/#");
        if settings.contains(MARKER) {
            // A kill just before the session's very first acknowledgement would rightly mark results as partial.
            site.catch_up();
        }
        site.service.stop();
        let send_half = |sensors: &mut Publisher, half: u64| {
            for number in half * SAMPLES_PER_INTERRUPTION / 2..(half + 1) * SAMPLES_PER_INTERRUPTION / 2 {
                sensors.publish("sensors/a", message_of(number));
            }
            sensors.flush();
        };
        let interruptions = size_from_env("WINDROW_INTERRUPTIONS", 15);
        let mut random = fastrand::Rng::with_seed(1);
        let mut results = Vec::new();
        for round in 0..interruptions {
            send_half(&mut site.sensors, 2 * round);
            let (sensors, service) = (&mut site.sensors, &mut site.service);
            // From 1 ms to a quarter of a second, with as many in each doubling.
            let moment = Duration::from_secs_f64(256_f64.powf(random.f64()) / 1000.0);
            thread::scope(|scope| {
                scope.spawn(|| send_half(sensors, 2 * round + 1));
                results.extend(site.results.take_arrived());
                service.process = service.spawn();
                match round % 5 {
                    // While it recovers.
                    0 => thread::sleep(moment),
                    // Between publishing a result and noting that it was delivered.
                    1 => results.push(site.results.next()),
                    _ => {
                        service.wait_until_listening();
                        thread::sleep(moment);
                    }
                }
                if round % 5 == 4 {
                    service.stop()
                } else {
                    service.process.kill()
                }
                assert_eq!(service.process.times_logged("damaged"), 0, "a kill is no damage");
            });
        }
        site.service.start_again();
        Run { site, protocol: protocol.into(), samples: interruptions * SAMPLES_PER_INTERRUPTION, results }
    }

    /// Checks the ids, prints the figures, and returns the results with their repeats.
    fn finish(self) -> Vec<Received> {
        let Run { protocol, samples, results, .. } = self;
        let (mut id_of, mut bytes_of) = (HashMap::new(), HashMap::new());
        for Received { bytes, id, .. } in &results {
            assert_eq!(*id_of.entry(bytes).or_insert(id), id, "a repeat has another id");
            if protocol == "5" {
                let id = id.as_ref().expect("a result has an id");
                assert_eq!(*bytes_of.entry(id).or_insert(bytes), bytes, "two results share the id {id}");
            }
        }
        println!(
            "MQTT {protocol}: {samples} samples, {} results, {} repeats",
            id_of.len(),
            results.len() - id_of.len()
        );
        results
    }
}
