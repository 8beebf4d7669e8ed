//! From a payload's bytes to the messages in it.

mod json;
mod senml;
pub mod sparkplug;
mod unwind;

use std::{cell::OnceCell, ops::ControlFlow};

use bytesize::ByteSize;

use self::json::Parsed;
pub use self::unwind::unwind;
use crate::{
    model::{
        json::Json,
        message::Payload,
        outcome::{Ignored, Outcome, Reason, Rejection},
        time::Timestamp,
    },
    plan::Reading,
};

/// One message: always an object.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub json: &'a Json<'a>,
    /// Text that parses to `json`, where the payload is just that.
    pub text: Option<&'a str>,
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
}

impl<'a> Decoder<'a> {
    /// `repaired` is room for a mended copy of the payload.
    pub fn new(payload: Payload<'a>, max_bytes: u64, repaired: &'a OnceCell<String>) -> Self {
        Decoder { payload, max_bytes, repaired, parsed: OnceCell::new() }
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

    pub fn json(&self, reading: &Reading, visit: Visit<'_>) -> ControlFlow<()> {
        match self.parsed() {
            Ok(parsed) => parsed.messages(reading, visit),
            Err(outcome) => visit(Err(outcome.clone())),
        }
    }

    /// Relative times count from `now`.
    pub fn senml(&self, now: Timestamp, visit: Visit<'_>) -> ControlFlow<()> {
        match self.parsed() {
            Ok(parsed) => senml::messages(&parsed.json, now, visit),
            Err(outcome) => visit(Err(outcome.clone())),
        }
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
