//! Moves recent results into chunks, and holds the history to `keep` and `max_size`.

use rusqlite::{Connection, OptionalExtension, Params, params};

use super::{
    chunk::{self, MAX_RESULTS},
    database::{Error, Result, number},
    entry::{Entry, Kind, Replacements, SeriesId},
    groups,
};
use crate::{
    config::History,
    model::{
        path::Path,
        time::{DAY, Timestamp},
    },
};

/// Chunks are made when each series would fill one, so that few are written twice, but within these numbers of recent
/// results. A chart reads all of them.
const LEAST_RECENT: i64 = if cfg!(test) { 200 } else { 20_000 };
const MOST_RECENT: i64 = 140_000;
/// So many of one series are in memory at once.
const RESULTS_AT_ONCE: usize = 4 * MAX_RESULTS;

/// The results that are in no chunk yet.
pub struct Recent {
    count: i64,
    bytes: i64,
    oldest: Option<Timestamp>,
    enough: i64,
}

impl Recent {
    pub fn of(db: &Connection) -> Result<Self> {
        let sql = "SELECT count(*), coalesce(sum(octet_length(result)), 0), min(time) FROM recent";
        let (count, bytes, oldest) = db.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        Ok(Recent { count, bytes, oldest, enough: LEAST_RECENT })
    }

    pub fn append(&mut self, db: &Connection, entries: &[(SeriesId, Entry)]) -> Result<()> {
        let mut insert = db.prepare("INSERT INTO recent VALUES (?, ?, ?, ?)")?;
        for (series, Entry { time, kind, result }) in entries {
            insert.execute(params![series, time, *kind as u8, result])?;
            (self.count, self.bytes) = (self.count + 1, self.bytes + result.len() as i64);
            self.oldest = self.oldest.into_iter().chain([*time]).min();
        }
        Ok(())
    }

    /// Returns whether any series may be gone.
    pub fn tidy(&mut self, db: &Connection, settings: &History, now: Timestamp) -> Result<bool> {
        let max_bytes = settings.max_bytes as i64;
        // What is due stays a little longer, so that a chunk is not written again for each of its results.
        let due = settings.keep.map(|keep| (now - keep, now - keep - (keep / 20).min(DAY)));
        let (cutoff, overdue) = due.unwrap_or((Timestamp::MIN, Timestamp::MIN));
        if self.count >= self.enough {
            self.enough =
                (number(db, "SELECT count(*) FROM series")? * MAX_RESULTS as i64).clamp(LEAST_RECENT, MOST_RECENT);
        }
        let mut has_lost = self.oldest.is_some_and(|oldest| oldest < overdue);
        if has_lost || self.count >= self.enough || self.bytes > max_bytes / 8 {
            self.make_chunks(db, cutoff)?;
        }
        for (id, series) in pairs(db, "SELECT id, series FROM chunks WHERE first < ?", [overdue])? {
            rewrite(db, id, series, &fields_of(db, series)?, &|entry| entry.time >= cutoff)?;
            has_lost = true;
        }
        has_lost |= self.make_room(db, max_bytes, cutoff)?;
        if has_lost {
            db.execute_batch(
                "DELETE FROM series WHERE id NOT IN (SELECT series FROM recent)
                    AND NOT EXISTS (SELECT 1 FROM chunks WHERE series = series.id);
                 DELETE FROM columns WHERE aggregate NOT IN (SELECT aggregate FROM series);",
            )?;
        }
        Ok(has_lost)
    }

    fn make_chunks(&mut self, db: &Connection, cutoff: Timestamp) -> Result<()> {
        let mut rows = pairs(db, "SELECT series, rowid FROM recent", [])?;
        rows.sort_unstable();
        let mut select = db.prepare("SELECT time, kind, result FROM recent WHERE rowid = ?")?;
        for rows in rows.chunk_by(|a, b| a.0 == b.0).flat_map(|rows| rows.chunks(RESULTS_AT_ONCE)) {
            let entry = |row: &rusqlite::Row<'_>| {
                Ok(Entry { time: row.get(0)?, kind: Kind::of(row.get(1)?), result: row.get(2)? })
            };
            let entries = rows.iter().map(|(_, rowid)| select.query_row([rowid], entry));
            add_to_series(db, rows[0].0, entries.collect::<rusqlite::Result<_>>()?, cutoff)?;
        }
        db.execute("DELETE FROM recent", [])?;
        (self.count, self.bytes, self.oldest) = (0, 0, None);
        Ok(())
    }

    /// Drops the chunks that ended first. Returns whether it had to.
    fn make_room(&mut self, db: &Connection, max_bytes: i64, cutoff: Timestamp) -> Result<bool> {
        let most_pages = max_bytes / number(db, "PRAGMA page_size")?;
        let used = || Ok::<_, Error>(number(db, "PRAGMA page_count")? - number(db, "PRAGMA freelist_count")?);
        let is_full = used()? > most_pages;
        let wanted = if is_full { most_pages - most_pages / 32 } else { most_pages };
        while used()? > wanted {
            let sql = "SELECT id, series FROM chunks ORDER BY last LIMIT 1 + (SELECT count(*) FROM chunks) / 64";
            match pairs(db, sql, [])? {
                oldest if !oldest.is_empty() => oldest.into_iter().try_for_each(|(id, _)| chunk::delete(db, id))?,
                _ if self.count > 0 => self.make_chunks(db, cutoff)?,
                _ => break,
            }
        }
        // Free pages are used again, so they are given back only as far as the limit demands.
        let surplus = number(db, "PRAGMA page_count")? - most_pages;
        if surplus > 0 {
            db.pragma(None, "incremental_vacuum", surplus, |_| Ok(()))?;
        }
        Ok(is_full)
    }
}

/// `entries` are in the order in which they came.
fn add_to_series(db: &Connection, series: SeriesId, mut entries: Vec<Entry>, cutoff: Timestamp) -> Result<()> {
    let (later, fields) = (Replacements::among(&mut entries), fields_of(db, series)?);
    let revised = later.revised.iter().min().zip(later.revised.iter().max());
    let touched = match revised {
        Some((from, to)) => {
            pairs(db, "SELECT id, 0 FROM chunks WHERE series = ? AND last >= ? AND first <= ?", [series, *from, *to])?
        }
        None if later.has_end => pairs(db, "SELECT id, 0 FROM chunks WHERE series = ? AND has_open", [series])?,
        None => Vec::new(),
    };
    for (id, _) in touched {
        rewrite(db, id, series, &fields, &|entry| !later.replace(entry.time, entry.kind))?;
    }
    let sql = "SELECT id, count FROM chunks WHERE series = ? ORDER BY last DESC LIMIT 1";
    if let Some(&(id, _)) = pairs(db, sql, [series])?.first().filter(|(_, count)| *count < MAX_RESULTS as i64 * 3 / 4) {
        entries.splice(..0, chunk::load(db, id)?.unwrap_or_default());
        chunk::delete(db, id)?;
    }
    entries.retain(|entry| entry.time >= cutoff);
    entries.sort_by_key(|entry| entry.time);
    let latest = entries.last().map(|entry| entry.time);
    db.execute(
        "UPDATE series SET latest = max(coalesce(latest, ?1), coalesce(?1, latest)) WHERE id = ?2",
        params![latest, series],
    )?;
    chunk::store(db, series, &entries, &fields)
}

fn rewrite(db: &Connection, id: i64, series: SeriesId, fields: &[Path], stays: &dyn Fn(&Entry) -> bool) -> Result<()> {
    let entries = chunk::load(db, id)?;
    if entries.as_ref().is_some_and(|entries| entries.iter().all(stays)) {
        return Ok(());
    }
    chunk::delete(db, id)?;
    chunk::store(db, series, &entries.into_iter().flatten().filter(stays).collect::<Vec<_>>(), fields)
}

fn fields_of(db: &Connection, series: SeriesId) -> Result<Vec<Path>> {
    let aggregate = db.query_row("SELECT aggregate FROM series WHERE id = ?", [series], |row| row.get::<_, String>(0));
    let columns = groups::columns(db, &aggregate.optional()?.unwrap_or_default())?;
    Ok(columns.into_iter().filter(|(_, is_tag)| !is_tag).map(|(path, _)| Path::new(path)).collect())
}

fn pairs(db: &Connection, sql: &str, parameters: impl Params) -> Result<Vec<(i64, i64)>> {
    let mut statement = db.prepare(sql)?;
    Ok(statement.query_map(parameters, |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?)
}
