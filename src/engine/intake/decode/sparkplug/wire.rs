//! The fields of a payload that we read, with the numbers that the specification gives them.

use prost::Message;

pub const SESSION: &str = "bdSeq";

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
    #[prost(bool, tag = "5")]
    pub is_historical: bool,
    #[prost(bool, tag = "7")]
    pub is_null: bool,
    #[prost(message, optional, boxed, tag = "9")]
    pub properties: Option<Box<Properties>>,
    #[prost(oneof = "Value", tags = "10, 11, 12, 13, 14")]
    pub value: Option<Value>,
    /// As bytes, so that a text that is not UTF-8 does not cost the other metrics.
    #[prost(bytes = "vec", optional, tag = "15")]
    pub text: Option<Vec<u8>>,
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

impl Payload {
    /// The number that ties a node's death to its birth.
    pub fn session(&self) -> Option<u64> {
        match self.metrics.iter().find(|metric| metric.name == SESSION)?.value? {
            Value::Int(number) => Some(number.into()),
            Value::Long(number) => Some(number),
            Value::Float(_) | Value::Double(_) | Value::Boolean(_) => None,
        }
    }
}

impl Metric {
    pub fn quality(&self) -> Option<u32> {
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
