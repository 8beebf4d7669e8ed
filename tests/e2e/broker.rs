//! The service against mosquitto: the main job at size, outages, and what brokers and sensors really do.

use std::fs;
use std::time::{Duration, Instant};

use rumqttc::QoS;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{
    CLIENT_ID, EACH_SAMPLE, EACH_SECOND, LOG_PACKETS, MARKER, Mosquitto, Publisher, Service, Site,
    assert_exact_statistics, counts, free_address, now_millis, on_both_protocols, sample, wait_until,
};

on_both_protocols! {
    twenty_thousand_samples_give_exact_statistics,
    a_hundred_thousand_results_of_one_window_arrive_in_order,
    works_within_five_seconds_of_a_broker_restart,
    a_large_retained_message_is_no_sample_and_no_harm,
    oversized_payloads_are_rejected_without_stalling_it,
    overlapping_filters_count_a_sample_once,
    samples_sent_at_qos_2_are_taken_at_qos_1,
    topics_need_not_be_ascii,
    keep_alive_holds_when_idle,
    keep_alive_holds_under_a_long_flood,
    no_group_name_gets_it_disconnected,
    one_aggregate_reads_the_results_of_another,
    two_services_with_one_client_id_are_told_so,
}

fn pings(broker: &Mosquitto) -> usize {
    broker.process.times_logged(&format!("Received PINGREQ from {CLIENT_ID}"))
}

fn twenty_thousand_samples_give_exact_statistics(protocol: &str) {
    let broker = Mosquitto::start("");
    let service = Service::listening(broker.address, protocol, EACH_SECOND);
    assert!(service.process.wait_for_log("connected to").contains(&format!("MQTT {protocol}")));
    assert_exact_statistics(broker.address, 20_000);
    service.assert_stayed_connected();
}

fn a_hundred_thousand_results_of_one_window_arrive_in_order(protocol: &str) {
    // By their own time all are in one window, however slowly they come, and the last sample closes it.
    let mut site = Site::start("", protocol, &format!("{MARKER}\n[[aggregate]]\ntime_property = 'at'\ngrace = '1h'"));
    let now = now_millis() / 1000;
    let names: Vec<_> = (0..100_000).map(|number| format!("{number:05}")).collect();
    let sample_at = |name: &str, at: i64| json!({"name": name, "value": 1, "at": at}).to_string();
    // In parts, so that no wait covers all the work, which takes a busy machine minutes.
    for part in names.rchunks(10_000) {
        part.iter().rev().for_each(|name| site.sensors.publish("sensors/a", sample_at(name, now - 7200)));
        assert!(site.catch_up().is_empty());
    }
    site.sensors.publish("sensors/a", sample_at("last", now));
    let first = site.results.next();
    assert_eq!(first.name(), names[0]);
    for name in &names[1..] {
        let result = site.results.next();
        assert_eq!((result.name(), &result.payload["timestamp"]), (name.as_str(), &first.payload["timestamp"]));
    }
    site.service.assert_stayed_connected();
}

fn works_within_five_seconds_of_a_broker_restart(protocol: &str) {
    let Site { service, mut broker, .. } = Site::start("", protocol, EACH_SAMPLE);
    broker.restart();
    let restarted = Instant::now();
    service.process.wait_for_log("connection lost");
    wait_until("a second subscription", || service.process.times_logged("listening to") == 2);
    Site::around(service, broker).assert_works();
    assert!(restarted.elapsed() < Duration::from_secs(5), "it took {:?}", restarted.elapsed());
}

#[test]
#[ignore = "needs mosquitto"]
fn starts_before_its_broker_and_still_prefers_mqtt_5() {
    let address = free_address();
    let service = Service::start(address, "auto", EACH_SAMPLE);
    service.process.wait_for_log("cannot connect");
    let broker = Mosquitto::start_at(address, "");
    service.wait_until_listening();
    assert!(service.process.wait_for_log("connected to").contains("MQTT 5"));
    Site::around(service, broker).assert_works();
}

/// A valid sample of a little over `bytes`.
fn padded_sample(name: &str, bytes: usize) -> String {
    json!({ "name": name, "value": 1, "padding": "x".repeat(bytes) }).to_string()
}

fn a_large_retained_message_is_no_sample_and_no_harm(protocol: &str) {
    let broker = Mosquitto::start("");
    let mut earlier = Publisher::connect(broker.address);
    // Over the client library's default limit, and over the default `max_payload`.
    for bytes in [11_000, 2 << 20] {
        earlier.publish_with(&format!("sensors/{bytes}"), QoS::AtLeastOnce, true, padded_sample("old", bytes));
    }
    earlier.flush();
    let mut site = Site::around(Service::listening(broker.address, protocol, EACH_SAMPLE), broker);
    site.sensors.publish("sensors/new", padded_sample("new", 11_000));
    let results = site.results_so_far();
    assert_eq!(counts(&results), [("new", 1)]);
    assert_eq!(results[0].payload["padding"].as_str().map(str::len), Some(11_000));
    site.service.assert_stayed_connected();
}

fn oversized_payloads_are_rejected_without_stalling_it(protocol: &str) {
    let mut site = Site::start("", protocol, &format!("[service]\nmax_payload = '1 KiB'\n{EACH_SAMPLE}"));
    // More than can be in flight, so that the flow stops unless each is acknowledged.
    let payload = padded_sample("large", 1024);
    for _ in 0..20_000 {
        site.sensors.publish("sensors/large", payload.as_str());
    }
    site.assert_works();
    let rejection = site.service.process.wait_for_log("rejected");
    assert!(rejection.contains("sensors/large") && rejection.contains("max_payload"), "{rejection}");
    assert!(site.service.process.times_logged("rejected") < 100, "rejections flood the log");
    site.service.assert_stayed_connected();
}

fn overlapping_filters_count_a_sample_once(protocol: &str) {
    let settings = format!(
        "{EACH_SAMPLE}\nsubscribe = ['sensors/+', 'sensors/+/power', 'sensors/hall/+']\n\
         {EACH_SAMPLE}\nname = 'other'\nsubscribe = '+/hall/power'\npublish = 'aggregates/other/{{name}}/x'"
    );
    let mut site = Site::start("", protocol, &settings);
    site.sensors.publish("sensors/hall/power", sample("all", 1));
    site.sensors.publish("sensors/hall/light", sample("one", 1));
    site.sensors.publish("sensors/roof/light", sample("none", 1));
    let topics: Vec<_> = site.results_so_far().into_iter().map(|result| result.topic).collect();
    assert_eq!(topics, ["aggregates/all", "aggregates/other/all/x", "aggregates/one"]);
}

fn samples_sent_at_qos_2_are_taken_at_qos_1(protocol: &str) {
    let mut site = Site::start(LOG_PACKETS, protocol, EACH_SAMPLE);
    for value in 0..100 {
        site.sensors.publish_with("sensors/a", QoS::ExactlyOnce, false, sample("a", value));
    }
    assert_eq!(counts(&site.results_so_far()), [("a", 100)]);
    assert!(site.broker.process.wait_for_log(&format!("Sending PUBLISH to {CLIENT_ID}")).contains("q1"));
}

fn topics_need_not_be_ascii(protocol: &str) {
    let settings = format!("{EACH_SAMPLE}\nsubscribe = ['sensors/#', 'état/#']\nexclude = 'état/调试'");
    let mut site = Site::start("", protocol, &settings);
    site.sensors.publish("état/调试", sample("excluded", 1));
    site.sensors.publish("état/温度", sample("küche 🌡", 1));
    let topics: Vec<_> = site.results_so_far().into_iter().map(|result| result.topic).collect();
    assert_eq!(topics, ["aggregates/küche 🌡"]);
}

fn keep_alive_holds_when_idle(protocol: &str) {
    let mut site = Site::start(LOG_PACKETS, protocol, &format!("keep_alive = '2s'\n{EACH_SAMPLE}"));
    wait_until("three pings", || pings(&site.broker) >= 3);
    site.assert_works();
    site.service.assert_stayed_connected();
}

fn keep_alive_holds_under_a_long_flood(protocol: &str) {
    const BATCH: usize = 100;
    // At QoS 0 both ways the service has no acknowledgements to send, or to get, that could stand in for pings.
    let settings = format!("keep_alive = '2s'\n[[aggregate]]\nsample_mode = 'count'\nsample_count = {BATCH}\nqos = 0");
    let Site { service, mut sensors, results, broker: _broker } = Site::start("", protocol, &settings);
    // Far more work to read than to send, so the service is the one that lags.
    let payload = json!({ "name": "a", "value": 1, "trace": vec![0.5; 500] }).to_string();
    let mut send_batch = || {
        for _ in 0..BATCH {
            sensors.publish_with("sensors/a", QoS::AtMostOnce, false, payload.as_str());
        }
    };
    let backlog = 50;
    (0..backlog).for_each(|_| send_batch());
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(7) {
        results.next();
        send_batch();
        service.assert_stayed_connected();
    }
    (0..backlog).for_each(|_| assert_eq!(results.next().count(), BATCH as u64));
    service.assert_stayed_connected();
}

#[test]
#[ignore = "needs mosquitto"]
fn the_brokers_shorter_keep_alive_wins() {
    // The least that mosquitto 2.0.11 takes. It drops a client that is silent for 15 s.
    let broker = Mosquitto::start(&format!("{LOG_PACKETS}\nmax_keepalive 10"));
    let service = Service::listening(broker.address, "5", "keep_alive = '10m'");
    wait_until("a ping", || pings(&broker) > 0);
    service.assert_stayed_connected();
}

/// MQTT 3.1.1 gives a broker no way to say so.
#[test]
#[ignore = "needs mosquitto"]
fn a_refused_result_is_logged_and_holds_up_no_other() {
    let rules = NamedTempFile::new().unwrap();
    fs::write(&rules, "topic readwrite #\ntopic deny aggregates/secret\n").unwrap();
    let mut site = Site::start(&format!("acl_file {}", rules.path().display()), "5", EACH_SAMPLE);
    site.sensors.publish("sensors/a", sample("secret", 1));
    site.assert_works();
    assert!(site.service.process.wait_for_log("refused").contains("aggregates/secret"));
    site.service.assert_stayed_connected();
}

fn no_group_name_gets_it_disconnected(protocol: &str) {
    let mut site = Site::start("", protocol, EACH_SAMPLE);
    for (name, topic) in [("a+b/#", "aggregates/a_b/_"), ("a\0\n\u{7f}\u{85}b", "aggregates/a____b")] {
        site.sensors.publish("sensors/a", sample(name, 1));
        let result = site.results.next();
        assert_eq!((result.name(), result.topic.as_str()), (name, topic));
    }
    // mosquitto hangs up on a topic that holds any of these. Whether they give a result is left open.
    for name in ["\u{fdd0}", "\u{fffe}", "\u{ffff}", "\u{1ffff}", &"a/".repeat(300), &"é".repeat(35_000)] {
        site.sensors.publish("sensors/a", sample(name, 1));
    }
    site.results_so_far();
    site.service.assert_stayed_connected();
}

fn one_aggregate_reads_the_results_of_another(protocol: &str) {
    let settings = "[[aggregate]]\nname = 'pairs'\nsample_mode = 'count'\nsample_count = 2\npublish = 'pairs/{name}'\n\
                    [[aggregate]]\nsubscribe = 'pairs/#'\nvalue_property = 'average'\nsample_mode = 'count'\nsample_count = 2";
    let mut site = Site::start("", protocol, settings);
    for value in [1, 3, 10, 30] {
        site.sensors.publish("sensors/a", sample("a", value));
    }
    let result = site.results.next();
    assert_eq!(["min", "max", "average", "count"].map(|field| result.number(field)), [2.0, 20.0, 11.0, 2.0]);
}

fn two_services_with_one_client_id_are_told_so(protocol: &str) {
    let broker = Mosquitto::start("");
    let services = [(); 2].map(|()| Service::listening(broker.address, protocol, ""));
    services.iter().for_each(|service| drop(service.process.wait_for_log("own client_id")));
}
