//! Which series there are, and the latest of each.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension, Row};

use super::{
    chunk,
    database::{Reader, Result},
    entry::{Entry, SeriesId, visit_recent},
};
use crate::{
    model::{json::Json, time::Timestamp},
    plan::own,
};

const SELECT: &str = "SELECT id, aggregate, name, tags FROM series";

/// The results of one group, and of one `field` and `period`.
pub struct Series {
    pub id: SeriesId,
    pub aggregate: String,
    pub name: String,
    /// A JSON object.
    pub tags: String,
}

impl Series {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Series { id: row.get(0)?, aggregate: row.get(1)?, name: row.get(2)?, tags: row.get(3)? })
    }

    pub fn tag(&self, key: &str) -> Option<String> {
        Json::parse_own(&self.tags).member(key)?.plain_text().map(String::from)
    }

    /// Its name, with what tells it from the group's other series.
    pub fn label(&self) -> String {
        let name = Some(self.name.clone()).filter(|name| !name.is_empty()).unwrap_or_else(|| self.aggregate.clone());
        [Some(name), self.tag(own::FIELD), self.tag(own::PERIOD)].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// The keys that an aggregate's results have had, each with whether it is a tag, in the order in which they came.
pub fn columns(db: &Connection, aggregate: &str) -> Result<Vec<(String, bool)>> {
    let mut statement = db.prepare("SELECT path, is_tag FROM columns WHERE aggregate = ? ORDER BY rowid")?;
    Ok(statement.query_map([aggregate], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
}

pub fn latest_times(db: &Connection) -> Result<HashMap<SeriesId, Timestamp>> {
    let mut statement =
        db.prepare("SELECT id, latest FROM series WHERE latest NOT NULL UNION ALL SELECT series, time FROM recent")?;
    let (mut rows, mut latest) = (statement.query([])?, HashMap::new());
    while let Some(row) = rows.next()? {
        let time = latest.entry(row.get(0)?).or_insert(Timestamp::MIN);
        *time = row.get::<_, Timestamp>(1)?.max(*time);
    }
    Ok(latest)
}

impl Reader {
    /// Each with its number of series.
    pub fn aggregates(&self) -> Result<Vec<(String, i64)>> {
        let mut statement = self.0.prepare("SELECT aggregate, count(*) FROM series GROUP BY aggregate")?;
        Ok(statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
    }

    /// The paths of an aggregate's fields.
    pub fn fields(&self, aggregate: &str) -> Result<Vec<String>> {
        Ok(columns(&self.0, aggregate)?.into_iter().filter(|(_, is_tag)| !is_tag).map(|(path, _)| path).collect())
    }

    pub fn series(&self, id: SeriesId) -> Result<Option<Series>> {
        Ok(self.0.query_row(&format!("{SELECT} WHERE id = ?"), [id], Series::read).optional()?)
    }

    /// In order of aggregate and name.
    pub fn visit_series(&self, aggregate: Option<&str>, visit: &mut dyn FnMut(Series)) -> Result<()> {
        let sql = format!("{SELECT} WHERE coalesce(aggregate = ?, 1) ORDER BY aggregate, name COLLATE NOCASE, tags");
        let mut statement = self.0.prepare(&sql)?;
        Ok(statement.query_map([aggregate], Series::read)?.try_for_each(|series| series.map(&mut *visit))?)
    }

    pub fn latest_times(&self) -> Result<HashMap<SeriesId, Timestamp>> {
        latest_times(&self.0)
    }

    /// Up to so many of the latest results of each, oldest first.
    pub fn latest(&self, ids: &[SeriesId], count: usize) -> Result<Vec<Vec<Entry>>> {
        let _snapshot = self.0.unchecked_transaction()?;
        let (positions, mut found) =
            (HashMap::<_, _>::from_iter(ids.iter().copied().zip(0..)), vec![Vec::new(); ids.len()]);
        let later = visit_recent(&self.0, &|id| positions.contains_key(&id), &mut |id, time, kind, result| {
            let entries: &mut Vec<Entry> = &mut found[positions[&id]];
            // A revision may be of a much earlier time.
            if entries.len() < count || entries.last().is_some_and(|last| last.time < time) {
                entries.insert(
                    entries.partition_point(|other| other.time >= time),
                    Entry { time, kind, result: result.into() },
                );
                entries.truncate(count);
            }
        })?;
        let mut chunks = self.0.prepare("SELECT id, last FROM chunks WHERE series = ? ORDER BY last DESC")?;
        for (id, entries) in ids.iter().zip(&mut found) {
            let mut rows = chunks.query([id])?;
            while let Some(row) = rows.next()?
                && entries
                    .get(count - 1)
                    .is_none_or(|oldest| row.get(1).is_ok_and(|last: Timestamp| last > oldest.time))
            {
                entries.extend(chunk::load_current(&self.0, row.get(0)?, later.get(id))?.into_iter().flatten().rev());
                entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
                entries.truncate(count);
            }
            entries.reverse();
        }
        Ok(found)
    }
}
