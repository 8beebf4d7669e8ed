//! Finds what in unknown messages is the device, the readings and the time.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    documents::{Document, is_path},
    survey::Topic,
};
use crate::{
    engine::read_payload,
    model::{
        calendar_text::Written,
        json::Json,
        numbers::Numbers,
        time::{DAY, Millis, SECOND, Zone},
        time_text,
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

/// Well within the default `grace`.
const PUNCTUAL: Millis = 3 * SECOND;

#[derive(Clone)]
pub struct Time {
    pub path: String,
    /// Why it is not used, if it is not.
    pub doubt: Option<&'static str>,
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
    ["*"].into_iter().chain(not_numbers).map(String::from).collect()
}

/// The path of each reading, and whether it ever came as something other than a JSON number.
pub fn readings<'d>(documents: &'d [Document<'_>], identity: &[String]) -> BTreeMap<&'d str, bool> {
    let (mut found, flag): (BTreeMap<&str, bool>, _) = (BTreeMap::new(), quality_flag(documents));
    for document in documents {
        for (path, value) in
            document.leaves.iter().filter(|(path, _)| !identity.contains(path) && flag != Some(path.as_str()))
        {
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

/// A property that says whether the reading beside it is good, as Kepware's `q` does.
pub fn quality_flag<'d>(documents: &'d [Document<'_>]) -> Option<&'d str> {
    let is_flag = |path: &&str| documents.iter().all(|it| matches!(it.leaves.get(*path), None | Some(Json::Bool(_))));
    common_paths(documents).into_iter().filter(|path| rank(path, &["q", "quality", "good"]).is_some()).find(is_flag)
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
