//! From a payload's bytes to the messages in it.

use std::cell::OnceCell;

use bytesize::ByteSize;

use crate::model::{
    json::{Json, MAX_DEPTH},
    message::Payload,
    outcome::{Reason, Rejection},
    text::{excerpt, without_bom},
};

/// One message: always an object.
pub struct Document<'a> {
    pub json: Json<'a>,
    /// Text that parses to `json`, where the payload is just that.
    pub text: Option<&'a str>,
}

pub type Decoded<'a> = Result<Option<Document<'a>>, Rejection>;

pub struct Decoder<'a> {
    payload: Payload<'a>,
    max_bytes: u64,
}

impl<'a> Decoder<'a> {
    pub fn new(payload: Payload<'a>, max_bytes: u64) -> Self {
        Decoder { payload, max_bytes }
    }

    /// Parses once for all the aggregates that share `cache`.
    pub fn json<'c>(&self, cache: &'c OnceCell<Decoded<'a>>) -> &'c Decoded<'a> {
        cache.get_or_init(|| decode_json(self.bytes()?))
    }

    fn bytes(&self) -> Result<&'a [u8], Rejection> {
        let size = match self.payload {
            Payload::Bytes(bytes) if bytes.len() as u64 <= self.max_bytes => return Ok(bytes),
            Payload::Bytes(bytes) => bytes.len() as u64,
            Payload::TooLarge(size) => size,
        };
        Err(Reason::TooLarge.because(format!("{size} bytes, and max_payload is {}", ByteSize(self.max_bytes))))
    }
}

fn decode_json(bytes: &[u8]) -> Decoded<'_> {
    let text = str::from_utf8(bytes).map_err(|error| Reason::Unreadable.because(format!("not UTF-8 text: {error}")))?;
    let text = without_bom(text).trim_ascii();
    if text.is_empty() {
        return Ok(None);
    }
    match Json::parse(text) {
        Ok(json @ Json::Object(_)) => Ok(Some(Document { json, text: Some(text) })),
        Ok(_) => Err(Reason::Unreadable.because(format!("not a JSON object: {}", excerpt(text)))),
        Err(error) if error.is_data() => Err(Reason::TooDeep.because(format!("more than {MAX_DEPTH} levels"))),
        Err(error) => Err(Reason::Unreadable.because(format!("not JSON ({error}): {}", excerpt(text)))),
    }
}
