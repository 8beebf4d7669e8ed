//! From a closed window to topics and payloads.

mod nest;
mod own_results;

pub use self::own_results::is_own_result;
use super::{
    key::Key,
    last::Last,
    query::{Held, Rows, group_row},
    statistics::{Calculator, Cell},
    window::Context,
};
use crate::{
    model::{json::Json, message::Publication, time::Timestamp},
    plan::{Aggregate, Output},
};

/// The time that a window or batch covers.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub start: Timestamp,
    pub end: Timestamp,
    pub partial: bool,
}

/// One group's share of a closed window or batch.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a Key,
    pub cell: &'a Cell,
    pub last: &'a Last,
}

/// Publishes results that close together: at once, or at [`Shaper::finish`] if they are to be arranged first.
pub struct Shaper<'a> {
    plan: &'a Aggregate,
    calculator: &'a Calculator,
    start: Option<String>,
    timestamp: String,
    partial: bool,
    rows: Rows,
}

impl<'a> Shaper<'a> {
    pub fn new(span: Span, context: &Context<'a>) -> Self {
        let Context { plan, calculator, .. } = *context;
        Shaper {
            plan,
            calculator,
            start: plan.output.include_start.then(|| plan.output.zone.format(span.start)),
            timestamp: plan.output.zone.format(span.end),
            partial: span.partial,
            rows: Rows::new(plan.max_groups, context.budget.limit()),
        }
    }

    pub fn take(&mut self, row: Row<'_>, context: &mut Context<'_>) {
        let (output, truncated) = (&self.plan.output, row.cell.is_truncated());
        let _ = match self.plan.pipeline.as_ref().map(|pipeline| pipeline.key.is_some()) {
            None if output.stages.is_empty() && output.nest.is_none() => {
                return publish(&self.result(row), None, context);
            }
            None => {
                let held = Held::new(&self.result(row), None, false);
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
        let complete = |held| self.completed(held);
        match &output.nest {
            _ if self.rows.held.is_empty() && even_if_none => {
                publish(&self.stamped(Json::object(), self.rows.truncated), None, context)
            }
            Some(nest) => nest::arrange(nest, output, &self.rows.held, complete, &self.timestamp, |message| {
                publish(message, None, context)
            }),
            None => self.rows.held.iter().for_each(|held| publish(&complete(held), None, context)),
        }
    }

    /// A pipeline's row as a result.
    pub fn stamped<'r>(&'r self, mut row: Json<'r>, truncated: bool) -> Json<'r> {
        self.stamp(&mut row, truncated);
        let Some(target) = &self.plan.output.target else { return row };
        let mut result = Json::object();
        *target.slot(&mut result) = row;
        result
    }

    fn completed<'r>(&'r self, held: &'r Held) -> Json<'r> {
        let (mut row, truncated) = (held.json(), held.truncated || self.rows.truncated);
        if self.plan.pipeline.is_some() {
            return self.stamped(row, truncated);
        }
        if truncated {
            self.plan.output.own_fields_mut(&mut row).set("truncated", Json::Bool(true));
        }
        row
    }

    fn result<'r>(&'r self, row: Row<'r>) -> Json<'r> {
        let (identity, kept) = (self.identity(row), row.last.kept());
        let mut result = match &self.plan.output.target {
            Some(target) => {
                let mut result = kept;
                *target.slot(&mut result) = identity;
                result
            }
            None => with_kept(identity, kept),
        };
        let own = self.plan.output.own_fields_mut(&mut result);
        self.calculator.write(row.cell, own);
        self.stamp(own, row.last.is_truncated() || row.cell.is_truncated());
        result
    }

    /// The fields that say which group this is.
    fn identity<'r>(&'r self, row: Row<'r>) -> Json<'r> {
        let mut identity = Json::object();
        identity.set("name", Json::text(row.key.name()));
        for (path, value) in self.plan.reading.sources.paths().iter().zip(row.last.sources()) {
            match path.as_str() {
                _ if value == Json::Null => {}
                taken if self.plan.writes(taken) => identity.set(format!("source_{taken}"), value),
                free => identity.set(free, value),
            }
        }
        if let Some(field) = row.key.field() {
            identity.set("field", Json::text(field));
        }
        identity
    }

    fn stamp<'r>(&'r self, result: &mut Json<'r>, truncated: bool) {
        if let Some(start) = &self.start {
            result.set("start", Json::text(start));
        }
        result.set("timestamp", Json::text(&self.timestamp));
        for (flag, raised) in [("partial", self.partial), ("truncated", truncated)] {
            if raised {
                result.set(flag, Json::Bool(true));
            }
        }
    }
}

/// `own` wins a clash.
fn with_kept<'a>(own: Json<'a>, kept: Json<'a>) -> Json<'a> {
    match (own, kept) {
        (Json::Object(mut entries), Json::Object(mut kept)) => {
            kept.retain(|(key, _)| entries.iter().all(|(own_key, _)| own_key != key));
            entries.append(&mut kept);
            Json::Object(entries)
        }
        (own, _) => own,
    }
}

/// `name` stands for `{name}` where the result does not hold its group's name.
pub fn publish(result: &Json<'_>, name: Option<&str>, context: &mut Context<'_>) {
    let Output { qos, retain, .. } = context.plan.output;
    let mut payload = Vec::with_capacity(512);
    result.write(&mut payload);
    context.sink.result(Publication {
        topic: &topic(&context.plan.output, result, name),
        payload: &payload,
        qos,
        retain,
    });
}

fn topic(output: &Output, result: &Json<'_>, name: Option<&str>) -> String {
    output.topic.render(|path| match name {
        Some(name) if path.as_str() == "name" => Some(name.into()),
        _ => output.property(result, path)?.scalar_text(),
    })
}
