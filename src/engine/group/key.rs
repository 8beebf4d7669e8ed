//! A group's identity as one string of bytes: its name, then each source value if there are several, then its field.
//! The separators never occur in UTF-8. Stored state holds these bytes.

use std::cmp::Ordering;

use crate::model::{json::Json, order::identity, template::DEFAULT_NAME};

const BEFORE_FIELD: u8 = 0xfe;
const BEFORE_SOURCE: u8 = 0xff;
const LONGEST_IN_PLACE: usize = 22;

/// The name of a pipeline's group: the values of its key, joined by `/`.
pub fn name_of(id: &Json<'_>) -> String {
    let parts: Vec<String> = match id {
        Json::Object(entries) => entries.iter().map(|(_, value)| name_of(value)).collect(),
        Json::Array(items) => items.iter().map(name_of).collect(),
        // Equal numbers are one group, however they are written.
        Json::Number(_) => return identity(id),
        scalar => scalar.scalar_text().map(String::from).into_iter().collect(),
    };
    Some(parts.join("/")).filter(|name| !name.is_empty()).unwrap_or_else(|| DEFAULT_NAME.into())
}

/// Space in which a key is put together, so that finding a known group allocates nothing.
#[derive(Default)]
pub struct KeyBuffer {
    bytes: Vec<u8>,
    without_field: usize,
}

impl KeyBuffer {
    pub fn set_name(&mut self, name: &str) {
        self.bytes.clear();
        self.bytes.extend_from_slice(name.as_bytes());
        self.without_field = self.bytes.len();
    }

    /// The values follow the name, because different tuples can spell the same name.
    pub fn set_tuple(&mut self, values: &[impl AsRef<str>]) {
        self.bytes.clear();
        for separator in [b'/', BEFORE_SOURCE] {
            for (index, value) in values.iter().enumerate() {
                self.bytes.extend((index > 0 || separator == BEFORE_SOURCE).then_some(separator));
                self.bytes.extend_from_slice(value.as_ref().as_bytes());
            }
        }
        self.without_field = self.bytes.len();
    }

    pub fn set_group_id(&mut self, id: &Json<'_>) {
        self.set_name(&name_of(id));
        self.bytes.push(BEFORE_SOURCE);
        self.bytes.extend_from_slice(identity(id).as_bytes());
    }

    /// Sets it apart as the group of messages with no lines, which gives `nest` a header and no item.
    pub fn mark_as_lineless(&mut self) {
        self.bytes.push(BEFORE_SOURCE);
        self.without_field = self.bytes.len();
    }

    pub fn set_field(&mut self, field: &str) {
        self.bytes.truncate(self.without_field);
        self.bytes.push(BEFORE_FIELD);
        self.bytes.extend_from_slice(field.as_bytes());
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// A short one is held in place, which saves an allocation for each group and a cache miss for each sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Short(u8, [u8; LONGEST_IN_PLACE]),
    Long(Box<[u8]>),
}

impl Key {
    pub fn new(bytes: &[u8]) -> Self {
        let mut short = [0; LONGEST_IN_PLACE];
        let Some(used) = short.get_mut(..bytes.len()) else { return Key::Long(bytes.into()) };
        used.copy_from_slice(bytes);
        Key::Short(bytes.len() as u8, short)
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Key::Short(length, bytes) => &bytes[..usize::from(*length)],
            Key::Long(bytes) => bytes,
        }
    }

    pub fn name(&self) -> &str {
        self.as_bytes().utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub fn field(&self) -> Option<&str> {
        str::from_utf8(&self.as_bytes()[self.as_bytes().iter().rposition(|&byte| byte == BEFORE_FIELD)? + 1..]).ok()
    }

    pub fn is_lineless(&self) -> bool {
        self.as_bytes()
            .split(|&byte| byte == BEFORE_FIELD)
            .next()
            .is_some_and(|sources| sources.ends_with(&[BEFORE_SOURCE]))
    }

    /// Whether `sources` is all that comes before its field.
    pub fn has_sources(&self, sources: &[u8]) -> bool {
        self.as_bytes().strip_prefix(sources).is_some_and(|rest| rest.first() == Some(&BEFORE_FIELD))
    }

    /// The same sources with another field.
    pub fn with_field(&self, field: Option<&str>) -> Key {
        let sources = self.as_bytes().split(|&byte| byte == BEFORE_FIELD).next().unwrap_or_default();
        let field = field.into_iter().flat_map(|field| [BEFORE_FIELD].into_iter().chain(field.bytes()));
        Key::new(&sources.iter().copied().chain(field).collect::<Vec<u8>>())
    }

    /// The order in which results that close together are published: by name, source values, then field.
    pub fn order(&self, other: &Key) -> Ordering {
        // Wraps the separators round to below every byte of text.
        let rank = |byte: &u8| byte.wrapping_add(2);
        self.as_bytes().iter().map(rank).cmp(other.as_bytes().iter().map(rank))
    }
}
