//! Results on their way to a second broker: outages, the outbox's cap, and the limits of either end.

use std::fs;
use std::time::Instant;

use tempfile::NamedTempFile;

use crate::support::{
    CLIENT_ID, EACH_SAMPLE, LOG_PACKETS, Mosquitto, Received, Relay, Site, Subscriber, counts, noisy_sample,
    on_both_protocols, wait_until, without_repeats,
};

on_both_protocols! {
    results_made_in_an_outage_survive_kills_and_arrive_in_order,
    a_result_too_large_for_the_broker_is_dropped_and_later_ones_arrive,
    status_topic_does_without_what_the_broker_lacks,
}

/// A site whose results go to a second broker, over a line that is down at first.
struct Gateway {
    site: Site,
    line: Relay,
    uplink: Mosquitto,
}

impl Gateway {
    /// `settings` go on from inside `[uplink]`.
    fn start(uplink_settings: &str, protocol: &str, settings: &str) -> Self {
        let uplink = Mosquitto::start(uplink_settings);
        let line = Relay::to(uplink.address);
        let settings = format!("[uplink]\nurl = 'mqtt://{}'\nprotocol = '{protocol}'\n{settings}", line.address);
        let mut site = Site::start(LOG_PACKETS, protocol, &settings);
        site.results = Subscriber::connect(uplink.address, "aggregates/#");
        Self { site, line, uplink }
    }

    /// What the service has acknowledged, the local broker never sends again.
    fn wait_until_taken(&self, samples: usize) {
        wait_until("the samples to be taken", || self.site.broker.acknowledged_by(CLIENT_ID) >= samples);
    }

    /// Brings the line up, and returns the values of the results that then arrive.
    fn drain(&mut self) -> Vec<i64> {
        self.line.bring_up();
        values(self.site.results_so_far())
    }
}

fn values(results: Vec<Received>) -> Vec<i64> {
    without_repeats(results).iter().map(|result| result.number("max") as i64).collect()
}

fn results_made_in_an_outage_survive_kills_and_arrive_in_order(protocol: &str) {
    let mut gateway = Gateway::start("", protocol, EACH_SAMPLE);
    gateway.site.send("a", 0..5_000);
    gateway.wait_until_taken(5_000);
    let Gateway { site, line, .. } = &mut gateway;
    site.service.process.kill();
    line.bring_up();
    site.service.process = site.service.spawn();
    // And once more while they drain.
    let mut results = site.results.take_through(|result| result.number("max") >= 500.0);
    site.service.process.kill();
    site.service.start_again();
    results.extend(site.results_so_far());
    assert_eq!(values(results), Vec::from_iter(0..5_000));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_full_outbox_drops_its_oldest_results_and_says_so() {
    let mut gateway = Gateway::start("", "5", &format!("[service]\nmax_outbox = '1 MiB'\n{EACH_SAMPLE}"));
    for value in 0..3_000 {
        gateway.site.sensors.publish("sensors/a", noisy_sample("a", value, 1024));
    }
    gateway.wait_until_taken(3_000);
    gateway.site.service.process.wait_for_log("outbox is full");
    let kept = gateway.drain();
    assert!((512..=1024).contains(&kept.len()), "1 MiB held {} results of over 1 KiB", kept.len());
    assert_eq!(kept, Vec::from_iter(3_000 - kept.len() as i64..3_000));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_backlog_drains_no_faster_than_max_rate() {
    let mut gateway = Gateway::start("", "5", &format!("max_rate = 50\n{EACH_SAMPLE}"));
    gateway.site.send("a", 0..250);
    gateway.wait_until_taken(250);
    // A restart connects at once, so no pause between attempts is taken for restraint.
    gateway.site.service.stop();
    gateway.line.bring_up();
    let began = Instant::now();
    gateway.site.service.start_again();
    assert_rate(&gateway.site, began, 50, 250);
}

#[test]
#[ignore = "needs mosquitto"]
fn max_rate_holds_without_an_uplink() {
    let mut site = Site::start("", "5", &format!("max_rate = 50\n{EACH_SAMPLE}"));
    let began = Instant::now();
    site.send("a", 0..250);
    assert_rate(&site, began, 50, 250);
}

/// A busy machine only makes results later, so it cannot fail this.
fn assert_rate(site: &Site, began: Instant, per_second: u32, results: u32) {
    for number in 0..results {
        assert_eq!(site.results.next().number("max"), f64::from(number));
        let allowed = per_second * (began.elapsed().as_secs() as u32 + 1);
        assert!(number < allowed + per_second / 2, "result {number} came after {:?}", began.elapsed());
    }
}

/// mosquitto hangs up on a client that passes either limit.
#[test]
#[ignore = "needs mosquitto"]
fn results_do_without_qos_and_retain_where_the_broker_has_none() {
    for limit in ["max_qos 0", "retain_available false"] {
        let mut gateway = Gateway::start(limit, "5", &format!("{EACH_SAMPLE}\nqos = 1\nretain = true"));
        gateway.site.send("a", 0..100);
        assert_eq!(gateway.drain(), Vec::from_iter(0..100), "with {limit}");
        gateway.site.service.assert_stayed_connected();
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn no_more_results_are_in_flight_than_the_broker_takes() {
    let mut gateway = Gateway::start("max_inflight_messages 3", "5", EACH_SAMPLE);
    gateway.site.send("a", 0..1_000);
    gateway.wait_until_taken(1_000);
    assert_eq!(gateway.drain(), Vec::from_iter(0..1_000));
    assert!((1..=3).contains(&gateway.line.most_in_flight()), "{} were in flight", gateway.line.most_in_flight());
}

/// On MQTT 5 the broker names its limit. On 3.1.1 it can only hang up.
fn a_result_too_large_for_the_broker_is_dropped_and_later_ones_arrive(protocol: &str) {
    let mut gateway = Gateway::start("max_packet_size 1000", protocol, EACH_SAMPLE);
    gateway.site.send("a", 0..10);
    gateway.site.sensors.publish("sensors/large", noisy_sample("large", -1, 1000));
    gateway.site.send("a", 10..20);
    gateway.wait_until_taken(21);
    assert_eq!(gateway.drain(), Vec::from_iter(0..20));
    if protocol == "5" {
        gateway.site.service.assert_stayed_connected();
    }
    // Only this shows that it was not the topic.
    gateway.site.send("large", [20]);
    assert_eq!(gateway.site.results.next().number("max"), 20.0);
    assert!(gateway.site.service.process.wait_for_log("dropped").contains("aggregates/large"));
    wait_until("an empty outbox", || gateway.site.service.status()["outbox"]["results"] == 0);
}

#[test]
#[ignore = "needs mosquitto"]
fn forbidden_results_wait_for_the_rule_to_be_mended_and_hold_up_no_other() {
    let rules = NamedTempFile::new().unwrap();
    let denied: String = (0..30).map(|group| format!("topic deny aggregates/f{group}\n")).collect();
    fs::write(&rules, "topic readwrite aggregates/#\n".to_owned() + &denied).unwrap();
    let mut gateway = Gateway::start(&format!("acl_file {}", rules.path().display()), "5", EACH_SAMPLE);
    (0..900).for_each(|value| gateway.site.send(&format!("f{}", value % 30), [value]));
    gateway.site.send("a", 900..910);
    assert_eq!(gateway.drain(), Vec::from_iter(900..910));
    let site = &mut gateway.site;
    assert!(site.service.process.wait_for_log("so that topic waits").contains("aggregates/f0"));
    site.service.stop();
    site.service.start_again();
    site.send("a", [1]);
    assert_eq!(counts(&site.results_so_far()), [("a", 1)]);
    assert_eq!(site.service.status()["results"]["held"], 900);

    fs::write(&rules, "topic readwrite aggregates/#\n").unwrap();
    gateway.uplink.process.signal("HUP");
    let mut results: Vec<_> = (0..900).map(|_| site.results.next().number("max") as i64).collect();
    results.sort_by_key(|value| value % 30);
    assert_eq!(results, Vec::from_iter((0..900).map(|at| at % 30 * 30 + at / 30)));
    wait_until("an empty outbox", || site.service.status()["outbox"]["results"] == 0);
}

fn status_topic_does_without_what_the_broker_lacks(protocol: &str) {
    for (limit, words) in [("max_qos 0", "only at QoS 0"), ("retain_available false", "refuses to retain")] {
        let settings = format!("[service]\nstatus_topic = 'state'\n{EACH_SAMPLE}\nretain = true");
        let mut gateway = Gateway::start(limit, protocol, &settings);
        let state = Subscriber::connect(gateway.uplink.address, "state");
        gateway.site.send("a", 0..10);
        assert_eq!(gateway.drain(), Vec::from_iter(0..10), "with {limit}");
        assert!(gateway.site.service.status()["advice"].to_string().contains(words));
        gateway.site.service.process.kill();
        assert_eq!([state.next().bytes, state.next().bytes], [&b"online"[..], b"offline"]);
    }
}
