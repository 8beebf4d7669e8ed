//! A JSON Schema for editors. Its keys, defaults and descriptions are those of the reference page.
//!
//! It knows types and no more, so that it never objects to a config that `windrow check` accepts.

use regex::Regex;
use serde_json::{Map, Value, json};

const REFERENCE: &str = include_str!("../../../docs/reference/configuration.md");

pub fn of_config() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Windrow's config",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "include": one_or_more(json!({ "type": "string" })),
            "variables": { "type": "object" },
            "mqtt": table("## `[mqtt]`", &[]),
            "uplink": table("## `[uplink]`", &["## `[mqtt]`"]),
            "http": one_or_more(json!({ "$ref": "#/definitions/http" })),
            "history": table("## `[history]`", &[]),
            "web": table("## `[web]`", &[]),
            "home_assistant": table("## `[home_assistant]`", &[]),
            "service": table("## `[service]`", &[]),
            "aggregate": one_or_more(json!({ "$ref": "#/definitions/aggregate" })),
        },
        "definitions": { "http": table("## `[[http]]`", &[]), "aggregate": table("## `[[aggregate]]`", &[]) },
    })
}

/// It has the settings under `heading`, and those under the `others`.
fn table(heading: &str, others: &[&str]) -> Value {
    let section = |heading: &&str| REFERENCE.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
    let section: &str = &others.iter().chain([&heading]).map(section).collect::<String>();
    let row = Regex::new(r"(?m)^\| `(\w+)` \| (.+?) \|(.*)\|$").unwrap();
    let link = Regex::new(r"\[([^\[\]]*)\]\(.*?\)").unwrap();
    let mut properties = Map::new();
    for (_, [key, default, meaning]) in row.captures_iter(section).map(|row| row.extract()) {
        let is_body = key == "format" && heading.contains("http");
        let mut setting = if is_body { word(&["influx", "json"]) } else { type_of(key) };
        if !meaning.trim().is_empty() {
            setting["description"] = link.replace_all(meaning.trim(), "$1").into();
        }
        if let Ok(default) = serde_json::from_str::<Value>(default.trim_matches('`')) {
            setting["default"] = default;
        }
        properties.insert(key.into(), setting);
    }
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn type_of(key: &str) -> Value {
    let texts = || one_or_more(json!({ "type": "string" }));
    let is_among = |keys: &str| keys.split_whitespace().any(|other| other == key);
    match key {
        _ if is_among(TEXTS) => json!({ "type": "string" }),
        _ if is_among(LISTS) => texts(),
        _ if is_among(FLAGS) => json!({ "type": "boolean" }),
        "sample_interval" | "max_payload" | "max_memory" | "max_outbox" | "max_size" => {
            json!({ "type": ["string", "integer"] })
        }
        "decimals" | "sample_count" | "max_groups" | "max_values" | "limit" | "month_starts" => {
            json!({ "type": "integer" })
        }
        "max_rate" | "max_increase" | "counter_wraps" => json!({ "type": ["number", "string"] }),
        "match" | "delete_when" | "start_when" | "end_when" => json!({ "type": ["string", "object"] }),
        "decompress" | "compress" => word(&["gzip", "off"]),
        "value_map" | "calculate" | "derive" | "derive_result" | "layout" | "shifts" | "headers" | "labels"
        | "deadband" => json!({ "type": "object" }),
        "keep_properties" => json!({ "anyOf": [{ "type": "boolean" }, texts()] }),
        "nest" => one_or_more(json!({
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "group_by": texts(), "header": texts(), "into": { "type": "string" }, "max_lines": { "type": "integer" },
            },
        })),
        "unwind" => one_or_more(texts()),
        "qos" => json!({ "enum": [0, 1, "0", "1"] }),
        "protocol" => json!({ "anyOf": [word(&["auto", "5", "3.1.1"]), { "const": 5 }] }),
        "format" => word(&["json", "senml", "sparkplug", "mergeable", "text", "influx", "msgpack", "cbor", "binary"]),
        "window_includes" => word(&["start", "end"]),
        "period" => one_or_more(word(&["hour", "shift", "day", "week", "month", "quarter", "year"])),
        "sample_mode" => word(&["time", "count", "continuous", "episode"]),
        _ => panic!("the schema has no type for {key}"),
    }
}

const TEXTS: &str = "publish_when pivot pattern unit start_after end_after end_on_change max_gap start_when_silent \
    batch_every batch_topic timeout prefix heartbeat revise_for ignore_repeats day_starts week_starts year_starts
    url client_id username password password_file ca_file cert_file key_file keep_alive state_dir
    sync_interval status_topic reject_topic metrics_listen name time_property time_format timezone publish
    target_property pipeline grace max_ahead max_hold emit_every progress_every forget_after keep listen";
const LISTS: &str = "omit carry from to zip hosts \
    alpn subscribe exclude source_property value_property statistics sort record_key";
const FLAGS: &str = "text_readings interpolate hold_retained merge_updates extended_json
    keep_empty_arrays decimal_comma counter_resets ignore_empty_measurements retain include_start mergeable";

fn one_or_more(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item }] })
}

/// The list is for completion, and the pattern lets any letter case pass.
fn word(words: &[&str]) -> Value {
    let any_case = |word: &&str| word.chars().map(|c| format!("[{c}{}]", c.to_ascii_uppercase())).collect();
    let pattern = words.iter().map(any_case).collect::<Vec<String>>().join("|");
    json!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": format!("^({pattern})$") }] })
}
