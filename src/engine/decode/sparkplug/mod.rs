//! Sparkplug B: one message per metric. Data may carry only an alias, and integers no sign, so the names and types
//! that each birth declares are remembered.

use std::{collections::BTreeMap, ops::ControlFlow};

use prost::Message;
use serde::{Deserialize, Serialize};

use super::{Document, Visit, unreadable};
use crate::{
    engine::budget::Budget,
    model::{
        json::Json,
        outcome::{Ignored, Outcome, Reason},
        text::Quoted,
    },
};

const SCOPE_WEIGHT: u64 = 1200;
const DECLARATION_WEIGHT: u64 = 160;

const INT8: u32 = 1;
const INT16: u32 = 2;
const INT32: u32 = 3;
const INT64: u32 = 4;
const DATE_TIME: u32 = 13;

const QUALITY_BAD: u32 = 0;
const QUALITY_STALE: u32 = 500;

/// The fields that we read, with the numbers that the specification gives them.
#[derive(Message)]
pub struct Payload {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    pub metrics: Vec<Metric>,
    #[prost(string, optional, tag = "4")]
    pub uuid: Option<String>,
}

#[derive(Message)]
pub struct Metric {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    /// 0 is unknown.
    #[prost(uint32, tag = "4")]
    pub datatype: u32,
    #[prost(bool, tag = "7")]
    pub is_null: bool,
    #[prost(message, optional, boxed, tag = "9")]
    pub properties: Option<Box<Properties>>,
    #[prost(oneof = "Value", tags = "10, 11, 12, 13, 14")]
    pub value: Option<Value>,
}

#[derive(Message)]
pub struct Properties {
    #[prost(string, repeated, tag = "1")]
    keys: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    values: Vec<Property>,
}

#[derive(Message)]
struct Property {
    #[prost(uint32, optional, tag = "3")]
    int_value: Option<u32>,
}

impl Metric {
    fn quality(&self) -> Option<u32> {
        let Properties { keys, values } = &**self.properties.as_ref()?;
        keys.iter().zip(values).find(|(key, _)| *key == "Quality")?.1.int_value
    }
}

#[derive(Clone, Copy, prost::Oneof)]
pub enum Value {
    #[prost(uint32, tag = "10")]
    Int(u32),
    #[prost(uint64, tag = "11")]
    Long(u64),
    #[prost(float, tag = "12")]
    Float(f32),
    #[prost(double, tag = "13")]
    Double(f64),
    #[prost(bool, tag = "14")]
    Boolean(bool),
}

/// A birth or data message.
pub struct Report<'a> {
    group: &'a str,
    node: &'a str,
    device: Option<&'a str>,
    /// The three above, joined by `/`, which none of them can hold.
    scope: String,
    is_birth: bool,
    payload: Payload,
}

impl<'a> Report<'a> {
    pub fn parse(topic: Option<&'a str>, bytes: &[u8]) -> Result<Self, Outcome> {
        let topic = topic.ok_or_else(|| unreadable("Sparkplug needs each message's topic: replay with --capture"))?;
        let (group, kind, node, device) = match topic.split('/').collect::<Vec<_>>()[..] {
            ["spBv1.0", group, kind @ ("NBIRTH" | "NDATA"), node] => (group, kind, node, None),
            ["spBv1.0", group, kind @ ("DBIRTH" | "DDATA"), node, device] => (group, kind, node, Some(device)),
            ["spBv1.0", _, "NDEATH" | "DDEATH" | "NCMD" | "DCMD", ..] | ["spBv1.0", "STATE", ..] | ["STATE", ..] => {
                return Err(Outcome::Ignored(Ignored::NoReading));
            }
            _ => return Err(unreadable("the topic is not spBv1.0/GROUP/TYPE/NODE[/DEVICE]").into()),
        };
        let payload = Payload::decode(bytes).map_err(|error| unreadable(format!("not Sparkplug B: {error}")))?;
        if payload.uuid.as_deref() == Some("SPBV1.0_COMPRESSED") {
            return Err(unreadable("compressed Sparkplug: turn compression off on the edge node").into());
        }
        let scope = [group, node].into_iter().chain(device).collect::<Vec<_>>().join("/");
        Ok(Report { group, node, device, scope, is_birth: kind.ends_with("BIRTH"), payload })
    }

    pub fn messages(&self, births: &Births, visit: Visit<'_>) -> ControlFlow<()> {
        if self.payload.metrics.is_empty() {
            return visit(Err(Outcome::Ignored(Ignored::NoReading)));
        }
        let declared = births.0.get(&self.scope);
        self.payload.metrics.iter().try_for_each(|metric| match self.message(metric, declared) {
            Ok(message) => visit(Ok(Document::new(&message))),
            Err(outcome) => visit(Err(outcome)),
        })
    }

    fn message<'m>(&'m self, metric: &'m Metric, declared: Option<&'m Declared>) -> Result<Json<'m>, Outcome> {
        let no_birth =
            |what: String| Reason::NoBirth.because(format!("no birth of {} has declared {what}", Quoted(&self.scope)));
        let name = match (metric.name.as_str(), metric.alias) {
            ("", Some(alias)) => {
                declared.and_then(|d| d.names.get(&alias)).ok_or_else(|| no_birth(format!("alias {alias}")))?
            }
            ("", None) => return Err(unreadable("a Sparkplug metric has neither name nor alias").into()),
            (name, _) => name,
        };
        let datatype = Some(metric.datatype).filter(|&t| t != 0).or_else(|| declared?.types.get(name).copied());
        let whole = |value: i64| Json::Number(value.into());
        let value = match (metric.value.filter(|_| !metric.is_null), datatype) {
            (None, _) | (_, Some(DATE_TIME)) => Json::Null,
            // By way of text, so that a sensor's 21.1 does not become 21.100000381469727.
            (Some(Value::Float(value)), _) => value.to_string().parse().map_or(Json::Null, Json::float),
            (Some(Value::Double(value)), _) => Json::float(value),
            (Some(Value::Boolean(value)), _) => Json::Bool(value),
            (Some(Value::Int(0x8000_0000..) | Value::Long(0x8000_0000_0000_0000..)), None) => {
                return Err(no_birth(format!("whether {} has a sign", Quoted(name))).into());
            }
            (Some(Value::Int(bits)), Some(INT64)) => whole((bits as i32).into()),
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
        let time = metric.timestamp.or(self.payload.timestamp).map(|time| Json::Number(time.into()));
        let properties = [
            ("name", Some(Json::text(format!("{}/{name}", self.scope)))),
            ("value", Some(value)),
            ("time", time),
            ("group", Some(Json::text(self.group))),
            ("node", Some(Json::text(self.node))),
            ("device", self.device.map(Json::text)),
            ("metric", Some(Json::text(name))),
        ];
        Ok(Json::Object(properties.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()))
    }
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

/// What the latest birth of one edge node or device declared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Declared {
    names: BTreeMap<u64, String>,
    types: BTreeMap<String, u32>,
}

impl Declared {
    fn weight(&self, scope: &str) -> u64 {
        let names = self.names.values().chain(self.types.keys());
        SCOPE_WEIGHT + scope.len() as u64 + names.map(|name| DECLARATION_WEIGHT / 2 + name.len() as u64).sum::<u64>()
    }
}

/// By scope.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Births(BTreeMap<String, Declared>);

impl Births {
    /// A device's birth replaces what it declared before; a node's also ends what its devices declared.
    /// A `retained` one is of unknown age, so it only fills a gap.
    pub fn learn(&mut self, report: &Report<'_>, retained: bool, budget: &mut Budget) -> Result<(), Outcome> {
        if !report.is_birth || retained && self.0.contains_key(&report.scope) {
            return Ok(());
        }
        // '0' is the character after '/'.
        let devices = self.0.range(format!("{}/", report.scope)..format!("{}0", report.scope));
        let ended: Vec<String> =
            devices.filter(|_| !retained).map(|(scope, _)| scope).chain([&report.scope]).cloned().collect();
        for scope in ended {
            budget.release(self.0.remove(&scope).map_or(0, |declared| declared.weight(&scope)));
        }
        let mut declared = Declared::default();
        for metric in report.payload.metrics.iter().filter(|metric| !metric.name.is_empty()) {
            declared.names.extend(metric.alias.map(|alias| (alias, metric.name.clone())));
            declared.types.extend((metric.datatype != 0).then(|| (metric.name.clone(), metric.datatype)));
        }
        // The old aliases stay gone even so: they would give readings the wrong names.
        budget.require(declared.weight(&report.scope), "the aliases of a birth")?;
        self.0.insert(report.scope.clone(), declared);
        Ok(())
    }

    pub fn weight(&self) -> u64 {
        self.0.iter().map(|(scope, declared)| declared.weight(scope)).sum()
    }
}
