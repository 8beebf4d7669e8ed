//! The fields that Windrow itself gives a result. This is their one list.

use indexmap::IndexSet;

use super::{Aggregate, Format, Keep, Level, Mode, Rhythm, Sources, Statistic, Values, Windows};
use crate::model::{form::Form, path::Path, period::Period};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It stands beside the calculated fields, and wins over a kept property.
    Plain,
    /// Its absence has a meaning too, so a kept property never has its key.
    Mark,
    /// It never stands beside the calculated fields.
    Apart,
}

pub struct Field {
    pub key: &'static str,
    pub role: Role,
    is_written_by: fn(&Aggregate) -> bool,
}

macro_rules! fields {
    ($($(#[$attribute:meta])* $constant:ident = $key:literal, $role:ident, $is_written_by:expr;)*) => {
        $($(#[$attribute])* pub const $constant: &str = $key;)*
        pub const FIELDS: &[Field] = &[$(Field { key: $constant, role: Role::$role, is_written_by: $is_written_by }),*];
    };
}

fields! {
    NAME = "name", Plain, |plan| plan.pipeline.is_none();
    FIELD = "field", Plain, |plan| matches!(plan.reading.values, Values::Many(_));
    PERIOD = "period", Plain, |plan| plan.periods().next().is_some();
    SHIFT = "shift", Plain, |plan| plan.periods().any(|period| matches!(period, Period::Shift(_)));
    START = "start", Plain, |plan| plan.output.include_start;
    TIMESTAMP = "timestamp", Plain, |_| true;
    MERGE_STATE = "merge_state", Plain, |plan| plan.output.mergeable;
    ORIGINAL = "original", Plain, |plan| plan.pipeline.is_some() && plan.output.keep != Keep::Nothing;
    OPEN = "open", Mark, |plan| {
        matches!(&plan.mode, Mode::Episode(_) | Mode::Time(Windows { rhythm: Rhythm::Progress(_), .. }))
    };
    ENDED_BY = "ended_by", Plain, |plan| plan.episodes().is_some();
    SECONDS = "seconds", Plain, |plan| plan.episodes().is_some();
    PARTIAL = "partial", Mark, |_| true;
    STALE = "stale", Mark, |plan| plan.calculation.find(Statistic::holds_values).is_some();
    TRUNCATED = "truncated", Mark, |_| true;
    GAP = "gap", Mark, |plan| plan.calculation.counter.interpolates;
    REVISION = "revision", Mark, |plan| plan.windows().is_some_and(|windows| windows.revise_for.is_some());
    PART = "part", Apart, Aggregate::splits_lists;
    PARTS = "parts", Apart, Aggregate::splits_lists;
    DELETED = "deleted", Apart, |plan| plan.pipeline.is_some() && plan.is_continuous();
}

/// What a pipeline's row has in place of a name.
pub const GROUP_ID: &str = "_id";

/// Goes before the path of a source value whose key the result has a use for.
pub const SOURCE_PREFIX: &str = "source_";

pub fn is_mark(key: &str) -> bool {
    FIELDS.iter().any(|field| field.role == Role::Mark && field.key == key)
}

impl Aggregate {
    /// Those that its results have, or may have.
    pub fn own_fields(&self) -> impl Iterator<Item = &'static Field> {
        FIELDS.iter().filter(|field| (field.is_written_by)(self))
    }

    /// Whether Windrow may write `key` beside the calculated fields.
    pub fn owns(&self, key: &str) -> bool {
        FIELDS.iter().any(|field| field.key == key && field.role != Role::Apart && (field.is_written_by)(self))
    }

    /// Whether `key` is Windrow's own, or that of a label, or of a calculated or derived field.
    pub fn writes(&self, key: &str) -> bool {
        self.owns(key)
            || self.calculation.fields.iter().any(|field| field.name[0] == key)
            || self.output.derive.iter().any(|(path, _)| path.head() == key)
            || self.output.labels.iter().any(|(label, _)| label == key)
    }

    pub fn form(&self) -> Form {
        let (mut tags, calculated) = match self.output.nest.as_ref().map(|nest| &nest.levels[0]) {
            Some(level) => (self.header_tags(level), header_fields(level)),
            None if self.pipeline.is_some() => (self.tags(), self.row_keys()),
            None => (self.tags(), self.calculation.keys()),
        };
        tags.extend(self.output.labels.iter().map(|(key, _)| key.clone()));
        let derived = self.output.derive.iter().map(|(path, _)| path.head());
        let mut fields: Vec<String> = Vec::new();
        let is_no_field = |key| [TIMESTAMP, MERGE_STATE].contains(&key) || key == ORIGINAL && self.owns(key);
        for key in calculated.into_iter().chain(derived).chain(self.own_fields().map(|field| field.key)) {
            if !is_no_field(key) && !tags.iter().chain(&fields).any(|other| other == key) {
                fields.push(key.into());
            }
        }
        let target = self.output.target.iter().filter(|_| self.output.nest.is_none());
        let target = target.flat_map(|path| path.as_str().split('.')).map(String::from).collect();
        Form { aggregate: self.name.clone(), target, tags, fields, labels: self.output.labels.len() }
    }

    fn tags(&self) -> Vec<String> {
        let sources = if let Sources::Tuple(paths) = &self.reading.sources { &paths[..] } else { &[] };
        let source_key = |path: &Path| {
            format!("{}{}", if self.displaces_source(path.as_str()) { SOURCE_PREFIX } else { "" }, path.as_str())
        };
        let is_merger = self.reading.format == Format::Mergeable;
        let own = [NAME, FIELD, PERIOD, SHIFT].into_iter().filter(|&key| self.owns(key) || key == FIELD && is_merger);
        let of_rows = self.pipeline.iter().flat_map(|_| self.row_tags().unwrap_or(vec![GROUP_ID]));
        own.chain(of_rows).map(String::from).chain(sources.iter().map(source_key)).collect()
    }

    /// A path stands in the header as one key if it is a source value, and else under its first.
    fn header_tags(&self, level: &Level) -> Vec<String> {
        let keys = level.group_by.iter().flat_map(|path| [path.as_str(), path.head()]);
        let tags: IndexSet<_> = keys.chain([PERIOD, SHIFT].into_iter().filter(|key| self.owns(key))).collect();
        tags.into_iter().map(String::from).collect()
    }

    /// Whether the source value at `path` gives way, and stands under [`SOURCE_PREFIX`].
    pub fn displaces_source(&self, path: &str) -> bool {
        is_mark(path) || self.writes(path)
    }

    fn splits_lists(&self) -> bool {
        self.output.nest.as_ref().is_some_and(|nest| nest.max_lines.is_some())
    }
}

fn header_fields(level: &Level) -> Vec<&str> {
    level.header.iter().chain([&level.into]).flat_map(|path| [path.as_str(), path.head()]).collect()
}
