//! Puts together the fields of one result.

use twox_hash::XxHash3_64;

use super::{MergeState, Row, Shaper, Span};
use crate::{
    model::{json::Json, time::SECOND},
    plan::{Format, Keep, own},
};

/// Of a result. With room for these, it need not grow.
const USUAL_FIELDS: usize = 16;

impl Shaper<'_> {
    pub(super) fn result<'r>(&'r self, row: Row<'r>) -> Json<'r> {
        let (sources, mut kept) = (self.sources(row), row.last.kept());
        if let (None, Json::Object(entries)) = (&self.plan.output.target, &mut kept) {
            let may_be_absent = |key: &str| [own::SHIFT, own::ENDED_BY].contains(&key) && self.plan.owns(key);
            entries.retain(|(key, _)| !(own::is_mark(key) || may_be_absent(key)));
            if self.plan.is_reader() && self.plan.output.keep == Keep::Everything {
                // They are about a source's window, and would be taken to be about this one.
                let is_episode = entries.iter().any(|(key, _)| key == own::ENDED_BY);
                entries.retain(|(key, _)| ![own::START, own::PERIOD, own::SHIFT, own::MERGE_STATE].contains(&&**key));
                entries.retain(|(key, _)| !(is_episode && [own::ENDED_BY, own::SECONDS].contains(&&**key)));
            }
        }
        let state = self.plan.output.mergeable.then(|| self.merge_state(row, &sources, &kept));
        let identity = self.identity(row, sources);
        let mut result = match &self.plan.output.target {
            Some(target) => {
                let mut result = kept;
                *target.slot(&mut result) = identity;
                result
            }
            None => with_kept(identity, kept),
        };
        let fields = self.plan.output.own_fields_mut(&mut result);
        if self.plan.episodes().is_some() {
            fields.set(own::OPEN, Json::Bool(self.span.is_open));
            self.span.ending.into_iter().for_each(|ending| fields.set(own::ENDED_BY, Json::text(ending.label())));
        }
        self.calculator.write(row.cell, self.span.elapsed(), fields);
        for (flag, _) in [(own::STALE, row.cell.is_stale()), (own::GAP, row.gap)].into_iter().filter(|(_, it)| *it) {
            fields.set(flag, Json::Bool(true));
        }
        if row.revision > 0 {
            fields.set(own::REVISION, Json::whole(row.revision));
        }
        self.stamp(
            fields,
            row.partial || row.cell.is_partial(),
            row.last.is_truncated() || row.cell.is_truncated() || !row.is_whole,
        );
        if let Some(state) = state {
            fields.set(own::MERGE_STATE, state);
        }
        result
    }

    /// The path and value of each part of a composite source. A roll-up has the paths from its producers.
    fn sources<'r>(&'r self, row: Row<'r>) -> Vec<(Json<'r>, Json<'r>)> {
        let values = row.last.sources().into_iter();
        if self.plan.reading.format == Format::Mergeable {
            return values
                .filter_map(|pair| Some((pair.items()?.first()?.clone(), pair.items()?.get(1)?.clone())))
                .collect();
        }
        self.plan.reading.sources.paths().iter().map(|path| Json::text(path.as_str())).zip(values).collect()
    }

    fn merge_state<'r>(&self, row: Row<'r>, sources: &[(Json<'r>, Json<'r>)], kept: &Json<'r>) -> Json<'r> {
        let Span { start, end, partial, cut_at, .. } = self.span;
        let kept = kept.entries().unwrap_or_default().iter().map(|(key, _)| key);
        let kept = kept.filter(|key| !self.plan.writes(key));
        let mut periods: Vec<_> = self.plan.periods().collect();
        periods.sort_by_key(|period| period.length());
        let period = self.period.filter(|_| periods.len() > 1);
        let state = MergeState {
            period,
            periods: periods.iter().filter(|_| period.is_some()).map(|period| Json::text(period.name())).collect(),
            producer: Json::text(format!(
                "{:016x}",
                XxHash3_64::oneshot_with_seed(self.producer, self.plan.name.as_bytes())
            )),
            start,
            end,
            cut_at,
            has_field: row.key.field().is_some(),
            sources: sources.iter().map(|(path, value)| Json::Array(vec![path.clone(), value.clone()])).collect(),
            kept: kept.cloned().map(Json::Text).collect(),
            partial: partial || row.partial || row.cell.is_partial(),
            truncated: row.last.is_truncated() || row.cell.is_truncated(),
            statistics: self.calculator.share(row.cell),
        };
        state.into_json()
    }

    /// The fields that say which group this is.
    fn identity<'r>(&'r self, row: Row<'r>, sources: Vec<(Json<'r>, Json<'r>)>) -> Json<'r> {
        let mut identity = Json::Object(Vec::with_capacity(USUAL_FIELDS));
        identity.set(own::NAME, Json::text(row.key.name()));
        for (path, value) in sources.into_iter().filter(|(_, value)| *value != Json::Null) {
            let Json::Text(path) = path else { continue };
            let is_taken = self.plan.displaces_source(&path) || path == own::FIELD && row.key.field().is_some();
            identity.set(if is_taken { format!("{}{path}", own::SOURCE_PREFIX).into() } else { path }, value);
        }
        if let Some(field) = row.key.field() {
            identity.set(own::FIELD, Json::text(field));
        }
        self.label(&mut identity);
        identity
    }

    pub(super) fn label<'r>(&'r self, result: &mut Json<'r>) {
        self.plan.output.labels.iter().for_each(|(key, value)| result.set(key.as_str(), value.borrowed()));
        for (key, name) in [(own::PERIOD, self.period), (own::SHIFT, self.shift.as_deref())] {
            name.into_iter().for_each(|name| result.set(key, Json::text(name)));
        }
    }

    pub(super) fn stamp_nest<'r>(&'r self, message: &mut Json<'r>) {
        self.label(message);
        message.set(own::TIMESTAMP, Json::text(&self.timestamp));
    }

    pub(super) fn stamp<'r>(&'r self, result: &mut Json<'r>, partial: bool, truncated: bool) {
        if let Some(start) = &self.start {
            result.set(own::START, Json::text(start));
        }
        if self.plan.episodes().is_some() {
            result.set(own::SECONDS, Json::float(self.span.elapsed() as f64 / SECOND as f64));
        }
        result.set(own::TIMESTAMP, Json::text(&self.timestamp));
        for (flag, raised) in
            [(own::OPEN, self.span.is_open), (own::PARTIAL, self.span.partial || partial), (own::TRUNCATED, truncated)]
        {
            if raised {
                result.set(flag, Json::Bool(true));
            }
        }
    }
}

/// `identity` wins a clash.
fn with_kept<'a>(identity: Json<'a>, kept: Json<'a>) -> Json<'a> {
    match (identity, kept) {
        (Json::Object(mut entries), Json::Object(mut kept)) => {
            kept.retain(|(key, _)| entries.iter().all(|(own_key, _)| own_key != key));
            entries.append(&mut kept);
            Json::Object(entries)
        }
        (identity, _) => identity,
    }
}
