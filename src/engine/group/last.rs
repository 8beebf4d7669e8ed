//! What a result says about its window's last message. It stays text until the window closes, which makes it small to
//! hold and quick to replace.

use std::{borrow::Cow, io};

use super::packing::{self, Buffer, Model};
use crate::{
    engine::budget::Budget,
    model::{json::Json, path, time::Timestamp},
    plan::Keep,
    snapshot::{self, Stored},
};

const MAX_KEPT_BYTES: usize = 16 * 1024;
/// Stands in for properties that were too large to keep.
const LEFT_OUT: &[u8] = b"!";
/// Goes before packed properties.
const PACKED: u8 = b'=';

/// Ends the source values, where they come before the kept properties. It never occurs in UTF-8.
const AFTER_SOURCES: u8 = 0xff;

/// Goes before each number that follows the kept text: the length of its key, the key, and a little-endian double.
/// Spelling them for each message would double its cost. It never occurs in UTF-8 either.
const BEFORE_NUMBER: u8 = 0xfe;
const LONGEST_NUMBER: usize = 2 + 0xff + 8;

type Entry<'a> = (Cow<'a, str>, Json<'a>);

/// Whether these properties can follow a message's text. A number is then spelt as a formula's is.
pub fn can_append(gained: &[Entry<'_>]) -> bool {
    gained.iter().all(|(key, value)| key.len() <= 0xff && value.is_simplest())
}

/// Writes into `about` the values of a composite source, as an array, and the properties to keep. `text` parses to
/// `message`, without so many properties at its end.
pub fn describe(
    sources: Option<Json<'_>>,
    keep: &Keep,
    message: &Json<'_>,
    text: Option<(&str, usize)>,
    about: &mut Vec<u8>,
) {
    about.clear();
    if let Some(sources) = sources {
        sources.write(about);
        about.push(AFTER_SOURCES);
    }
    let start = about.len();
    match (keep, text) {
        (Keep::Nothing, _) => {}
        (Keep::Everything, Some((text, gained))) if text.len() + LONGEST_NUMBER * gained <= MAX_KEPT_BYTES => {
            about.extend_from_slice(text.as_bytes());
            let entries = message.entries().unwrap_or_default();
            for (key, value) in &entries[entries.len() - gained..] {
                about.extend([BEFORE_NUMBER, key.len() as u8]);
                about.extend_from_slice(key.as_bytes());
                about.extend(value.as_f64().unwrap_or_default().to_le_bytes());
            }
        }
        (Keep::Everything, _) => message.write(about),
        (Keep::Only(paths), _) => path::pick(message, paths).write(about),
    }
    if about.len() - start > MAX_KEPT_BYTES {
        about.splice(start.., LEFT_OUT.iter().copied());
    }
}

/// The source values with their separator, and the kept properties.
fn split(about: &[u8]) -> (&[u8], &[u8]) {
    let has_sources = about.starts_with(b"[");
    about.split_at(
        about.iter().take_while(|_| has_sources).position(|&byte| byte == AFTER_SOURCES).map_or(0, |at| at + 1),
    )
}

fn parse(bytes: &[u8]) -> Option<Json<'_>> {
    str::from_utf8(bytes).ok().map(Json::parse_own)
}

fn read_kept(about: &[u8]) -> Json<'_> {
    let kept = split(about).1;
    let (text, mut numbers) = kept.split_at(kept.iter().position(|&byte| byte == BEFORE_NUMBER).unwrap_or(kept.len()));
    let mut kept = Some(text).filter(|text| text.starts_with(b"{")).and_then(parse).unwrap_or_else(Json::object);
    while let [_, length, rest @ ..] = numbers
        && let Some((key, rest)) = rest.split_at_checked(usize::from(*length))
        && let Some((number, rest)) = rest.split_first_chunk()
    {
        kept.set(String::from_utf8_lossy(key), Json::simplest(f64::from_le_bytes(*number)));
        numbers = rest;
    }
    kept
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Last {
    /// The latest time of any sample.
    pub time: Timestamp,
    about: Box<[u8]>,
    /// If the properties are packed.
    model: Option<Model>,
}

impl Last {
    pub fn starting_at(time: Timestamp) -> Self {
        Last { time, ..Last::default() }
    }

    /// Properties that `budget` has no room for are left out, so that the sample still counts.
    pub fn replace(&mut self, time: Timestamp, about: &[u8], budget: &mut Budget) {
        self.time = self.time.max(time);
        if about.len() == self.about.len() && self.model.is_none() {
            self.about.copy_from_slice(about);
            return;
        }
        let fits = about.len() as u64 <= budget.room() + self.weight();
        self.clear(budget);
        let (sources, kept) = split(about);
        self.about = if fits || kept.is_empty() { about.into() } else { [sources, LEFT_OUT].concat().into() };
        budget.charge(self.weight());
    }

    /// Makes it smaller, if it is like `model`. The first becomes the model. Its weight stays the same.
    pub fn pack(&mut self, model: &mut Option<Model>) {
        let (sources, kept) = split(&self.about);
        if kept.starts_with(b"{") {
            let model = model.get_or_insert_with(|| Model::new(kept.into()));
            let mut packed = Buffer::from_slice(sources);
            packed.push(PACKED);
            packing::pack(kept, model, &mut packed);
            if packed.len() < self.about.len() {
                (self.about, self.model) = (packed[..].into(), Some(model.clone()));
            }
        }
    }

    fn unpacked(&self) -> Buffer {
        let ((sources, kept), Some(model)) = (split(&self.about), &self.model) else { return self.about[..].into() };
        let mut about = Buffer::from_slice(sources);
        packing::unpack(&kept[1..], model).for_each(|part| about.extend_from_slice(part));
        about
    }

    /// Lets go of the properties that `keep` does not want. The budget is not told.
    pub fn keep_only(&mut self, keep: &Keep) {
        let (sources, kept) = split(&self.about);
        if *keep == Keep::Nothing || (kept.starts_with(b"{") || self.model.is_some()) && *keep != Keep::Everything {
            let mut about = Vec::new();
            describe(None, keep, &self.kept(), None, &mut about);
            (self.about, self.model) = ([sources, &about].concat().into(), None);
        }
    }

    pub fn has_kept(&self) -> bool {
        !split(&self.about).1.is_empty()
    }

    /// The same group's, where the properties to keep are not known.
    pub fn without_kept(&self) -> Self {
        Last { time: self.time, about: [split(&self.about).0, LEFT_OUT].concat().into(), model: None }
    }

    /// Gives the memory back.
    pub fn clear(&mut self, budget: &mut Budget) {
        budget.release(self.weight());
        (self.about, self.model) = (Box::default(), None);
    }

    pub fn weight(&self) -> u64 {
        let Some(model) = &self.model else { return self.about.len() as u64 };
        let (sources, kept) = split(&self.about);
        (sources.len() + packing::unpack(&kept[1..], model).map(<[u8]>::len).sum::<usize>()) as u64
    }

    pub fn is_truncated(&self) -> bool {
        split(&self.about).1 == LEFT_OUT
    }

    /// The kept properties, as an object.
    pub fn kept(&self) -> Json<'_> {
        if self.model.is_some() { read_kept(&self.unpacked()).owned() } else { read_kept(&self.about) }
    }

    pub fn group_id(&self) -> Json<'_> {
        self.sources().pop().unwrap_or_default()
    }

    /// The values of a composite source, with null for a missing one.
    pub fn sources(&self) -> Vec<Json<'_>> {
        let values = split(&self.about).0.split_last().and_then(|(_, text)| parse(text));
        if let Some(Json::Array(values)) = values { values } else { Vec::new() }
    }
}

impl Stored for Last {
    type Form = snapshot::Last;

    fn store(&self) -> Self::Form {
        snapshot::Last { time: self.time, about: self.unpacked().to_vec().into() }
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        Ok(Last { time: form.time, about: form.about.into_vec().into(), model: None })
    }
}
