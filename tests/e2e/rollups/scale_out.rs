//! The files in `config/scale-out` against mosquitto, with shorter times. docs/how-to/scale-out.md quotes these tests.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use rumqttc::{Client, MqttOptions};
use serde_json::json;

use super::{START, assert_same, produce, reading, replay};
use crate::support::{
    LOG_PACKETS, Mosquitto, Publisher, Received, Service, Subscriber, counts, now_millis, on_both_protocols,
    one_per_window, sample, wait_until,
};

const STATISTICS: &str = "statistics = ['min', 'max', 'average', 'count', 'stddev', 'p95']";

/// How often a test tries to fit its steps into one window, which a busy machine can miss.
const ATTEMPTS: usize = 10;

on_both_protocols! {
    samples_in_the_last_second_give_the_one_process_result,
    equal_shares_of_two_workers_both_count,
    resent_shares_count_once_though_the_merger_is_killed,
    a_merger_that_is_back_after_grace_loses_nothing,
    workers_that_are_killed_in_a_flood_count_each_sample_once,
    a_worker_that_is_back_within_grace_loses_nothing,
    a_worker_that_is_back_after_grace_loses_its_open_window,
    a_dead_worker_takes_its_share_until_its_session_is_removed,
    a_new_worker_with_the_same_client_id_takes_over_the_queue,
    gateways_roll_up_at_the_site,
}

fn samples_in_the_last_second_give_the_one_process_result(protocol: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..200).map(|_| 1_000_000_000 + random.i64(0..1000)).collect();
    let mut cluster = Cluster::start(protocol, 2, Grace::ThreeSeconds);
    let shares = cluster.send_in_a_last_second(&values);
    cluster.assert_merged(&shares, &values);
}

fn equal_shares_of_two_workers_both_count(protocol: &str) {
    let values = [1, 1, 5, 5];
    let mut cluster = Cluster::start(protocol, 1, Grace::UntilAsked);
    let shares = cluster.send_in_a_last_second(&values);
    assert_eq!(shares.each_ref().map(|share| (share.count(), share.number("average"))), [(2, 3.0); 2]);
    cluster.assert_merged(&shares, &values);
}

fn resent_shares_count_once_though_the_merger_is_killed(protocol: &str) {
    let values = [1, 20, 300, 4000, 50_000];
    let mut cluster = Cluster::start(protocol, 1, Grace::UntilAsked);
    let shares = cluster.send_in_a_last_second(&values);
    for round in 1..=2 {
        for share in &shares {
            cluster.sensors.publish(&share.topic, share.bytes.clone());
        }
        cluster.sensors.flush();
        if round == 1 {
            wait_until("the merger to take the repeats", || cluster.broker.acknowledged_by("merger") >= 4);
            cluster.merger.process.kill();
            cluster.merger.start_again();
        }
    }
    cluster.assert_merged(&shares, &values);
}

fn a_merger_that_is_back_after_grace_loses_nothing(protocol: &str) {
    let mut cluster = Cluster::start(protocol, 1, Grace::ThreeSeconds);
    for window in 0..5 {
        cluster.send("a", 0..100);
        take_samples(&cluster.shares, "a", 100);
        if window == 0 {
            cluster.merger.process.kill();
        }
    }
    cluster.merger.start_again();
    assert_eq!(counts(&cluster.results_so_far()), [("a", 500)]);
}

fn workers_that_are_killed_in_a_flood_count_each_sample_once(protocol: &str) {
    let mut cluster = Cluster::start(protocol, 1, Grace::UntilAsked);
    for round in 0..10 {
        // Sending goes on in the background, so the kill meets messages in flight.
        (0..2000).for_each(|_| cluster.sensors.publish("sensors/any", sample("a", 1)));
        cluster.workers[round % 2].process.kill();
        cluster.workers[round % 2].start_again();
    }
    assert_eq!(counts(&cluster.results_so_far()), [("a", 20_000)]);
}

fn a_worker_that_is_back_within_grace_loses_nothing(protocol: &str) {
    let mut cluster = Cluster::with_a_killed_worker(protocol, Grace::UntilAsked);
    assert_eq!(cluster.shares.next().count(), 50, "the other worker has closed the window");
    cluster.workers[0].start_again();
    let results = cluster.results_so_far();
    assert_eq!(counts(&results), [("before", 100), ("during", 100)]);
    assert!(results.iter().find(|result| result.name() == "before").unwrap().is_partial());
}

fn a_worker_that_is_back_after_grace_loses_its_open_window(protocol: &str) {
    let mut cluster = Cluster::with_a_killed_worker(protocol, Grace::ThreeSeconds);
    let mut results = cluster.results.take_through(|result| result.name() == "before");
    cluster.workers[0].start_again();
    cluster.merger.process.wait_for_log("late");
    results.extend(cluster.results_so_far());
    assert_eq!(counts(&results), [("before", 50), ("during", 100)]);
}

fn a_dead_worker_takes_its_share_until_its_session_is_removed(protocol: &str) {
    let mut cluster = Cluster::with_a_killed_worker(protocol, Grace::UntilAsked);
    let address = cluster.broker.address;
    let mut options = MqttOptions::new("worker-0", address.ip().to_string(), address.port());
    options.set_clean_session(true);
    Client::new(options, 1).1.recv().unwrap().unwrap();
    cluster.send("removed", 0..100);
    assert_eq!(counts(&cluster.results_so_far()), [("before", 50), ("during", 50), ("removed", 100)]);
}

fn a_new_worker_with_the_same_client_id_takes_over_the_queue(protocol: &str) {
    let mut cluster = Cluster::with_a_killed_worker(protocol, Grace::UntilAsked);
    cluster.workers[0] = worker(cluster.broker.address, protocol, 1, 0);
    assert_eq!(counts(&cluster.results_so_far()), [("before", 50), ("during", 100)]);
}

fn gateways_roll_up_at_the_site(protocol: &str) {
    let central = Mosquitto::start("");
    let central_address = central.address.to_string();
    let uplink = ("site.example:1883", central_address.as_str());
    let _site = shipped("site", "site", protocol, &[uplink, ("\"15m\"", "\"2s\""), UNTIL_ASKED]);
    let [shares, results] = ["gateways/#", "aggregates/#"].map(|filter| Subscriber::connect(central.address, filter));
    let halls = ["hall-1", "hall-2"].map(|hall| {
        let broker = Mosquitto::start("");
        let local = broker.address.to_string();
        let edits = [("localhost:1883", local.as_str()), uplink, ("hall-1", hall), ("\"1m\"", "\"1s\"")];
        (shipped("gateway", hall, protocol, &edits), broker)
    });
    for ((_, broker), values) in halls.iter().zip([0..10, 10..100]) {
        let mut sensors = Publisher::connect(broker.address);
        values.for_each(|value| sensors.publish("sensors/a", sample("a", value)));
        sensors.flush();
    }
    take_samples(&shares, "a", 100);
    end_grace(&mut Publisher::connect(central.address), "gateways/clock");
    let results = take_samples(&results, "a", 100);
    assert_eq!(counts(&results), [("a", 100)]);
    let sum: f64 = results.iter().map(|result| result.number("average") * result.count() as f64).sum();
    assert_eq!(sum.round(), 4950.0);
}

/// The service on a shipped config, with a client id and a state folder of its own.
fn shipped(file: &str, client_id: &str, protocol: &str, edits: &[(&str, &str)]) -> Service {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("config/scale-out/{file}.toml"));
    let identity = format!("[mqtt]\nclient_id = '{client_id}'\nprotocol = '{protocol}'");
    let mut config = fs::read_to_string(path).unwrap().replace("[mqtt]", &identity);
    for (old, new) in edits {
        assert!(config.contains(old), "{old} is not in {file}.toml");
        config = config.replace(old, new);
    }
    let service = Service::start_on(Vec::new(), &config);
    service.wait_until_listening();
    service
}

fn worker(broker: SocketAddr, protocol: &str, window_seconds: i64, number: u8) -> Service {
    let edits = [("broker.example:1883", &*broker.to_string()), ("\"1m\"", &format!("'{window_seconds}s'"))];
    shipped("worker", &format!("worker-{number}"), protocol, &edits)
}

/// How long a merger waits for shares.
#[derive(Clone, Copy, PartialEq)]
enum Grace {
    ThreeSeconds,
    /// As shipped, and cut short by [`end_grace`]: the test neither waits for it nor races it.
    UntilAsked,
}

const UNTIL_ASKED: (&str, &str) = ("[[aggregate]]", "[[aggregate]]\nmax_ahead = 'off'");

/// A share from an hour ahead moves the clock of a roll-up with [`UNTIL_ASKED`], and so closes its windows.
fn end_grace(publisher: &mut Publisher, topic: &str) {
    let sample = reading(now_millis() - START + 3_600_000, json!({ "value": 0 }));
    let share = produce(&format!("sample_interval = '1s'\n{STATISTICS}"), &[sample]).remove(0);
    publisher.publish(topic, share.payload.to_string());
    publisher.flush();
}

/// Two workers and a merger. mosquitto deals messages to the workers in turn.
struct Cluster {
    workers: [Service; 2],
    merger: Service,
    sensors: Publisher,
    shares: Subscriber,
    results: Subscriber,
    broker: Mosquitto,
    window_millis: i64,
    grace: Grace,
}

impl Cluster {
    fn start(protocol: &str, window_seconds: i64, grace: Grace) -> Self {
        let broker = Mosquitto::start(LOG_PACKETS);
        let address = broker.address;
        let edits = [
            ("broker.example:1883", &*address.to_string()),
            ("\"1m\"", &format!("'{window_seconds}s'")),
            if grace == Grace::UntilAsked { UNTIL_ASKED } else { ("\"30s\"", "'3s'") },
        ];
        Self {
            merger: shipped("merger", "merger", protocol, &edits),
            workers: [0, 1].map(|number| worker(address, protocol, window_seconds, number)),
            sensors: Publisher::connect(address),
            shares: Subscriber::connect(address, "shares/#"),
            results: Subscriber::connect(address, "aggregates/#"),
            broker,
            window_millis: window_seconds * 1000,
            grace,
        }
    }

    /// Worker 0 dies with its half of 100 samples of `before` in an open window. Then come 100 of `during`.
    fn with_a_killed_worker(protocol: &str, grace: Grace) -> Self {
        let attempt = |_| {
            let mut cluster = Self::start(protocol, 1, grace);
            let end = cluster.wait_for_last_second();
            cluster.send("before", 0..100);
            wait_until("the worker to take its half", || cluster.broker.acknowledged_by("worker-0") == 50);
            cluster.workers[0].process.kill();
            (now_millis() < end).then_some(cluster)
        };
        let mut cluster = (0..ATTEMPTS).find_map(attempt).expect("a worker takes 50 samples within a second");
        cluster.send("during", 0..100);
        cluster
    }

    /// Waits until a window's last second has just begun, and gives its end in Unix milliseconds.
    fn wait_for_last_second(&self) -> i64 {
        const LEFT_MILLIS: i64 = 950;
        let end = ((now_millis() + LEFT_MILLIS) / self.window_millis + 1) * self.window_millis;
        wait_until("a window's last second", || now_millis() >= end - LEFT_MILLIS);
        end
    }

    fn send(&mut self, group: &str, values: impl IntoIterator<Item = i64>) {
        values.into_iter().for_each(|value| self.sensors.publish("sensors/any", sample(group, value)));
        self.sensors.flush();
    }

    /// The two workers' results. Where a busy machine misses the window, it tries again with another group.
    fn send_in_a_last_second(&mut self, values: &[i64]) -> [Received; 2] {
        let mut attempts = (0..ATTEMPTS).map(|attempt| {
            let group = format!("attempt-{attempt}");
            let end = self.wait_for_last_second();
            self.send(&group, values.iter().copied());
            (end, take_samples(&self.shares, &group, values.len() as u64))
        });
        let hit = attempts.find(|(end, shares)| shares.iter().all(|share| share.time() * 1000 == *end));
        hit.expect("the workers count samples in the window of their arrival").1.try_into().unwrap()
    }

    /// The group of `shares` has one result: in their window, and with the statistics of `values`.
    #[track_caller]
    fn assert_merged(&mut self, [share, _]: &[Received; 2], values: &[i64]) {
        let mut results = self.results_so_far();
        results.retain(|result| result.name() == share.name());
        let [Received { mut payload, .. }] = results.try_into().unwrap();
        // The window in which a worker first starts is partial.
        payload.as_object_mut().unwrap().remove("partial");

        let samples = values.iter().map(|value| reading(0, json!({ "name": share.name(), "value": value })));
        let settings = format!("keep_properties = false\n{STATISTICS}");
        let mut direct = replay(&settings, &samples.collect::<Vec<_>>()).results.remove(0).payload;
        direct["timestamp"] = share.payload["timestamp"].clone();
        assert_same(&payload, &direct);
    }

    /// Each worker gets one sample of a group that sorts last. Once both are merged, nothing else is to come.
    fn results_so_far(&mut self) -> Vec<Received> {
        self.send("~", [0, 0]);
        if self.grace == Grace::UntilAsked {
            take_samples(&self.shares, "~", 2);
            end_grace(&mut self.sensors, "shares/clock");
        }
        let mut results = one_per_window(take_samples(&self.results, "~", 2));
        results.retain(|result| result.name() != "~");
        results
    }
}

/// The results up to the one with which `group` has had `samples`.
#[track_caller]
fn take_samples(results: &Subscriber, group: &str, samples: u64) -> Vec<Received> {
    let mut counted = 0;
    results.take_through(|result| {
        counted += if result.name() == group { result.count() } else { 0 };
        counted >= samples
    })
}
