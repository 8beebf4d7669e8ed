use proptest::prelude::*;

use super::{Counter, Reading, Verdict};
use crate::{engine::tests::seeded, model::time::MINUTE, plan::CounterRules};

const PLAIN: CounterRules = CounterRules { resets: false, max_increase: None, wraps: None, interpolates: false };
const RESETS: CounterRules = CounterRules { resets: true, ..PLAIN };
const UP_TO_50: CounterRules = CounterRules { max_increase: Some(50.0), ..PLAIN };
const WRAPS: CounterRules = CounterRules { wraps: Some(1000.0), ..PLAIN };

/// What each reading books, at one a minute. A window closes after every `per_window`.
fn booked_in(readings: &[i32], per_window: i64, rules: CounterRules) -> Vec<i32> {
    let mut counter = Counter::default();
    let step = |(minute, &value): (i64, &i32)| {
        let reading = Reading { time: minute * MINUTE, value: value.into() };
        let verdicts = counter.step(reading, minute / per_window * per_window * MINUTE, rules);
        counter = Counter::restore(counter.store(), 0).unwrap();
        verdicts.iter().map(|verdict| if let Verdict::Book(rise) = verdict { rise.amount as i32 } else { 0 }).sum()
    };
    (0..).zip(readings).map(step).collect()
}

fn booked(readings: &[i32], rules: CounterRules) -> Vec<i32> {
    booked_in(readings, 1000, rules)
}

/// After 996, 997, 998 and 999, which give it a pace of 1.
fn booked_at_pace(readings: &[i32], rules: CounterRules) -> Vec<i32> {
    booked(&[&[996, 997, 998, 999], readings].concat(), rules).split_off(4)
}

#[test]
fn jitter_leaves_the_baseline_until_three_rises_show_a_restored_meter() {
    assert_eq!(booked(&[100, 99, 100, 98, 101], PLAIN), [0, 0, 0, 0, 1]);
    assert_eq!(booked(&[100, 91, 92, 92, 93, 95, 96], PLAIN), [0, 0, 0, 0, 0, 4, 1]);
    assert_eq!(booked(&[100, 92, 93, 94, 93, 94, 95, 96], PLAIN), [0, 0, 0, 0, 0, 0, 0, 3]);
}

#[test]
fn a_large_fall_is_settled_by_the_next_rise() {
    assert_eq!(booked(&[100, 0, 0, 0, 102], PLAIN), [0, 0, 0, 0, 2]);
    assert_eq!(booked(&[100, 0, 95, 101], PLAIN), [0, 0, 0, 1]);
    assert_eq!(booked(&[100, 5, 3, 4, 6], PLAIN), [0, 0, 0, 4, 2]);
    assert_eq!(booked(&[100, 3, 95], RESETS), [0, 3, 92]);
}

#[test]
fn the_pace_tells_a_restart_from_a_meter_that_resumes_lower() {
    assert_eq!(booked_at_pace(&[2, 3, 4], PLAIN), [0, 3, 1]);
    assert_eq!(booked_at_pace(&[300, 301, 302], PLAIN), [0, 1, 1]);
    assert_eq!(booked_at_pace(&[0, 800, 801, 802, 803], PLAIN), [0, 0, 0, 0, 3]);
    assert_eq!(booked(&[20, 21, 17, 18], PLAIN), [0, 1, 0, 1]);
    assert_eq!(booked(&[21, 17, 18, 19], PLAIN), [0, 0, 18, -16]);
}

#[test]
fn a_rise_far_beyond_the_pace_waits_for_the_next_reading() {
    assert_eq!(booked_at_pace(&[1009, 1010], PLAIN), [10, 1]);
    assert_eq!(booked_at_pace(&[1200, 1400, 1600], PLAIN), [0, 401, 200]);
    assert_eq!(booked_at_pace(&[1200, 1200], PLAIN), [0, 201]);
    assert_eq!(booked_at_pace(&[1200, 1001], PLAIN), [0, 2]);
    assert_eq!(booked_at_pace(&[9000, 9000, 9000, 1003], PLAIN), [0, 0, 0, 4]);
    assert_eq!(booked_at_pace(&[9000, 9001], PLAIN), [0, 8002]);
}

#[test]
fn what_later_readings_refute_is_taken_back() {
    assert_eq!(booked_at_pace(&[1008, 1001, 1002], PLAIN), [9, 0, -6]);
    assert_eq!(booked_at_pace(&[9000, 9001, 1002], PLAIN), [0, 8002, -7999]);
    assert_eq!(booked_at_pace(&[0, 1001], RESETS), [0, 2]);
    assert_eq!(booked(&[100, 9000, 102], PLAIN), [0, 8900, -8898]);
    assert_eq!(booked(&[100, 101, 9000, 103], RESETS), [0, 1, 8899, -8897]);
    assert_eq!(booked(&[100, 9000, 150, 151], PLAIN), [0, 8900, 0, -8849]);
    assert_eq!(booked(&[6125, 50, 70, 6126, 6127], PLAIN), [0, 0, 70, -69, 1]);
    assert_eq!(booked(&[4000, 4010, 0, 4200], RESETS), [0, 10, 0, 190]);
}

#[test]
fn nothing_is_taken_back_from_a_closed_window_and_later_use_is_booked() {
    assert_eq!(booked_in(&[100, 9000, 102, 103, 104], 2, PLAIN), [0, 8900, 0, 1, 1]);
    assert_eq!(booked_in(&[100, 110, 109, 109, 112], 2, PLAIN), [0, 10, 0, 0, 2]);
}

#[test]
fn a_daily_counter_that_leaps_from_0_and_resets_keeps_its_use() {
    assert_eq!(booked(&[1, 2, 3, 4, 0, 500, 500, 0, 1], RESETS).iter().sum::<i32>(), 504);
}

#[test]
fn a_fall_is_a_wrap_where_that_is_in_keeping() {
    assert_eq!(booked_at_pace(&[9], WRAPS), [10]);
    assert_eq!(booked_at_pace(&[998, 1], WRAPS), [0, 2]);
    assert_eq!(booked(&[496, 497, 498, 499, 1, 2], WRAPS), [0, 1, 1, 1, 0, 2]);
    assert_eq!(booked(&[900, 300], WRAPS), [0, 400]);
    assert_eq!(booked(&[992, 993, 994, 995, 0, 997], WRAPS), [0, 1, 1, 1, 5, -3]);
}

#[test]
fn a_rise_over_max_increase_is_never_booked_and_a_second_in_a_row_is_the_baseline() {
    assert_eq!(booked(&[100, 900, 101, 900, 102], UP_TO_50), [0, 0, 1, 0, 1]);
    assert_eq!(booked(&[100, 900, 901, 903], UP_TO_50), [0, 0, 0, 2]);
    assert_eq!(booked(&[100, 900, 900, 103], UP_TO_50), [0, 0, 0, 3]);
    assert_eq!(booked(&[1000, 0, 600, 601, 603], UP_TO_50), [0, 0, 0, 0, 2]);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_window_is_negative_and_steady_use_after_any_faults_is_booked(
        faults in prop::collection::vec(prop_oneof![0..20, 990..1010, -1000..100_000], 0..20),
        per_window in 1..6i64,
        rules in prop::sample::select(vec![PLAIN, RESETS, UP_TO_50, WRAPS]),
    ) {
        let readings: Vec<_> = faults.iter().copied().chain(500..512).collect();
        let booked = booked_in(&readings, per_window, rules);
        prop_assert!(booked.chunks(per_window as usize).all(|window| window.iter().sum::<i32>() >= 0), "{booked:?}");
        prop_assert_eq!(&booked[booked.len() - 3..], [1, 1, 1], "{:?}", booked);
    }

    #[test]
    fn a_meter_that_never_falls_is_booked_in_full(steps in prop::collection::vec(prop_oneof![0..3, 0..50, 0..5000], 1..40)) {
        let readings: Vec<_> = steps.iter().chain(&[1, 1]).scan(0, |total, step| { *total += step; Some(*total) }).collect();
        prop_assert_eq!(booked_in(&readings, 3, PLAIN).iter().sum::<i32>(), readings[readings.len() - 1] - readings[0]);
    }
}
