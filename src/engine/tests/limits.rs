//! What happens at each limit, and that memory does not grow with the number of samples.

use super::{Bench, EIGHT};
use crate::model::{
    outcome::{Outcome, Reason},
    time::{HOUR, SECOND},
};

fn padded(name: &str, bytes: usize) -> String {
    format!(r#"{{"name":"{name}","value":1,"pad":"{}"}}"#, "x".repeat(bytes))
}

#[test]
fn a_group_weighs_the_same_after_any_number_of_samples_and_nothing_once_forgotten() {
    for mode in ["time", "count"] {
        let mut bench = Bench::new(&format!("sample_mode = '{mode}'\nforget_after = '1h'"), EIGHT);
        bench.sample("a", 1.0);
        let after_one = bench.engine.budget.used_bytes();
        for _ in 0..5000 {
            bench.wait(100);
            bench.sample("a", 2.0);
        }
        assert_eq!(bench.engine.budget.used_bytes(), after_one);
        bench.wait(HOUR);
        bench.send("");
        assert_eq!(bench.engine.budget.used_bytes(), 0);
        assert_eq!(bench.out.outcomes.contains(&Outcome::Forgotten(1)), mode == "count");
    }
}

#[test]
fn a_forgotten_group_makes_room_but_not_before_its_window_closes() {
    let mut bench = Bench::new("max_groups = 1\nforget_after = '1s'", EIGHT);
    bench.sample("a", 1.0);
    bench.wait(20 * SECOND);
    bench.sample("b", 1.0);
    bench.wait(10 * SECOND);
    bench.sample("b", 2.0);
    bench.wait(30 * SECOND);
    assert_eq!(bench.out.rejections(), [Reason::TooManyGroups]);
    assert_eq!(bench.take(&["name", "max"]), ["a 1.0", "b 2.0"]);
}

#[test]
fn properties_over_16_kib_are_left_out_and_the_result_says_so() {
    let mut bench = Bench::new("", EIGHT);
    let framing = padded("a", 0).len();
    bench.send(&padded("a", 16 * 1024 - framing));
    bench.send(&padded("b", 16 * 1024 - framing + 1));
    bench.send(&format!(r#"{{"name":"c",{}"value":1}}"#, " ".repeat(20_000)));
    bench.wait(30 * SECOND);
    assert_eq!(bench.take(&["name", "value", "count", "truncated"]), ["a 1 1 -", "b - 1 true", "c 1 1 -"]);
}

#[test]
fn at_max_memory_new_groups_are_rejected_and_known_ones_go_on_counting() {
    let mut bench = Bench::with_config("[service]\nmax_memory = '64 KiB'", EIGHT);
    bench.sample("a", 1.0);
    for round in 0..2 {
        (0..100).for_each(|index| bench.send(&padded(&format!("new{round}-{index}"), 1000)));
        bench.send(&padded("a", 15_000));
        assert!(bench.engine.budget.used_bytes() <= 64 * 1024);
        bench.wait(30 * SECOND);
        assert_eq!(bench.take(&["name", "count", "truncated"])[0], format!("a {} true", 2 - round));
    }
    assert!(bench.out.rejections().len() > 100);
    assert!(bench.out.rejections().iter().all(|reason| *reason == Reason::OutOfMemory));
}

#[test]
fn a_large_or_deep_payload_is_rejected() {
    let mut bench = Bench::with_config("[service]\nmax_payload = 200", EIGHT);
    let framing = padded("a", 0).len();
    bench.send(&padded("a", 200 - framing));
    bench.send(&padded("a", 201 - framing));
    bench.send(&format!(r#"{{"value":1,"a":{}{}}}"#, "[".repeat(64), "]".repeat(64)));
    assert_eq!(bench.out.rejections(), [Reason::TooLarge, Reason::TooDeep]);
}
