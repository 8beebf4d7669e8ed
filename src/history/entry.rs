//! One stored result, and which earlier ones it replaces.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;

use super::database::Result;
use crate::model::{json::Json, time::Timestamp};

/// A hash of its aggregate and its tags.
pub type SeriesId = i64;

/// It is stored as its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain = 0,
    /// It replaces those of its time.
    Revision = 1,
    Open = 2,
    /// It replaces those that are open.
    End = 3,
}

impl Kind {
    pub fn of(number: u8) -> Kind {
        [Kind::Plain, Kind::Revision, Kind::Open, Kind::End][usize::from(number & 3)]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub time: Timestamp,
    pub kind: Kind,
    /// A JSON object, with the result's own fields at its root.
    pub result: String,
}

impl Entry {
    pub fn json(&self) -> Json<'_> {
        Json::parse_own(&self.result)
    }
}

/// What some entries of a series replace among those that were stored before them.
#[derive(Default)]
pub struct Replacements {
    pub revised: HashSet<Timestamp>,
    pub has_end: bool,
}

impl Replacements {
    /// Takes those out of `entries` that later ones among them replace.
    pub fn among(entries: &mut Vec<Entry>) -> Self {
        let mut later = Replacements::default();
        entries.reverse();
        entries.retain(|entry| !later.pass(entry.time, entry.kind));
        entries.reverse();
        later
    }

    /// For entries from the newest back. Returns whether this one is replaced.
    pub fn pass(&mut self, time: Timestamp, kind: Kind) -> bool {
        let is_replaced = self.replace(time, kind);
        self.has_end |= kind == Kind::End;
        self.revised.extend((kind == Kind::Revision).then_some(time));
        is_replaced
    }

    pub fn replace(&self, time: Timestamp, kind: Kind) -> bool {
        if kind == Kind::Open { self.has_end } else { self.revised.contains(&time) }
    }
}

/// Gives `visit` the entries that are in no chunk yet, from the newest back, without those that are replaced. Returns
/// what they replace in chunks.
pub fn visit_recent(
    db: &Connection,
    is_wanted: &dyn Fn(SeriesId) -> bool,
    visit: &mut dyn FnMut(SeriesId, Timestamp, Kind, &str),
) -> Result<HashMap<SeriesId, Replacements>> {
    let mut statement = db.prepare("SELECT series, time, kind, result FROM recent ORDER BY rowid DESC")?;
    let (mut rows, mut all) = (statement.query([])?, HashMap::<_, Replacements>::new());
    while let Some(row) = rows.next()? {
        let series = row.get(0)?;
        if is_wanted(series) {
            let (time, kind) = (row.get(1)?, Kind::of(row.get(2)?));
            let later = if kind == Kind::Plain { all.get_mut(&series) } else { Some(all.entry(series).or_default()) };
            if !later.is_some_and(|later| later.pass(time, kind)) {
                visit(series, time, kind, row.get_ref(3)?.as_str().unwrap_or_default());
            }
        }
    }
    Ok(all)
}
