//! From a closed window to results.

mod formulas;
mod looks;
mod merge_state;
mod nest;
mod publishing;
mod rows;

use twox_hash::XxHash3_64;

pub use self::{
    looks::looks_like_result,
    merge_state::MergeState,
    rows::{Held, Rows, group_row},
};
use super::{
    calculator::{Calculator, Cell},
    context::Context,
    group::{Key, Last},
};
use crate::{
    model::{
        json::Json,
        period::Period,
        schedule::Schedule,
        time::{Millis, SECOND, Timestamp},
    },
    plan::{Aggregate, Format, Keep, own},
};

/// Of a result. With room for these, it need not grow.
const USUAL_FIELDS: usize = 16;

/// The time that a window or batch covers.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub start: Timestamp,
    pub end: Timestamp,
    pub partial: bool,
    /// The window goes on.
    pub is_open: bool,
    /// As well, and this is not the start of an episode.
    pub is_progress: bool,
    /// What ended an episode.
    pub ending: Option<Ending>,
    /// When it was cut short, if it was.
    pub cut_at: Option<Timestamp>,
    /// How far these times are ahead of the gateway's clock, since a step back.
    pub lead: Millis,
}

impl Span {
    pub fn new(start: Timestamp, end: Timestamp, partial: bool) -> Self {
        Span { start, end, partial, is_open: false, is_progress: false, ending: None, cut_at: None, lead: 0 }
    }

    pub fn elapsed(&self) -> Millis {
        (self.cut_at.map_or(self.end, |time| time.min(self.end)) - self.start).max(0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Condition,
    Change,
    Gap,
    Forgotten,
    Edit,
}

impl Ending {
    fn label(self) -> &'static str {
        match self {
            Ending::Condition => "condition",
            Ending::Change => "change",
            Ending::Gap => "gap",
            Ending::Forgotten => "forgotten",
            Ending::Edit => "edit",
        }
    }
}

/// One group's share of a closed window or batch.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a Key,
    pub cell: &'a Cell,
    pub last: &'a Last,
    /// False if a pane of a sliding window had no room.
    pub is_whole: bool,
    /// It lacks something that the others of its span do not.
    pub partial: bool,
    /// It has a share that belongs to an earlier window.
    pub gap: bool,
    /// How often it has been published before.
    pub revision: u64,
}

impl<'a> Row<'a> {
    pub fn new(key: &'a Key, cell: &'a Cell, last: &'a Last) -> Self {
        Row { key, cell, last, is_whole: true, partial: false, gap: false, revision: 0 }
    }
}

/// Publishes results that close together: at once, or at [`Shaper::finish`] if they are to be arranged first.
pub struct Shaper<'a> {
    plan: &'a Aggregate,
    calculator: &'a Calculator,
    period: Option<&'static str>,
    shift: Option<String>,
    start: Option<String>,
    timestamp: String,
    span: Span,
    producer: u64,
    rows: Rows,
    /// The row in hand has been published before.
    is_revising: bool,
    /// The last message of a pipeline's window.
    pub original: Option<Last>,
}

impl<'a> Shaper<'a> {
    pub fn new(span: Span, context: &Context<'a>) -> Self {
        let Context { plan, calculator, .. } = *context;
        Shaper {
            plan,
            calculator,
            period: None,
            shift: None,
            start: plan.output.include_start.then(|| plan.output.zone.format(span.start)),
            timestamp: plan.output.zone.format(span.end),
            span,
            producer: context.producer,
            rows: Rows::new(plan.max_groups, context.budget.limit()),
            is_revising: false,
            original: None,
        }
    }

    pub fn of_schedule(span: Span, schedule: &Schedule, context: &Context<'a>) -> Self {
        let period = schedule.period.as_ref();
        let shift = period.and_then(|period| period.shift_at(span.end - 1, &schedule.zone)).map(String::from);
        Shaper { period: period.map(Period::name), shift, ..Shaper::new(span, context) }
    }

    pub fn take(&mut self, row: Row<'_>, context: &mut Context<'_>) {
        let (output, truncated) = (&self.plan.output, row.cell.is_truncated());
        self.is_revising = row.revision > 0;
        self.span.partial |= self.plan.pipeline.is_some() && row.cell.is_partial();
        let _ = match self.plan.pipeline.as_ref().map(|pipeline| pipeline.key.is_some()) {
            None => {
                let has_field = row.key.field().is_some();
                let Some(result) = self.conclude(self.result(row), context.unseen_in_results) else {
                    return self.pass_on(None, Some(row.key), context);
                };
                if output.stages.is_empty() && output.nest.is_none() {
                    return self.publish(&result, output.topic_for(has_field), Some(row.key), context);
                }
                let mut held = Held::new(&result, None, false);
                (held.has_field, held.is_lineless) = (has_field, row.key.is_lineless());
                drop(result);
                self.rows.push(held)
            }
            Some(true) => {
                self.rows.push(Held::new(&group_row(row.last.group_id(), self.calculator, row.cell), None, truncated))
            }
            Some(false) => {
                self.rows.truncated |= truncated;
                let documents = self.calculator.documents(row.cell);
                documents
                    .into_iter()
                    .try_for_each(|text| self.rows.push(Held::new(&Json::parse_own(text), None, false)))
            }
        };
    }

    /// With `even_if_none`, no rows give one result with nothing but the time.
    pub fn finish(mut self, even_if_none: bool, context: &mut Context<'_>) {
        let output = &self.plan.output;
        self.rows.run(output);
        self.rows.rejections.drain(..).for_each(|rejection| context.report(rejection.into()));
        if self.plan.pipeline.is_some() {
            let held = std::mem::take(&mut self.rows.held);
            let is_empty = held.is_empty();
            self.rows.held = held.iter().filter_map(|held| self.concluded_row(held, context)).collect();
            if is_empty && even_if_none {
                let result =
                    self.conclude(self.stamped(Json::object(), self.rows.truncated, None), context.unseen_in_results);
                return result.iter().for_each(|result| self.publish(result, &output.topic, None, context));
            }
        }
        let complete = |held| self.completed(held);
        match &output.nest {
            Some(nest) => nest::arrange(
                nest,
                output,
                &self.rows.held,
                complete,
                |message| self.stamp_nest(message),
                |message| self.publish(message, &output.topic, None, context),
            ),
            None => self
                .rows
                .held
                .iter()
                .for_each(|held| self.publish(&complete(held), output.topic_for(held.has_field), None, context)),
        }
    }

    fn concluded_row(&self, held: &Held, context: &mut Context<'_>) -> Option<Held> {
        let result = self.stamped(held.json(), held.truncated || self.rows.truncated, self.original.as_ref());
        Some(Held::new(&self.conclude(result, context.unseen_in_results)?, None, false))
    }

    /// A pipeline's row as a result.
    pub fn stamped<'r>(&'r self, mut row: Json<'r>, mut truncated: bool, original: Option<&'r Last>) -> Json<'r> {
        if let Some(original) = original.filter(|_| self.plan.owns(own::ORIGINAL)) {
            row.set(own::ORIGINAL, original.kept());
            truncated |= original.is_truncated();
        }
        row.spell_dates(&self.plan.output.zone);
        // A document that has passed through may have brought a property that would read as a mark.
        self.plan
            .own_fields()
            .filter(|field| field.role == own::Role::Mark)
            .for_each(|mark| drop(row.remove(mark.key)));
        self.label(&mut row);
        self.stamp(&mut row, false, truncated);
        let Some(target) = &self.plan.output.target else { return row };
        let mut result = Json::object();
        *target.slot(&mut result) = row;
        result
    }

    fn completed<'r>(&'r self, held: &'r Held) -> Json<'r> {
        let mut row = held.json();
        if self.plan.pipeline.is_none() && (held.truncated || self.rows.truncated) {
            self.plan.output.own_fields_mut(&mut row).set(own::TRUNCATED, Json::Bool(true));
        }
        row
    }

    fn result<'r>(&'r self, row: Row<'r>) -> Json<'r> {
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

    fn label<'r>(&'r self, result: &mut Json<'r>) {
        self.plan.output.labels.iter().for_each(|(key, value)| result.set(key.as_str(), value.borrowed()));
        for (key, name) in [(own::PERIOD, self.period), (own::SHIFT, self.shift.as_deref())] {
            name.into_iter().for_each(|name| result.set(key, Json::text(name)));
        }
    }

    fn stamp_nest<'r>(&'r self, message: &mut Json<'r>) {
        self.label(message);
        message.set(own::TIMESTAMP, Json::text(&self.timestamp));
    }

    fn stamp<'r>(&'r self, result: &mut Json<'r>, partial: bool, truncated: bool) {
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
