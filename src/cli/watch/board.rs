//! The latest results of each group. All text in here is escaped already.

use std::{collections::VecDeque, fmt};

use indexmap::IndexMap;
use twox_hash::XxHash3_64;

use crate::{
    config::Config,
    engine::looks_like_result,
    model::{
        json::Json,
        message::{Message, Payload},
        text::excerpt,
    },
    plan::{
        Aggregate,
        own::{self, Role},
    },
};

const MAX_ROWS: usize = 100_000;
const HISTORY: usize = 40;
const MAX_FIGURES: usize = 12;

/// One result, as far as it is shown.
pub struct Reading {
    /// Tells groups apart whose labels are cut to the same.
    identity: u64,
    pub label: String,
    pub timestamp: String,
    /// The one to draw comes first. `None` is null.
    pub figures: Vec<(String, Option<f64>)>,
    pub flags: Vec<&'static str>,
    pub is_open_episode: bool,
}

impl Reading {
    /// `None` for a message that is no result of this config.
    pub fn of(config: &Config, message: Message<'_>) -> Option<Self> {
        let (topic, Payload::Bytes(payload)) = (message.topic?, message.payload) else { return None };
        let result = Json::parse_own(str::from_utf8(payload).ok()?);
        let plan = config.plan.aggregates.iter().find(|plan| looks_like_result(plan, topic, &result).is_some())?;
        let own = plan.output.own_fields(&result).unwrap_or(&result);
        let text = |key| own.member(key).filter(|_| key == own::NAME || plan.owns(key)).and_then(Json::as_str);
        let group = match own.member("_id").filter(|_| plan.pipeline.is_some()) {
            Some(id) => id.scalar_text().map_or_else(|| id.to_string(), String::from),
            None => text(own::NAME).unwrap_or(topic).into(),
        };
        let aggregate = (config.plan.aggregates.len() > 1).then(|| format!("{}:", plan.name));
        let label =
            [aggregate.as_deref(), Some(&group), text(own::FIELD)].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let is_raised = |flag: &&str| own.member(flag) == Some(&Json::Bool(true));
        Some(Reading {
            identity: XxHash3_64::oneshot([topic, &label].join("\0").as_bytes()),
            label: excerpt(&label),
            timestamp: excerpt(text(own::TIMESTAMP).unwrap_or_default()),
            figures: figures(plan, own),
            is_open_episode: plan.episodes().is_some() && is_raised(&own::OPEN),
            flags: plan
                .own_fields()
                .filter(|field| field.role != Role::Plain)
                .map(|field| field.key)
                .filter(is_raised)
                .collect(),
        })
    }

    pub fn value(&self) -> Option<f64> {
        self.figures.first()?.1
    }

    pub fn figure(&self, wanted: &str) -> Option<f64> {
        self.figures.iter().find(|(name, _)| name == wanted)?.1
    }
}

fn figures(plan: &Aggregate, own: &Json<'_>) -> Vec<(String, Option<f64>)> {
    let found: Vec<(String, &Json<'_>)> = if plan.pipeline.is_some() || plan.output.nest.is_some() {
        let entries = own.entries().unwrap_or_default().iter();
        entries.filter(|(key, _)| key != "_id").map(|(key, value)| (key.to_string(), value)).collect()
    } else {
        let at = |keys: &[String]| Some((keys.join("."), own.nested(keys)?));
        let length = plan.episodes().and_then(|_| at(&[own::SECONDS.into()]));
        plan.calculation.fields.iter().filter_map(|field| at(&field.name)).chain(length).collect()
    };
    let figure = |(name, value): (String, &Json<'_>)| match value {
        Json::Number(_) | Json::Null => Some((excerpt(&name), value.as_f64())),
        Json::Array(items) => Some((excerpt(&name), Some(items.len() as f64))),
        _ => None,
    };
    let mut figures: Vec<_> = found.into_iter().filter_map(figure).take(MAX_FIGURES).collect();
    if let Some(main) = (0..figures.len()).min_by_key(|&at| plan.rank_of(&figures[at].0)) {
        figures[..=main].rotate_right(1);
    }
    figures
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {} ", self.timestamp, self.label)?;
        for (name, value) in &self.figures {
            value.map_or(Ok(()), |value| {
                write!(f, " {name}={}", Json::float(value).to_string().trim_end_matches(".0"))
            })?;
        }
        self.flags.iter().try_for_each(|flag| write!(f, " {flag}"))
    }
}

pub struct Row {
    pub latest: Reading,
    /// Oldest first.
    pub history: VecDeque<Option<f64>>,
    /// The number of the latest result among all.
    arrival: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Name,
    Value,
    Newest,
}

#[derive(Default)]
pub struct Board {
    pub rows: IndexMap<u64, Row>,
    pub results: u64,
    /// Whether groups have been left out.
    pub is_full: bool,
}

impl Board {
    pub fn add(&mut self, reading: Reading) {
        self.results += 1;
        let has_room = self.rows.len() < MAX_ROWS;
        let mut history = match self.rows.get_mut(&reading.identity) {
            Some(row) => {
                // A repeat, or progress, takes the place of the earlier result.
                if row.latest.flags.contains(&own::OPEN) || row.latest.to_string() == reading.to_string() {
                    row.history.pop_back();
                }
                std::mem::take(&mut row.history)
            }
            None if !has_room => return self.is_full = true,
            None => VecDeque::new(),
        };
        history.drain(..history.len().saturating_sub(HISTORY - 1));
        history.push_back(reading.value());
        self.rows.insert(reading.identity, Row { latest: reading, history, arrival: self.results });
    }

    /// The positions of the rows whose label holds `filter`, in any letter case.
    pub fn select(&self, filter: &str, order: Order) -> Vec<usize> {
        let filter = filter.to_lowercase();
        let is_wanted = |&at: &usize| filter.is_empty() || self.rows[at].latest.label.to_lowercase().contains(&filter);
        let mut positions: Vec<usize> = (0..self.rows.len()).filter(is_wanted).collect();
        let value = |row: &Row| row.latest.value().unwrap_or(f64::NEG_INFINITY);
        positions.sort_by(|&a, &b| {
            let (a, b) = (&self.rows[a], &self.rows[b]);
            match order {
                Order::Name => {
                    (!a.latest.is_open_episode, &a.latest.label).cmp(&(!b.latest.is_open_episode, &b.latest.label))
                }
                Order::Value => value(b).total_cmp(&value(a)),
                Order::Newest => b.arrival.cmp(&a.arrival),
            }
        });
        positions
    }
}
