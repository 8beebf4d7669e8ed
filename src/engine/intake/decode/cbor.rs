//! CBOR, as the JSON that it stands for. A tag is passed over, and what it tags is kept.

use ciborium_ll::{Decoder, Header, simple};

use super::{json, too_deep, unreadable};
use crate::model::{
    json::{Json, MAX_DEPTH},
    outcome::Rejection,
};

/// The first byte of a float of 32 bits.
const SINGLE: u8 = 0xFA;
const BREAK: u8 = 0xFF;

pub fn parse(mut bytes: &[u8]) -> Result<Json<'static>, Rejection> {
    let json = value(&mut bytes, 0)?;
    if bytes.is_empty() { Ok(json) } else { Err(malformed(&format!("{} bytes follow the first value", bytes.len()))) }
}

fn value(rest: &mut &[u8], depth: usize) -> Result<Json<'static>, Rejection> {
    loop {
        let is_single = rest.first() == Some(&SINGLE);
        return Ok(match header(rest)? {
            Header::Tag(_) => continue,
            Header::Array(_) | Header::Map(_) if depth >= MAX_DEPTH => return Err(too_deep()),
            Header::Positive(number) => Json::whole(number),
            Header::Negative(number) => {
                i64::try_from(number).map_or(Json::float(-(number as f64)), |it| Json::whole(!it))
            }
            Header::Float(number) if is_single => Json::single(number as f32),
            Header::Float(number) => Json::float(number),
            Header::Simple(which @ (simple::FALSE | simple::TRUE)) => Json::Bool(which == simple::TRUE),
            Header::Simple(_) => Json::Null,
            Header::Bytes(length) => json::of_bytes(&content(rest, length)?),
            Header::Text(length) => Json::text(String::from_utf8_lossy(&content(rest, length)?).into_owned()),
            Header::Array(length) => Json::Array(several(rest, length, |rest| value(rest, depth + 1))?),
            Header::Map(length) => {
                json::of_map(several(rest, length, |rest| Ok((value(rest, depth + 1)?, value(rest, depth + 1)?)))?)?
            }
            Header::Break => return Err(malformed("a break ends nothing")),
        });
    }
}

fn header(rest: &mut &[u8]) -> Result<Header, Rejection> {
    Decoder::from(rest).pull().map_err(|_| malformed("a value is cut short or of no known type"))
}

/// Without a `length`, up to a break. No room is taken on the word of a length.
fn several<T>(
    rest: &mut &[u8],
    length: Option<usize>,
    read: impl Fn(&mut &[u8]) -> Result<T, Rejection>,
) -> Result<Vec<T>, Rejection> {
    let mut all = Vec::new();
    while length.map_or(rest.first() != Some(&BREAK), |length| all.len() < length) {
        all.push(read(rest)?);
    }
    *rest = &rest[usize::from(length.is_none())..];
    Ok(all)
}

/// The bytes of a text or byte string, which may come in chunks.
fn content(rest: &mut &[u8], length: Option<usize>) -> Result<Vec<u8>, Rejection> {
    let chunk = |rest: &mut &[u8]| match header(rest)? {
        Header::Bytes(length @ Some(_)) | Header::Text(length @ Some(_)) => content(rest, length),
        _ => Err(malformed("a text holds something else")),
    };
    match length {
        Some(length) => rest.split_off(..length).map(Vec::from).ok_or_else(|| malformed("it ends inside a text")),
        None => Ok(several(rest, None, chunk)?.concat()),
    }
}

fn malformed(problem: &str) -> Rejection {
    unreadable(format!("not CBOR: {problem}"))
}
