//! Folds unknown topics into patterns, with a capture where they differ.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    documents::{self, Document, Layout},
    draft::{Draft, setting, string},
    families::OPC_UA,
    properties,
    survey::Topic,
};
use crate::model::{text::Quoted, topic::is_forbidden};

/// Last levels that say what kind of message it is, and not whose.
const KINDS_OF_MESSAGE: &[&str] = &[
    "state",
    "status",
    "data",
    "telemetry",
    "value",
    "values",
    "json",
    "up",
    "event",
    "events",
    "reading",
    "readings",
];
/// Only the largest are worth comparing with each other.
const MAX_BUNDLES: usize = 200;

/// Topics of one depth whose messages are alike.
struct Bundle<'a> {
    layout: Layout,
    topics: Vec<&'a Topic>,
    /// `None` where they differ.
    levels: Vec<Option<&'a str>>,
}

impl<'a> Bundle<'a> {
    fn of(topic: &'a Topic, layout: Layout) -> Self {
        let can_be_written = |level: &&str| !level.contains(|c| matches!(c, '{' | '}' | '+' | '#') || is_forbidden(c));
        let levels = topic.name.split('/').map(|level| Some(level).filter(can_be_written)).collect();
        Bundle { layout, topics: vec![topic], levels }
    }

    fn absorb(&mut self, other: Bundle<'a>) {
        self.levels.iter_mut().zip(&other.levels).for_each(|(own, other)| *own = own.filter(|_| own == other));
        self.topics.extend(other.topics);
    }

    fn overlaps(&self, other: &Bundle<'_>) -> bool {
        let may_be_equal = |(a, b): (&Option<&str>, &Option<&str>)| a.is_none() || b.is_none() || a == b;
        self.levels.len() == other.levels.len() && self.levels.iter().zip(&other.levels).all(may_be_equal)
    }
}

pub fn drafts<'a>(topics: &[&'a Topic]) -> Vec<Draft<'a>> {
    let with_readings = topics.iter().filter_map(|&topic| {
        let (layout, documents) = (documents::layout(topic), documents::of(&[topic]));
        let values = properties::values(&documents, &[]);
        let is_known = matches!(layout, Layout::Senml | Layout::OpcUa);
        // The sender's name makes a kind of message, but a name in a list of readings does not.
        let sender = if is_known || layout == Layout::ByDevice {
            None
        } else {
            properties::identity(&documents[..documents.len().min(1)], false).pop()
        };
        let bundle = Bundle::of(topic, layout.clone());
        let kind = (layout, bundle.levels.len(), sender);
        (is_known || !values.is_empty()).then_some(((kind, bundle.levels[0]), bundle))
    });
    let by_root = gathered(with_readings);
    // Where each device has a first level of its own, the rest of the pattern and the readings agree.
    let mut by_rest: BTreeMap<_, Vec<Bundle<'a>>> = BTreeMap::new();
    for ((kind, _), bundle) in by_root {
        let values = properties::values(&documents::of(&bundle.topics), &[]);
        by_rest.entry((kind, bundle.levels[1..].to_vec(), values)).or_default().push(bundle);
    }
    let mut bundles = Vec::new();
    for ((_, rest, _), alike) in by_rest {
        let are_devices = alike.len() >= if rest.iter().any(Option::is_some) { 2 } else { 4 };
        let keyed = alike.into_iter().enumerate().map(|(index, bundle)| (if are_devices { 0 } else { index }, bundle));
        bundles.extend(gathered(keyed).into_values());
    }
    bundles.sort_by_key(|bundle| std::cmp::Reverse(bundle.topics.len()));
    bundles.truncate(MAX_BUNDLES);
    without_overlap(bundles).into_iter().map(draft).collect()
}

fn gathered<'a, K: Ord>(bundles: impl Iterator<Item = (K, Bundle<'a>)>) -> BTreeMap<K, Bundle<'a>> {
    let mut gathered: BTreeMap<K, Bundle<'a>> = BTreeMap::new();
    for (key, bundle) in bundles {
        match gathered.get_mut(&key) {
            Some(first) => first.absorb(bundle),
            None => drop(gathered.insert(key, bundle)),
        }
    }
    gathered
}

/// Two bundles with the same pattern become one, since no filter could keep them apart. Others exclude each other.
fn without_overlap(bundles: Vec<Bundle<'_>>) -> Vec<Bundle<'_>> {
    let mut apart: Vec<Bundle<'_>> = Vec::new();
    for bundle in bundles {
        let is_entangled = |other: &&mut Bundle<'_>| {
            other.layout == bundle.layout
                && other.levels[0] == bundle.levels[0]
                && other.overlaps(&bundle)
                && bundle.topics.len() > 1
        };
        match apart.iter_mut().find(is_entangled) {
            Some(other) => other.absorb(bundle),
            None => apart.push(bundle),
        }
    }
    apart
}

fn draft(Bundle { layout, topics, mut levels }: Bundle<'_>) -> Draft<'_> {
    let documents = documents::of(&topics);
    let topics_differ = levels.contains(&None);
    let identity = match layout {
        Layout::Senml => vec!["name".into()],
        Layout::ByDevice => vec!["key".into()],
        Layout::OpcUa => vec!["PublisherId".into(), "writer".into(), "variable".into()],
        _ => properties::identity(&documents, topics_differ),
    };
    let fixed: Vec<_> = levels.iter().flatten().copied().collect();
    if !topics_differ && identity.is_empty() && levels.len() > 1 {
        // So that the result has a name, and the next such device joins in.
        let is_name =
            |level: &Option<&str>| !KINDS_OF_MESSAGE.contains(&level.unwrap_or_default().to_lowercase().as_str());
        let position = levels.iter().rposition(is_name).unwrap_or(0);
        levels[position] = None;
    }
    let is_captured = match layout {
        Layout::Senml => !has_base_names(&documents),
        Layout::OpcUa => true,
        _ => !is_enough(&identity, &documents),
    };
    let (pattern, captures) = pattern(&levels, is_captured, identity.is_empty(), &documents);
    let sources = [captures, identity].concat();
    let reading = match &layout {
        Layout::Senml => setting("format", &["senml"]),
        Layout::OpcUa => OPC_UA.into(),
        Layout::Unwound(path) => setting("unwind", &[path]),
        Layout::ByDevice => setting("unwind", &["*", "value"]),
        Layout::Plain => String::new(),
    };
    let (title, values, time) = match layout {
        Layout::Senml => ("SenML".into(), vec!["value".into()], None),
        Layout::OpcUa => ("OPC UA PubSub".into(), vec!["value.*".into()], None),
        _ => (Quoted(&pattern).to_string(), properties::values(&documents, &sources), properties::time(&documents)),
    };
    let sources = if sources.is_empty() { vec![String::new()] } else { sources };
    Draft {
        name: aggregate_name(&fixed),
        title,
        subscribe: vec![pattern],
        settings: reading + &setting("source_property", &sources) + &setting("value_property", &values),
        conditions: properties::quality_flag(&documents)
            .filter(|_| layout != Layout::OpcUa)
            .map(|flag| format!("{} = true", string(flag)))
            .into_iter()
            .collect(),
        time,
        topics,
        ..Draft::default()
    }
}

/// A SenML name with a base is unique in the world.
fn has_base_names(records: &[Document<'_>]) -> bool {
    let topics =
        |wanted: fn(&&Document<'_>) -> bool| records.iter().filter(wanted).map(|it| it.topic).collect::<BTreeSet<_>>();
    topics(|record| record.has("bn")) == topics(|_| true)
}

/// Whether the properties alone tell senders apart: each has them, and none is on two topics.
fn is_enough(identity: &[String], documents: &[Document<'_>]) -> bool {
    let mut topic_of = BTreeMap::new();
    !identity.is_empty()
        && documents.iter().all(|document| {
            let sender: Option<Vec<_>> = identity.iter().map(|path| document.text(path)).collect();
            sender.is_some_and(|sender| *topic_of.entry(sender).or_insert(document.topic) == document.topic)
        })
}

/// The subscription, and the names of its captures, which must not hide a property.
fn pattern(
    levels: &[Option<&str>],
    is_captured: bool,
    may_be_name: bool,
    documents: &[Document<'_>],
) -> (String, Vec<String>) {
    let is_alone = may_be_name && levels.iter().filter(|level| level.is_none()).count() == 1;
    let mut captures = Vec::new();
    let spelt = levels.iter().enumerate().map(|(position, level)| match level {
        Some(text) => text.to_string(),
        None if is_captured => {
            let mut name = if is_alone { "name".into() } else { format!("level{}", position + 1) };
            while documents.iter().any(|document| document.has(&name)) {
                name.insert_str(0, "topic_");
            }
            captures.push(name.clone());
            format!("{{{name}}}")
        }
        None => "+".into(),
    });
    (spelt.collect::<Vec<_>>().join("/"), captures)
}

/// It becomes a level of the results' topics.
fn aggregate_name(fixed_levels: &[&str]) -> String {
    let plain = |level: &&str| level.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).take(32).collect();
    let name = fixed_levels.iter().map(plain).find(|name: &String| !name.is_empty() && name != "default");
    name.unwrap_or_else(|| "devices".into())
}
