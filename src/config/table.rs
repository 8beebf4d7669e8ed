//! A table of the file, which refuses unknown keys and says where they may belong.

use toml::de::DeTable;

use super::{
    error::{Fault, Source},
    keys::SECTIONS,
    setting::Setting,
};
use crate::model::spelling::closest;
use crate::model::text::Quoted;

/// A table whose keys are all known. One that the file leaves out is empty.
pub struct Table<'a> {
    source: Source<'a>,
    offset: usize,
    entries: Option<&'a DeTable<'a>>,
    /// It has run already, so nothing in it is refused.
    is_stored: bool,
}

impl<'a> Table<'a> {
    /// `offset` is where it begins in `source`.
    pub fn new(source: Source<'a>, offset: usize, entries: &'a DeTable<'a>, keys: &[&str]) -> Result<Self, Fault> {
        Table { source, offset, entries: Some(entries), is_stored: false }.holding_only(keys)
    }

    /// The table that `setting` holds.
    pub fn of(setting: Setting<'a>, keys: &[&str]) -> Result<Self, Fault> {
        let fix = || format!("write its settings below a line [{}]", setting.key);
        let (source, offset, entries) =
            setting.as_table().ok_or_else(|| setting.fault("it must be one table", &fix()))?;
        Table::new(source, offset, entries, keys)
    }

    pub fn stored(self) -> Self {
        Table { is_stored: true, ..self }
    }

    pub fn get(&self, key: &str) -> Option<Setting<'a>> {
        let (key, value) = self.entries?.get_key_value(key)?;
        Some(Setting::new(self.source, key.get_ref(), value))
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
        Ok(self.read(key, |setting| Table::of(setting, keys))?.unwrap_or(self.empty()))
    }

    pub fn tables(&self, key: &str, keys: &[&str]) -> Result<Vec<Table<'a>>, Fault> {
        Ok(self.read(key, |setting| setting.list(|item| Table::of(item, keys)))?.unwrap_or_default())
    }

    /// Where it begins in its file.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// A fault at `key`, or at the table's head if `key` has its default.
    pub fn fault(&self, key: &str, problem: &str, fix: &str) -> Fault {
        match self.get(key) {
            Some(setting) => setting.fault(problem, fix),
            None => self.source.fault(self.offset, format!("{key} (not set): {problem}"), fix),
        }
    }

    /// Refuses each of `keys`, because it cannot take effect `when` something else is so.
    pub fn refuse(&self, keys: &[&str], when: &str) -> Result<(), Fault> {
        match keys.iter().find_map(|key| self.get(key)).filter(|_| !self.is_stored) {
            Some(setting) => {
                Err(setting.fault(&format!("it cannot take effect {when}"), &format!("remove {}", setting.key)))
            }
            None => Ok(()),
        }
    }

    pub fn empty(&self) -> Self {
        Table { entries: None, ..*self }
    }

    fn holding_only(self, keys: &[&str]) -> Result<Self, Fault> {
        let mut present = self.entries.into_iter().flat_map(DeTable::keys);
        let Some(unknown) = present.find(|key| !keys.contains(&key.get_ref().as_ref())) else { return Ok(self) };
        let key: &str = unknown.get_ref();
        let home = SECTIONS.into_iter().find(|(_, keys)| keys.contains(&key));
        let fix = match (home, closest(key, keys.iter().copied())) {
            _ if key == "include" => "move it to the top of the main file, above the first table".into(),
            (Some((section, _)), _) => format!("move it below {section}"),
            (None, Some(likely)) => format!("did you mean {likely}?"),
            (None, None) => format!("remove it; the keys here are {}", keys.join(", ")),
        };
        Err(self.source.fault(unknown.span().start, format!("unknown key {}", Quoted(key)), &fix))
    }
}
