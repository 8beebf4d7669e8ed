//! Episodes through outages, edits and steps of the clock, and in chains.

use super::{Bench, EIGHT, plan};
use crate::model::{
    message::{Input, Message, Payload},
    outcome::Reason,
    time::{DAY, HOUR, MINUTE, SECOND},
};

const ALARM: &str =
    "sample_mode = 'episode'\nstart_when = 'value > 8'\nend_when = 'value < 6'\nstatistics = ['max', 'count']";
const SILENCE: &str = "sample_mode = 'episode'\nstart_when_silent = '10m'";
const SPAN: &[&str] = &["ended_by", "start", "timestamp", "partial"];
const FIGURES: &[&str] = &["ended_by", "seconds", "max", "count"];
const OWN_TIME: &str = "\ntime_property = 't'";

fn send_now(bench: &mut Bench, value: f64) {
    bench.sample_at("a", bench.now.wall, value);
}

/// Each value is followed by a minute.
fn minutes(bench: &mut Bench, values: &[f64]) {
    for &value in values {
        send_now(bench, value);
        bench.wait(MINUTE);
    }
}

#[test]
fn time_in_which_nobody_listened_is_no_silence() {
    for (own_time, is_restart) in [("", false), ("", true), (OWN_TIME, false), (OWN_TIME, true)] {
        let mut bench = Bench::new(&format!("{SILENCE}{own_time}"), EIGHT);
        minutes(&mut bench, &[1.0, 1.0]);
        bench.wait(3 * MINUTE);
        bench.give(Input::Disconnected);
        if is_restart {
            bench.restart(HOUR, false);
        } else {
            bench.wait(HOUR);
            bench.give(Input::Listening { resumed: false });
        }
        bench.wait(6 * MINUTE - SECOND);
        assert_eq!(bench.take(SPAN), [""; 0], "{own_time}");
        bench.wait(7 * SECOND);
        assert_eq!(bench.take(SPAN), ["- 08:01:00 09:11:00 true"], "{own_time}");
    }
}

#[test]
fn an_outage_is_no_gap() {
    let mut bench = Bench::new("sample_mode = 'episode'\nmax_gap = '5m'", EIGHT);
    minutes(&mut bench, &[1.0]);
    bench.give(Input::Disconnected);
    bench.restart(HOUR, false);
    minutes(&mut bench, &[2.0]);
    bench.wait(HOUR);
    assert_eq!(bench.take(SPAN), ["- 08:00:00 08:00:00 -", "gap 08:00:00 09:01:00 true"]);
}

#[test]
fn a_backlog_gives_the_episodes_of_an_undisturbed_run() {
    let values = [1.0, 9.0, 9.0, 1.0, 9.0, 9.0, 9.0, 1.0, 1.0, 1.0, 9.0, 1.0, 1.0, 1.0];
    let config = format!("{ALARM}{OWN_TIME}\nstart_after = '90s'\nend_after = '90s'\nmax_gap = '3m'");
    let (mut calm, mut stopped) = (Bench::new(&config, EIGHT), Bench::new(&config, EIGHT));
    minutes(&mut calm, &values);
    minutes(&mut stopped, &values[..2]);
    stopped.restart(12 * MINUTE, true);
    (2..values.len()).for_each(|at| stopped.sample_at("a", EIGHT + at as i64 * MINUTE, values[at]));
    stopped.wait(5 * MINUTE);
    assert_eq!(stopped.out.results, calm.out.results);
    assert_eq!(calm.take(FIGURES), ["- 90.0 9.0 2", "condition 360.0 9.0 6"]);
}

#[test]
fn a_sample_is_late_only_for_its_own_group() {
    let mut bench = Bench::new(&format!("{ALARM}{OWN_TIME}\nstart_after = '90s'"), EIGHT);
    minutes(&mut bench, &[1.0, 1.0]);
    bench.sample_at("a", EIGHT, 9.0);
    for value in [9.0, 1.0, 9.0, 9.0, 1.0] {
        bench.sample_at("slow", bench.now.wall - HOUR, value);
        minutes(&mut bench, &[1.0]);
    }
    assert_eq!(bench.out.rejections(), [Reason::Late]);
    assert_eq!(bench.take(&SPAN[..3]), ["- 07:04:00 07:05:30", "condition 07:04:00 07:06:00"]);
}

#[test]
fn an_edit_of_a_threshold_keeps_the_open_episode() {
    for own_time in ["", OWN_TIME] {
        let mut bench = Bench::new(&format!("{ALARM}{own_time}"), EIGHT);
        minutes(&mut bench, &[9.0, 7.0]);
        bench.edit(&format!("{}{own_time}", ALARM.replace("> 8", "> 20").replace("< 6", "< 4")));
        minutes(&mut bench, &[5.0, 3.0, 9.0]);
        assert_eq!(bench.take(&["ended_by", "seconds", "count", "partial"]), ["- 0.0 1 -", "condition 180.0 3 -"]);
    }
}

#[test]
fn an_edit_that_changes_the_groups_clears_the_alarm() {
    for other in [format!("{ALARM}\nsource_property = 'id'"), SILENCE.into(), String::new(), "name = 'other'".into()] {
        let mut bench = Bench::new(ALARM, EIGHT);
        minutes(&mut bench, &[9.0]);
        bench.edit(&other);
        assert_eq!(bench.take(SPAN), ["- 08:00:00 08:00:00 -", "edit 08:00:00 08:01:00 true"], "{other}");
    }
}

#[test]
fn a_group_from_another_mode_is_watched_from_the_edit_on() {
    let mut bench = Bench::new("sample_interval = '1m'", EIGHT);
    minutes(&mut bench, &[1.0]);
    bench.wait(HOUR);
    bench.take(SPAN);
    bench.edit(SILENCE);
    bench.wait(HOUR);
    assert_eq!(bench.take(&SPAN[..3]), ["- 09:01:00 09:11:00"]);
}

#[test]
fn a_step_of_the_clock_changes_no_length() {
    for step in [-DAY, -HOUR, HOUR, 400 * DAY] {
        let mut bench = Bench::new(&format!("{ALARM}\nstart_after = '90s'\nmax_gap = '5m'"), EIGHT);
        minutes(&mut bench, &[9.0]);
        bench.step(step);
        minutes(&mut bench, &[9.0, 9.0, 1.0]);
        assert_eq!(bench.take(FIGURES), ["- 90.0 9.0 2", "condition 180.0 9.0 3"], "{step}");
    }
}

#[test]
fn a_clock_that_is_behind_at_boot_leaves_the_start_alone() {
    let mut bench = Bench::new(ALARM, EIGHT);
    minutes(&mut bench, &[9.0, 9.0]);
    bench.restart(0, false);
    minutes(&mut bench, &[9.0]);
    bench.step(HOUR);
    minutes(&mut bench, &[1.0]);
    assert_eq!(bench.take(SPAN)[1..], ["condition 08:00:00 09:03:00 true"]);
}

#[test]
fn progress_repeats_the_open_episode_by_the_clock() {
    let mut bench = Bench::new(&format!("{ALARM}\nprogress_every = '2m'"), EIGHT);
    minutes(&mut bench, &[1.0, 9.0, 10.0, 9.0, 9.0, 1.0, 1.0, 1.0]);
    assert_eq!(bench.take(FIGURES), ["- 0.0 9.0 1", "- 60.0 9.0 1", "- 180.0 10.0 3", "condition 240.0 10.0 4"]);
}

#[test]
fn a_forgotten_group_clears_its_alarm() {
    let mut bench = Bench::new(ALARM, EIGHT);
    minutes(&mut bench, &[9.0, 9.0]);
    bench.wait(89 * DAY);
    assert_eq!(bench.take(SPAN).len(), 1);
    bench.wait(DAY);
    assert_eq!(bench.take(SPAN), ["forgotten 08:00:00 08:01:00 true"]);
    assert_eq!(bench.engine.used_bytes(), 0);
}

#[test]
fn a_retained_message_is_no_sign_of_life() {
    let mut bench = Bench::new(SILENCE, EIGHT);
    bench.send(r#"{"name":"a","state":"no number"}"#);
    bench.wait(9 * MINUTE);
    let live = Message::live(Some("sensors/a"), Payload::Bytes(br#"{"name":"a"}"#));
    bench.give(Input::Message(Message { retained: true, ..live }));
    bench.wait(MINUTE);
    assert_eq!(bench.take(SPAN), ["- 08:00:00 08:10:00 -"]);
}

#[test]
fn a_value_that_is_gone_holds_no_longer_and_ends_nothing() {
    let mut bench = Bench::new("sample_mode = 'episode'\nstart_when = 'value > 8'\nstatistics = 'integral'", EIGHT);
    minutes(&mut bench, &[60.0]);
    bench.send(r#"{"name":"a","value":"unavailable"}"#);
    bench.wait(MINUTE);
    minutes(&mut bench, &[120.0, 0.0]);
    assert_eq!(bench.take(&["seconds", "integral"])[1..], ["180.0 3.0"]);
}

#[test]
fn separate_messages_start_and_end_one_episode_after_another() {
    let config = "sample_mode = 'episode'\nstart_when = 'begun'\nend_when = 'done'\nstatistics = 'count'";
    let mut bench = Bench::new(config, EIGHT);
    for property in ["value", "begun", "value", "done", "value", "begun", "value", "value", "done"] {
        bench.send(&format!(r#"{{"{property}":true}}"#));
    }
    assert_eq!(bench.take(&["open", "count"]), ["true 0", "false 1", "true 0", "false 2"]);
}

#[test]
fn the_service_is_woken_only_for_the_next_timer() {
    let mut bench = Bench::new(SILENCE, EIGHT);
    for _ in 0..2 {
        (0..10_000).for_each(|group| bench.sample(&group.to_string(), 1.0));
        bench.wait(6 * MINUTE);
    }
    assert_eq!(bench.engine.time_until_due(bench.now), Some(4 * MINUTE));
    assert!(!bench.engine.depends_on_clock());
    bench.wait(4 * MINUTE);
    let open = bench.engine.overviews().next().unwrap().open.unwrap();
    assert_eq!((open.count, open.oldest.len(), bench.out.results.len()), (10_000, 10, 10_000));
    assert_eq!(bench.engine.time_until_due(bench.now), Some(90 * DAY - 10 * MINUTE));
}

#[test]
fn an_endless_or_flapping_episode_does_not_grow() {
    for own_time in ["", OWN_TIME] {
        for values in [[9.0, 9.0, 9.0], [9.0, 1.0, 1.0], [9.0, 9.0, 1.0]] {
            let config = format!("{ALARM}{own_time}\nstart_after = '90s'\nend_after = '90s'");
            let mut bench = Bench::new(&config, EIGHT);
            minutes(&mut bench, &values.repeat(2));
            let used = bench.engine.used_bytes();
            minutes(&mut bench, &values.repeat(500));
            assert_eq!(bench.engine.used_bytes(), used);
            bench.store_and_restore(&plan(&format!("[[aggregate]]\n{config}")));
            assert!(bench.out.results.len() <= 1);
        }
    }
}

#[test]
fn a_reader_waits_for_an_end_that_is_sure_only_after_its_window() {
    for own_time in ["", OWN_TIME] {
        let hourly = "[[aggregate]]\nname = 'b'\nfrom = 'default'\nperiod = 'hour'\nvalue_property = 'seconds'";
        let config = format!("{ALARM}{own_time}\nend_after = '10m'\nto = []\n{hourly}\nstatistics = ['count', 'sum']");
        let mut bench = Bench::new(&config, EIGHT);
        bench.wait(HOUR);
        minutes(&mut bench, &[9.0, 1.0]);
        bench.wait(53 * MINUTE);
        minutes(&mut bench, &[9.0, 9.0, 1.0]);
        bench.wait(12 * MINUTE - SECOND);
        assert_eq!(bench.take(SPAN), [""; 0]);
        bench.wait(7 * SECOND);
        assert_eq!(
            bench.take(&["timestamp", "count", "sum", "ended_by", "seconds", "partial"]),
            ["10:00:00 2 180.0 - - -"]
        );
    }
}

#[test]
fn episodes_can_be_those_of_another_aggregates_results() {
    for own_time in ["", OWN_TIME] {
        let alarm = "sample_mode = 'episode'\nvalue_property = 'average'\nstart_when = 'average > 8'\nmax_gap = '1m'";
        let config =
            format!("sample_interval = '1m'\nto = []{own_time}\n[[aggregate]]\nname = 'b'\nfrom = 'default'\n{alarm}");
        let mut bench = Bench::new(&config, EIGHT);
        bench.wait(MINUTE);
        minutes(&mut bench, &[1.0, 9.0, 10.0, 9.0, 1.0, 1.0]);
        assert_eq!(bench.take(FIGURES), ["- 0.0 9.0 1", "condition 180.0 10.0 3"], "{own_time}");
    }
}
