//! Numbers packed one after another.

use half::f16;

use super::unreadable;
use crate::{
    model::{json::Json, outcome::Rejection},
    plan::{Packed, PackedKind},
};

pub fn read<'a>(bytes: &[u8], layout: &'a [(String, Packed)]) -> Result<Json<'a>, Rejection> {
    let (mut rest, mut entries) = (bytes, Vec::with_capacity(layout.len()));
    for (name, packed) in layout {
        let own = rest.split_off(..usize::from(packed.bytes)).ok_or_else(|| {
            let needed: usize = layout.iter().map(|(_, packed)| usize::from(packed.bytes)).sum();
            unreadable(format!("layout needs {needed} bytes, and the payload has {}", bytes.len()))
        })?;
        entries.push((name.as_str().into(), number(own, *packed)));
    }
    Ok(Json::Object(entries))
}

fn number(bytes: &[u8], packed: Packed) -> Json<'static> {
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let bits = if packed.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    let unused = 64 - 8 * u32::from(packed.bytes);
    match (packed.kind, packed.bytes) {
        (PackedKind::Unsigned, _) => Json::whole(bits),
        (PackedKind::Signed, _) => Json::whole((bits << unused) as i64 >> unused),
        (PackedKind::Float, 2) => Json::float(f16::from_bits(bits as u16).to_f64()),
        (PackedKind::Float, 4) => Json::single(f32::from_bits(bits as u32)),
        (PackedKind::Float, _) => Json::float(f64::from_bits(bits)),
    }
}
