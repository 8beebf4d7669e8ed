//! Steps of the clock, downtime, lost connections, and the `partial` mark.

use super::{Bench, EIGHT};
use crate::model::{
    message::Input,
    time::{DAY, HOUR, Millis, SECOND},
};

const FIELDS: &[&str] = &["timestamp", "count", "partial"];
const YEAR: Millis = 365 * DAY;

fn bench() -> Bench {
    Bench::new("sample_interval = '10s'\nignore_empty_measurements = false", EIGHT)
}

#[test]
fn only_the_window_in_which_listening_began_is_partial() {
    let mut bench = Bench::new("sample_interval = '10s'", EIGHT + 1);
    for _ in 0..2 {
        bench.sample("a", 1.0);
        bench.wait(10 * SECOND);
    }
    assert_eq!(bench.take(FIELDS), ["08:00:10 1 true", "08:00:20 1 -"]);
}

#[test]
fn windows_that_a_lost_connection_touches_are_partial() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.wait(15 * SECOND);
    bench.give(Input::Disconnected);
    bench.wait(20 * SECOND);
    bench.give(Input::Listening { resumed: true });
    bench.wait(15 * SECOND);
    let expected = ["08:00:10 1 -", "08:00:20 0 true", "08:00:30 0 true", "08:00:40 0 true", "08:00:50 0 -"];
    assert_eq!(bench.take(FIELDS), expected);
}

#[test]
fn a_step_closes_the_open_window_and_windows_go_on_from_the_new_time() {
    for step in [YEAR, -2 * YEAR, -3 * SECOND, 2 * SECOND + 1] {
        let mut bench = bench();
        bench.wait(4 * SECOND);
        bench.sample("a", 1.0);
        bench.step(step);
        assert_eq!(bench.take(FIELDS), ["08:00:10 1 true"], "{step}");
        bench.sample("a", 1.0);
        bench.wait(30 * SECOND);
        assert_eq!(bench.take(&["count", "partial"]), ["1 true", "0 -", "0 -"], "{step}");
    }
}

#[test]
fn a_step_is_no_silence_so_it_forgets_no_group() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.step(YEAR);
    bench.wait(10 * SECOND);
    assert_eq!(bench.take(FIELDS), ["08:00:10 1 true", "2027-03-10T08:00:10.000Z 0 true"]);

    let mut bench = Bench::new("sample_mode = 'count'\nsample_count = 2", EIGHT);
    bench.sample("a", 1.0);
    bench.step(YEAR);
    bench.sample("a", 1.0);
    assert_eq!(bench.take(&["count", "partial"]), ["2 -"]);
}

#[test]
fn a_small_correction_backwards_does_not_reopen_a_closed_window() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.wait(10 * SECOND);
    bench.step(-2 * SECOND);
    bench.sample("a", 1.0);
    bench.wait(12 * SECOND);
    assert_eq!(bench.take(FIELDS), ["08:00:10 1 -", "08:00:20 1 -"]);
}

#[test]
fn a_short_restart_keeps_the_window() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.restart(3 * SECOND, true);
    bench.sample("a", 1.0);
    bench.wait(7 * SECOND);
    assert_eq!(bench.take(FIELDS), ["08:00:10 2 true"]);
}

#[test]
fn windows_wholly_inside_a_downtime_give_nothing() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.restart(HOUR + 5 * SECOND, true);
    bench.wait(15 * SECOND);
    assert_eq!(bench.take(FIELDS), ["08:00:10 1 true", "09:00:10 0 true", "09:00:20 0 -"]);
}

#[test]
fn a_gateway_that_boots_days_behind_and_is_corrected_loses_and_floods_nothing() {
    let mut bench = bench();
    bench.sample("a", 1.0);
    bench.restart(-3 * DAY + SECOND, true);
    bench.sample("a", 1.0);
    bench.step(3 * DAY + HOUR);
    bench.sample("a", 1.0);
    bench.wait(20 * SECOND);
    let expected = ["08:00:10 1 true", "2026-03-07T08:00:10.000Z 1 true", "09:00:10 1 true", "09:00:20 0 -"];
    assert_eq!(bench.take(FIELDS), expected);
}
