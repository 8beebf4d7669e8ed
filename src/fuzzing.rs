//! What the targets in `fuzz` run. None may panic, hang or swell, whatever its bytes.

use crate::{
    config::read_stored_text,
    engine::{Engine, Sink},
    expr::{Conventions, Scope, formula},
    model::{
        json::Json,
        message::{Finding, Input, Message, Payload},
        outcome::Outcome,
        time::Now,
    },
    plan::Plan,
};

const NOW: i64 = 1_773_129_600_000;
const MESSAGE: &str =
    r#"{"a":-9223372036854775808,"b":1e308,"c":{"d":[0.5,null]},"t":"0x1F é -3,5","u":18446744073709551615}"#;

pub fn formula(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let message = Json::parse_own(MESSAGE);
    match formula::parse(&text, true) {
        Ok(expression) => {
            let value = expression.value(&Scope::new(&message, Conventions::plain(), NOW)).to_string();
            assert!(Json::parse(&value).is_ok(), "{expression} gives {value}");
        }
        Err(slip) => assert!(text.is_char_boundary(slip.at)),
    }
    run(&format!("derive = {{ x = {} }}", toml::Value::from(&*text)), MESSAGE.as_bytes());
}

pub fn influx(data: &[u8]) {
    run("format = 'influx'\nvalue_property = '*'\nsource_property = 'measurement'", data);
}

/// The first byte chooses the format.
pub fn binary(data: &[u8]) {
    let Some((choice, payload)) = data.split_first() else { return };
    let formats = [
        "format = 'binary'\nlayout = { a = 'u8', b = 'i24be', c = 'f16le', d = 'f32be', e = 'f64le', f = 'u64le', g = 'i64be' }",
        "format = 'msgpack'\nzip = ['a', 'b']",
        "format = 'cbor'\nunwind = 'a'\nkeep_empty_arrays = true",
        "decompress = 'gzip'",
        "format = 'json'",
    ];
    run(&format!("value_property = '*'\n{}", formats[usize::from(*choice) % formats.len()]), payload);
}

/// The first line is the pattern.
pub fn pattern(data: &[u8]) {
    let (pattern, payload) = data.split_at(data.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let pattern = toml::Value::from(format!("(?<value>{})", String::from_utf8_lossy(pattern)));
    run(&format!("format = 'text'\npattern = {pattern}"), payload);
}

fn run(settings: &str, payload: &[u8]) {
    let nothing = Plan { aggregates: Vec::new(), max_payload_bytes: 0, max_memory_bytes: 0 };
    let Ok((aggregates, plan)) = read_stored_text(&format!("[[aggregate]]\n{settings}"), &nothing) else { return };
    let mut engine = Engine::for_replay(&Plan { aggregates: aggregates.into_iter().flatten().collect(), ..plan }, 0);
    engine.handle(Now::steady(NOW), Input::Message(Message::live(None, Payload::Bytes(payload))), &mut ValidJson);
    engine.finish(&mut ValidJson);
}

struct ValidJson;

impl Sink for ValidJson {
    fn result(&mut self, result: Finding<'_>) {
        serde_json::from_slice::<serde::de::IgnoredAny>(result.render(&mut Vec::new()).payload)
            .expect("a result is JSON");
    }

    fn outcome(&mut self, _: usize, _: Outcome) {}
}
