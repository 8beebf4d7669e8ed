//! Finds what in unknown messages is the device, the readings and the time.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::Topic;
use crate::{
    engine::read_payload,
    model::{
        json::Json,
        numbers::Numbers,
        time::{DAY, Millis, SECOND, Timestamp, Zone},
        time_text::{self, Written},
    },
};

/// In lower case, without separators. The earlier is the likelier.
const IDENTITIES: &[&str] = &[
    "deviceid",
    "device",
    "devicename",
    "deveui",
    "devid",
    "sensorid",
    "nodeid",
    "node",
    "machine",
    "machineid",
    "asset",
    "assetid",
    "meter",
    "meterid",
    "station",
    "stationid",
    "serial",
    "serialnumber",
    "sn",
    "mac",
    "imei",
    "host",
    "hostname",
    "name",
    "sensor",
    "sensorname",
    "from",
    "idx",
    "slave",
    "unitid",
    "register",
    "id",
    "tag",
    "metric",
    "measurement",
    "key",
    "source",
    "channel",
    "room",
    "location",
    "type",
];
const TIMES: &[&str] = &["time", "timestamp", "ts", "datetime", "date", "epoch", "t", "lastseen", "createdat"];
const NO_READINGS: &[&str] = &["seq", "sequence", "msgid", "messageid", "version", "fw", "firmware", "port"];
const STATES: &[&str] = &["state", "status", "mode", "unit", "units", "quality", "event", "level", "message", "msg"];

const MAX_PATH_CHARS: usize = 64;
const MAX_LEAVES: usize = 64;
const MAX_DOCUMENTS: usize = 5000;
/// Well within the default `grace`.
const PUNCTUAL: Millis = 3 * SECOND;

/// How a payload holds its messages.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    Plain,
    /// One for each element of the array at this path.
    Unwound(String),
    Senml,
    OpcUa,
}

/// One message, flattened.
pub struct Document<'a> {
    pub topic: &'a str,
    /// `None` for a retained one.
    arrival: Option<Timestamp>,
    leaves: BTreeMap<String, Json<'static>>,
}

pub struct Time {
    pub path: String,
    /// Why it is not used, if it is not.
    pub doubt: Option<&'static str>,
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
    let list = json.entries().unwrap_or_default().iter().find(|(key, value)| is_path(key) && is_list_of_objects(value));
    list.map_or(Layout::Plain, |(key, _)| Layout::Unwound(key.to_string()))
}

/// The messages of `topics`, or an even share of each if there are very many.
pub fn documents<'a>(topics: &[&'a Topic]) -> Vec<Document<'a>> {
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
    topics.iter().flat_map(of_topic).take(MAX_DOCUMENTS).collect()
}

fn parts(mut json: Json<'_>, layout: &Layout) -> Vec<BTreeMap<String, Json<'static>>> {
    let (path, list) = match layout {
        Layout::Unwound(path) => (path.as_str(), json.remove(path).unwrap_or_default()),
        _ => ("", std::mem::take(&mut json)),
    };
    let part = |item: &Json<'_>| {
        let mut leaves = BTreeMap::new();
        flatten(item, if path.is_empty() && item.entries().is_none() { "value" } else { path }, &mut leaves);
        flatten(&json, "", &mut leaves);
        leaves
    };
    list.items().unwrap_or(std::slice::from_ref(&list)).iter().take(MAX_LEAVES).map(part).collect()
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

/// Where the last key of `path` stands among `words`.
fn rank(path: &str, words: &[&str]) -> Option<usize> {
    let key = path.rsplit('.').next().unwrap_or_default().to_lowercase().replace(['_', '-', ' '], "");
    words.iter().position(|word| *word == key)
}

/// Such as the name of a network, or `online`. A sensor that has no reading yet says `nan`.
pub fn holds_only_words(topic: &Topic) -> bool {
    topic.messages.iter().all(|kept| match read_payload(&kept.payload) {
        Some(Json::Text(text)) => {
            Numbers::default().read(&Json::text(&*text)).is_none() && text.parse::<f64>().is_err()
        }
        json => json.is_none(),
    })
}

impl Document<'_> {
    pub fn text(&self, path: &str) -> Option<String> {
        self.leaves.get(path)?.scalar_text().map(String::from)
    }

    pub fn has(&self, key: &str) -> bool {
        self.leaves.contains_key(key)
    }

    fn time(&self, path: &str) -> Option<Written> {
        let found = self.leaves.get(path)?;
        // Any number could be a Unix time, so it takes a name that says so.
        let is_number = found.scalar_text()?.parse::<f64>().is_ok();
        let is_recent = |time: &Written| time.resolve(&Zone::UTC, 0).is_some_and(|time| time > 30 * 365 * DAY);
        time_text::parse(found).filter(|time| !is_number || rank(path, TIMES).is_some() && is_recent(time))
    }
}

/// The paths that nearly every document has.
fn common_paths<'d>(documents: &'d [Document<'_>]) -> Vec<&'d str> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    documents.iter().flat_map(|it| it.leaves.keys()).for_each(|path| *counts.entry(path).or_default() += 1);
    counts
        .into_iter()
        .filter(|(path, count)| is_path(path) && count * 5 >= documents.len() * 4)
        .map(|it| it.0)
        .collect()
}

fn distinct(documents: &[Document<'_>], paths: &[&str]) -> usize {
    let values = |document: &Document<'_>| paths.iter().map(|path| document.text(path)).collect::<Vec<_>>();
    documents.iter().map(values).collect::<BTreeSet<_>>().len()
}

/// The fewest properties that tell the senders apart. Where the topics do not, any text that varies may.
pub fn identity(documents: &[Document<'_>], topics_differ: bool) -> Vec<String> {
    let values = |path| documents.iter().filter_map(move |document: &Document<'_>| document.leaves.get(path));
    let is_label = |path| values(path).all(|value| value.as_str().is_some() || value.as_i64().is_some());
    let is_word = |path| values(path).all(|value| value.as_str().is_some() && Numbers::default().read(value).is_none());
    let is_time = |path| documents.iter().any(|document| document.time(path).is_some());
    let mut candidates = common_paths(documents);
    candidates.retain(|path| match rank(path, IDENTITIES) {
        Some(_) => is_label(*path),
        None => {
            !topics_differ && is_word(*path) && !is_time(path) && rank(path, &[STATES, NO_READINGS].concat()).is_none()
        }
    });
    candidates.sort_by_key(|path| (rank(path, IDENTITIES).unwrap_or(usize::MAX), path.len()));
    // An id that is new in each message is the message's own, unless there is nothing else to go by.
    let senders = documents.iter().map(|document| document.topic).collect::<BTreeSet<_>>().len();
    let is_serial = |path: &str| {
        let is_vague = rank(path, IDENTITIES).is_none() || rank(path, &["id"]).is_some();
        is_vague && (topics_differ || documents.len() > senders) && distinct(documents, &[path]) == documents.len()
    };
    if topics_differ || !candidates.iter().all(|path| is_serial(path)) {
        candidates.retain(|path| !is_serial(path));
    }
    let mut chosen: Vec<&str> = Vec::new();
    for path in candidates {
        let with_it = [&chosen[..], &[path]].concat();
        let is_first = chosen.is_empty() && rank(path, IDENTITIES).is_some() && !topics_differ;
        if chosen.len() < 3 && (is_first || distinct(documents, &with_it) > distinct(documents, &chosen)) {
            chosen = with_it;
        }
    }
    chosen.into_iter().map(String::from).collect()
}

/// The paths of the readings. Where they are too many to list, `*` stands for those that are JSON numbers.
pub fn values(documents: &[Document<'_>], identity: &[String]) -> Vec<String> {
    const MAX_LISTED: usize = 12;
    let found = readings(documents, identity);
    if found.len() <= MAX_LISTED && found.keys().all(|path| is_path(path)) {
        return found.into_keys().map(String::from).collect();
    }
    let not_numbers = found.into_iter().filter(|(path, is_text)| *is_text && is_path(path)).map(|(path, _)| path);
    ["*"].into_iter().chain(not_numbers.take(MAX_LISTED)).map(String::from).collect()
}

/// The path of each reading, and whether it ever came as something other than a JSON number.
pub fn readings<'d>(documents: &'d [Document<'_>], identity: &[String]) -> BTreeMap<&'d str, bool> {
    let mut found: BTreeMap<&str, bool> = BTreeMap::new();
    for document in documents {
        for (path, value) in document.leaves.iter().filter(|(path, _)| !identity.contains(path)) {
            let is_label = rank(path, IDENTITIES).is_some() && value.as_f64().is_none_or(|it| it.fract() == 0.0);
            let is_named_time = rank(path, &["time", "timestamp", "ts"]).is_some() || path.ends_with("_ts");
            let is_time = is_named_time || document.time(path).is_some();
            if Numbers::default().read(value).is_some() && !is_label && !is_time && rank(path, NO_READINGS).is_none() {
                *found.entry(path).or_default() |= value.as_f64().is_none();
            }
        }
    }
    found
}

pub fn time(documents: &[Document<'_>]) -> Option<Time> {
    let mut paths = common_paths(documents);
    paths.sort_by_key(|path| rank(path, TIMES).unwrap_or(usize::MAX));
    paths.into_iter().find_map(|path| time_at(path, documents))
}

/// A time is used only if every message would be accepted by it.
pub fn time_at(path: &str, documents: &[Document<'_>]) -> Option<Time> {
    let is_local = matches!(documents.iter().find_map(|document| document.time(path))?, Written::Local(_));
    let is_punctual = |document: &Document<'_>| match (document.time(path), document.arrival) {
        (Some(Written::Absolute(time)), Some(arrival)) => (time - arrival).abs() <= PUNCTUAL,
        _ => false,
    };
    let mut live = documents.iter().filter(|document| document.arrival.is_some()).peekable();
    let doubt = match live.peek().is_some() && live.all(is_punctual) {
        true => None,
        false if is_local => Some("since their time has no zone. To use it, set timezone and"),
        false => Some("since their time was not seen to agree with this clock. To use it"),
    };
    Some(Time { path: path.into(), doubt })
}
