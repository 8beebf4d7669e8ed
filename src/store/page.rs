//! Consecutive results as plain bytes: each is the MessagePack array `[QoS 1?, retain, topic, payload]`.
//!
//! It is read and written without serde, which is slower, and cannot say where an item ends.

use std::io;

use rmp::{decode, encode};

use super::{
    database::Extent,
    packing::{damage, pack, unpack},
};
use crate::model::message::{Publication, Qos};

const FIELDS: u32 = 4;
/// The most room that an emptied page keeps, so that one huge result does not hold memory for good.
const SPARE_BYTES: usize = 128 * 1024;

pub struct Waiting<'a> {
    pub sequence: u64,
    pub result: Publication<'a>,
}

#[derive(Default)]
pub struct Page {
    first: u64,
    bytes: Vec<u8>,
    /// Where each result begins.
    starts: Vec<usize>,
}

impl Page {
    pub fn unpack(extent: Extent, packed: &[u8]) -> io::Result<Self> {
        let (bytes, mut starts) = (unpack(packed)?, Vec::new());
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            starts.push(bytes.len() - rest.len());
            rest = read(rest).ok_or_else(|| damage("a result is malformed"))?.1;
        }
        let page = Page { first: extent.first, bytes, starts };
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
        self.starts.clear();
    }

    pub fn push(&mut self, result: Publication<'_>) {
        self.starts.push(self.bytes.len());
        write(result, &mut self.bytes).expect("a Vec takes every write");
    }

    /// The oldest result whose sequence number is at least `from`.
    pub fn get(&self, from: u64) -> Option<Waiting<'_>> {
        let sequence = from.max(self.first);
        let start = *self.starts.get(usize::try_from(sequence - self.first).ok()?)?;
        read(&self.bytes[start..]).map(|(result, _)| Waiting { sequence, result })
    }
}

fn write(Publication { topic, payload, qos, retain }: Publication<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    encode::write_array_len(out, FIELDS)?;
    encode::write_bool(out, qos == Qos::AtLeastOnce)?;
    encode::write_bool(out, retain)?;
    encode::write_str(out, topic)?;
    Ok(encode::write_bin(out, payload)?)
}

/// The first result in `bytes`, and what follows it.
fn read(mut bytes: &[u8]) -> Option<(Publication<'_>, &[u8])> {
    decode::read_array_len(&mut bytes).ok().filter(|&length| length == FIELDS)?;
    let qos = if decode::read_bool(&mut bytes).ok()? { Qos::AtLeastOnce } else { Qos::AtMostOnce };
    let retain = decode::read_bool(&mut bytes).ok()?;
    let (topic, mut bytes) = decode::read_str_from_slice(bytes).ok()?;
    let length = decode::read_bin_len(&mut bytes).ok()?;
    let (payload, rest) = bytes.split_at_checked(length as usize)?;
    Some((Publication { topic, payload, qos, retain }, rest))
}
