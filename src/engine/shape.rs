//! From a closed window to a topic and a payload.

use super::{
    Sink,
    key::Key,
    last::Last,
    statistics::{Calculator, Cell},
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
pub struct Row<'a> {
    pub key: &'a Key,
    pub cell: &'a Cell,
    pub last: &'a Last,
}

/// Publishes results that close together.
pub struct Shaper<'a> {
    plan: &'a Aggregate,
    output: &'a Output,
    calculator: &'a Calculator,
    start: Option<String>,
    timestamp: String,
    partial: bool,
}

impl<'a> Shaper<'a> {
    pub fn new(plan: &'a Aggregate, calculator: &'a Calculator, span: Span) -> Self {
        let output = &plan.output;
        Shaper {
            plan,
            output,
            calculator,
            start: output.include_start.then(|| output.zone.format(span.start)),
            timestamp: output.zone.format(span.end),
            partial: span.partial,
        }
    }

    pub fn publish(&self, row: Row<'_>, sink: &mut dyn Sink) {
        let Output { target, qos, retain, .. } = self.output;
        let mut own = self.identity(&row);
        let result = match target {
            Some(target) => {
                self.write_fields(&row, &mut own);
                let mut result = row.last.kept();
                *target.slot(&mut result) = own;
                result
            }
            None => {
                let mut result = with_kept(own, row.last.kept());
                self.write_fields(&row, &mut result);
                result
            }
        };
        let topic = topic(self.output, &result);
        let mut payload = Vec::with_capacity(512);
        result.write(&mut payload);
        sink.result(Publication { topic: &topic, payload: &payload, qos: *qos, retain: *retain });
    }

    /// The fields that say which group this is.
    fn identity<'r>(&'r self, row: &Row<'r>) -> Json<'r> {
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

    fn write_fields<'r>(&'r self, row: &Row<'r>, result: &mut Json<'r>) {
        self.calculator.write(row.cell, result);
        if let Some(start) = &self.start {
            result.set("start", Json::text(start));
        }
        result.set("timestamp", Json::text(&self.timestamp));
        for (flag, raised) in [("partial", self.partial), ("truncated", row.last.is_truncated())] {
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

fn own_fields<'j, 'a>(output: &Output, result: &'j Json<'a>) -> Option<&'j Json<'a>> {
    output.target.as_ref().map_or(Some(result), |target| target.get(result))
}

fn topic(output: &Output, result: &Json<'_>) -> String {
    let own = own_fields(output, result);
    output.topic.render(|path| {
        let (in_own, in_root) = (|| path.get(own?), || path.get(result));
        let is_own = matches!(path.as_str(), "name" | "field");
        if is_own { in_own().or_else(in_root) } else { in_root().or_else(in_own) }?.scalar_text()
    })
}

/// Whether `message` has all the fields of this aggregate's results, and came on the very topic that such a result
/// would be published on. The test needs no memory of what was sent, so it holds across restarts.
pub fn is_own_result(plan: &Aggregate, received_on: &str, message: &Json<'_>) -> bool {
    let has_all_fields = |own: &Json<'_>| {
        let statistics = plan.statistics.iter().map(|(name, _)| name.as_str());
        ["timestamp", "name"].into_iter().chain(statistics).all(|field| own.member(field).is_some())
    };
    plan.output.topic.could_give(received_on)
        && own_fields(&plan.output, message).is_some_and(has_all_fields)
        && topic(&plan.output, message) == received_on
}
