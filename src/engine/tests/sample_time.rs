//! Samples that carry their own time: grace, backlogs, and gateways whose clocks are wrong.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{Bench, EIGHT, seeded};
use crate::model::{
    message::Input,
    outcome::{Outcome, Reason},
    time::{DAY, HOUR, MINUTE, Millis, SECOND, Timestamp, Zone},
};

const TEN_SECONDS: &str = "time_property = 't'\nsample_interval = '10s'\nkeep_properties = false";
const FIELDS: &[&str] = &["timestamp", "count", "partial"];

impl Bench {
    fn last_rejection(&self) -> String {
        let Some(Outcome::Rejected(rejection)) = self.out.outcomes.last() else { panic!("it was not rejected") };
        rejection.to_string()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn windows_match_a_naive_reference(
        samples in prop::collection::vec((0..8 * SECOND, "[ab]", -20 * SECOND..20 * SECOND), 1..60),
        lag in prop_oneof![Just(0), 0..HOUR],
        with_timeouts: bool,
    ) {
        let mut bench = Bench::new(TEN_SECONDS, EIGHT);
        let (mut clock, mut newest, mut late, mut waits_until) = (None, Timestamp::MIN, 0, 0);
        let mut counts: BTreeMap<(Timestamp, &str), u64> = BTreeMap::new();
        for (pause, name, skew) in &samples {
            if with_timeouts { bench.wait(*pause) } else { bench.jump(*pause) }
            let (gateway, time) = (bench.now.wall, bench.now.wall - lag + skew);
            bench.sample_at(name, time, 1.0);
            let ran = (gateway - waits_until).clamp(0, *pause);
            clock = clock.map(|clock: Timestamp| newest.max(clock + ran).min(gateway));
            let end = time - time % (10 * SECOND) + 10 * SECOND;
            if clock.is_some_and(|clock| clock >= end + 5 * SECOND) {
                late += 1;
                continue;
            }
            *counts.entry((end, name)).or_default() += 1;
            if time > newest {
                waits_until = gateway + clock.map(|clock| clock - time).filter(|&lead| lead < SECOND).unwrap_or(0);
            }
            newest = newest.max(time);
            clock = clock.max(Some(time.min(gateway)));
        }
        bench.wait(MINUTE);
        let line = |((end, name), count): (&(Timestamp, &str), &u64)| format!("{} {name} {count}", &Zone::UTC.format(*end)[11..19]);
        prop_assert_eq!(bench.take(&["timestamp", "name", "count"]), counts.iter().map(line).collect::<Vec<_>>());
        prop_assert_eq!(bench.out.rejections(), vec![Reason::Late; late]);
    }
}

/// Five devices report every 5 s for an hour, one with a clock that is 5 minutes fast. With an outage, the broker
/// delivers it all afterwards, at a hundred times the speed.
fn an_hour(config: &str, outage: bool) -> Bench {
    let mut bench = Bench::with_config(config, EIGHT - MINUTE);
    bench.wait(MINUTE);
    bench.sample_at("d1", EIGHT, 1.0);
    if outage {
        bench.restart(HOUR, true);
    }
    for second in 0..3600 {
        let device = second % 5;
        bench.sample_at(
            &format!("d{device}"),
            EIGHT + second * SECOND + if device == 0 { 5 * MINUTE } else { 0 },
            second as f64,
        );
        bench.wait(if outage { 10 } else { SECOND });
    }
    bench.wait(6 * MINUTE);
    bench
}

#[test]
fn a_backlog_gives_the_results_of_a_run_without_the_outage_despite_a_fast_clock() {
    let config = format!("[[aggregate]]\n{TEN_SECONDS}");
    let (steady, interrupted) = (an_hour(&config, false), an_hour(&config, true));
    assert_eq!(steady.out.results.len(), 5 * 360);
    assert!(interrupted.out == steady.out);
}

#[test]
fn a_backlog_larger_than_the_memory_closes_its_oldest_windows_and_loses_nothing() {
    let config = format!("[service]\nmax_memory = '32 KiB'\n[[aggregate]]\n{TEN_SECONDS}");
    assert!(an_hour(&config, true).out == an_hour(&config, false).out);
}

#[test]
fn live_traffic_ends_the_wait_for_a_backlog_even_from_a_slow_clock() {
    for lag in [0, HOUR] {
        let mut bench = Bench::new(TEN_SECONDS, EIGHT + lag);
        bench.restart(0, true);
        for _ in 0..160 {
            bench.sample_at("a", bench.now.wall - lag, 1.0);
            bench.wait(100);
        }
        assert_eq!(bench.take(&["timestamp", "count"]), ["08:00:10 100"]);
    }
}

#[test]
fn the_clock_stands_still_while_disconnected_and_only_a_lost_session_is_partial() {
    for (resumed, expected) in [(true, "08:00:10 2 -"), (false, "08:00:10 2 true")] {
        let mut bench = Bench::new(TEN_SECONDS, EIGHT - MINUTE);
        bench.wait(MINUTE + SECOND);
        bench.sample_at("a", bench.now.wall, 1.0);
        bench.give(Input::Disconnected);
        bench.wait(HOUR);
        bench.give(Input::Listening { resumed });
        bench.sample_at("a", EIGHT + 2 * SECOND, 1.0);
        bench.wait(20 * SECOND);
        assert_eq!(bench.take(FIELDS), [expected]);
    }
}

#[test]
fn a_rejection_says_how_late_or_early_and_names_the_setting() {
    let mut bench = Bench::new(TEN_SECONDS, EIGHT);
    bench.sample_at("a", EIGHT, 1.0);
    bench.sample_at("a", EIGHT - MINUTE - 1, 1.0);
    assert_eq!(bench.last_rejection(), "late: the window of 2026-03-10T07:58:59.999Z closed 55s ago, and grace is 5s");
    bench.sample_at("a", EIGHT + HOUR, 1.0);
    assert!(bench.last_rejection().ends_with("is 1h ahead of the gateway's clock, and max_ahead is 10m"));
}

#[test]
fn one_jump_gives_at_most_a_thousand_empty_windows() {
    let mut bench = Bench::new(&format!("{TEN_SECONDS}\nignore_empty_measurements = false"), EIGHT + DAY);
    bench.sample_at("a", EIGHT, 1.0);
    bench.sample_at("b", EIGHT + DAY, 1.0);
    assert_eq!(bench.take(&["count"]), [vec!["1"], vec!["0"; 1000]].concat());
    bench.wait(15 * SECOND);
    assert_eq!(bench.take(&["name", "count"]), ["a 0", "b 1"]);
}

#[test]
fn the_gateways_steps_leave_windows_of_sample_time_whole() {
    for step in [-3 * SECOND, 365 * DAY, -3 * DAY] {
        let mut bench = Bench::new(TEN_SECONDS, EIGHT - MINUTE);
        bench.wait(MINUTE);
        bench.sample_at("a", EIGHT, 1.0);
        bench.step(step);
        bench.wait(SECOND);
        bench.step(-step);
        bench.sample_at("a", EIGHT + SECOND, 1.0);
        bench.wait(15 * SECOND);
        assert_eq!(bench.take(FIELDS), ["08:00:10 2 -"], "{step}");
    }
}

#[test]
fn when_devices_are_set_back_with_the_gateway_windows_start_again() {
    const STEP: Millis = -2 * HOUR;
    let mut bench = Bench::new(TEN_SECONDS, EIGHT);
    bench.sample_at("a", EIGHT, 1.0);
    bench.step(STEP);
    for _ in 0..3 {
        bench.sample_at("a", bench.now.wall, 1.0);
        bench.wait(10 * SECOND);
    }
    assert_eq!(bench.take(FIELDS), ["08:00:10 1 true", "06:00:10 1 true", "06:00:20 1 -"]);
}

#[test]
fn a_burst_that_is_read_slowly_loses_nothing() {
    let mut bench = Bench::new(TEN_SECONDS, EIGHT - MINUTE);
    bench.wait(MINUTE);
    for at in 0..1000 {
        bench.sample_at("a", EIGHT + 10 * at, 1.0);
        bench.wait(100);
    }
    bench.wait(MINUTE);
    assert_eq!(bench.take(FIELDS), ["08:00:10 1000 -"]);
}
