//! A JSON tree that borrows its text from the payload, so that reading a message costs one allocation per container.
//!
//! Objects keep their order and hold each key once. A parsed tree is at most [`MAX_DEPTH`] deep, which makes recursion
//! over it safe.

use std::{borrow::Cow, collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::Number;

pub const MAX_DEPTH: usize = 64;
/// For what we wrote ourselves, where a pipeline may have wrapped a message in further levels.
const MAX_OWN_DEPTH: usize = 120;

pub type Entries<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Entries<'a>),
}

impl<'a> Json<'a> {
    /// An error of category `Data` means that the text is nested too deeply.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Json::parse_within(text, MAX_DEPTH)
    }

    /// Text that [`Json::write`] gave. Anything else reads as null.
    pub fn parse_own(text: &'a str) -> Self {
        Json::parse_within(text, MAX_OWN_DEPTH).unwrap_or_default()
    }

    fn parse_within(text: &'a str, depth: usize) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let json = Level(depth).deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(json)
    }

    /// Null unless `value` is finite.
    pub fn float(value: f64) -> Self {
        Number::from_f64(value).map_or(Json::Null, Json::Number)
    }

    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Json::Text(text.into())
    }

    pub fn object() -> Self {
        Json::Object(Vec::new())
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Json::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Json::Number(number) = self { number.as_f64() } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Json::Number(number) = self { number.as_i64() } else { None }
    }

    pub fn items(&self) -> Option<&[Json<'a>]> {
        if let Json::Array(items) = self { Some(items) } else { None }
    }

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
    pub fn borrowed(&self) -> Json<'_> {
        self.map_text(&Cow::Borrowed)
    }

    fn map_text<'s, 'o>(&'s self, copy: &impl Fn(&'s str) -> Cow<'o, str>) -> Json<'o> {
        match self {
            Json::Null => Json::Null,
            Json::Bool(flag) => Json::Bool(*flag),
            Json::Number(number) => Json::Number(number.clone()),
            Json::Text(text) => Json::Text(copy(text)),
            Json::Array(items) => Json::Array(items.iter().map(|item| item.map_text(copy)).collect()),
            Json::Object(entries) => {
                Json::Object(entries.iter().map(|(key, value)| (copy(key), value.map_text(copy))).collect())
            }
        }
    }

    /// For a log line or an error.
    pub fn excerpt(&self) -> String {
        super::text::excerpt(&self.to_string())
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
            Json::Null | Json::Bool(_) | Json::Number(_) => 0,
        }
    }

    /// The number of an object's keys, which is what looking for one costs.
    pub fn breadth(&self) -> u64 {
        if let Json::Object(entries) = self { entries.len() as u64 } else { 0 }
    }

    /// The value under one key of an object.
    pub fn member(&self, key: &str) -> Option<&Json<'a>> {
        let Json::Object(entries) = self else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The place under `key`, added as null if it is new. Anything but an object becomes one first.
    pub fn slot(&mut self, key: impl Into<Cow<'a, str>>) -> &mut Json<'a> {
        if !matches!(self, Json::Object(_)) {
            *self = Json::object();
        }
        let Json::Object(entries) = self else { unreachable!("it was just made an object") };
        let key = key.into();
        let index = entries.iter().position(|(name, _)| *name == key).unwrap_or_else(|| {
            entries.push((key, Json::Null));
            entries.len() - 1
        });
        &mut entries[index].1
    }

    pub fn set(&mut self, key: impl Into<Cow<'a, str>>, value: Json<'a>) {
        *self.slot(key) = value;
    }

    pub fn remove(&mut self, key: &str) -> Option<Json<'a>> {
        let Json::Object(entries) = self else { return None };
        entries.iter().position(|(name, _)| name == key).map(|index| entries.remove(index).1)
    }

    /// What text, a number or a boolean reads as in a name or a topic.
    pub fn scalar_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Json::Text(text) => Some(Cow::Borrowed(text)),
            Json::Number(number) => Some(Cow::Owned(number.to_string())),
            Json::Bool(flag) => Some(Cow::Borrowed(if *flag { "true" } else { "false" })),
            Json::Null | Json::Array(_) | Json::Object(_) => None,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(out, self).expect("keys are text, and a Vec takes every write");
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
            Json::Array(items) => serializer.collect_seq(items),
            Json::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

/// Borrows nothing, so that it can come from a config or from stored state.
impl<'de> Deserialize<'de> for Json<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Level(4 * MAX_OWN_DEPTH).deserialize(deserializer).map(|json| json.owned())
    }
}

/// Reads one value, with this many levels of nesting left.
#[derive(Clone, Copy)]
struct Level(usize);

impl Level {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        self.0.checked_sub(1).map(Level).ok_or_else(|| E::custom("nested too deeply"))
    }
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json<'de>, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'de>, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Json<'de>, E> {
        Number::from_f64(number).map(Json::Number).ok_or_else(|| E::custom("JSON has no NaN or Infinity"))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::text(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'de>, E> {
        Ok(Json::text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            if items.is_empty() {
                // Growing from nothing gives four places, which would quadruple the cost of `[[[[…]]]]`.
                items.reserve_exact(1);
            }
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let inner = self.deeper()?;
        let mut entries = Vec::with_capacity(if self.0 == MAX_DEPTH { 8 } else { 0 });
        while let Some((key, value)) = access.next_entry_seed(inner, inner)? {
            let Json::Text(key) = key else { return Err(de::Error::custom("a key is not text")) };
            if entries.capacity() == 0 {
                entries.reserve_exact(1);
            }
            entries.push((key, value));
        }
        Ok(Json::Object(last_of_each_key(entries)))
    }
}

/// A repeated key takes its last value, as in most JSON readers.
fn last_of_each_key(entries: Entries<'_>) -> Entries<'_> {
    const CHEAPER_THAN_HASHING: usize = 24;
    let repeats = |index: usize| entries[..index].iter().any(|(key, _)| *key == entries[index].0);
    if entries.len() <= CHEAPER_THAN_HASHING && !(1..entries.len()).any(repeats) {
        return entries;
    }
    let mut places = HashMap::with_capacity(entries.len());
    let mut unique: Entries<'_> = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let place = *places.entry(key.clone()).or_insert(unique.len());
        match unique.get_mut(place) {
            Some(entry) => entry.1 = value,
            None => unique.push((key, value)),
        }
    }
    unique
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_integers_and_doubles_survive_a_round_trip() {
        let text = r#"{"z":18446744073709551615,"a":[-9007199254740993,0.30000000000000004,null,true],"é\n":"\""}"#;
        assert_eq!(Json::parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn a_repeated_key_takes_its_last_value() {
        assert_eq!(Json::parse(r#"{"a":1,"b":2,"a":3}"#).unwrap().to_string(), r#"{"a":3,"b":2}"#);
    }

    #[test]
    fn sixty_four_levels_are_the_most() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(64)).is_ok());
        assert!(Json::parse(&nested(65)).unwrap_err().is_data());
        assert!(Json::parse(&nested(500_000)).unwrap_err().is_data());
    }
}
