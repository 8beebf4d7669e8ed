//! Typed access to a value of the file, which remembers where it stands.

use std::ops::RangeInclusive;

use bytesize::ByteSize;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::error::{Fault, Source};
use crate::model::spelling::{closest, did_you_mean};
use crate::model::{
    json::Json,
    path::{MAX_PATH_CHARS, Path},
    text::{excerpt, quoted_list},
    time::{DAY, Millis, spell},
};

pub const LONGEST_DURATION: Millis = 36_500 * DAY;

/// A value, or an item of a list, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    source: Source<'a>,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Setting<'a> {
    pub fn new(source: Source<'a>, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Setting { source, key, value }
    }

    pub fn fault(self, problem: &str, fix: &str) -> Fault {
        let written = self.source.text.get(self.value.span()).unwrap_or_default();
        let is_secret = ["password", "headers"].contains(&self.key)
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
        self.source.fault(self.offset(), problem, fix)
    }

    /// A fault that points at a byte of the text, as far as no escape before it hides where that is.
    pub fn fault_within(self, at: usize, problem: &str, fix: &str) -> Fault {
        let written = self.source.text.get(self.value.span()).unwrap_or_default();
        let quotes = if written.starts_with("\"\"\"") || written.starts_with("'''") { 3 } else { 1 };
        let inside = written.get(quotes..).unwrap_or_default().trim_start_matches(['\r', '\n']);
        let is_verbatim = self.text().is_ok_and(|text| text.get(..at).is_some_and(|before| inside.starts_with(before)));
        let offset = self.offset() + if is_verbatim { written.len() - inside.len() + at } else { 0 };
        self.source.fault(offset, format!("{}: {problem}", excerpt(self.key)), fix)
    }

    /// Where its value begins in the file.
    pub fn offset(self) -> usize {
        self.value.span().start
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
                let number = self.as_integer().map(Json::whole).or(self.as_number().map(Json::float));
                number.ok_or_else(|| self.fault("it is not a finite number", "give a smaller one"))?
            }
        })
    }

    pub fn text(self) -> Result<&'a str, Fault> {
        self.value.get_ref().as_str().ok_or_else(|| self.fault("it must be text", "give one value, in quotes"))
    }

    /// Text, or what was written for one of TOML's own times.
    pub fn clock_time(self) -> Option<&'a str> {
        let value = self.value.get_ref();
        value.as_str().or_else(|| value.as_datetime().and_then(|_| self.source.text.get(self.value.span())))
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
        let written = self.text().unwrap_or_else(|_| self.source.text.get(self.value.span()).unwrap_or_default());
        let chosen = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(written)).map(|(_, value)| *value);
        chosen.ok_or_else(|| {
            let all = || words.iter().map(|(word, _)| *word);
            let likely = did_you_mean(closest(written, all()).map(|word| format!("\"{word}\"")));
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

    /// The file's text, where the table begins in it, and the table.
    pub fn as_table(self) -> Option<(Source<'a>, usize, &'a DeTable<'a>)> {
        Some((self.source, self.value.span().start, self.value.get_ref().as_table()?))
    }
}
