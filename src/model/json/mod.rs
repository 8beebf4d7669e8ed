//! A JSON tree that borrows its text from the payload, so that reading a message costs one allocation per container.
//!
//! Objects keep their order and hold each key once. A parsed tree is at most [`MAX_DEPTH`] deep, which makes recursion
//! over it safe.

pub mod extended;
mod number;
mod parse;

use std::{borrow::Cow, fmt};

use serde::{Serialize, Serializer};
use serde_json::Number;

pub use self::{number::simplest_number, parse::MAX_DEPTH};
use super::time::{Timestamp, Zone};

/// A date is written as an object with just this key, which no MongoDB document can have.
const DATE_KEY: &str = "\0date";

pub type Entries<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

/// With a tag of one byte, each move would be an unaligned copy, which stalls the processor.
#[derive(Clone, Debug, Default, PartialEq)]
#[repr(usize)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Entries<'a>),
    /// Only pipelines have these, and only until a row becomes a result.
    Date(Timestamp),
}

impl<'a> Json<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Json::Text(text.into())
    }

    /// `None` beyond the calendar's range.
    pub fn date(time: Timestamp) -> Option<Self> {
        Zone::UTC.local(time).map(|_| Json::Date(time))
    }

    /// Makes a text of each date in it.
    pub fn spell_dates(&mut self, zone: &Zone) {
        match self {
            Json::Date(time) => *self = Json::text(zone.format(*time)),
            Json::Array(items) => items.iter_mut().for_each(|item| item.spell_dates(zone)),
            Json::Object(entries) => entries.iter_mut().for_each(|(_, value)| value.spell_dates(zone)),
            _ => {}
        }
    }

    /// Whether it, or anything in it, passes `test`.
    #[inline(always)]
    pub fn has_any(&self, test: &impl Fn(&Json<'_>) -> bool) -> bool {
        test(self) || matches!(self, Json::Array(_) | Json::Object(_)) && self.holds_any(test)
    }

    fn holds_any(&self, test: &impl Fn(&Json<'_>) -> bool) -> bool {
        self.entries().unwrap_or_default().iter().any(|(_, value)| value.has_any(test))
            || self.items().unwrap_or_default().iter().any(|item| item.has_any(test))
    }

    pub fn object() -> Self {
        Json::Object(Vec::new())
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Json::Text(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        if let Json::Number(number) = self { number.as_f64() } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Json::Number(number) = self { number.as_i64() } else { None }
    }

    pub fn items(&self) -> Option<&[Json<'a>]> {
        if let Json::Array(items) = self { Some(items) } else { None }
    }

    #[inline]
    pub fn entries(&self) -> Option<&[(Cow<'a, str>, Json<'a>)]> {
        if let Json::Object(entries) = self { Some(entries) } else { None }
    }

    /// As MongoDB has it: anything but null, false and 0.
    pub fn is_truthy(&self) -> bool {
        !matches!(self, Json::Null | Json::Bool(false)) && self.as_f64() != Some(0.0)
    }

    /// A copy that borrows nothing.
    pub fn owned(&self) -> Json<'static> {
        self.map_text(&|text| Cow::Owned(text.to_owned()))
    }

    /// A copy that borrows all its text from this one.
    #[inline]
    pub fn borrowed(&self) -> Json<'_> {
        match self {
            Json::Number(number) => Json::Number(number.clone()),
            Json::Text(text) => Json::Text(Cow::Borrowed(text)),
            _ => self.map_text(&Cow::Borrowed),
        }
    }

    fn map_text<'s, 'o>(&'s self, copy: &impl Fn(&'s str) -> Cow<'o, str>) -> Json<'o> {
        match self {
            Json::Null => Json::Null,
            Json::Bool(flag) => Json::Bool(*flag),
            Json::Date(time) => Json::Date(*time),
            Json::Number(number) => Json::Number(number.clone()),
            Json::Text(text) => Json::Text(copy(text)),
            Json::Array(items) => Json::Array(items.iter().map(|item| item.map_text(copy)).collect()),
            Json::Object(entries) => {
                Json::Object(entries.iter().map(|(key, value)| (copy(key), value.map_text(copy))).collect())
            }
        }
    }

    /// As [`Json::borrowed`], with room for `more` properties.
    #[inline]
    pub fn with_room(&self, more: usize) -> Json<'_> {
        let Json::Object(entries) = self else { return self.borrowed() };
        let mut copy = Vec::with_capacity(entries.len() + more);
        // With one push for all kinds, each value would go by way of the stack, which stalls the processor.
        for (key, value) in entries {
            match value {
                Json::Number(number) => copy.push((Cow::Borrowed(&**key), Json::Number(number.clone()))),
                Json::Text(text) => copy.push((Cow::Borrowed(&**key), Json::Text(Cow::Borrowed(text)))),
                _ => copy.push((Cow::Borrowed(&**key), value.borrowed())),
            }
        }
        Json::Object(copy)
    }

    /// For a log line or an error.
    pub fn excerpt(&self) -> String {
        let mut shown = self.borrowed();
        shown.spell_dates(&Zone::UTC);
        super::text::excerpt(&shown.to_string())
    }

    /// Roughly the bytes that an owned copy takes, by a rule that is the same on every machine.
    pub fn weight(&self) -> u64 {
        32 + self.heap_weight()
    }

    /// The part of its weight that is not in the value itself.
    pub fn heap_weight(&self) -> u64 {
        match self {
            Json::Text(text) => 16 + text.len() as u64,
            Json::Array(items) => 16 + items.iter().map(Json::weight).sum::<u64>(),
            Json::Object(entries) => {
                16 + entries.iter().map(|(key, value)| 40 + key.len() as u64 + value.weight()).sum::<u64>()
            }
            Json::Null | Json::Bool(_) | Json::Number(_) | Json::Date(_) => 0,
        }
    }

    /// The number of an object's keys, which is what looking for one costs.
    pub fn breadth(&self) -> u64 {
        if let Json::Object(entries) = self { entries.len() as u64 } else { 0 }
    }

    /// The value under one key of an object.
    #[inline]
    pub fn member(&self, key: &str) -> Option<&Json<'a>> {
        let Json::Object(entries) = self else { return None };
        entries.iter().find(|(name, _)| is_same_key(name, key)).map(|(_, value)| value)
    }

    /// The value that `keys` lead to through objects.
    pub fn nested(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Option<&Json<'a>> {
        keys.into_iter().try_fold(self, |json, key| json.member(key.as_ref()))
    }

    /// The place under `key`, added as null if it is new. Anything but an object becomes one first.
    pub fn slot(&mut self, key: impl Into<Cow<'a, str>>) -> &mut Json<'a> {
        if !matches!(self, Json::Object(_)) {
            *self = Json::object();
        }
        let Json::Object(entries) = self else { unreachable!("it was just made an object") };
        let key = key.into();
        let index = entries.iter().position(|(name, _)| is_same_key(name, &key)).unwrap_or_else(|| {
            entries.push((key, Json::Null));
            entries.len() - 1
        });
        &mut entries[index].1
    }

    #[inline]
    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: Json<'a>) {
        let key = key.into();
        match self {
            Json::Object(entries) if !entries.iter().any(|(name, _)| is_same_key(name, &key)) => {
                entries.push((key, value))
            }
            _ => *self.slot(key) = value,
        }
    }

    /// Before it is dropped, which takes a call for each value: empties an object whose values own nothing.
    pub fn discard(&mut self) {
        let owns_nothing = |(key, value): &(Cow<'_, str>, Json<'_>)| {
            matches!(key, Cow::Borrowed(_))
                && matches!(value, Json::Null | Json::Bool(_) | Json::Number(_) | Json::Text(Cow::Borrowed(_)))
        };
        if let Json::Object(entries) = self
            && entries.iter().all(owns_nothing)
        {
            std::mem::take(entries).into_iter().for_each(std::mem::forget);
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        let Json::Object(entries) = self else { return None };
        entries.iter().position(|(name, _)| name == key).map(|index| entries.remove(index).1)
    }

    /// What text, a number or a boolean reads as in a name or a topic.
    #[inline]
    pub fn scalar_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Json::Text(text) => Some(Cow::Borrowed(text)),
            Json::Number(number) => Some(Cow::Owned(number.to_string())),
            Json::Bool(flag) => Some(Cow::Borrowed(if *flag { "true" } else { "false" })),
            Json::Date(time) => Some(Zone::UTC.format(*time).into()),
            Json::Null | Json::Array(_) | Json::Object(_) => None,
        }
    }

    /// As [`Json::scalar_text`], with a whole number spelt as one, so that equal numbers give equal texts.
    #[inline]
    pub fn plain_text(&self) -> Option<Cow<'_, str>> {
        /// No id has more digits.
        const LONGEST: f64 = 1e40;
        match self {
            Json::Number(number) if number.is_f64() => match number.as_f64()? {
                whole if whole.fract() == 0.0 && whole.abs() < LONGEST => Some((whole + 0.0).to_string().into()),
                _ => self.scalar_text(),
            },
            _ => self.scalar_text(),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, self).expect("keys are text, and a Vec takes every write");
    }
}

/// Most keys are so short that a call of `memcmp` would cost more than this.
#[inline(always)]
pub fn is_same_key(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    a.len() == b.len()
        && match a.len() {
            length @ 1..4 => a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1],
            4..=8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
            _ => a == b,
        }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Json::Null => serializer.serialize_unit(),
            Json::Bool(flag) => serializer.serialize_bool(*flag),
            Json::Number(number) => number.serialize(serializer),
            Json::Text(text) => serializer.serialize_str(text),
            Json::Date(time) => serializer.collect_map([(DATE_KEY, time)]),
            Json::Array(items) => serializer.collect_seq(items),
            Json::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
