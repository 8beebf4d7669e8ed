//! The lines of `replay --capture`: what `mosquitto_sub -F %j` prints in, a result with its topic out.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::model::{
    json::Json,
    message::{Payload, Publication},
    outcome::{Reason, Rejection},
    time::{Timestamp, Zone},
    time_text,
};

#[derive(PartialEq)]
pub struct Captured {
    pub time: Timestamp,
    pub topic: String,
    pub retained: bool,
    pub payload: Vec<u8>,
}

pub fn parse(line: Payload<'_>) -> Result<Captured, Rejection> {
    let line = match line {
        Payload::Bytes(line) => line,
        Payload::TooLarge(size) => {
            return Err(Reason::TooLarge.because(format!("a line of {size} bytes, past max_payload")));
        }
    };
    let fault = |problem: &str| Reason::Unreadable.because(format!("not a line from `mosquitto_sub -F %j`: {problem}"));
    let line = str::from_utf8(line).map_err(|_| fault("it is not UTF-8, and may be UTF-16 or ANSI"))?;
    if line.starts_with('[') {
        return Err(fault("it begins a JSON array, which jq -c '.[]' turns into such lines"));
    }
    let entry = Json::parse(line).map_err(|_| fault("it is not JSON"))?;
    let text = |key| entry.member(key).and_then(Json::as_str);
    entry.member("tst").ok_or_else(|| fault("it has no tst; for bare payloads, leave out --capture"))?;
    let time = text("tst").and_then(time).ok_or_else(|| fault("tst is not a time like 2026-03-10T08:00:01Z+0100"))?;
    let topic = text("topic").ok_or_else(|| fault("it has no topic"))?.to_owned();
    let payload = match (text("payload_base64"), entry.member("payload")) {
        (Some(encoded), _) => BASE64_STANDARD.decode(encoded).map_err(|_| fault("payload_base64 is not base64"))?,
        (None, None | Some(Json::Null)) => Vec::new(),
        (None, Some(Json::Text(text))) => text.as_bytes().to_vec(),
        // `-F %J` prints the payload as JSON.
        (None, Some(json)) => json.to_string().into_bytes(),
    };
    let retained = matches!(entry.member("retain").and_then(Json::scalar_text).as_deref(), Some("1" | "true"));
    Ok(Captured { time, topic, retained, payload })
}

/// Mosquitto writes local time, a `Z` that means nothing, and then the true offset.
pub fn time(text: &str) -> Option<Timestamp> {
    let text: Cow<'_, str> = match text.split_once('Z') {
        Some((local, offset)) if !offset.is_empty() => format!("{local}{offset}").into(),
        _ => text.into(),
    };
    time_text::parse(&Json::Text(text))?.resolve(&Zone::UTC, 0)
}

pub fn write(out: &mut impl Write, result: Publication<'_>) -> io::Result<()> {
    write!(out, "{{\"topic\":{},\"retain\":{},\"payload\":", Json::text(result.topic), result.retain)?;
    out.write_all(result.payload)?;
    out.write_all(b"}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capture_that_is_a_json_array_is_named_as_one() {
        for line in [&b"["[..], br#"[{"tst":"2026-03-10T08:00:00Z","topic":"a"}]"#] {
            assert!(parse(Payload::Bytes(line)).is_err_and(|rejection| rejection.detail.contains("JSON array")));
        }
    }
}
