//! What goes on through an edit: totals, messages on their way, and records.

use std::sync::mpsc;
use std::{fs, thread};

use rumqttc::QoS;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{
    BY_TENS, EACH_SAMPLE, FakeClock, MARKER, Mosquitto, Received, Service, Site, Subscriber, counts, on_both_protocols,
    outline, results_so_far, sample, without_repeats,
};

on_both_protocols! {
    widening_and_narrowing_under_load_loses_and_doubles_nothing,
    a_device_that_repeats_itself_is_counted_through_a_change_of_filters,
    retained_records_undo_no_update,
}

#[test]
#[ignore = "needs mosquitto"]
fn a_meter_books_all_its_use_through_reloads_and_restarts() {
    let meter = "[[aggregate]]\nsample_mode = 'count'\nsample_count = 5\nstatistics = ['increase', 'count']";
    let mut site = Site::start("", "5", &format!("{MARKER}\n{meter}"));
    site.send("a", [100, 110]);
    site.catch_up();
    site.service.edit_and_reload("sample_count = 5", "sample_count = 5\nretain = true");
    site.send("a", [150]);
    site.catch_up();
    site.service.process.kill();
    site.service.edit_config("['increase', 'count']", "['max', 'count', 'increase']");
    site.service.start_again();
    site.send("a", [155, 160]);
    let results = without_repeats(site.catch_up());
    assert_eq!(["increase", "max"].map(|field| results[0].number(field)), [60.0, 160.0]);
    assert_eq!(outline(results), ["aggregates/a 5 partial"]);
}

fn widening_and_narrowing_under_load_loses_and_doubles_nothing(protocol: &str) {
    let (sent, results) = change_filters_under_load(protocol, |number| number);
    let batches: Vec<_> = results.iter().map(|it| (it.number("min") as i64, it.count(), it.is_partial())).collect();
    assert_eq!(batches, Vec::from_iter((0..sent).step_by(10).map(|first| (first, 10, false))));
}

/// MQTT 3.1.1 cannot tell a device's repeat from a second copy, so there a batch may be marked.
fn a_device_that_repeats_itself_is_counted_through_a_change_of_filters(protocol: &str) {
    let (sent, results) = change_filters_under_load(protocol, |_| 1);
    assert_eq!(counts(&results), [("a", sent as u64)]);
    assert!(protocol != "5" || !results.iter().any(Received::is_partial));
}

/// Returns how many samples were sent, and their results.
fn change_filters_under_load(protocol: &str, value: fn(i64) -> i64) -> (i64, Vec<Received>) {
    // The fourth takes the results too, of which some are still on their way.
    const FILTERS: [&str; 5] = ["'sensors/+'", "'sensors/#'", "'sensors/a'", "'+/a'", "['sensors/+', 'other']"];
    let mut site = Site::start("", protocol, &format!("{MARKER}\n{BY_TENS}\nsubscribe = {}", FILTERS[0]));
    let Site { service, sensors, .. } = &mut site;
    let sent = thread::scope(|scope| {
        let (running, stopped) = mpsc::channel::<()>();
        let traffic = scope.spawn(move || {
            let mut sent = 0;
            while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
                (sent..sent + 10).for_each(|number| sensors.publish("sensors/a", sample("a", value(number))));
                sensors.flush();
                sent += 10;
            }
            sent
        });
        for round in 0..2 * FILTERS.len() {
            let [old, new] = [round, round + 1].map(|it| format!("subscribe = {}", FILTERS[it % FILTERS.len()]));
            service.edit_and_listen(&old, &new);
        }
        drop(running);
        traffic.join().unwrap()
    });
    (sent, site.catch_up())
}

fn retained_records_undo_no_update(protocol: &str) {
    let records = "[[aggregate]]\nsample_mode = 'continuous'\nrecord_key = 'id'\nstatistics = ['sum', 'count']";
    let mut site = Site::start("", protocol, &format!("keep_alive = '60s'\n{records}"));
    let put = |site: &mut Site, topic: &str, retain: bool, id: u8, value: i64| {
        let record = json!({"id": id, "name": "a", "value": value}).to_string();
        site.sensors.publish_with(topic, QoS::AtLeastOnce, retain, record);
        site.sensors.flush();
    };
    let sum_of = |site: &Site, records: u64| {
        site.results.take_through(|result| result.count() == records).last().unwrap().number("sum")
    };
    put(&mut site, "sensors/1", true, 1, 1);
    put(&mut site, "sensors/1", false, 1, 10);
    put(&mut site, "sensors/2", true, 2, 2);
    put(&mut site, "sensors/updates", false, 2, 20);
    put(&mut site, "sensors/3", true, 3, 300);
    assert_eq!(sum_of(&site, 3), 330.0);

    site.service.edit_and_listen("'60s'", "'61s'");
    site.service.process.kill();
    put(&mut site, "sensors/3", true, 3, 400);
    site.service.start_again();
    put(&mut site, "sensors/4", false, 4, 0);
    assert_eq!(sum_of(&site, 4), 430.0);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_sample_that_looks_like_a_result_counts() {
    let like_a_result = json!({
        "name": "a", "value": 1, "min": 1.0, "max": 1.0, "average": 1.0, "count": 1,
        "timestamp": "2026-03-10T08:00:00.000Z",
    });
    let uplink = Mosquitto::start("");
    for table in [String::new(), format!("[uplink]\nurl = 'mqtt://{}'", uplink.address)] {
        let mut site = Site::start("", "3.1.1", &format!("{table}\n{EACH_SAMPLE}\nsubscribe = '+/a'"));
        let address = if table.is_empty() { site.broker.address } else { uplink.address };
        site.results = Subscriber::connect(address, "aggregates/#");
        site.sensors.publish("aggregates/a", like_a_result.to_string());
        let mut results = results_so_far(&mut site.sensors, "sensors/a", &site.results);
        results.retain(|result| result.payload != like_a_result);
        assert_eq!(counts(&results), [("a", 1)], "{table}");
    }
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_change_of_the_systems_zone_relabels_no_window() {
    let (clock, zone) = (FakeClock::start(), NamedTempFile::new().unwrap());
    let set_zone = |name: &str| fs::copy(format!("/usr/share/zoneinfo/{name}"), zone.path()).unwrap();
    set_zone("Asia/Tokyo");
    let launcher = [clock.launcher(), vec![format!("TZ=:{}", zone.path().display())]].concat();
    let day = "[[aggregate]]\nsample_interval = '24h'\ntimezone = 'local'";
    let mut site = Site::start_under(launcher, &format!("{MARKER}\n{day}"));
    site.send("a", 0..3);
    site.catch_up();
    site.service.process.kill();
    set_zone("America/Lima");
    site.service.start_again();
    let results = site.catch_up();
    assert_eq!(results[0].payload["timestamp"], "2030-06-02T00:00:00.000+09:00");
    assert_eq!(outline(results), ["aggregates/a 3 partial"]);
}

fn check(service: &Service) -> String {
    String::from_utf8(service.command("check").output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs mosquitto"]
fn check_says_what_an_edit_would_keep_and_lose() {
    let aggregate = |name: &str, settings: &str| format!("[[aggregate]]\nname = '{name}'\n{settings}\n");
    let settings = [
        aggregate("meter", "sample_interval = '1h'\nstatistics = ['increase', 'min']"),
        aggregate("power", "sample_interval = '2h'\nstatistics = 'integral'"),
        aggregate("old", ""),
    ];
    let mut site = Site::start("", "5", &settings.concat());
    for (old, new) in [("'min'", "'sum'"), ("'2h'", "'3h'"), ("'old'", "'new'")] {
        site.service.edit_config(old, new);
    }
    let expected = r#"
  - "meter" keeps its open windows; starts "sum" empty, so what is open will say partial; loses what "min" had gathered; keeps the baselines of "increase"
  - "power" cuts its open windows short and publishes them as partial, because sample_interval has changed; keeps the held values of "integral"
  - "new" is new, and starts empty
  - "old" is gone: it publishes what is open as partial, and loses the rest
"#;
    assert!(check(&site.service).ends_with(expected), "{}", check(&site.service));
    site.service.process.kill();
    assert!(check(&site.service).ends_with(expected));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_config_that_is_refused_leaves_the_state_untouched() {
    let mut site = Site::start("", "5", &format!("{MARKER}\n{BY_TENS}"));
    site.send("a", 0..4);
    site.catch_up();
    site.service.process.kill();
    let folder = site.service.state_dir();
    let files = || {
        let read = |entry: fs::DirEntry| Some((entry.file_name(), fs::read(entry.path()).ok()?));
        fs::read_dir(&folder).unwrap().flatten().filter_map(read).collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    let refused = "sample_count = 10\nsample_cuont = 1";
    site.service.edit_config("sample_count = 10", refused);
    assert_eq!(site.service.spawn().wait_for_exit().code(), Some(78));
    assert!(files() == before);

    site.service.edit_config(refused, "sample_count = 10");
    site.service.start_again();
    site.send("a", 4..10);
    assert_eq!(outline(site.catch_up()), ["aggregates/a 10"]);
}
