//! What each kind of edit keeps, starts afresh and cuts short.

use super::{Bench, EIGHT};
use crate::model::time::{HOUR, MINUTE, SECOND};

fn hourly(settings: &str) -> String {
    format!("sample_interval = '1h'\n{settings}")
}

/// The results of `a` = 1 and `b` = 10, then the edit, then `a` = 3 and `b` = 30.
fn across(old: &str, new: &str, fields: &[&str]) -> Vec<String> {
    let mut bench = Bench::new(&hourly(old), EIGHT);
    bench.send(r#"{"name":"n","a":1,"b":10}"#);
    bench.wait(MINUTE);
    bench.edit(&hourly(new));
    bench.send(r#"{"name":"n","a":3,"b":30}"#);
    bench.wait(HOUR);
    bench.take(fields)
}

#[test]
fn a_field_is_known_by_its_function_and_what_it_reads() {
    let old = "calculate = { x = { sum = 'a' }, y = { sum = 'b' } }";
    for (new, expected) in [
        ("calculate = { x = { sum = 'b' }, y = { sum = 'a' } }", "40 4 -"),
        ("calculate = { y = { sum = 'b' } }", "- 40 -"),
        ("calculate = { x = { average = 'a' }, y = { sum = 'b' } }", "3.0 40 true"),
        ("calculate = { x = { min = 'b' }, y = { sum = 'b' } }", "30 40 true"),
    ] {
        assert_eq!(across(old, new, &["x", "y", "partial"]), [expected], "{new}");
    }
}

#[test]
fn statistics_and_calculate_spell_the_same_fields() {
    let (listed, calculated) = ("value_property = 'a'\nstatistics = 'sum'", "calculate = { sum = { sum = 'a' } }");
    assert_eq!(across(listed, calculated, &["sum", "partial"]), ["4.0 -"]);
    assert_eq!(across(calculated, listed, &["sum", "partial"]), ["4.0 -"]);
}

#[test]
fn another_value_property_starts_empty_and_leaves_the_others_alone() {
    let (fields, values) = (&["field", "min", "count", "partial"], |list| format!("value_property = {list}"));
    assert_eq!(across(&values("'a'"), &values("'b'"), fields), ["- 30.0 1 true"]);
    assert_eq!(across(&values("'a'"), &values("['a', 'b']"), fields), ["a 1.0 2 -", "b 30.0 1 true"]);
    assert_eq!(across(&values("['a', 'b']"), &values("['b']"), fields), ["a 1.0 1 true", "b 10.0 2 -"]);
    assert_eq!(across(&values("['a', 'b']"), &values("'b'"), fields), ["a 1.0 1 true", "- 10.0 2 -"]);
}

#[test]
fn other_settings_apply_from_then_on() {
    let old = "value_property = 'a'";
    for (setting, expected) in [
        ("retain = true\nqos = 0\npublish = 'o/{name}'\nmax_groups = 5", "30 4.0 -"),
        ("keep_properties = false", "- 4.0 -"),
        ("match = { a = { lt = 2 } }", "10 1.0 -"),
    ] {
        let [old, new] = [old.into(), format!("{old}\n{setting}")].map(|it| it + "\nstatistics = 'sum'");
        assert_eq!(across(&old, &new, &["b", "sum", "partial"]), [expected], "{setting}");
    }
}

#[test]
fn only_an_edit_of_what_a_group_or_a_window_is_cuts_short_and_baselines_go_on_where_groups_do() {
    let old = "value_property = 'b'\nstatistics = ['count', 'increase']";
    for (setting, increase) in
        [("timezone = '+00:30'", "20.0"), ("emit_every = '30m'", "20.0"), ("source_property = 'a'", "0.0")]
    {
        let results = across(old, &format!("{old}\n{setting}"), &["count", "increase", "partial"]);
        assert_eq!(results[..2], ["1 0.0 true".into(), format!("1 {increase} true")], "{setting}");
    }
    assert_eq!(across(old, &format!("{old}\ntimezone = 'Europe/London'"), &["count", "partial"]), ["2 -"]);
}

#[test]
fn a_held_value_goes_on_through_a_cut_with_no_time_lost_or_doubled() {
    let settings = |interval| format!("sample_interval = '{interval}'\nstatistics = 'integral'");
    let mut bench = Bench::new(&settings("2h"), EIGHT);
    bench.sample("a", 600.0);
    bench.wait(10 * MINUTE);
    bench.edit(&settings("1h"));
    bench.wait(50 * MINUTE);
    assert_eq!(bench.take(&["timestamp", "integral", "partial"]), ["10:00:00 100.0 true", "09:00:00 500.0 true"]);
}

#[test]
fn a_new_max_hold_applies_from_the_edit_on() {
    for (old, new, integral) in [("1h", "5m", "200.0"), ("1h", "30m", "300.0"), ("10m", "1h", "100.0")] {
        let settings = |most| hourly(&format!("statistics = 'integral'\nmax_hold = '{most}'"));
        let mut bench = Bench::new(&settings(old), EIGHT);
        bench.sample("a", 600.0);
        bench.wait(20 * MINUTE);
        bench.edit(&settings(new));
        bench.wait(40 * MINUTE);
        assert_eq!(bench.take(&["integral"]), [integral], "{old} to {new}");
    }
}

#[test]
fn a_longer_grace_reopens_no_window() {
    let settings = |grace| format!("sample_interval = '10s'\ntime_property = 't'\ngrace = '{grace}'");
    let mut bench = Bench::new(&settings("1s"), EIGHT);
    bench.sample_at("a", EIGHT, 1.0);
    bench.wait(12 * SECOND);
    bench.edit(&settings("1m"));
    bench.sample_at("a", EIGHT + SECOND, 1.0);
    bench.wait(HOUR);
    assert_eq!((bench.out.rejections().len(), bench.take(&["timestamp", "count"])), (1, vec!["08:00:10 1".into()]));
}

#[test]
fn setting_max_ahead_frees_a_clock_that_a_sample_from_the_future_has_stranded() {
    let mut bench = Bench::new(&hourly("time_property = 't'\nmax_ahead = 'off'"), EIGHT);
    bench.sample_at("a", EIGHT + 9000 * HOUR, 1.0);
    bench.edit(&hourly("time_property = 't'"));
    bench.sample_at("a", EIGHT, 1.0);
    bench.wait(2 * HOUR);
    assert_eq!(bench.take(&["timestamp", "count"]), ["2027-03-20T09:00:00.000Z 1", "09:00:00 1"]);
}

#[test]
fn a_batch_goes_on_under_a_new_size_and_is_published_if_that_fills_it() {
    for (size, expected) in [(4, &["4 -"][..]), (2, &["3 -"]), (9, &[])] {
        let settings = |size| format!("sample_mode = 'count'\nsample_count = {size}");
        let mut bench = Bench::new(&settings(5), EIGHT);
        (0..3).for_each(|_| bench.sample("a", 1.0));
        bench.edit(&settings(size));
        bench.sample("a", 1.0);
        assert_eq!(bench.take(&["count", "partial"]), expected);
    }
}

#[test]
fn groups_go_over_to_the_samples_clock_however_wrong_the_gateways_is() {
    for error in [-9000 * HOUR, 9000 * HOUR] {
        let old = hourly("statistics = ['increase', 'integral']");
        let mut bench = Bench::new(&old, EIGHT + error);
        bench.sample("a", 100.0);
        bench.edit(&format!("{old}\ntime_property = 't'\nmax_ahead = 'off'"));
        bench.out.results.clear();
        bench.sample_at("b", EIGHT, 0.0);
        bench.sample_at("a", EIGHT + 30 * MINUTE, 160.0);
        bench.wait(HOUR);
        let results = bench.take(&["name", "timestamp", "increase", "integral"]);
        assert_eq!(results, ["a 09:00:00 60.0 130.0", "b 09:00:00 0.0 0.0"]);
    }
}

#[test]
fn records_give_a_new_field_what_they_have_kept_and_else_it_is_partial() {
    let settings = |fields| format!("sample_mode = 'continuous'\nrecord_key = 'id'\ncalculate = {{ {fields} }}");
    for (added, expected) in [("{ average = 'a' }", "3 1.5 -"), ("{ average = 'b' }", "3 null true")] {
        let mut bench = Bench::new(&settings("total = { sum = 'a' }".into()), EIGHT);
        bench.send(r#"{"id":1,"a":1,"b":10}"#);
        bench.send(r#"{"id":2,"a":2,"b":20}"#);
        bench.wait(MINUTE);
        bench.out.results.clear();
        bench.edit(&settings(format!("added = {added}, total = {{ sum = 'a' }}")));
        bench.wait(MINUTE);
        assert_eq!(bench.take(&["total", "added", "partial"]), [expected]);
    }
}
