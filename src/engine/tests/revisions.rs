//! `revise_for`.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{Bench, EIGHT, plan, seeded, time_of};
use crate::model::{
    outcome::{Outcome, Reason},
    time::{DAY, HOUR, MINUTE, SECOND},
};

const REVISED: &str = "time_property = 't'\ngrace = '1m'\nrevise_for = '3h'\nstatistics = ['count', 'median']";

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_last_result_of_each_window_holds_all_that_was_accepted_and_memory_stays_in_bounds(
        samples in prop::collection::vec((0..9 * MINUTE, prop_oneof![0..MINUTE, 0..4 * HOUR], 0..4u8), 1..150),
        windows in prop::sample::select(vec!["sample_interval = '10m'", "sample_interval = '10m'\nprogress_every = '3m'", "period = ['day', 'hour']"]),
        max_memory in prop::sample::select(vec![24 << 10, 16 << 20]),
    ) {
        let config = format!("[service]\nmax_memory = {max_memory}\n[[aggregate]]\n{REVISED}\n{windows}");
        let (mut bench, plan, mut accepted) = (Bench::with_config(&config, EIGHT), plan(&config), Vec::new());
        for (pause, behind, group) in samples {
            bench.wait(pause);
            bench.sample_at(&group.to_string(), bench.now.wall - behind, 1.0);
            let is_accepted = bench.out.outcomes.pop() == Some(Outcome::Accepted);
            prop_assert!(is_accepted || behind > 3 * HOUR || max_memory < 1 << 20 && behind > MINUTE);
            accepted.extend(is_accepted.then_some((group.to_string(), bench.now.wall - behind)));
            bench.store_and_restore(&plan);
            prop_assert!(bench.engine.used_bytes() <= max_memory);
        }
        let mut last = BTreeMap::new();
        for result in bench.finish().payloads().into_iter().filter(|result| result["open"] != true) {
            let end = time_of(&result, "timestamp");
            let start = if result.get("start").is_some() { time_of(&result, "start") } else { end - 10 * MINUTE };
            let (results, count) = last.entry((result["name"].as_str().unwrap().to_owned(), start, end)).or_insert((0, 0));
            prop_assert_eq!(result["revision"].as_u64(), Some(*results).filter(|results| *results > 0));
            (*results, *count) = (*results + 1, result["count"].as_u64().unwrap() as usize);
        }
        for ((name, start, end), (_, count)) in &last {
            prop_assert_eq!(*count, accepted.iter().filter(|(group, time)| group == name && (start..end).contains(&time)).count());
        }
        let periods = if windows.starts_with("period") { 2 } else { 1 };
        prop_assert_eq!(last.values().map(|(_, count)| count).sum::<usize>(), periods * accepted.len());
    }
}

const FIELDS: &[&str] = &["timestamp", "count", "increase", "revision"];
const METER: &str = "sample_interval = '1h'\ntime_property = 't'\ngrace = '1m'\nstatistics = ['count', 'increase']";

#[test]
fn a_loggers_backlog_revises_a_meters_hours_a_grace_after_it_began() {
    let mut bench = Bench::new(&format!("{METER}\nrevise_for = '24h'"), EIGHT);
    bench.sample_at("a", EIGHT, 100.0);
    bench.wait(3 * HOUR);
    assert_eq!(bench.take(FIELDS), ["09:00:00 1 0.0 -"]);
    for (minutes, value) in [(30, 110.0), (50, 120.0), (70, 135.0)] {
        bench.sample_at("a", EIGHT + minutes * MINUTE, value);
    }
    bench.step(-DAY);
    bench.wait(MINUTE - 1);
    assert!(bench.out.results.is_empty());
    bench.wait(1);
    assert_eq!(bench.take(FIELDS), ["09:00:00 3 20.0 1", "10:00:00 1 15.0 -"]);
}

#[test]
fn a_window_that_closed_before_revise_for_was_set_stays_closed() {
    let mut bench = Bench::new(METER, EIGHT);
    bench.sample_at("a", EIGHT, 100.0);
    bench.wait(90 * MINUTE);
    bench.edit(&format!("{METER}\nrevise_for = '24h'"));
    bench.sample_at("a", EIGHT + SECOND, 100.0);
    assert_eq!(bench.out.rejections(), [Reason::Late]);
}

#[test]
fn a_group_is_not_forgotten_while_it_may_be_revised() {
    let mut bench = Bench::new(&format!("{METER}\nrevise_for = '24h'\nforget_after = '1h'"), EIGHT);
    bench.sample_at("a", EIGHT, 100.0);
    bench.wait(20 * HOUR);
    bench.sample_at("a", EIGHT + SECOND, 101.0);
    bench.wait(DAY);
    bench.give(crate::model::message::Input::Timeout);
    assert_eq!(bench.take(FIELDS), ["09:00:00 1 0.0 -", "09:00:00 2 1.0 1"]);
    assert_eq!(bench.engine.used_bytes(), 0);
}
