//! Takes unknown payloads apart into flat messages.

use std::collections::BTreeMap;

use super::survey::Topic;
use crate::{
    engine::read_payload,
    model::{json::Json, path::MAX_PATH_CHARS, time::Timestamp},
};

const MAX_LEAVES: usize = 1024;
const MAX_PARTS: usize = 64;
const MAX_LEAVES_IN_ALL: usize = 320_000;
const MAX_DOCUMENTS: usize = 5000;

/// How a payload holds its messages.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    Plain,
    /// One for each element of the array at this path.
    Unwound(String),
    /// Each key names a device, and holds a list of its messages, as from a ThingsBoard gateway.
    ByDevice,
    Senml,
    OpcUa,
}

/// One message, flattened.
pub struct Document<'a> {
    pub topic: &'a str,
    /// `None` for a retained one.
    pub arrival: Option<Timestamp>,
    pub leaves: BTreeMap<String, Json<'static>>,
}

impl Document<'_> {
    pub fn text(&self, path: &str) -> Option<String> {
        self.leaves.get(path)?.scalar_text().map(String::from)
    }

    pub fn has(&self, key: &str) -> bool {
        self.leaves.contains_key(key)
    }
}

pub fn layout(topic: &Topic) -> Layout {
    let json = topic.messages.first().and_then(|kept| read_payload(&kept.payload)).unwrap_or_default();
    let any_has = |items: Option<&[Json<'_>]>, keys: &[&str]| {
        items.into_iter().flatten().any(|item| keys.iter().any(|key| item.member(key).is_some()))
    };
    if any_has(json.items(), &["n", "bn"]) && any_has(json.items(), &["v", "vb"]) {
        return Layout::Senml;
    }
    if any_has(json.member("Messages").and_then(Json::items), &["Payload", "DataSetWriterId"]) {
        return Layout::OpcUa;
    }
    let is_list_of_objects = |json: &Json<'_>| json.items().and_then(|items| items.first()?.entries()).is_some();
    let is_of_device = |(_, list): &(_, Json<'_>)| {
        let has_values = list.items().and_then(|items| items.first()?.member("values")?.entries()).is_some();
        has_values || is_list_of_objects(list) && topic.name.ends_with("gateway/telemetry")
    };
    if json.entries().is_some_and(|entries| !entries.is_empty() && entries.iter().all(is_of_device)) {
        return Layout::ByDevice;
    }
    let list = json.entries().unwrap_or_default().iter().find(|(key, value)| is_path(key) && is_list_of_objects(value));
    list.map_or(Layout::Plain, |(key, _)| Layout::Unwound(key.to_string()))
}

/// The messages of `topics`, or an even share of each if there are very many.
pub fn of<'a>(topics: &[&'a Topic]) -> Vec<Document<'a>> {
    let share = (MAX_DOCUMENTS / topics.len().max(1)).max(1);
    let of_topic = |topic: &&'a Topic| {
        let (name, layout) = (topic.name.as_str(), layout(topic));
        let of_message = topic.messages.iter().flat_map(move |kept| {
            let arrival = (!kept.retained).then_some(kept.arrival);
            let parts = parts(read_payload(&kept.payload).unwrap_or_default(), &layout);
            parts.into_iter().map(move |leaves| Document { topic: name, arrival, leaves })
        });
        of_message.take(share)
    };
    let mut leaves = 0;
    let fits = |document: &Document<'_>| {
        leaves += document.leaves.len();
        leaves <= MAX_LEAVES_IN_ALL
    };
    topics.iter().flat_map(of_topic).take(MAX_DOCUMENTS).take_while(fits).collect()
}

fn parts(mut json: Json<'_>, layout: &Layout) -> Vec<BTreeMap<String, Json<'static>>> {
    let (path, list) = match layout {
        Layout::ByDevice => ("", by_device(&std::mem::take(&mut json))),
        Layout::Unwound(path) => (path.as_str(), json.remove(path).unwrap_or_default()),
        _ => ("", std::mem::take(&mut json)),
    };
    let part = |item: &Json<'_>| {
        let mut leaves = BTreeMap::new();
        flatten(item, if path.is_empty() && item.entries().is_none() { "value" } else { path }, &mut leaves);
        flatten(&json, "", &mut leaves);
        leaves
    };
    list.items().unwrap_or(std::slice::from_ref(&list)).iter().take(MAX_PARTS).map(part).collect()
}

/// As `unwind = ["*", "value"]` gives them.
fn by_device<'a>(json: &Json<'a>) -> Json<'a> {
    let messages = json.entries().unwrap_or_default().iter().flat_map(|(device, list)| {
        let message = |item: &Json<'a>| {
            Json::Object(vec![("key".into(), Json::Text(device.clone())), ("value".into(), item.clone())])
        };
        list.items().unwrap_or_default().iter().map(message)
    });
    Json::Array(messages.collect())
}

fn flatten(json: &Json<'_>, path: &str, leaves: &mut BTreeMap<String, Json<'static>>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match json {
        _ if leaves.len() >= MAX_LEAVES || path.len() > 4 * MAX_PATH_CHARS => {}
        Json::Object(entries) => entries.iter().for_each(|(key, child)| flatten(child, &below(key), leaves)),
        Json::Array(items) => (0..).zip(items).for_each(|(at, child)| flatten(child, &below(&format!("{at}")), leaves)),
        Json::Null => {}
        Json::Text(text) => drop(leaves.insert(path.into(), Json::text(text.chars().take(64).collect::<String>()))),
        scalar => drop(leaves.insert(path.into(), scalar.owned())),
    }
}

/// Whether a config can name it.
pub fn is_path(path: &str) -> bool {
    (1..=MAX_PATH_CHARS).contains(&path.chars().count()) && !path.contains('*')
}
