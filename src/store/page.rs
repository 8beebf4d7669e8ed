//! Consecutive results as plain bytes: each is the MessagePack array `[QoS 1?, retain, topic, payload, time, route,
//! whole]`.
//!
//! It is read and written without serde, which is slower, and cannot say where an item ends.

use std::io;

use rmp::{decode, encode};

use super::{
    database::Extent,
    packing::{pack, unpack},
};
use crate::{
    model::{
        json::Json,
        message::{Finding, Publication, Qos},
        time::Timestamp,
    },
    snapshot::damage,
};

/// Before format 5 a result had no time, and before 10 nothing after that.
const FIELDS: u32 = 7;
/// The most room that an emptied page keeps, so that one huge result does not hold memory for good.
const SPARE_BYTES: usize = 128 * 1024;

pub struct Waiting<'a> {
    pub sequence: u64,
    pub result: Publication<'a>,
    pub time: Option<Timestamp>,
    pub route: u32,
    /// The payload with what `omit` has taken out. Empty unless that differs, and a destination needs it.
    pub whole: &'a [u8],
}

#[derive(Default)]
pub struct Page {
    first: u64,
    bytes: Vec<u8>,
    /// Where each result begins.
    starts: Vec<usize>,
    /// Where a payload is written.
    room: Vec<u8>,
}

impl Page {
    pub fn unpack(extent: Extent, packed: &[u8]) -> io::Result<Self> {
        let (bytes, mut starts) = (unpack(packed)?, Vec::new());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            starts.push(bytes.len() - rest.len());
            rest = read(0, rest).ok_or_else(|| damage("a result is malformed"))?.1;
        }
        let page = Page { first: extent.first, bytes, starts, room: Vec::new() };
        if page.extent() == extent { Ok(page) } else { Err(damage("it does not match its row")) }
    }

    pub fn pack(&self) -> Vec<u8> {
        pack(&self.bytes)
    }

    pub fn extent(&self) -> Extent {
        Extent { first: self.first, count: self.starts.len() as u64, bytes: self.bytes.len() as u64 }
    }

    /// Empties it. The next result has the sequence number `first`.
    pub fn restart(&mut self, first: u64) {
        self.first = first;
        self.bytes.clear();
        self.bytes.shrink_to(SPARE_BYTES);
        self.room = Vec::new();
        self.starts.clear();
    }

    /// Returns the size of the payload.
    pub fn push(&mut self, result: Finding<'_>, route: u32) -> u64 {
        self.starts.push(self.bytes.len());
        let whole = result.whole.map(Json::to_string).unwrap_or_default();
        write(result.render(&mut self.room), (result.time, route, whole.as_bytes()), &mut self.bytes)
            .expect("a Vec takes every write");
        self.room.len() as u64
    }

    /// The oldest result whose sequence number is at least `from`.
    pub fn get(&self, from: u64) -> Option<Waiting<'_>> {
        let sequence = from.max(self.first);
        let start = *self.starts.get(usize::try_from(sequence - self.first).ok()?)?;
        read(sequence, &self.bytes[start..]).map(|(waiting, _)| waiting)
    }
}

fn write(
    Publication { topic, payload, qos, retain }: Publication<'_>,
    (time, route, whole): (Timestamp, u32, &[u8]),
    out: &mut Vec<u8>,
) -> io::Result<()> {
    encode::write_array_len(out, FIELDS)?;
    encode::write_bool(out, qos == Qos::AtLeastOnce)?;
    encode::write_bool(out, retain)?;
    encode::write_str(out, topic)?;
    encode::write_bin(out, payload)?;
    encode::write_i64(out, time)?;
    encode::write_u32(out, route)?;
    Ok(encode::write_bin(out, whole)?)
}

/// The first result in `bytes`, and what follows it.
fn read(sequence: u64, mut bytes: &[u8]) -> Option<(Waiting<'_>, &[u8])> {
    let fields = decode::read_array_len(&mut bytes).ok().filter(|length| [4, 5, FIELDS].contains(length))?;
    let qos = if decode::read_bool(&mut bytes).ok()? { Qos::AtLeastOnce } else { Qos::AtMostOnce };
    let retain = decode::read_bool(&mut bytes).ok()?;
    let (topic, mut bytes) = decode::read_str_from_slice(bytes).ok()?;
    let result = Publication { topic, payload: read_bytes(&mut bytes)?, qos, retain };
    let time = if fields > 4 { Some(decode::read_int(&mut bytes).ok()?) } else { None };
    let (route, whole) =
        if fields == FIELDS { (decode::read_int(&mut bytes).ok()?, read_bytes(&mut bytes)?) } else { (0, &[][..]) };
    Some((Waiting { sequence, result, time, route, whole }, bytes))
}

fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = decode::read_bin_len(bytes).ok()?;
    bytes.split_off(..length as usize)
}
