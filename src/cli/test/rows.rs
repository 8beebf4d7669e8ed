//! The lines of a case: `arrival | topic | payload` in, and `topic | payload` out.

use std::{fmt, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};

use crate::{
    cli::replay::capture::{self, Captured},
    model::{json::Json, text::excerpt, time::Zone},
};

const RETAINED: &str = "(retained) ";
const BINARY: &str = "base64:";

/// `@08:00:30`
static SHORT_TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"@([0-9]{2}:[0-9]{2}:[0-9]{2})(\.[0-9]{3})?").expect("the pattern is valid"));

pub struct Published {
    /// `None` where only the payload is expected.
    pub topic: Option<String>,
    pub retained: bool,
    pub payload: Json<'static>,
}

pub fn messages(text: &str) -> Result<Vec<Captured>, String> {
    read_each(text, "input", |row| {
        let columns = row.split_once('|').and_then(|(time, rest)| Some((time.trim(), topic_and_payload(rest)?)));
        let (time, (topic, retained, payload)) = columns.ok_or("it is not ARRIVAL | TOPIC | PAYLOAD")?;
        let time = capture::time(time).ok_or("its arrival is no time such as @08:00:01 or 2026-03-10T08:00:01Z")?;
        let payload = payload.strip_prefix(BINARY).map_or(Ok(payload.into()), |it| BASE64_STANDARD.decode(it.trim()));
        Ok(Captured { time, topic: topic.into(), retained, payload: payload.map_err(|_| "it is not base64")? })
    })
}

pub fn results(text: &str, has_topics: bool) -> Result<Vec<Published>, String> {
    read_each(text, "output", |row| {
        let columns = if has_topics { topic_and_payload(row) } else { Some(("", false, row)) };
        let (topic, retained, payload) = columns.ok_or("it is not TOPIC | PAYLOAD")?;
        let payload = serde_json::from_str(payload).map_err(|error| format!("its payload is not JSON ({error})"))?;
        Ok(Published { topic: has_topics.then(|| topic.into()), retained, payload })
    })
}

pub fn spell(Captured { time, topic, retained, payload }: &Captured) -> String {
    let is_plain = |text: &&str| {
        text.trim() == *text
            && !text.contains(char::is_control)
            && !text.starts_with(BINARY)
            && !SHORT_TIME.is_match(text)
    };
    let binary = || format!("{BINARY}{}", BASE64_STANDARD.encode(payload));
    let payload = str::from_utf8(payload).ok().filter(is_plain).map_or_else(binary, String::from);
    format!("{} | {}{topic} | {payload}", Zone::UTC.format(*time), if *retained { RETAINED } else { "" })
}

impl fmt::Display for Published {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.topic.iter().try_for_each(|topic| write!(f, "{}{topic} | ", if self.retained { RETAINED } else { "" }))?;
        f.write_str(&SHORT_TIME.replace_all(&self.payload.to_string(), r"\u0040$1$2"))
    }
}

/// Empty lines are not counted.
fn read_each<T>(text: &str, key: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let whole =
        |time: &Captures<'_>| format!("2026-03-10T{}{}Z", &time[1], time.get(2).map_or(".000", |it| it.as_str()));
    let rows = text.lines().map(str::trim).filter(|row| !row.is_empty()).zip(1..);
    rows.map(|(row, number)| {
        read(&SHORT_TIME.replace_all(row, whole))
            .map_err(|problem| format!("{key} {number}: {problem}: {}", excerpt(row)))
    })
    .collect()
}

/// A topic may hold a bar that has no space before it.
fn topic_and_payload(columns: &str) -> Option<(&str, bool, &str)> {
    let spaced = columns.split_once(" |").filter(|(topic, _)| !topic.contains("|{"));
    let (topic, payload) = spaced.or_else(|| columns.split_once('|'))?;
    let bare = topic.trim().strip_prefix(RETAINED);
    Some((bare.unwrap_or(topic).trim(), bare.is_some(), payload.trim()))
}
