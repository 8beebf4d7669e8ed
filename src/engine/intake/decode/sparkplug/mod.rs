//! Sparkplug B: one message per metric.

mod births;
pub mod wire;

use std::ops::ControlFlow;

use prost::Message;

pub use self::births::Births;
use self::{
    births::Declared,
    wire::{Metric, Payload, Value},
};
use super::{Document, Visit, unreadable};
use crate::{
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Reason},
        text::Quoted,
    },
    plan::Reading,
};

const INT8: u32 = 1;
const INT16: u32 = 2;
const INT32: u32 = 3;
const INT64: u32 = 4;
const DATE_TIME: u32 = 13;

const QUALITY_BAD: u32 = 0;
const QUALITY_STALE: u32 = 500;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Birth,
    Data,
    Death,
    /// A death that is old news, or not that of the present session.
    Void,
}

/// A birth, data or death message.
pub struct Report<'a> {
    device: Option<&'a str>,
    /// Its group, node and device, joined by `/`, which none of them can hold.
    scope: String,
    kind: Kind,
    payload: Payload,
}

impl<'a> Report<'a> {
    pub fn parse(topic: Option<&'a str>, bytes: &[u8]) -> Result<Self, Outcome> {
        let topic = topic.ok_or_else(|| unreadable("Sparkplug needs each message's topic: replay with --capture"))?;
        let (group, kind, node, device) = match topic.split('/').collect::<Vec<_>>()[..] {
            ["spBv1.0", group, kind @ ("NBIRTH" | "NDATA" | "NDEATH"), node] => (group, kind, node, None),
            ["spBv1.0", group, kind @ ("DBIRTH" | "DDATA" | "DDEATH"), node, device] => {
                (group, kind, node, Some(device))
            }
            ["spBv1.0", _, "NDEATH" | "DDEATH" | "NCMD" | "DCMD", ..] | ["spBv1.0", "STATE", ..] | ["STATE", ..] => {
                return Err(Outcome::Ignored(Ignored::NoReading));
            }
            _ => return Err(unreadable("the topic is not spBv1.0/GROUP/TYPE/NODE[/DEVICE]").into()),
        };
        let kind = match &kind[1..] {
            "BIRTH" => Kind::Birth,
            "DATA" => Kind::Data,
            _ => Kind::Death,
        };
        let payload = Payload::decode(bytes).map_err(|error| match kind {
            Kind::Death => Outcome::Ignored(Ignored::NoReading),
            _ => unreadable(format!("not Sparkplug B: {error}")).into(),
        })?;
        if payload.uuid.as_deref() == Some("SPBV1.0_COMPRESSED") {
            return Err(unreadable("compressed Sparkplug: turn compression off on the edge node").into());
        }
        let scope = [group, node].into_iter().chain(device).collect::<Vec<_>>().join("/");
        Ok(Report { device, scope, kind, payload })
    }

    pub fn messages(&self, births: &Births, reading: &Reading, visit: Visit<'_>) -> ControlFlow<()> {
        if self.kind == Kind::Death {
            // A node's death is its last will, which was stamped when it connected.
            let time = self.payload.timestamp.filter(|_| self.device.is_some());
            for (scope, name) in births.metrics_under(&self.scope) {
                visit(Ok(Document { is_void: true, ..Document::new(&message(scope, name, Json::Null, time)) }))?;
            }
        }
        if self.payload.metrics.is_empty() || matches!(self.kind, Kind::Death | Kind::Void) {
            return visit(Err(Outcome::Ignored(Ignored::NoReading)));
        }
        let declared = births.of(&self.scope);
        self.payload.metrics.iter().try_for_each(|metric| {
            let name = match self.name(metric, declared, reading.time.is_some()) {
                Ok(name) => name,
                Err(outcome) => return visit(Err(outcome)),
            };
            let message = |value| message(&self.scope, name, value, metric.timestamp.or(self.payload.timestamp));
            let value = self.value(metric, name, declared, reading.decoding.has_text_readings);
            if metric.is_null || matches!(metric.quality(), Some(QUALITY_BAD | QUALITY_STALE)) {
                visit(Ok(Document { is_void: true, ..Document::new(&message(Json::Null)) }))?;
            }
            visit(value.map(message).as_ref().map(Document::new).map_err(Outcome::clone))
        })
    }

    fn no_birth(&self, what: String) -> Outcome {
        Reason::NoBirth.because(format!("no birth of {} has declared {what}", Quoted(&self.scope))).into()
    }

    /// An error if the metric is no reading of now. Only with `has_own_time` is there a window for a historical one.
    fn name<'m>(
        &self,
        metric: &'m Metric,
        declared: Option<&'m Declared>,
        has_own_time: bool,
    ) -> Result<&'m str, Outcome> {
        let name = match (metric.name.as_str(), metric.alias) {
            ("", Some(alias)) => {
                declared.and_then(|d| d.names.get(&alias)).ok_or_else(|| self.no_birth(format!("alias {alias}")))?
            }
            ("", None) => return Err(unreadable("a Sparkplug metric has neither name nor alias").into()),
            (name, _) => name,
        };
        if name == wire::SESSION || name.starts_with("Node Control/") {
            return Err(Outcome::Ignored(Ignored::NoReading));
        }
        if metric.is_historical && !has_own_time {
            return Err(Reason::Historical.because(format!("{} is marked as not current", Quoted(name))).into());
        }
        Ok(name)
    }

    fn value(
        &self,
        metric: &Metric,
        name: &str,
        declared: Option<&Declared>,
        takes_text: bool,
    ) -> Result<Json<'static>, Outcome> {
        let datatype = Some(metric.datatype).filter(|&t| t != 0).or_else(|| declared?.types.get(name).copied());
        let value = match (metric.value.filter(|_| !metric.is_null), datatype) {
            (None, _) => match metric.text.as_ref().filter(|_| takes_text && !metric.is_null) {
                Some(text) => Json::text(String::from_utf8_lossy(text).into_owned()),
                None => Json::Null,
            },
            (_, Some(DATE_TIME)) => Json::Null,
            (Some(Value::Float(value)), _) => Json::single(value),
            (Some(Value::Double(value)), _) => Json::float(value),
            (Some(Value::Boolean(value)), _) => Json::Bool(value),
            (Some(Value::Int(0x8000_0000..) | Value::Long(0x8000_0000_0000_0000..)), None) => {
                return Err(self.no_birth(format!("whether {} has a sign", Quoted(name))));
            }
            (Some(Value::Int(bits)), Some(INT64)) => Json::whole(bits as i32),
            (Some(Value::Int(bits)), datatype) => integer(bits.into(), datatype),
            (Some(Value::Long(bits)), datatype) => integer(bits, datatype),
        };
        if value == Json::Null {
            return Err(Outcome::Ignored(Ignored::NoReading));
        }
        if let Some(quality @ (QUALITY_BAD | QUALITY_STALE)) = metric.quality() {
            return Err(Reason::BadValue
                .because(format!("{} has Quality {quality}: bad or stale", Quoted(name)))
                .into());
        }
        Ok(value)
    }
}

fn message<'m>(scope: &'m str, name: &'m str, value: Json<'m>, time: Option<u64>) -> Json<'m> {
    let mut levels = scope.split('/').map(Json::text);
    let properties = [
        ("name", Some(Json::text(format!("{scope}/{name}")))),
        ("value", Some(value)),
        ("time", time.map(Json::whole)),
        ("group", levels.next()),
        ("node", levels.next()),
        ("device", levels.next()),
        ("metric", Some(Json::text(name))),
    ];
    Json::Object(properties.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
}

/// Some encoders extend a negative number's sign to the whole field and some do not; the low bits serve for both.
fn integer(bits: u64, datatype: Option<u32>) -> Json<'static> {
    Json::Number(match datatype {
        Some(INT8) => (bits as i8).into(),
        Some(INT16) => (bits as i16).into(),
        Some(INT32) => (bits as i32).into(),
        Some(INT64) => (bits as i64).into(),
        _ => bits.into(),
    })
}
