//! The fields that Windrow itself gives a result. This is their one list.

use super::{Aggregate, Mode, Rhythm, Statistic, Values, Windows};
use crate::model::period::Period;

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

    /// Whether `key` is Windrow's own, or that of a calculated or derived field.
    pub fn writes(&self, key: &str) -> bool {
        self.owns(key)
            || self.calculation.fields.iter().any(|field| field.name[0] == key)
            || self.output.derive.iter().any(|(path, _)| path.head() == key)
    }

    /// Whether the source value at `path` gives way, and stands under [`SOURCE_PREFIX`].
    pub fn displaces_source(&self, path: &str) -> bool {
        is_mark(path) || self.writes(path)
    }

    fn splits_lists(&self) -> bool {
        self.output.nest.as_ref().is_some_and(|nest| nest.max_lines.is_some())
    }
}
