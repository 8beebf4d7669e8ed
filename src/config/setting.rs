//! Typed access to the file's tables and values, each of which remembers where it stands.

use std::ops::RangeInclusive;

use bytesize::ByteSize;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::error::Fault;
use crate::model::{
    json::Json,
    path::Path,
    text::{Quoted, excerpt, quoted_list},
    time::{DAY, Millis, spell},
};

const MAX_PATH_CHARS: usize = 64;
pub const LONGEST_DURATION: Millis = 36_500 * DAY;

/// A table whose keys are all known. One that the file leaves out is empty.
pub struct Table<'a> {
    source: &'a str,
    offset: usize,
    entries: Option<&'a DeTable<'a>>,
}

impl<'a> Table<'a> {
    pub fn root(source: &'a str, entries: &'a DeTable<'a>) -> Result<Self, Fault> {
        Table { source, offset: 0, entries: Some(entries) }.holding_only(super::KEYS)
    }

    pub fn get(&self, key: &str) -> Option<Setting<'a>> {
        let (key, value) = self.entries?.get_key_value(key)?;
        Some(Setting { source: self.source, key: key.get_ref(), value })
    }

    /// The setting as `parse` reads it, if it is there.
    pub fn read<T>(&self, key: &str, parse: impl FnOnce(Setting<'a>) -> Result<T, Fault>) -> Result<Option<T>, Fault> {
        self.get(key).map(parse).transpose()
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool, Fault> {
        Ok(self.read(key, Setting::flag)?.unwrap_or(default))
    }

    /// The table under `key`, which may hold `keys`.
    pub fn table(&self, key: &str, keys: &[&str]) -> Result<Table<'a>, Fault> {
        Ok(self.read(key, |setting| setting.table(keys))?.unwrap_or(self.empty()))
    }

    /// The tables under `key`. None at all means one with the defaults.
    pub fn tables(&self, key: &str, keys: &[&str]) -> Result<Vec<Table<'a>>, Fault> {
        let tables = self.read(key, |setting| setting.list(|item| item.table(keys)))?;
        Ok(tables.filter(|tables| !tables.is_empty()).unwrap_or_else(|| vec![self.empty()]))
    }

    /// A fault at `key`, or at the table's head if `key` has its default.
    pub fn fault(&self, key: &str, problem: &str, fix: &str) -> Fault {
        match self.get(key) {
            Some(setting) => setting.fault(problem, fix),
            None => Fault { offset: self.offset, problem: format!("{key} (not set): {problem}"), fix: fix.into() },
        }
    }

    /// Refuses each of `keys`, because it cannot take effect `when` something else is so.
    pub fn refuse(&self, keys: &[&str], when: &str) -> Result<(), Fault> {
        match keys.iter().find_map(|key| self.get(key)) {
            Some(setting) => {
                Err(setting.fault(&format!("it cannot take effect {when}"), &format!("remove {}", setting.key)))
            }
            None => Ok(()),
        }
    }

    fn empty(&self) -> Self {
        Table { source: self.source, offset: self.offset, entries: None }
    }

    fn holding_only(self, keys: &[&str]) -> Result<Self, Fault> {
        let mut present = self.entries.into_iter().flat_map(DeTable::keys);
        let Some(unknown) = present.find(|key| !keys.contains(&key.get_ref().as_ref())) else { return Ok(self) };
        let key: &str = unknown.get_ref();
        let home = super::sections().into_iter().find(|(_, keys)| keys.contains(&key));
        let fix = match (home, closest(key, keys.iter().copied())) {
            (Some((section, _)), _) => format!("move it below {section}"),
            (None, Some(likely)) => format!("did you mean {likely}?"),
            (None, None) => format!("remove it; the keys here are {}", keys.join(", ")),
        };
        Err(Fault { offset: unknown.span().start, problem: format!("unknown key {}", Quoted(key)), fix })
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let word: String = word.chars().take(MAX_PATH_CHARS).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_part = word.len() > 3 && candidate.contains(&word);
        strsim::jaro_winkler(&word, &candidate).max(if is_part { 0.85 } else { 0.0 })
    };
    let scored = candidates.map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score > 0.8).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// A value, or an item of a list, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    source: &'a str,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Setting<'a> {
    pub fn fault(self, problem: &str, fix: &str) -> Fault {
        let written = self.source.get(self.value.span()).unwrap_or_default();
        let is_secret = self.key == "password"
            || self.key == "url" && written.contains(['@', '?'])
            || written.contains("-----BEGIN");
        let is_table = self.key == "pipeline"
            || self.value.get_ref().is_table()
            || written.contains(['=', '\n']) && !self.is_text();
        let problem = if is_secret || is_table || written.starts_with("[[") {
            format!("{}: {problem}", excerpt(self.key))
        } else {
            format!("{} = {}: {problem}", excerpt(self.key), excerpt(written))
        };
        Fault { offset: self.value.span().start, problem, fix: fix.into() }
    }

    pub fn is_text(self) -> bool {
        self.value.get_ref().is_str()
    }

    pub fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn as_flag(self) -> Option<bool> {
        self.value.get_ref().as_bool()
    }

    pub fn as_integer(self) -> Option<i64> {
        let integer = self.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    /// A finite number, whole or not.
    pub fn as_number(self) -> Option<f64> {
        let fraction = || self.value.get_ref().as_float()?.as_str().parse().ok();
        self.as_integer().map(|whole| whole as f64).or_else(fraction).filter(|number| number.is_finite())
    }

    pub fn json(self) -> Result<Json<'static>, Fault> {
        let entry = |entry: Self| Ok((entry.key.to_owned().into(), entry.json()?));
        Ok(match self.value.get_ref() {
            DeValue::String(text) => Json::text(text.to_string()),
            DeValue::Boolean(flag) => Json::Bool(*flag),
            DeValue::Array(_) => Json::Array(self.list(Self::json)?),
            DeValue::Table(_) => Json::Object(self.entries("")?.into_iter().map(entry).collect::<Result<_, Fault>>()?),
            DeValue::Datetime(_) => {
                return Err(self.fault("JSON has no dates", "put it in quotes, as the messages spell it"));
            }
            DeValue::Integer(_) | DeValue::Float(_) => {
                let number =
                    self.as_integer().map(|whole| Json::Number(whole.into())).or(self.as_number().map(Json::float));
                number.ok_or_else(|| self.fault("it is not a finite number", "give a smaller one"))?
            }
        })
    }

    pub fn text(self) -> Result<&'a str, Fault> {
        self.value.get_ref().as_str().ok_or_else(|| self.fault("it must be text", "give one value, in quotes"))
    }

    /// Text of which `parse` makes sense.
    pub fn parsed<T>(self, fix: &str, parse: impl FnOnce(&'a str) -> Result<T, &'static str>) -> Result<T, Fault> {
        parse(self.text()?).map_err(|problem| self.fault(problem, fix))
    }

    pub fn flag(self) -> Result<bool, Fault> {
        self.as_flag().ok_or_else(|| self.fault("it must be true or false", "write true or false, without quotes"))
    }

    pub fn whole(self, range: RangeInclusive<u64>) -> Result<u64, Fault> {
        let number = self.as_integer().and_then(|number| u64::try_from(number).ok());
        let fix = format!("write a whole number from {} to {}, without quotes", range.start(), range.end());
        let problem = if self.as_integer().is_some() { "it is out of range" } else { "it is not a whole number" };
        number.filter(|number| range.contains(number)).ok_or_else(|| self.fault(problem, &fix))
    }

    pub fn duration(self, range: RangeInclusive<Millis>) -> Result<Millis, Fault> {
        const FIX: &str = "write a duration in quotes, such as \"30s\", \"1h 30m\" or \"90d\"";
        let text = self.text().map_err(|_| self.fault("a duration is text with a unit", FIX))?;
        // To humantime "M" is months, which a user who wrote "5M" hardly meant.
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(self.fault("\"M\" could be minutes or months", "write \"m\" for minutes, or give days"));
        }
        let duration = humantime::parse_duration(&text.to_lowercase());
        let duration = duration.map_err(|_| self.fault("it is not a duration", FIX))?;
        if duration.subsec_nanos() % 1_000_000 != 0 {
            return Err(self.fault("it is finer than a millisecond", FIX));
        }
        let millis = Millis::try_from(duration.as_millis()).unwrap_or(Millis::MAX);
        if !range.contains(&millis) {
            let fix = format!("choose a duration from \"{}\" to \"{}\"", spell(*range.start()), spell(*range.end()));
            return Err(self.fault("it is out of range", &fix));
        }
        Ok(millis)
    }

    /// `None` for `"off"`.
    pub fn duration_or_off(self, range: RangeInclusive<Millis>) -> Result<Option<Millis>, Fault> {
        if self.text().is_ok_and(|text| text.eq_ignore_ascii_case("off")) {
            return Ok(None);
        }
        self.duration(range).map(Some).map_err(|fault| Fault { fix: fault.fix + ", or \"off\"", ..fault })
    }

    /// In bytes.
    pub fn size(self, range: RangeInclusive<u64>) -> Result<u64, Fault> {
        let (least, most) = (ByteSize(*range.start()), ByteSize(*range.end()));
        let fix = format!("write a size from {least} to {most} in quotes, such as \"16 MiB\"");
        let size = match self.as_integer() {
            Some(bytes) => u64::try_from(bytes).ok(),
            None => self.text().ok().and_then(|text| text.trim().parse().ok()).map(|ByteSize(bytes)| bytes),
        };
        let size = size.ok_or_else(|| self.fault("it is not a size", &fix))?;
        if range.contains(&size) { Ok(size) } else { Err(self.fault("it is out of range", &fix)) }
    }

    /// One of a fixed set of words, in any letter case. A number counts as the word that spells it.
    pub fn choice<T: Copy>(self, words: &[(&str, T)]) -> Result<T, Fault> {
        let written = self.text().unwrap_or_else(|_| self.source.get(self.value.span()).unwrap_or_default());
        let chosen = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(written)).map(|(_, value)| *value);
        chosen.ok_or_else(|| {
            let all = || words.iter().map(|(word, _)| *word);
            let likely = closest(written, all()).map(|word| format!("did you mean \"{word}\"? ")).unwrap_or_default();
            self.fault("it is not one of the choices", &format!("{likely}choose from {}", quoted_list(all())))
        })
    }

    /// `None` for empty text.
    pub fn optional_path(self) -> Result<Option<Path>, Fault> {
        match self.text()? {
            "" => Ok(None),
            text if text.chars().count() <= MAX_PATH_CHARS => Ok(Some(Path::new(text))),
            _ => Err(self.fault("it is too long", "give a path of at most 64 characters")),
        }
    }

    pub fn path(self) -> Result<Path, Fault> {
        self.optional_path()?
            .ok_or_else(|| self.fault("it is empty", "name a property, such as \"value\" or \"data.celsius\""))
    }

    /// Each item as `parse` reads it. One item may stand alone.
    pub fn list<T>(self, mut parse: impl FnMut(Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| parse(Setting { value, ..self })).collect(),
            None => Ok(vec![parse(self)?]),
        }
    }

    pub fn filled_list<T>(self, parse: impl FnMut(Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let items = self.list(parse)?;
        if items.is_empty() { Err(self.fault("the list is empty", "give at least one item")) } else { Ok(items) }
    }

    /// At least one item, and none twice.
    pub fn distinct_list<T: PartialEq>(self, parse: impl FnMut(Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let items = self.filled_list(parse)?;
        let has_twins = (1..items.len()).any(|index| items[..index].contains(&items[index]));
        if has_twins { Err(self.fault("an item stands twice", "remove one")) } else { Ok(items) }
    }

    /// The entries of a table whose keys are the user's own, in the file's order.
    pub fn entries(self, fix: &str) -> Result<Vec<Self>, Fault> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.fault("it must be a table", fix))?;
        Ok(table.iter().map(|(key, value)| Setting { key: key.get_ref(), value, ..self }).collect())
    }

    pub fn table(self, keys: &[&str]) -> Result<Table<'a>, Fault> {
        let fix = || format!("write its settings below a line [{}]", self.key);
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.fault("it must be one table", &fix()))?;
        Table { source: self.source, offset: self.value.span().start, entries: Some(entries) }.holding_only(keys)
    }
}
