//! From a payload's bytes to the messages in it.

mod binary;
mod cbor;
mod influx;
mod json;
mod msgpack;
mod repair;
mod senml;
pub mod sparkplug;
mod text;
mod unwind;
mod zip;

use std::{cell::OnceCell, io::Read, ops::ControlFlow};

use bytesize::ByteSize;
use flate2::bufread::MultiGzDecoder;

use self::json::Parsed;
pub use self::{unwind::unwind, zip::zip};
use crate::{
    model::{
        json::{Json, MAX_DEPTH},
        message::Payload,
        outcome::{Ignored, Outcome, Reason, Rejection},
        time::Timestamp,
    },
    plan::{Aggregate, Format},
};

/// One message: always an object.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub json: &'a Json<'a>,
    /// Text that parses to `json`, where the payload is just that, but for so many numbers that it has gained at its end.
    pub text: Option<(&'a str, usize)>,
    /// The payload was just its `value`.
    pub is_bare: bool,
    /// It is no message, and says only that its `value` has ended.
    pub is_void: bool,
}

impl<'a> Document<'a> {
    pub fn new(json: &'a Json<'a>) -> Self {
        Document { json, text: None, is_bare: false, is_void: false }
    }
}

/// Takes each message of a payload, or what became of a part that gave none. It may call the rest off.
pub type Visit<'v> = &'v mut dyn FnMut(Result<Document<'_>, Outcome>) -> ControlFlow<()>;

/// A payload that is parsed at most once, however many aggregates read it.
pub struct Decoder<'a> {
    payload: Payload<'a>,
    max_bytes: u64,
    repaired: &'a OnceCell<String>,
    parsed: OnceCell<Result<Parsed<'a>, Outcome>>,
    unpacked: OnceCell<Result<Vec<u8>, Outcome>>,
}

impl<'a> Decoder<'a> {
    /// `repaired` is room for a mended copy of the payload.
    pub fn new(payload: Payload<'a>, max_bytes: u64, repaired: &'a OnceCell<String>) -> Self {
        Decoder { payload, max_bytes, repaired, parsed: OnceCell::new(), unpacked: OnceCell::new() }
    }

    pub fn bytes(&self) -> Result<&'a [u8], Outcome> {
        let size = match self.payload {
            Payload::Bytes([]) => return Err(Outcome::Ignored(Ignored::Empty)),
            Payload::Bytes(bytes) if bytes.len() as u64 <= self.max_bytes => return Ok(bytes),
            Payload::Bytes(bytes) => bytes.len() as u64,
            Payload::TooLarge(size) => size,
        };
        Err(Reason::TooLarge.because(format!("{size} bytes, and max_payload is {}", ByteSize(self.max_bytes))).into())
    }

    /// For the payload that this one holds in gzip. No more is unpacked than the size limit allows.
    pub fn unpacked<'u>(&'u self, repaired: &'u OnceCell<String>) -> Result<Decoder<'u>, Outcome> {
        let unpacked = self.unpacked.get_or_init(|| {
            let mut bytes = Vec::new();
            let read = MultiGzDecoder::new(self.bytes()?).take(self.max_bytes + 1).read_to_end(&mut bytes);
            read.map_err(|error| unreadable(format!("not gzip: {error}")))?;
            if bytes.len() as u64 > self.max_bytes {
                let detail = format!("it unpacks to more than max_payload, which is {}", ByteSize(self.max_bytes));
                return Err(Reason::TooLarge.because(detail).into());
            }
            Ok(bytes)
        });
        Ok(Decoder::new(Payload::Bytes(unpacked.as_ref().map_err(Outcome::clone)?), self.max_bytes, repaired))
    }

    /// In any format but Sparkplug, which needs its births. Relative times count from `now`.
    pub fn messages(&self, plan: &Aggregate, now: Timestamp, visit: Visit<'_>) -> ControlFlow<()> {
        self.try_messages(plan, now, visit).unwrap_or_else(|outcome| visit(Err(outcome)))
    }

    /// Whether a pipeline gets doubles in the place of integers that have more digits.
    pub fn rounds_integers(&self, plan: &Aggregate) -> bool {
        let is_json_pipeline = plan.pipeline.is_some() && plan.reading.format == Format::Json;
        is_json_pipeline && self.parsed().as_ref().is_ok_and(|parsed| parsed.exact.is_some())
    }

    /// Makes it quicker to drop. It is of no use afterwards.
    pub fn discard(&mut self) {
        if let Some(Ok(parsed)) = self.parsed.get_mut() {
            parsed.json.discard();
        }
    }

    /// An error is what became of the payload as a whole.
    fn try_messages(&self, plan: &Aggregate, now: Timestamp, visit: Visit<'_>) -> Result<ControlFlow<()>, Outcome> {
        let (decoding, parsed) = (&plan.reading.decoding, || self.parsed().as_ref().map_err(Outcome::clone));
        Ok(match plan.reading.format {
            Format::Json | Format::Mergeable | Format::Sparkplug => parsed()?.messages(plan, visit),
            Format::Senml => senml::messages(&parsed()?.json, decoding, now, visit),
            Format::Text => text::messages(self.bytes()?, decoding.pattern.as_ref(), visit),
            Format::Influx => influx::messages(self.bytes()?, visit),
            Format::Msgpack => json::messages(&msgpack::parse(self.bytes()?)?, None, visit),
            Format::Cbor => json::messages(&cbor::parse(self.bytes()?)?, None, visit),
            Format::Binary => visit(Ok(Document::new(&binary::read(self.bytes()?, &decoding.layout)?))),
        })
    }

    fn parsed(&self) -> &Result<Parsed<'a>, Outcome> {
        self.parsed.get_or_init(|| json::parse(self.bytes()?, self.repaired))
    }
}

/// A payload as aggregates in the format `json` see it, with a bare word as text. `None` if they reject it.
pub fn read_payload(bytes: &[u8]) -> Option<Json<'static>> {
    json::parse(bytes, &OnceCell::new()).ok().map(|parsed| parsed.json.owned())
}

fn unreadable(detail: impl Into<String>) -> Rejection {
    Reason::Unreadable.because(detail)
}

fn too_deep() -> Rejection {
    Reason::TooDeep.because(format!("more than {MAX_DEPTH} levels"))
}
