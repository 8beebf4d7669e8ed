//! The few MQTT 5 properties that are read here. Those that cannot be read are as if they were not there.

use super::Error;
use crate::model::text::opening;

const SUBSCRIPTION_IDENTIFIER: u8 = 0x0b;
const REASON_STRING: u8 = 0x1f;

/// The subscription identifier among the properties of a PUBLISH, unless there are several.
pub fn only_tag(mut properties: &[u8]) -> Option<u32> {
    let mut tag = None;
    while !properties.is_empty() {
        if let (SUBSCRIPTION_IDENTIFIER, value) = take(&mut properties)? {
            tag.replace(variable_integer(value).ok()??.0 as u32).is_none().then_some(())?;
        }
    }
    tag
}

/// `bytes` begin with the length of the properties.
pub fn reason(bytes: &[u8]) -> Option<Box<str>> {
    let (length, length_bytes) = variable_integer(bytes).ok()??;
    let mut properties = bytes.get(length_bytes..length_bytes + length)?;
    let (_, value) = std::iter::from_fn(|| take(&mut properties)).find(|(property, _)| *property == REASON_STRING)?;
    Some(opening(&value[2..]).into()).filter(|_| value.len() > 2)
}

/// The first property's number and value.
fn take<'a>(properties: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let text_bytes = |bytes: &[u8]| bytes.first_chunk().map(|length| 2 + usize::from(u16::from_be_bytes(*length)));
    let (&property, rest) = properties.split_first()?;
    let length = match property {
        SUBSCRIPTION_IDENTIFIER => variable_integer(rest).ok()??.1,
        0x01 | 0x17 | 0x19 | 0x24 | 0x25 | 0x28..=0x2a => 1,
        0x13 | 0x21..=0x23 => 2,
        0x02 | 0x11 | 0x18 | 0x27 => 4,
        // A user property is two texts, and each of the others is one.
        0x26 => text_bytes(rest).and_then(|key| Some(key + text_bytes(rest.get(key..)?)?))?,
        _ => text_bytes(rest)?,
    };
    let (value, rest) = rest.split_at_checked(length)?;
    *properties = rest;
    Some((property, value))
}

/// MQTT's variable byte integer and its length, or `None` if more of it is to come.
pub fn variable_integer(bytes: &[u8]) -> Result<Option<(usize, usize)>, Error> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(4).enumerate() {
        value |= usize::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Ok(Some((value, index + 1)));
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(Error::malformed("a length of more than four bytes")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_found_among_other_properties_unless_there_are_two() {
        let others = b"\x01\x01\x02\0\0\0\x0b\x26\0\x01\x0b\0\x01\x0b\x03\0\x02\x0b\x0b";
        assert_eq!(only_tag(&[others, &b"\x0b\x81\x01"[..], others].concat()), Some(129));
        assert_eq!([only_tag(others), only_tag(b"\x0b\x01\x0b\x02"), only_tag(b"\x0b\x01\x03\0")], [None; 3]);
    }
}
