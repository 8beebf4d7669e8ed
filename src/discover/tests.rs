use std::{collections::BTreeSet, path::Path};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use proptest::prelude::*;
use serde_json::json;

use super::{Survey, propose};
use crate::{
    config::Config,
    engine::{Engine, Sink, tests::seeded},
    model::{
        json::Json,
        message::{Finding, Input, Message, Payload},
        outcome::Outcome,
        time::{DAY, MINUTE, Now, SECOND, Timestamp},
    },
};

/// 2026-03-10T08:15:07Z.
const NOW: Timestamp = 1_773_130_507_000;

type Traffic = Vec<(String, Vec<u8>)>;

fn traffic<const N: usize>(messages: [(&str, &str); N]) -> Traffic {
    messages.map(|(topic, payload)| (topic.into(), payload.into())).into()
}

fn message((topic, payload): &(String, Vec<u8>)) -> Message<'_> {
    Message::live(Some(topic), Payload::Bytes(payload))
}

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("found.toml")).unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
}

fn discovered(traffic: &Traffic) -> String {
    let defaults = parse("");
    let mut survey = Survey::new(&defaults);
    traffic.iter().for_each(|each| survey.hear(message(each), NOW));
    propose(&survey).text
}

#[derive(Default)]
struct Run {
    /// The topic of each result without its first level, and its count.
    results: Vec<String>,
    /// The same for totals, with their increase.
    totals: BTreeSet<String>,
    rejections: Vec<String>,
}

impl Sink for Run {
    fn result(&mut self, result: Finding<'_>) {
        let mut room = Vec::new();
        let result = result.render(&mut room);
        let payload = Json::parse_own(str::from_utf8(result.payload).unwrap());
        let topic = &result.topic["aggregates/".len()..];
        match payload.member("count") {
            Some(count) => self.results.push(format!("{topic} {count}")),
            None => drop(self.totals.insert(format!("{topic} {}", payload.member("increase").unwrap()))),
        }
    }

    fn outcome(&mut self, _: usize, outcome: Outcome) {
        if let Outcome::Rejected(rejection) = outcome {
            self.rejections.push(rejection.to_string());
        }
    }
}

/// What the proposed config, unedited, makes of the same traffic.
fn run(text: &str, traffic: &Traffic) -> Run {
    let (mut engine, mut run) = (Engine::for_replay(&parse(text).plan, 0), Run::default());
    traffic.iter().for_each(|each| engine.handle(Now::steady(NOW), Input::Message(message(each)), &mut run));
    engine.handle(Now::steady(NOW + 20 * MINUTE), Input::Timeout, &mut run);
    run.results.sort();
    run
}

#[track_caller]
fn assert_gives(traffic: &Traffic, expected: &[&str]) -> String {
    let text = discovered(traffic);
    let Run { results, rejections, .. } = run(&text, traffic);
    assert_eq!(results, expected, "{text}");
    assert_eq!(rejections, [""; 0], "{text}");
    text
}

#[test]
fn a_mixed_home_gives_results_for_each_device_apart() {
    let home = traffic([
        ("$SYS/broker/uptime", "17"),
        ("aggregates/boiler", r#"{"name":"boiler","average":1.0,"count":1}"#),
        ("homeassistant/sensor/hall/config", r#"{"name":"Hall","expire_after":600}"#),
        ("tasmota/discovery/A1/sensors", r#"{"sn":{"ENERGY":{"Power":3}},"ver":1}"#),
        ("tele/fridge/LWT", "Online"),
        ("tele/fridge/STATE", r#"{"UptimeSec":900,"Wifi":{"RSSI":70}}"#),
        ("tele/fridge/SENSOR", r#"{"Time":"2026-03-10T09:15:07","ENERGY":{"Total":4.5,"Power":80}}"#),
        ("tele/fridge/SENSOR", r#"{"Time":"2026-03-10T09:15:17","ENERGY":{"Total":4.6,"Power":70}}"#),
        ("tele/attic/SENSOR", r#"{"Time":"2026-03-10T09:15:07","SI7021":{"Humidity":61},"TempUnit":"C"}"#),
        ("cmnd/fridge/POWER", "1"),
        ("zigbee2mqtt/bridge/info", r#"{"network":{"channel":11}}"#),
        ("zigbee2mqtt/Hall", r#"{"temperature":19.5}"#),
        ("zigbee2mqtt/Hall/availability", r#"{"state":"online"}"#),
        ("zigbee2mqtt/Back door", r#"{"contact":true}"#),
        ("shed/status", "online"),
        ("shed/sensor/lux/state", "12.5"),
        ("shed/sensor/wifi_name/state", "barn-net"),
        ("pond/sensor/lux/state", "900"),
        ("sensors/all", r#"{"name":"boiler","value":20.5}"#),
        ("sensors/all", r#"{"name":"tank","value":61}"#),
        ("sensors/all", r#"{"name":"tank","value":62}"#),
    ]);
    let text = assert_gives(
        &home,
        &[
            "esphome/pond/lux 1",
            "esphome/shed/lux 1",
            "sensors/boiler 1",
            "sensors/tank 2",
            "tasmota/attic/SI7021.Humidity 1",
            "tasmota/fridge/ENERGY.Power 2",
            "tasmota/fridge/ENERGY.Total 2",
            "zigbee/Back door/contact 1",
            "zigbee/Hall/temperature 1",
        ],
    );
    assert_eq!(text.matches("2 devices seen").count(), 4, "{text}");
    assert_eq!(text.matches("looks like a meter").count(), 1, "{text}");
    assert!(text.contains("# \"ENERGY.Total\" looks like a meter"), "{text}");
}

#[test]
fn opc_ua_on_any_topic_gives_its_values_and_not_their_types() {
    let data =
        r#"{"PublisherId":"p","Messages":[{"DataSetWriterId":1,"Payload":{"Force":{"UaType":11,"Value":2.5}}}]}"#;
    let traffic = traffic([("plant/line", data)]);
    assert_eq!(run(&discovered(&traffic), &traffic).results, ["plant/p/1/Force/value 1"]);
}

#[test]
fn opc_ua_is_read_by_the_formulas_of_the_shipped_example() {
    let proposed: toml::Table = super::families::OPC_UA.parse().unwrap();
    let example: toml::Table = include_str!("../../config/examples/opcua.toml").parse().unwrap();
    for (key, value) in &proposed {
        assert_eq!(&example["aggregate"][0][key], value, "{key}");
    }
}

#[test]
fn every_family_in_the_docs_gives_results() {
    let page = include_str!("../../docs/how-to/devices.md").replace("|\n    ", "| ").replace("\n    ", "");
    let inputs = page.split("```text input\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let parsed = |line: &str| {
        let [_, topic, payload] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let binary = payload.strip_prefix("base64:").map(|text| BASE64_STANDARD.decode(text).unwrap());
        (topic.to_owned(), binary.unwrap_or(payload.into()))
    };
    let families: Vec<Traffic> = inputs.map(|block| block.lines().map(parsed).collect()).collect();
    let devices = [
        &["cellar"][..],
        &["Back door", "hall/climate"],
        &["soil_moisture", "vent"],
        &["shellypro2pm", "shellyplug"],
        &["Nexus-TH", "Generic-Remote"],
        &["frost-2"],
        &["00aa00bb00cc0017"],
        &["press4/1/Force/value 2", "press4/1/Amps"],
        &["tank1"],
        &["Oil/Temp", "Tilt"],
    ];
    assert_eq!(families.len(), devices.len());
    let (together, mut rejected) = ((families.concat(), devices.concat()), Vec::new());
    for (traffic, devices) in families.into_iter().zip(devices.map(Vec::from)).chain([together]) {
        let text = discovered(&traffic);
        let Run { results, rejections, .. } = run(&text, &traffic);
        assert!(devices.iter().all(|device| results.iter().any(|it| it.contains(device))), "{results:?}\n{text}");
        rejected.extend(rejections);
    }
    // A lamp that has sent no number is not excluded, since it may yet send one.
    let lamp = r#"no value: no number at "*", "contact", "occupancy", "water_leak" in a message with "state", "name""#;
    assert_eq!(rejected, [lamp; 2]);
}

#[test]
fn unknown_topics_fold_into_captures() {
    let plant = traffic([
        ("plant/north/press1/data", r#"{"bar":4.5,"rpm":900}"#),
        ("plant/north/press2/data", r#"{"bar":4.0,"rpm":910}"#),
        ("plant/south/press1/data", r#"{"bar":3.5,"rpm":0}"#),
        ("plant/south/press1/cmd", r#"{"rpm":700}"#),
        ("home/kitchen", "21.5"),
        ("home/hall", "18"),
        ("home/mode", "away"),
    ]);
    let text = assert_gives(
        &plant,
        &[
            "home/hall 1",
            "home/kitchen 1",
            "plant/north/press1/bar 1",
            "plant/north/press1/rpm 1",
            "plant/north/press2/bar 1",
            "plant/north/press2/rpm 1",
            "plant/south/press1/bar 1",
            "plant/south/press1/rpm 1",
        ],
    );
    assert!(text.contains(r#"subscribe = "plant/{level2}/{level3}/data""#), "{text}");
    assert!(text.contains("no number: 1 topic.") && text.contains("#   home/mode\n#   away\n"), "{text}");
}

#[test]
fn identity_value_and_time_are_found_in_the_payload() {
    let readings = |time: Timestamp| -> Traffic {
        let reading = |(seq, id)| json!({"seq": seq, "ts": time, "meta": {"deviceId": id}, "data": {"celsius": 4.5}});
        (1..).zip(["a", "b", "a"]).map(|each| ("uplink".into(), reading(each).to_string().into())).collect()
    };
    let punctual = assert_gives(&readings(NOW - SECOND), &["uplink/a 2", "uplink/b 1"]);
    let found = "source_property = \"meta.deviceId\"\nvalue_property = \"data.celsius\"\ntime_property = \"ts\"\n";
    assert!(punctual.contains(found), "{punctual}");
    // A clock that is a day behind would make every sample late.
    let behind = assert_gives(&readings(NOW - DAY), &["uplink/a 2", "uplink/b 1"]);
    assert!(behind.contains("\n# time_property = \"ts\"\n"), "{behind}");
}

#[test]
fn ids_are_neither_averaged_nor_taken_from_the_message() {
    let senders = traffic([
        ("domoticz/in", r#"{"idx":65,"svalue":"21.2"}"#),
        ("domoticz/in", r#"{"idx":66,"svalue":"4"}"#),
        ("site/a/env", r#"{"id":"9f3c","celsius":1}"#),
        ("site/b/env", r#"{"id":"07ab","celsius":2}"#),
        ("meters", r#"{"serial":1065,"kwh":0.5,"minute_ts":1773130500}"#),
    ]);
    let text = assert_gives(&senders, &["domoticz/65 1", "domoticz/66 1", "meters/1065 1", "site/a 1", "site/b 1"]);
    assert!(text.contains("# \"kwh\" looks like a meter"), "{text}");
}

#[test]
fn each_kind_of_shelly_component_gives_its_readings() {
    let shellies = traffic([
        ("em/events/rpc", r#"{"src":"em","params":{"ts":1773130507.1,"em:0":{"id":0,"a_act_power":5}}}"#),
        ("eye/events/rpc", r#"{"src":"eye","params":{"ts":1773130507.1,"illuminance:0":{"id":0,"lux":5}}}"#),
    ]);
    assert_gives(
        &shellies,
        &["shelly/em/em:0/params.value.a_act_power 1", "shelly/eye/illuminance:0/params.value.lux 1"],
    );
}

#[test]
fn a_flood_of_topics_is_kept_in_bounded_memory_and_hides_no_other_branch() {
    let defaults = parse("");
    let mut survey = Survey::new(&defaults);
    let payload = json!({"value": 1, "note": "x".repeat(2000)}).to_string().into_bytes();
    (0..10_000).for_each(|number| survey.hear(message(&(format!("flood/{number}"), payload.clone())), NOW));
    survey.hear(message(&traffic([("quiet/well", "3")])[0]), NOW);
    let kept: usize = survey.topics.values().flat_map(|topic| &topic.messages).map(|kept| kept.payload.len()).sum();
    assert!(kept <= 4 << 20, "{kept}");
    let text = propose(&survey).text;
    assert!(text.contains("at least") && text.contains("\"quiet/{name}\""), "{text}");
}

fn odd_text() -> impl Strategy<Value = String> {
    let odd = "a|b|name|value|id|time|tele|SENSOR|sensor|state|zigbee2mqtt|\"|'''|\\|{x}|{|*|.|| |\n[mqtt]\n|\u{1b}[2J|\
               \u{7f}|\u{202e}|\u{9b}|é|$x|\r";
    prop::collection::vec(prop::sample::select(Vec::from_iter(odd.split('|'))), 1..3).prop_map(|parts| parts.concat())
}

fn odd_message() -> impl Strategy<Value = (String, Vec<u8>)> {
    let leaf = prop_oneof![(0..3).prop_map(|number| json!(number)), odd_text().prop_map(|text| json!(text))];
    let payload = leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            3 => prop::collection::btree_map(odd_text(), inner.clone(), 1..4).prop_map(|members| json!(members)),
            1 => prop::collection::vec(inner, 0..3).prop_map(|items| json!(items)),
        ]
    });
    let topic = prop::collection::vec(odd_text(), 1..4).prop_map(|levels| levels.join("/"));
    (topic, payload.prop_map(|payload| payload.to_string().into()))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_traffic_gives_a_valid_config_that_is_safe_to_print(traffic in prop::collection::vec(odd_message(), 1..12)) {
        let text = discovered(&traffic);
        let config = parse(&text);
        prop_assert!(text.chars().all(|c| c == '\n' || !c.is_control() && c != '\u{202e}'), "{text:?}");
        prop_assert_eq!(config.mqtt, parse("").mqtt);
        prop_assert_eq!(config.plan.aggregates.len(), text.matches("\n[[aggregate]]\n").count().max(1));
    }
}

#[test]
fn a_meter_gets_totals_by_day_and_month_and_its_neighbours_do_not() {
    let meters = traffic([
        ("tele/plug/SENSOR", r#"{"ENERGY":{"Total":4,"Power":80}}"#),
        ("tele/plug/SENSOR", r#"{"ENERGY":{"Total":6,"Power":90}}"#),
        ("shed/sensor/lux/state", "12"),
        ("shed/sensor/water_total/state", "100"),
        ("shed/sensor/water_total/state", "103"),
    ]);
    let expected = [
        "esphome.totals/shed/water_total/day 3.0",
        "esphome.totals/shed/water_total/month 3.0",
        "tasmota.totals/plug/day 2.0",
        "tasmota.totals/plug/month 2.0",
    ];
    assert_eq!(Vec::from_iter(run(&discovered(&meters), &meters).totals), expected);
}

#[test]
fn every_number_that_is_sent_as_text_is_read() {
    let payload: serde_json::Map<_, _> = (0..200).map(|number| (format!("r{number}"), json!("1.5"))).collect();
    let wide = traffic([("plc/one", &json!(payload).to_string())]);
    assert_eq!(run(&discovered(&wide), &wide).results.len(), 200);
}

#[test]
fn a_thingsboard_gateways_keys_are_devices() {
    let with_time =
        r#"{"Pump A":[{"ts":1773130507000,"values":{"bar":2}}],"Pump B":[{"ts":1773130507000,"values":{"bar":3}}]}"#;
    let without = r#"{"Pump A":[{"bar":2}],"Pump B":[{"bar":3}]}"#;
    for payload in [with_time, without] {
        let text = discovered(&traffic([("v1/gateway/telemetry", payload)]));
        let later = traffic([("v1/gateway/telemetry", &payload.replace("Pump A", "Pump C"))]);
        assert_eq!(run(&text, &later).results, ["v1/Pump B 1", "v1/Pump C 1"], "{text}");
    }
}

#[test]
fn kepwares_quality_flag_is_no_reading_and_keeps_bad_ones_out() {
    let payload = r#"{"timestamp":1773130507000,"values":[{"id":"Line.Oven.Temp","v":180,"q":true,"t":1773130507000},
        {"id":"Line.Oven.Fan","v":0,"q":false,"t":1773130507000}]}"#;
    assert_gives(&traffic([("iotgateway", payload)]), &["iotgateway/Line.Oven.Temp 1"]);
}
