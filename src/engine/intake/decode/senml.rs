//! SenML in JSON (RFC 8428): one message per record, with the base fields resolved.

use std::ops::ControlFlow;

use super::{Document, Visit, unreadable};
use crate::{
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Reason, Rejection},
        text::Quoted,
        time::{SECOND, Timestamp},
    },
    plan::Decoding,
};

/// A time below this is relative to now (section 4.5.3).
const FIRST_ABSOLUTE_TIME: f64 = (1 << 28) as f64;
const VERSION: f64 = 10.0;
/// Version 10 with secondary units (RFC 9100), which changes nothing for us.
const VERSION_WITH_SECONDARY_UNITS: f64 = 26.0;

const LABELS: [&str; 15] = ["bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "vs", "vb", "vd", "s", "t", "ut"];

/// Each holds for its own record and the later ones, until it is given again.
#[derive(Default)]
struct Base<'a> {
    name: &'a str,
    unit: Option<&'a str>,
    time: f64,
    value: f64,
    sum: f64,
}

pub fn messages(pack: &Json<'_>, decoding: &Decoding, now: Timestamp, visit: Visit<'_>) -> ControlFlow<()> {
    // Some devices send a single record without its array.
    let records = if let Json::Array(records) = pack { records } else { std::slice::from_ref(pack) };
    // One wrong base field would spoil the records after it, so a pack is taken or rejected whole.
    if let Err(rejection) = records.iter().try_for_each(check) {
        return visit(Err(rejection.into()));
    }
    if records.is_empty() {
        return visit(Err(Outcome::Ignored(Ignored::Empty)));
    }
    let mut base = Base::default();
    records.iter().try_for_each(|record| {
        base.name = text(record, "bn").unwrap_or(base.name);
        base.unit = text(record, "bu").or(base.unit);
        base.time = number(record, "bt").unwrap_or(base.time);
        base.value = number(record, "bv").unwrap_or(base.value);
        base.sum = number(record, "bs").unwrap_or(base.sum);
        match resolve(record, &base, decoding, now) {
            Ok(message) => visit(Ok(Document::new(&message))),
            Err(outcome) => visit(Err(outcome)),
        }
    })
}

fn check(record: &Json<'_>) -> Result<(), Rejection> {
    let Json::Object(fields) = record else { return Err(unreadable("not SenML: a record is not an object")) };
    if !fields.is_empty() && !fields.iter().any(|(label, _)| LABELS.contains(&label.as_ref())) {
        return Err(unreadable(format!("not SenML: {}", record.excerpt())));
    }
    for (label, value) in fields {
        let problem = match (label.as_ref(), value) {
            ("bver", value) if value.as_f64().is_none_or(|v| v > VERSION && v != VERSION_WITH_SECONDARY_UNITS) => {
                "names an unknown version"
            }
            ("bn" | "bu" | "n" | "u", Json::Text(_)) | ("bt" | "bv" | "t", Json::Number(_)) => continue,
            ("bn" | "bu" | "n" | "u", _) => "is not text",
            ("bt" | "bv" | "t", _) => "is not a number",
            (label, _) if label.ends_with('_') => "must be understood, and is unknown",
            _ => continue,
        };
        return Err(unreadable(format!("not SenML: {} {problem}", Quoted(label))));
    }
    Ok(())
}

fn resolve<'a>(
    record: &'a Json<'a>,
    base: &Base<'a>,
    decoding: &Decoding,
    now: Timestamp,
) -> Result<Json<'a>, Outcome> {
    let based = |own: &Json<'a>, base: f64| match own.as_f64() {
        Some(number) if base != 0.0 => Json::float(base + number),
        _ => own.clone(),
    };
    let sum =
        record.member("s").filter(|sum| decoding.reads_sum && sum.as_f64().is_some()).map(|it| based(it, base.sum));
    let value = match (record.member("v"), record.member("vb")) {
        (Some(value @ Json::Number(_)), _) => Some(based(value, base.value)),
        (_, Some(value @ Json::Bool(_))) => Some(value.clone()),
        (None | Some(Json::Null), None | Some(Json::Null)) => {
            text(record, "vs").filter(|_| decoding.has_text_readings).map(Json::text)
        }
        _ => {
            return Err(Reason::BadValue
                .because(format!("SenML needs a number in \"v\" or a boolean in \"vb\": {}", record.excerpt()))
                .into());
        }
    };
    if value.is_none() && sum.is_none() {
        return Err(Outcome::Ignored(Ignored::NoReading));
    }
    let name = [base.name, text(record, "n").unwrap_or_default()].concat();
    if name.is_empty() {
        return Err(unreadable("not SenML: a record has neither \"n\" nor \"bn\"").into());
    }
    let time = base.time + number(record, "t").unwrap_or(0.0);
    let time = if time < FIRST_ABSOLUTE_TIME { now as f64 / SECOND as f64 + time } else { time };
    let time = if time.fract() == 0.0 { Json::whole(time as i64) } else { Json::float(time) };
    let unit = text(record, "u").or(base.unit).map(Json::text);
    let properties =
        [("name", Some(Json::text(name))), ("value", value), ("time", Some(time)), ("unit", unit), ("sum", sum)];
    Ok(Json::Object(properties.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()))
}

fn text<'a>(record: &'a Json<'_>, label: &str) -> Option<&'a str> {
    record.member(label)?.as_str()
}

fn number(record: &Json<'_>, label: &str) -> Option<f64> {
    record.member(label)?.as_f64()
}
