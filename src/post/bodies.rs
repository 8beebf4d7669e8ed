//! Many results as one body.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::influx;
use crate::{
    config::BodyFormat,
    model::{item::Item, json::Json},
};

/// What a server is sent, before compression.
pub fn body(format: BodyFormat, items: &[Item]) -> Vec<u8> {
    let BodyFormat::Influx(digits) = format else { return array(items, |item, out| out.extend(&item.payload)) };
    let mut lines = String::new();
    items.iter().for_each(|item| influx::write_line(item, digits, &mut lines));
    lines.into_bytes()
}

/// What is published on `batch_topic`, before compression.
pub fn bundle(items: &[Item]) -> Vec<u8> {
    array(items, |item, out| {
        out.extend(b"{\"topic\":");
        Json::text(&item.topic).write(out);
        out.extend(b",\"payload\":");
        // A withdrawn announcement has none.
        out.extend(if item.payload.is_empty() { b"null" } else { &item.payload[..] });
        out.push(b'}');
    })
}

pub fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a Vec takes every write")
}

fn array(items: &[Item], write: impl Fn(&Item, &mut Vec<u8>)) -> Vec<u8> {
    let mut out = vec![b'['];
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write(item, &mut out);
    }
    out.push(b']');
    out
}
