//! From text, or from stored state, to a tree.

use std::{borrow::Cow, collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::Number;

use super::{DATE_KEY, Entries, Json, is_same_key};

pub const MAX_DEPTH: usize = 64;
/// For what we wrote ourselves, where a pipeline may have wrapped a message in further levels.
const MAX_OWN_DEPTH: usize = 120;
/// Of a message.
const USUAL_KEYS: usize = 8;

impl<'a> Json<'a> {
    /// An object. Of a key that repeats, the last value counts.
    pub fn with_entries(entries: Entries<'a>) -> Self {
        Json::Object(last_of_each_key(entries))
    }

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
        let json = Level { left: depth, usual_keys: USUAL_KEYS }.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(json)
    }
}

/// Borrows nothing, so that it can come from a config or from stored state.
impl<'de> Deserialize<'de> for Json<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Level { left: 4 * MAX_OWN_DEPTH, usual_keys: 0 }.deserialize(deserializer).map(|json| json.owned())
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads one value.
#[derive(Clone, Copy)]
struct Level {
    /// Levels of nesting.
    left: usize,
    /// An object here starts with room for these.
    usual_keys: usize,
}

impl Level {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        self.left.checked_sub(1).map(|left| Level { left, usual_keys: 0 }).ok_or_else(|| E::custom("nested too deeply"))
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
        Ok(Json::whole(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json<'de>, E> {
        Ok(Json::whole(number))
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
        let mut entries = Vec::with_capacity(self.usual_keys);
        while let Some(Key(key)) = access.next_key()? {
            let value = access.next_value_seed(inner)?;
            if entries.capacity() == 0 {
                entries.reserve_exact(1);
            }
            entries.push((key, value));
        }
        if let [(key, time)] = &entries[..]
            && key == DATE_KEY
            && let Some(date) = time.as_i64().and_then(Json::date)
        {
            return Ok(date);
        }
        Ok(Json::with_entries(entries))
    }
}

/// A repeated key takes its last value, as in most JSON readers.
fn last_of_each_key(entries: Entries<'_>) -> Entries<'_> {
    const CHEAPER_THAN_HASHING: usize = 24;
    let repeats = |index: usize| entries[..index].iter().any(|(key, _)| is_same_key(key, &entries[index].0));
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
