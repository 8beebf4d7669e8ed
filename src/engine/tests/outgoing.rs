//! `deadband`, and the announcements for Home Assistant.

use serde_json::{Value, json};

use super::{Bench, EIGHT, plan};
use crate::model::{
    message::Input,
    time::{DAY, MINUTE},
};

const EACH: &str = "sample_mode = 'count'\nsample_count = 1\nstatistics = 'max'\ndeadband = { max = 0.1 }";
/// As JSON has it.
const NAME: &str = r#"a \"b\""#;
const METER: &str = "[home_assistant]\n[[aggregate]]\nperiod = 'day'\nunit = 'kWh'\nstatistics = ['increase', 'count']";

#[test]
fn a_deadband_is_exact_in_decimals_and_outlasts_a_restart_and_an_edit() {
    let mut bench = Bench::new(EACH, EIGHT);
    [20.2, 20.3, 20.1].into_iter().for_each(|value| bench.sample("a", value));
    bench.sample("b", 20.2);
    bench.store_and_restore(&plan(&format!("[[aggregate]]\n{EACH}")));
    bench.sample("a", 20.25);
    bench.edit(&EACH.replace("0.1", "1"));
    [21.0, 21.3].into_iter().for_each(|value| bench.sample("a", value));
    assert_eq!(bench.take(&["name", "max"]), ["a 20.2", "b 20.2", "a 21.3"]);
}

#[test]
fn a_mark_passes_a_deadband_and_readers_get_all() {
    let reader = "[[aggregate]]\nname = 'all'\nfrom = 'default'\nvalue_property = 'max'\nsample_interval = '1h'";
    let mut bench = Bench::new(&format!("sample_interval = '1m'\ndeadband = {{ max = 5 }}\n{reader}"), EIGHT + 1);
    for _ in 0..4 {
        bench.sample("a", 1.0);
        bench.wait(MINUTE);
    }
    bench.wait(60 * MINUTE);
    assert_eq!(bench.take(&["count", "partial"]), ["1 true", "1 -", "4 true"]);
}

#[test]
fn the_deadbands_of_forgotten_groups_do_not_pile_up() {
    let mut bench = Bench::new(&format!("{EACH}\nforget_after = '1m'"), EIGHT);
    for group in 0..2000 {
        bench.sample(&group.to_string(), 1.0);
        bench.wait(MINUTE);
    }
    assert!(bench.engine.used_bytes() < 10_000, "{}", bench.engine.used_bytes());
}

/// Each announcement since the last call, with null for a withdrawal.
fn announcements(bench: &mut Bench) -> Vec<(String, Value)> {
    let all = bench.out.results.drain(..).filter(|(topic, _)| topic.starts_with("homeassistant/"));
    all.map(|(topic, config)| (topic, serde_json::from_str(&config).unwrap())).collect()
}

fn after_a_day(config: &str) -> Bench {
    let mut bench = Bench::with_config(config, EIGHT);
    [1.0, 2.0].into_iter().for_each(|value| bench.sample(NAME, value));
    bench.wait(DAY);
    bench
}

#[test]
fn a_days_increase_is_announced_once_ahead_of_its_value_as_an_energy_total() {
    let mut bench = after_a_day(METER);
    assert_eq!(bench.out.results[2].0, "aggregates/a \"b\"");
    let found = announcements(&mut bench);
    let keys = ["unit_of_measurement", "device_class", "state_class", "value_template", "last_reset_value_template"];
    let described = |config: &Value| json!(keys.map(|key| &config[key]));
    let if_own = |value: &str| format!(r#"{{% if value_json["name"] == "a \"b\"" %}}{{{{ {value} }}}}{{% endif %}}"#);
    let total = |key| if_own(&format!(r#"value_json["{key}"] if "{key}" in value_json else 0"#));
    let reset = if_own(r#"value_json["start"]"#);
    assert_eq!(described(&found[0].1), json!(["kWh", "energy", "total", total("increase"), reset]));
    assert_eq!(described(&found[1].1), json!([null, null, "total", total("count"), reset]));
    assert_eq!(found[0].1["availability_topic"], "windrow/status");
    bench.store_and_restore(&plan(METER));
    bench.sample(NAME, 3.0);
    bench.wait(DAY);
    assert_eq!(announcements(&mut bench), []);
    bench.give(Input::Listening { resumed: false });
    let again = announcements(&mut bench);
    assert!(again.len() == 2 && again.iter().all(|it| found.contains(it)));
}

#[test]
fn sensors_that_an_edit_leaves_no_place_are_withdrawn() {
    for (old, new, withdrawn) in [
        ("kWh", "Wh", 0),
        (", 'count'", "", 1),
        ("period", "name = 'other'\nperiod", 2),
        ("[home_assistant]", "", 2),
        ("[home_assistant]", "[home_assistant]\nprefix = 'ha'", 2),
    ] {
        let mut bench = after_a_day(METER);
        let topics: Vec<_> = announcements(&mut bench).into_iter().map(|(topic, _)| topic).collect();
        bench.engine.adopt(&plan(&METER.replace(old, new)), &mut bench.out);
        let found = announcements(&mut bench);
        assert!(found.len() == withdrawn && found.iter().all(|it| topics.contains(&it.0) && it.1.is_null()), "{new}");
    }
}

#[test]
fn groups_on_one_topic_are_told_apart_with_their_names_as_text() {
    let mut bench =
        after_a_day("[home_assistant]\n[[aggregate]]\npublish = 'all'\nunit = 'W'\nstatistics = 'integral'");
    let config = &announcements(&mut bench)[0].1;
    assert!(config["value_template"].as_str().unwrap().starts_with(r#"{% if value_json["name"] == "a \"b\"" %}"#));
    assert_eq!([&config["unit_of_measurement"], &config["device_class"]], ["Wh", "energy"]);
}

#[test]
fn a_sensor_of_a_time_keeps_it_at_another_groups_result() {
    let mut bench = after_a_day("[home_assistant]\n[[aggregate]]\npublish = 'all'\nstatistics = 'time_of_max'");
    assert!(announcements(&mut bench)[0].1["value_template"].as_str().unwrap().contains("{% else %}{{ this.state"));
}
