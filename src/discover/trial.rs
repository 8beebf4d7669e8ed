//! Runs a draft on the engine, over the messages that were heard.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::{Kept, Topic};
use crate::{
    engine::{Engine, Sink},
    model::{
        json::Json,
        message::{Finding, Input, Message, Payload},
        outcome::Outcome,
        time::Now,
    },
    plan::{Plan, Values},
};

/// Every sample comes out as a result of its own.
pub const EACH_SAMPLE: &str = "sample_mode = 'count'\nsample_count = 1\nstatistics = 'last'\nkeep_properties = false\n\
                           max_groups = 20000\n[service]\nmax_memory = '8 MiB'";
const COUNTER_WORDS: &[&str] = &["total", "energy", "kwh", "counter", "count", "pulses", "rain", "consumption"];

pub struct Trial<'a> {
    /// The first message that gave a sample, with its topic.
    pub example: Option<(&'a str, &'a Kept)>,
    pub devices: u64,
    pub counters: Vec<Counter>,
}

/// A field, or else a group, that looks like a counter.
pub struct Counter {
    pub label: String,
    /// Its name says so too.
    pub is_named: bool,
    /// For a group: the values of its last source.
    pub sources: Vec<String>,
}

/// How one group's values have moved.
#[derive(Default)]
struct Course {
    last: f64,
    rises: u32,
    has_fallen: bool,
}

/// By name and field.
#[derive(Default)]
struct Courses(BTreeMap<(String, String), Course>);

impl<'a> Trial<'a> {
    /// `plan` must have the settings of [`EACH_SAMPLE`]. `device_levels` of a group's name stand for the device.
    pub fn run(plan: &Plan, topics: &[&'a Topic], device_levels: Option<usize>) -> Self {
        let mut engine = Engine::for_replay(plan, 0);
        let mut messages: Vec<_> =
            topics.iter().flat_map(|topic| topic.messages.iter().map(|kept| (topic.name.as_str(), kept))).collect();
        messages.sort_by_key(|(_, kept)| kept.arrival);
        let (mut courses, mut example) = (Courses::default(), None);
        for (topic, kept) in messages {
            let message = Message::live(Some(topic), Payload::Bytes(&kept.payload));
            engine.handle(Now::steady(kept.arrival), Input::Message(message), &mut courses);
            example = example.or((!courses.0.is_empty()).then_some((topic, kept)));
        }
        let levels = device_levels.unwrap_or(usize::MAX);
        let devices: BTreeSet<Vec<_>> =
            courses.0.keys().map(|(name, _)| name.split('/').take(levels).collect()).collect();
        let only_field = match &plan.aggregates[0].reading.values {
            Values::One(path) if path.as_str() != "value" => Some(path.as_str()),
            _ => None,
        };
        let has_tuple = plan.aggregates[0].reading.sources.paths().len() > 1;
        Trial { example, devices: devices.len() as u64, counters: courses.counters(only_field, has_tuple) }
    }
}

impl Courses {
    /// Those that never fell, and are either named like a counter or rose time after time.
    fn counters(&self, only_field: Option<&str>, has_tuple: bool) -> Vec<Counter> {
        let mut by_label: BTreeMap<&str, (u32, bool)> = BTreeMap::new();
        for ((name, field), course) in &self.0 {
            let (rises, has_fallen) =
                by_label.entry(if field.is_empty() { only_field.unwrap_or(name) } else { field }).or_default();
            (*rises, *has_fallen) = (course.rises.max(*rises), *has_fallen || course.has_fallen);
        }
        let is_named = |label: &str| {
            let last = label.rsplit(['.', '/']).next().unwrap_or_default().to_lowercase();
            !last.contains("power") && last.split(['_', '-', ' ', ':']).any(|word| COUNTER_WORDS.contains(&word))
        };
        by_label.retain(|label, (rises, has_fallen)| !*has_fallen && (is_named(label) || *rises >= 5));
        let counter = |label: &str| {
            let is_group = only_field.is_none() && self.0.contains_key(&(label.to_owned(), String::new()));
            // The last source may itself have several levels.
            let tails = label.match_indices('/').filter(|_| has_tuple).map(|(at, _)| &label[at + 1..]);
            let sources = tails.chain((!has_tuple).then_some(label)).filter(|_| is_group).map(String::from).collect();
            Counter { label: label.into(), is_named: is_named(label), sources }
        };
        by_label.into_keys().map(counter).collect()
    }
}

impl Sink for Courses {
    fn result(&mut self, result: Finding<'_>) {
        let [name, field] = [result.group, result.field].map(|text| text.unwrap_or_default().to_owned());
        let value = result.body.member("last").and_then(Json::as_f64).unwrap_or_default();
        let course = self.0.entry((name, field)).or_insert(Course { last: value, ..Course::default() });
        course.rises += u32::from(value > course.last);
        course.has_fallen |= value < course.last;
        course.last = value;
    }

    fn outcome(&mut self, _: usize, _: Outcome) {}
}
