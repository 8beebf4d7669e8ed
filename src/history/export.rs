//! Results in order of time, whatever their series, in bounded memory.
//!
//! They come in slices. Each slice reads the chunks that overlap it, and shrinks while it is too large.

use std::collections::{BTreeSet, HashMap};

use super::{
    chunk,
    database::{Reader, Result},
    entry::{SeriesId, visit_recent},
    groups::Series,
};
use crate::model::time::Timestamp;

const SLICE_BYTES: usize = if cfg!(test) { 20_000 } else { 16 * 1024 * 1024 };
const ROW_BYTES: usize = 64;

pub struct Selection {
    pub aggregate: Option<String>,
    pub name: Option<String>,
    /// Empty is all.
    pub ids: Vec<SeriesId>,
    /// `from` is not in the range, and `to` is.
    pub from: Timestamp,
    pub to: Timestamp,
}

/// A result's time, and the place of its series among those that are selected.
type Key = (Timestamp, u32);

pub struct Export<'r> {
    reader: &'r Reader,
    pub aggregates: Vec<String>,
    /// The place of each series, and the aggregate at each place.
    places: HashMap<SeriesId, u32>,
    owners: Vec<u32>,
    next: Option<Key>,
    to: Timestamp,
    /// The chunks that could not be read.
    pub damaged: BTreeSet<i64>,
}

struct Slice {
    from: Key,
    before: Key,
    /// Each with a number that keeps those of one key in the order in which they came.
    rows: Vec<(Key, i64, String)>,
    bytes: usize,
}

impl<'r> Export<'r> {
    pub fn new(reader: &'r Reader, selection: &Selection) -> Result<Self> {
        let (mut aggregates, mut places, mut owners) = (Vec::new(), HashMap::new(), Vec::new());
        reader.visit_series(selection.aggregate.as_deref(), &mut |Series { id, aggregate, name, .. }| {
            if selection.name.as_ref().is_none_or(|it| *it == name)
                && (selection.ids.is_empty() || selection.ids.contains(&id))
            {
                aggregates.extend(Some(aggregate).filter(|aggregate| aggregates.last() != Some(aggregate)));
                places.insert(id, owners.len() as u32);
                owners.push(aggregates.len() as u32 - 1);
            }
        })?;
        let next = Some((selection.from.saturating_add(1), 0)).filter(|_| !places.is_empty());
        Ok(Export { reader, aggregates, places, owners, next, to: selection.to, damaged: Default::default() })
    }

    /// Each result with the position of its aggregate. `None` is the end.
    pub fn next_slice(&mut self) -> Result<Option<Vec<(usize, String)>>> {
        let Some(from) = self.next else { return Ok(None) };
        let (db, end) = (&self.reader.0, (self.to, u32::MAX));
        let _snapshot = db.unchecked_transaction()?;
        let (mut slice, mut order) = (Slice { from, before: end, rows: Vec::new(), bytes: 0 }, i64::MAX);
        let later = visit_recent(db, &|id| self.places.contains_key(&id), &mut |id, time, _, result| {
            order -= 1;
            slice.take((time, self.places[&id]), order, || result.into());
        })?;
        let mut statement = db.prepare("SELECT id, series, first FROM chunks WHERE last >= ? ORDER BY first, id")?;
        let (mut rows, mut order) = (statement.query([from.0])?, 0);
        while let Some(row) = rows.next()?
            && row.get::<_, Timestamp>(2)? <= slice.before.0
        {
            let (id, series) = (row.get(0)?, row.get(1)?);
            let Some(&place) = self.places.get(&series) else { continue };
            let entries = chunk::load_current(db, id, later.get(&series))?;
            self.damaged.extend(entries.is_none().then_some(id));
            for entry in entries.into_iter().flatten() {
                order += 1;
                slice.take((entry.time, place), order, || entry.result);
            }
        }
        self.next = Some(slice.before).filter(|before| *before < end);
        slice.sort();
        let row = |((_, place), _, result): (Key, _, _)| (self.owners[place as usize] as usize, result);
        Ok(Some(slice.rows.into_iter().map(row).collect()))
    }
}

impl Slice {
    fn take(&mut self, key: Key, order: i64, result: impl FnOnce() -> String) {
        if !(self.from..self.before).contains(&key) {
            return;
        }
        let result = result();
        self.bytes += ROW_BYTES + result.len();
        self.rows.push((key, order, result));
        if self.bytes > SLICE_BYTES {
            self.sort();
            // Those of one key stay together, however many they are.
            let (first, cut) = (self.rows[0].0, self.rows[self.rows.len() * 3 / 4].0);
            self.before = cut.max((first.0, first.1 + 1));
            self.rows.truncate(self.rows.partition_point(|row| row.0 < self.before));
            self.bytes = self.rows.iter().map(|row| ROW_BYTES + row.2.len()).sum::<usize>().min(SLICE_BYTES * 7 / 8);
        }
    }

    fn sort(&mut self) {
        self.rows.sort_unstable_by_key(|&(key, order, _)| (key, order));
    }
}
