//! Steps of the clock, downtime, lost connections, and the `partial` mark.

use super::{Bench, EIGHT};
use crate::model::{
    message::Input,
    time::{DAY, HOUR, MINUTE, Millis, SECOND},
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
fn a_step_forward_closes_only_the_windows_whose_end_it_passes() {
    let passed = ["08:00:10 1 true", "2027-03-10T08:00:10.000Z 1 true", "2027-03-10T08:00:20.000Z 0 -"];
    for (step, expected) in [(YEAR, &passed[..]), (2 * SECOND + 1, &["08:00:10 2 true", "08:00:20 0 -"])] {
        let mut bench = bench();
        bench.wait(4 * SECOND);
        bench.sample("a", 1.0);
        bench.step(step);
        bench.sample("a", 1.0);
        bench.wait(16 * SECOND);
        assert_eq!(bench.take(FIELDS), expected);
    }
}

#[test]
fn after_a_step_back_the_open_window_lasts_for_as_long_as_it_had_left() {
    let mut bench = bench();
    bench.wait(4 * SECOND);
    bench.sample("a", 1.0);
    bench.step(-HOUR - 3 * SECOND);
    bench.wait(6 * SECOND - 1);
    bench.sample("a", 1.0);
    assert!(bench.out.results.is_empty());
    bench.wait(1);
    assert_eq!(bench.take(FIELDS), ["08:00:10 2 true"]);
    bench.sample("a", 1.0);
    bench.wait(13 * SECOND);
    assert_eq!(bench.take(FIELDS), ["07:00:10 1 true", "07:00:20 0 -"]);
}

#[test]
fn a_correction_of_seconds_leaves_a_day_one_result() {
    for step in [3 * SECOND, -3 * SECOND] {
        let mut bench = Bench::new("sample_interval = '24h'\ntimezone = 'UTC'", EIGHT - 8 * HOUR);
        bench.sample("a", 1.0);
        bench.wait(8 * HOUR);
        bench.step(step);
        bench.sample("a", 1.0);
        bench.wait(16 * HOUR + SECOND);
        bench.sample("a", 1.0);
        bench.wait(DAY + MINUTE);
        assert_eq!(bench.take(FIELDS), ["2026-03-11T00:00:00.000Z 2 true", "2026-03-12T00:00:00.000Z 1 -"], "{step}");
    }
}

#[test]
fn a_day_survives_a_boot_in_1970() {
    for own_time in ["", "time_property = 't'"] {
        for is_set_at_next_boot in [false, true] {
            let settings = "sample_interval = '24h'\ntimezone = 'UTC'\nstatistics = ['count', 'increase']";
            let mut bench = Bench::new(&format!("{settings}\n{own_time}"), EIGHT);
            bench.sample_at("a", EIGHT, 100.0);
            bench.restart(-EIGHT, true);
            bench.wait(MINUTE);
            bench.sample_at("a", EIGHT + 5 * MINUTE, 110.0);
            let error = EIGHT + 10 * MINUTE - bench.now.wall;
            if is_set_at_next_boot {
                bench.restart(error, true)
            } else {
                bench.step(error)
            }
            bench.sample_at("a", bench.now.wall, 130.0);
            bench.wait(DAY);
            assert_eq!(bench.out.rejections(), []);
            let results = bench.take(&["timestamp", "count", "increase", "partial"]);
            assert_eq!(results, ["2026-03-11T00:00:00.000Z 3 30.0 true"], "{own_time} {is_set_at_next_boot}");
        }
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
    let expected = ["08:00:10 2 true", "09:00:10 1 true", "09:00:20 0 -"];
    assert_eq!(bench.take(FIELDS), expected);
}
