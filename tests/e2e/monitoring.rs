//! `windrow status`, `status_topic`, `reject_topic` and `metrics_listen`.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use rumqttc::QoS;
use serde_json::{Value, json};

use crate::support::{
    EACH_SAMPLE, Mosquitto, Publisher, Service, Site, Subscriber, free_address, now_millis, on_both_protocols, sample,
    wait_until,
};

on_both_protocols! {
    the_status_topic_tells_of_starts_stops_and_kills,
    rejections_are_published_in_measure_and_never_read_again,
    a_wrong_password_is_named,
}

#[track_caller]
fn status_once(service: &Service, pointer: &str, expected: u64) -> Value {
    wait_until(&format!("{pointer} to be {expected}"), || service.status().pointer(pointer) == Some(&expected.into()));
    service.status()
}

#[track_caller]
fn assert_advises(service: &Service, words: &[&str]) {
    let text = String::from_utf8(service.command("status").output().unwrap().stdout).unwrap();
    let (_, advice) = text.split_once("To look at").unwrap_or_else(|| panic!("no advice in:\n{text}"));
    assert!(advice.lines().any(|line| words.iter().all(|word| line.contains(word))), "{text}");
}

fn get(address: SocketAddr, path: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: gateway\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn status_needs_no_broker_and_fails_once_the_service_is_gone() {
    let mut service = Service::start(free_address(), "5", "");
    service.process.wait_for_log("cannot connect");
    assert_advises(&service, &["no connection to mqtt://127.0.0.1"]);
    let socket = service.state_dir().join("status.sock").metadata().unwrap();
    assert_eq!(socket.permissions().mode() & 0o777, 0o660);
    // A kill leaves the socket's file behind.
    service.process.kill();
    let output = service.command("status").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("not running"));
    service.process = service.spawn();
    service.process.wait_for_log("cannot connect");
    service.edit_config("protocol", "protocl");
    assert_advises(&service, &["would not load", "did you mean protocol?"]);
}

#[test]
fn a_metrics_address_that_is_taken_fails_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!("[service]\nmetrics_listen = '{}'", taken.local_addr().unwrap());
    let mut service = Service::start(free_address(), "5", &settings);
    assert_eq!(service.process.wait_for_exit().code(), Some(1));
    assert!(service.process.log().contains("check metrics_listen"));
}

#[test]
fn an_address_that_is_taken_at_a_reload_is_named_and_costs_no_other() {
    let (taken, metrics) = (TcpListener::bind("127.0.0.1:0").unwrap(), free_address());
    let mut service = Service::start(free_address(), "5", "[[aggregate]]");
    service.process.wait_for_log("cannot connect");
    let listeners =
        format!("[service]\nmetrics_listen = '{metrics}'\n[web]\nlisten = '{}'\n", taken.local_addr().unwrap());
    service.edit_config("[[aggregate]]", &format!("{listeners}[[aggregate]]"));
    service.process.signal("HUP");
    service.process.wait_for_log("reloaded the config");
    assert_advises(&service, &["cannot listen", "check listen in [web]"]);
    assert!(TcpStream::connect(metrics).is_ok());
}

#[test]
#[ignore = "needs mosquitto"]
fn a_wrong_topic_a_wrong_property_and_late_samples_are_each_named() {
    let settings = "[[aggregate]]\nname = 'topic'\nsubscribe = 'sensor/#'\n\
                    [[aggregate]]\nname = 'property'\nvalue_property = 'celsius'\n\
                    [[aggregate]]\nname = 'time'\ntime_property = 'at'";
    let mut site = Site::start("", "5", settings);
    let now = now_millis() / 1000;
    for at in [now, now - 3600] {
        site.sensors.publish("sensors/a", json!({"name": "a", "value": 1, "at": at}).to_string());
    }
    status_once(&site.service, "/messages/received", 2);
    assert_advises(&site.service, &[r#""topic": nothing has arrived on "sensor/#""#, "check subscribe"]);
    assert_advises(&site.service, &[r#""property": 2 rejected (no value"#, "set value_property"]);
    assert_advises(&site.service, &[r#""time": 1 rejected (late"#, "raise grace"]);
}

#[test]
#[ignore = "needs mosquitto"]
fn the_age_of_a_waiting_result_is_not_that_of_a_kept_property() {
    let mut site = Site::start("", "5", &format!("[uplink]\nurl = 'mqtt://{}'\n{EACH_SAMPLE}", free_address()));
    let old = json!({"meta": {"timestamp": "2019-01-01T00:00:00Z"}, "name": "a", "value": 1});
    site.sensors.publish("sensors/a", old.to_string());
    let status = status_once(&site.service, "/outbox/results", 1);
    assert!(status["outbox"]["oldest_age_seconds"].as_u64().unwrap() < 3600, "{status}");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_roll_up_counts_its_contributors() {
    let settings = "[[aggregate]]\nformat = 'mergeable'\nsample_interval = '1h'\ngrace = '2h'\nstatistics = 'count'";
    let mut site = Site::start("", "5", settings);
    let end = now_millis() / 1000 * 1000;
    for (producer, name) in [("p", "a"), ("p", "b"), ("q", "a")] {
        let state = json!({"version": 1, "producer": producer, "start": end - 1000, "end": end, "statistics": {"total": [2, 3, 0, 1]}});
        site.sensors.publish("sensors/a", json!({"name": name, "merge_state": state}).to_string());
    }
    let status = status_once(&site.service, "/aggregates/0/accepted", 3);
    assert_eq!(status["aggregates"][0]["contributors"], json!({"previous": 0, "so_far": 2}));
}

fn a_wrong_password_is_named(protocol: &str) {
    let users = tempfile::NamedTempFile::new().unwrap();
    let broker = Mosquitto::start(&format!("allow_anonymous false\npassword_file {}", users.path().display()));
    let service = Service::start(broker.address, protocol, "username = 'gateway'\npassword = 'marmalade-7'");
    service.process.wait_for_log("cannot connect");
    assert_advises(&service, &["[mqtt]", "password"]);
    assert!(!service.status().to_string().contains("marmalade"));
}

#[test]
#[ignore = "needs mosquitto"]
fn every_message_and_result_is_counted_somewhere() {
    let (broker, metrics) = (Mosquitto::start(""), free_address());
    let mut sensors = Publisher::connect(broker.address);
    sensors.publish_with("sensors/old", QoS::AtLeastOnce, true, sample("old", 1));
    sensors.flush();
    let settings = format!(
        "[service]\nmetrics_listen = '{metrics}'\n{EACH_SAMPLE}\nexclude = 'sensors/private'\nmax_groups = 2\n\
         match = {{ name = {{ ne = 'muted' }} }}"
    );
    // Only on 3.1.1 does the retained message come.
    let service = Service::listening(broker.address, "3.1.1", &settings);
    for (times, topic, payload) in [
        (13, "sensors/a", sample("a", 1)),
        (11, "sensors/b", sample("b", 2)),
        (7, "sensors/c", sample("one too many", 3)),
        (5, "sensors/a", sample("muted", 4)),
        (4, "sensors/private", sample("a", 5)),
        (3, "sensors/a", r#"{"name":"a","value":"warm"}"#.into()),
        (2, "sensors/a", "".into()),
    ] {
        (0..times).for_each(|_| sensors.publish(topic, payload.clone()));
    }
    status_once(&service, "/messages/received", 46);
    let status = status_once(&service, "/results/delivered", 24);
    let figures = |of: &Value, keys: &[&str]| keys.iter().map(|key| of[key].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(figures(&status["messages"], &["routed", "unrouted", "repeated", "own"]), [42, 4, 0, 0]);
    let fates = ["received", "accepted", "filtered", "ignored", "rejected", "groups"];
    assert_eq!(figures(&status["aggregates"][0], &fates), [42, 24, 5, 3, 10, 2]);
    assert_eq!((&status["results"]["queued"], &status["outbox"]["results"]), (&json!(24), &json!(0)));

    let page = get(metrics, "/metrics");
    let total = |name: &str| -> u64 {
        let samples = page.lines().filter(|line| line.starts_with(&format!("windrow_{name}_total")));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    assert_eq!((total("messages"), total("received")), (46, 42));
    assert_eq!(["accepted", "filtered", "ignored", "rejected"].map(total), [24, 5, 3, 10]);
    assert_eq!((total("results_queued"), total("results")), (24, 24));
    assert!(page.contains("windrow_rejected_total{aggregate=\"default\",reason=\"too many groups\"} 7\n"), "{page}");
}

#[test]
#[ignore = "needs mosquitto"]
fn health_follows_the_broker_and_a_silent_client_holds_nothing_up() {
    let (mut broker, metrics) = (Mosquitto::start(""), free_address());
    let service = Service::listening(broker.address, "5", &format!("[service]\nmetrics_listen = '{metrics}'"));
    let _silent = TcpStream::connect(metrics).unwrap();
    assert!(get(metrics, "/health").starts_with("HTTP/1.1 200"));
    assert!(get(metrics, "/").starts_with("HTTP/1.1 404"));
    broker.process.terminate();
    service.process.wait_for_log("connection lost");
    assert!(get(metrics, "/health").starts_with("HTTP/1.1 503"));
}

fn the_status_topic_tells_of_starts_stops_and_kills(protocol: &str) {
    let broker = Mosquitto::start("");
    let live = Subscriber::connect(broker.address, "gateway/status");
    let assert_says = |word: &str| {
        assert_eq!(live.next().bytes, word);
        assert_eq!(Subscriber::connect(broker.address, "gateway/status").next().bytes, word, "it is retained");
    };
    let mut service = Service::listening(broker.address, protocol, "[service]\nstatus_topic = 'gateway/status'");
    assert_says("online");
    service.stop();
    assert_says("offline");
    service.start_again();
    assert_says("online");
    service.process.kill();
    assert_says("offline");
}

fn rejections_are_published_in_measure_and_never_read_again(protocol: &str) {
    let mut site = Site::start("", protocol, &format!("[service]\nreject_topic = 'sensors/rejected'\n{EACH_SAMPLE}"));
    let notices = Subscriber::connect(site.broker.address, "sensors/rejected");
    let payload = json!({"name": "a", "note": "x".repeat(5000)}).to_string();
    (0..500).for_each(|_| site.sensors.publish("sensors/a", payload.clone()));
    status_once(&site.service, "/aggregates/0/rejected", 500);
    // The next notice that may go out says how many got none.
    let (mut sent, mut received) = (500, Vec::new());
    wait_until("a notice of a later rejection", || {
        site.sensors.publish("sensors/later", "{}");
        sent += 1;
        received.extend(notices.take_arrived());
        received.iter().any(|notice| notice.payload["topic"] == "sensors/later")
    });
    let first = &received[0];
    assert_eq!((&first.payload["reason"], &first.payload["topic"]), (&json!("no value"), &json!("sensors/a")));
    assert!(first.payload["excerpt"].as_str().unwrap().starts_with(r#"{"name":"a""#) && first.bytes.len() < 1000);
    let skipped: u64 = received.iter().map(|notice| notice.payload["skipped"].as_u64().unwrap()).sum();
    assert!(skipped > 0 && (501..=sent).contains(&(skipped + received.len() as u64)), "{skipped} of {sent}");
    let status = status_once(&site.service, "/aggregates/0/received", sent);
    assert!(status["messages"]["own"].as_u64().unwrap() > 0);
}
