//! MessagePack, as the JSON that it stands for.

use rmpv::{
    ValueRef,
    decode::{Error, read_value_ref_with_max_depth},
};

use super::{json, too_deep, unreadable};
use crate::model::{
    json::{Json, MAX_DEPTH},
    outcome::Rejection,
};

const TIMESTAMP: i8 = -1;

pub fn parse(mut bytes: &[u8]) -> Result<Json<'static>, Rejection> {
    // The reader counts a level twice, and a text as further levels. `convert` has the exact limit.
    match read_value_ref_with_max_depth(&mut bytes, 2 * MAX_DEPTH + 8) {
        Ok(value) if bytes.is_empty() => convert(value, 0),
        Ok(_) => Err(unreadable(format!("not MessagePack: {} bytes follow the first value", bytes.len()))),
        Err(Error::DepthLimitExceeded) => Err(too_deep()),
        Err(_) => Err(unreadable("not MessagePack: it ends inside a value")),
    }
}

fn convert(value: ValueRef<'_>, depth: usize) -> Result<Json<'static>, Rejection> {
    let inner = |value| convert(value, depth + 1);
    Ok(match value {
        ValueRef::Array(_) | ValueRef::Map(_) if depth >= MAX_DEPTH => return Err(too_deep()),
        ValueRef::Boolean(value) => Json::Bool(value),
        ValueRef::Integer(number) => {
            number.as_i64().map(Json::whole).or(number.as_u64().map(Json::whole)).unwrap_or_default()
        }
        ValueRef::F32(number) => Json::single(number),
        ValueRef::F64(number) => Json::float(number),
        ValueRef::String(text) => Json::text(String::from_utf8_lossy(text.as_bytes()).into_owned()),
        ValueRef::Binary(bytes) => json::of_bytes(bytes),
        ValueRef::Array(items) => Json::Array(items.into_iter().map(inner).collect::<Result<_, _>>()?),
        ValueRef::Map(pairs) => json::of_map(
            pairs.into_iter().map(|(key, value)| Ok((inner(key)?, inner(value)?))).collect::<Result<_, Rejection>>()?,
        )?,
        ValueRef::Ext(TIMESTAMP, bytes) => seconds(bytes).map_or(Json::Null, Json::simplest),
        ValueRef::Nil | ValueRef::Ext(..) => Json::Null,
    })
}

/// The three forms of the timestamp extension.
fn seconds(bytes: &[u8]) -> Option<f64> {
    let bits = bytes.iter().fold(0u128, |bits, byte| bits << 8 | u128::from(*byte));
    let (nanoseconds, seconds) = match bytes.len() {
        4 | 8 => (bits >> 34, (bits & ((1 << 34) - 1)) as i64),
        12 => (bits >> 64, bits as i64),
        _ => return None,
    };
    Some(seconds as f64 + nanoseconds as f64 / 1e9)
}
