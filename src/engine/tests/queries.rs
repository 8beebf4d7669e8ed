//! What queries hold in memory, and what they do at their limits.

use super::{Bench, EIGHT};
use crate::model::{
    outcome::Reason,
    time::{HOUR, SECOND},
};

fn with_pipeline(pipeline: &str, settings: &str) -> Bench {
    Bench::new(&format!("{settings}\nsample_interval = '10s'\npipeline = \"{pipeline}\""), EIGHT)
}

#[test]
fn a_pipeline_holds_only_what_its_results_need() {
    for pipeline in [
        "[{$group: {_id: '$name', n: {$sum: 1}}}]",
        "[{$sort: {value: -1}}, {$group: {_id: '$name', top: {$first: '$$ROOT'}}}]",
        "[{$sort: {value: -1}}, {$set: {a: 1}}, {$limit: 3}]",
        "[{$limit: 3}]",
        "[{$count: 'n'}]",
    ] {
        let mut bench = with_pipeline(pipeline, "");
        (0..3000).for_each(|value| bench.sample("a", f64::from(value * 7 % 3000)));
        assert!(bench.engine.budget.used_bytes() < 4000, "{pipeline}");
        bench.wait(10 * SECOND);
        assert!(!bench.out.results.is_empty());
        assert_eq!(bench.engine.budget.used_bytes(), 0, "{pipeline}");
    }
}

#[test]
fn a_limit_counts_each_window_afresh() {
    let mut bench = with_pipeline("[{$limit: 2}, {$count: 'n'}]", "time_property = 't'");
    for time in [0, -SECOND, 0, 0, -SECOND, -SECOND] {
        bench.sample_at("a", EIGHT + time, 1.0);
    }
    bench.wait(15 * SECOND);
    assert_eq!(bench.take(&["timestamp", "n"]), ["08:00:00 2", "08:00:10 2"]);
}

#[test]
fn rows_stop_at_max_groups_and_say_so() {
    for pipeline in ["[{$sort: {value: 1}}]", "[{$group: {_id: 1, value: {$push: '$value'}}}, {$unwind: '$value'}]"] {
        let mut bench = with_pipeline(pipeline, "max_groups = 2");
        [1.0, 2.0, 3.0].into_iter().for_each(|value| bench.sample("a", value));
        bench.wait(10 * SECOND);
        assert_eq!(bench.take(&["value", "truncated"]), ["1.0 true", "2.0 true"]);
    }
}

#[test]
fn a_failing_message_or_row_is_rejected_alone() {
    let pipeline = "[{$group: {_id: '$name', v: {$sum: {$divide: [1, '$value']}}}}, {$set: {v: {$divide: [1, '$v']}}}]";
    let mut bench = with_pipeline(pipeline, "");
    for (name, value) in [("a", 2.0), ("a", 0.0), ("b", 1.0), ("b", -1.0), ("c", 0.0)] {
        bench.sample(name, value);
    }
    bench.wait(10 * SECOND);
    assert_eq!(bench.out.rejections(), [Reason::QueryFailed; 3]);
    assert_eq!(bench.take(&["_id", "v"]), ["a 2.0"]);
}

#[test]
fn no_rows_give_a_result_with_only_the_time_until_forget_after() {
    let mut bench = with_pipeline("[{$match: {value: 1}}]", "ignore_empty_measurements = false\nforget_after = '25s'");
    bench.wait(10 * SECOND);
    bench.sample("a", 1.0);
    bench.wait(10 * SECOND);
    bench.sample("a", 2.0);
    bench.wait(HOUR);
    assert_eq!(bench.out.results[0].1, r#"{"timestamp":"2026-03-10T08:00:10.000Z"}"#);
    assert_eq!(bench.take(&["timestamp", "value"]), ["08:00:10 -", "08:00:20 1.0", "08:00:30 -", "08:00:40 -"]);
}

#[test]
fn lists_stop_at_max_memory_and_counting_goes_on() {
    let config = "[service]\nmax_memory = '32 KiB'\n[[aggregate]]\n\
                  calculate = { n = { count = '*' }, all = { push = '*' }, set = { add_to_set = 'value' } }";
    let mut bench = Bench::with_config(config, EIGHT);
    (0..1000).for_each(|value| bench.sample("a", f64::from(value)));
    assert!(bench.engine.aggregates[0].weight() <= 32 * 1024);
    bench.wait(30 * SECOND);
    assert_eq!(bench.take(&["n", "truncated"]), ["1000 true"]);
}
