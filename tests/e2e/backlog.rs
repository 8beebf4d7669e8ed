//! What the broker keeps during an outage lands in its own windows, and is read with the aliases from before it.

use std::ops::Range;

use chrono::DateTime;
use serde_json::{Value, json};

use crate::support::{Site, Subscriber, now_millis, on_both_protocols, one_per_window, replay_capture};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const GRACE: i64 = 30 * SECOND;
const DEVICES: i64 = 50;
const PERIOD: i64 = 10 * SECOND;
/// The outage begins inside the third window, so that stored samples and the backlog share it.
const BEFORE_OUTAGE: i64 = 2 * MINUTE + 10 * SECOND;
const WHOLE: i64 = 63 * MINUTE;
/// Sorts after every device, so its result is the last of its window.
const LAST_GROUP: &str = "~";

const SETTINGS: &str = "
[[aggregate]]
time_property = 'time'
sample_interval = '1m'
grace = '30s'
statistics = ['min', 'max', 'sum', 'count']
";

/// Gives three results while the backlog drains, when no window does.
const PROGRESS: &str = "
[[aggregate]]
name = 'progress'
subscribe = 'sensors/device-0'
publish = 'progress'
time_property = 'time'
sample_mode = 'count'
sample_count = 100
";

on_both_protocols! {
    a_service_without_an_outage_gives_what_replay_gives,
    an_hours_backlog_gives_the_same_results_as_no_outage,
    a_fast_clock_in_the_backlog_closes_no_window_early,
    kills_while_the_backlog_drains_change_no_result,
    sparkplug_aliases_and_types_survive_a_kill_and_a_stop,
}

fn a_service_without_an_outage_gives_what_replay_gives(protocol: &str) {
    let history = History::until_now(0);
    let mut site = Site::start("", protocol, SETTINGS);
    history.send(&mut site, 0..i64::MAX);
    history.assert_results(&site);
}

fn an_hours_backlog_gives_the_same_results_as_no_outage(protocol: &str) {
    restart_after_outage(protocol, &History::until_now(0));
}

fn a_fast_clock_in_the_backlog_closes_no_window_early(protocol: &str) {
    restart_after_outage(protocol, &History::until_now(5 * MINUTE));
}

fn restart_after_outage(protocol: &str, history: &History) {
    let mut site = history.site_in_outage(protocol, SETTINGS);
    site.service.start_again();
    history.assert_results(&site);
}

fn kills_while_the_backlog_drains_change_no_result(protocol: &str) {
    let history = History::until_now(5 * MINUTE);
    let mut site = history.site_in_outage(protocol, &format!("{SETTINGS}{PROGRESS}"));
    let progress = Subscriber::connect(site.broker.address, "progress");
    let mut reached = 0;
    for _ in 0..3 {
        site.service.process = site.service.spawn();
        // A kill may repeat the result before.
        reached = progress.take_through(|result| result.time() > reached).pop().unwrap().time();
        site.service.process.kill();
    }
    site.service.start_again();
    history.assert_results(&site);
}

fn sparkplug_aliases_and_types_survive_a_kill_and_a_stop(protocol: &str) {
    // One metric: the name, alias 1, the type Int16, and 7.
    let birth = |name: &[u8; 4]| [b"\x12\x0c\x0a\x04", &name[..], b"\x10\x01\x20\x02\x50\x07"].concat();
    // Alias 1, and a negative number in 16 bits.
    let data = |value: i8| [0x12, 0x06, 0x10, 0x01, 0x50, value as u8, 0xff, 0x03];
    let settings =
        "[[aggregate]]\nsubscribe = 'spBv1.0/#'\nformat = 'sparkplug'\nsample_mode = 'count'\nsample_count = 1";
    let mut site = Site::start("", protocol, settings);
    let name_with = |site: &Site, value: i8| {
        let mut results = site.results.take_through(|result| result.number("max") == f64::from(value));
        results.pop().unwrap().name().to_owned()
    };

    site.sensors.publish("spBv1.0/mill/DBIRTH/edge/fan", birth(b"Draw"));
    assert_eq!(name_with(&site, 7), "mill/edge/fan/Draw");
    site.service.process.kill();
    site.sensors.publish("spBv1.0/mill/DDATA/edge/fan", data(-1));
    site.service.start_again();
    assert_eq!(name_with(&site, -1), "mill/edge/fan/Draw");

    site.service.stop();
    site.sensors.publish("spBv1.0/mill/DDATA/edge/fan", data(-2));
    site.sensors.publish("spBv1.0/mill/DBIRTH/edge/fan", birth(b"Tilt"));
    site.service.start_again();
    assert_eq!(name_with(&site, -2), "mill/edge/fan/Draw");
    assert_eq!(name_with(&site, 7), "mill/edge/fan/Tilt");

    site.service.process.kill();
    site.service.start_again();
    site.sensors.publish("spBv1.0/mill/DDATA/edge/fan", data(-3));
    assert_eq!(name_with(&site, -3), "mill/edge/fan/Tilt");
}

struct Message {
    /// The true time at which it was sent, from the start of the history.
    sent: i64,
    topic: String,
    payload: String,
}

/// What 50 devices have sent in a little over an hour, in order.
struct History {
    start: i64,
    messages: Vec<Message>,
}

impl History {
    /// During the outage, one device's clock is `fast_by` ahead.
    fn until_now(fast_by: i64) -> Self {
        let now = now_millis();
        // The last window is due already, and is not the partial one in which the service first starts.
        let start = (now - GRACE - SECOND) / MINUTE * MINUTE - WHOLE;
        let mut random = fastrand::Rng::with_seed(1);
        let mut message = |name: &str, sent: i64, ahead: i64| {
            let payload = json!({ "name": name, "time": start + sent + ahead, "value": random.i32(-1000..1000) });
            Message { sent, topic: format!("sensors/{name}"), payload: payload.to_string() }
        };
        let mut messages = Vec::new();
        for (sent, device) in (0..WHOLE).step_by((PERIOD / DEVICES) as usize).zip((0..DEVICES).cycle()) {
            let is_fast = device == 17 && sent >= BEFORE_OUTAGE;
            messages.push(message(&format!("device-{device}"), sent, if is_fast { fast_by } else { 0 }));
        }
        messages.extend([WHOLE - 1, WHOLE + GRACE].map(|sent| message(LAST_GROUP, sent, 0)));
        History { start, messages }
    }

    fn send(&self, site: &mut Site, span: Range<i64>) {
        for message in self.messages.iter().filter(|message| span.contains(&message.sent)) {
            site.sensors.publish(&message.topic, message.payload.as_str());
        }
        site.sensors.flush();
    }

    /// The service has taken the first minutes and is stopped, and the broker holds the rest.
    fn site_in_outage(&self, protocol: &str, settings: &str) -> Site {
        let mut site = Site::start("", protocol, settings);
        let early_results = Subscriber::connect(site.broker.address, "aggregates/#");
        self.send(&mut site, 0..BEFORE_OUTAGE);
        early_results.next();
        site.service.stop();
        self.send(&mut site, BEFORE_OUTAGE..i64::MAX);
        site
    }

    /// The results up to the history's end, had each message arrived as it was sent.
    fn results_without_outage(&self) -> Vec<Value> {
        let capture = self.messages.iter().map(|message| {
            let arrival = DateTime::from_timestamp_millis(self.start + message.sent).unwrap().to_rfc3339();
            json!({ "tst": arrival, "topic": message.topic, "retain": 0, "payload": message.payload })
        });
        let mut results: Vec<_> =
            replay_capture(SETTINGS, capture).0.into_iter().map(|line| line["payload"].clone()).collect();
        let counted: u64 = results.iter().map(|result| result["count"].as_u64().unwrap()).sum();
        assert_eq!(counted, self.messages.len() as u64);
        results.truncate(results.iter().position(|result| result["name"] == LAST_GROUP).unwrap() + 1);
        results
    }

    #[track_caller]
    fn assert_results(&self, site: &Site) {
        let results = one_per_window(site.results.take_through(|result| result.name() == LAST_GROUP));
        let expected = self.results_without_outage();
        for (result, expected) in results.iter().zip(&expected) {
            assert_eq!(result.payload, *expected);
        }
        assert_eq!(results.len(), expected.len());
    }
}
