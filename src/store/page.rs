//! Consecutive results as plain bytes: each is the MessagePack array `[QoS 1?, retain, topic, payload, time]`.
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
        message::{Finding, Publication, Qos},
        time::Timestamp,
    },
    snapshot::damage,
};

/// Before format 5 a result had no time.
const FIELDS: u32 = 5;
/// The most room that an emptied page keeps, so that one huge result does not hold memory for good.
const SPARE_BYTES: usize = 128 * 1024;

pub struct Waiting<'a> {
    pub sequence: u64,
    pub result: Publication<'a>,
    pub time: Option<Timestamp>,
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
            rest = read(rest).ok_or_else(|| damage("a result is malformed"))?.2;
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
    pub fn push(&mut self, result: Finding<'_>) -> u64 {
        self.starts.push(self.bytes.len());
        write(result.render(&mut self.room), result.time, &mut self.bytes).expect("a Vec takes every write");
        self.room.len() as u64
    }

    /// The oldest result whose sequence number is at least `from`.
    pub fn get(&self, from: u64) -> Option<Waiting<'_>> {
        let sequence = from.max(self.first);
        let start = *self.starts.get(usize::try_from(sequence - self.first).ok()?)?;
        read(&self.bytes[start..]).map(|(result, time, _)| Waiting { sequence, result, time })
    }
}

fn write(
    Publication { topic, payload, qos, retain }: Publication<'_>,
    time: Timestamp,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    encode::write_array_len(out, FIELDS)?;
    encode::write_bool(out, qos == Qos::AtLeastOnce)?;
    encode::write_bool(out, retain)?;
    encode::write_str(out, topic)?;
    encode::write_bin(out, payload)?;
    Ok(encode::write_i64(out, time)?)
}

/// The first result in `bytes`, its time, and what follows it.
fn read(mut bytes: &[u8]) -> Option<(Publication<'_>, Option<Timestamp>, &[u8])> {
    let fields = decode::read_array_len(&mut bytes).ok().filter(|length| (FIELDS - 1..=FIELDS).contains(length))?;
    let qos = if decode::read_bool(&mut bytes).ok()? { Qos::AtLeastOnce } else { Qos::AtMostOnce };
    let retain = decode::read_bool(&mut bytes).ok()?;
    let (topic, mut bytes) = decode::read_str_from_slice(bytes).ok()?;
    let length = decode::read_bin_len(&mut bytes).ok()?;
    let (payload, mut rest) = bytes.split_at_checked(length as usize)?;
    let time = if fields == FIELDS { Some(decode::read_int(&mut rest).ok()?) } else { None };
    Some((Publication { topic, payload, qos, retain }, time, rest))
}
