//! Takes results into history, each once.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, params};
use tracing::error;
use twox_hash::XxHash3_64;

use super::{
    database::{self, FILE, Result},
    entry::{Entry, Kind, SeriesId},
    groups,
    upkeep::Recent,
};
use crate::{
    config::History,
    model::{
        form::{Form, leaves},
        item::Item,
        json::Json,
        path,
        time::{DAY, Millis, Timestamp},
    },
    plan::own,
};

/// What is left of the disk for the state, which matters more.
const RESERVE_BYTES: u64 = 8 * 1024 * 1024;
/// Of one aggregate. Further keys are in its results, but in no CSV or summary.
const MAX_COLUMNS: usize = 256;
const MAX_REMEMBERED_SERIES: usize = 50_000;

pub struct Writer {
    folder: PathBuf,
    pub settings: History,
    producer: u64,
    /// Dropped at any error, with all that is remembered of it.
    open: Option<Open>,
}

struct Open {
    db: Connection,
    recent: Recent,
    series: HashSet<SeriesId>,
    columns: HashMap<String, HashSet<String>>,
    /// The first result that has not been stored.
    sequence: u64,
    /// The latest time of the gateway's that was believed.
    time: Option<Timestamp>,
    /// What the clock showed when it was first so far ahead that it would cost much of the history.
    leapt_to: Option<Timestamp>,
}

impl Writer {
    /// `producer` is that of the outbox, whose sequence numbers tell a result that comes again.
    pub fn new(state_dir: &Path, settings: History, producer: u64) -> Self {
        Writer { folder: state_dir.into(), settings, producer, open: None }
    }

    /// Stores all of `items` or none, and lets go of what is too old or has no room. With no items, it writes only for that.
    pub fn write(&mut self, items: &[Item], wall: Timestamp) -> Result<()> {
        match self.try_write(items, wall) {
            Err(damage) if damage.is_damage() => {
                let (path, aside) = (self.folder.join(FILE), self.folder.join(format!("damaged-{FILE}")));
                error!(
                    "{} is damaged ({damage}); it is moved to {}, and history begins anew",
                    path.display(),
                    aside.display()
                );
                let _ = fs::remove_file(self.folder.join(format!("{FILE}-journal")));
                fs::rename(path, aside)?;
                self.try_write(items, wall)
            }
            outcome => outcome,
        }
    }

    fn try_write(&mut self, items: &[Item], wall: Timestamp) -> Result<()> {
        let disk = rustix::fs::statvfs(&self.folder).map_err(io::Error::from)?;
        if !items.is_empty() && disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE_BYTES {
            return Err(io::Error::other("the disk is nearly full; free some space, or lower max_size").into());
        }
        let path = self.folder.join(FILE);
        let mut open = self.open.take().filter(|_| path.exists()).map_or_else(|| Open::at(&path, self.producer), Ok)?;
        open.note_clock(wall, self.settings.keep);
        open.db.execute_batch("BEGIN")?;
        open.append(items)?;
        if let Some(last) = items.last() {
            open.sequence = last.sequence + 1;
            let progress = params![self.producer as i64, open.sequence as i64, open.time, open.leapt_to];
            open.db.execute("UPDATE progress SET producer = ?, sequence = ?, time = ?, leapt_to = ?", progress)?;
        }
        if open.recent.tidy(&open.db, &self.settings, open.time.unwrap_or(wall))? {
            (open.series, open.columns) = Default::default();
        }
        open.db.execute_batch("COMMIT")?;
        self.open = Some(open);
        Ok(())
    }
}

impl Open {
    fn at(path: &Path, producer: u64) -> Result<Self> {
        let db = database::open_to_write(path)?;
        let (stored_by, sequence, time, leapt_to): (i64, i64, _, _) =
            db.query_row("SELECT producer, sequence, time, leapt_to FROM progress", [], |row| row.try_into())?;
        let sequence = if stored_by as u64 == producer { sequence as u64 } else { 0 };
        let (series, columns) = Default::default();
        Ok(Open { recent: Recent::of(&db)?, db, series, columns, sequence, time, leapt_to })
    }

    /// A clock that has leapt far ahead may be wrong, and is believed only when it has gone on for a day.
    fn note_clock(&mut self, wall: Timestamp, keep: Option<Millis>) {
        let is_leap = |from: &Timestamp| keep.is_some_and(|keep| wall - from > (keep / 2).max(7 * DAY));
        let since = self.leapt_to.filter(|to| *to <= wall && !is_leap(to)).unwrap_or(wall);
        self.leapt_to = self.time.filter(is_leap).and(Some(since)).filter(|since| wall - since < DAY);
        if self.leapt_to.is_none() {
            self.time = Some(wall);
        }
    }

    fn append(&mut self, items: &[Item]) -> Result<()> {
        // After damage to the state, a sequence number may come again for a later result.
        let has_repeats = items.first().is_some_and(|first| first.sequence < self.sequence);
        let latest = if has_repeats { groups::latest_times(&self.db)? } else { HashMap::new() };
        let mut entries = Vec::with_capacity(items.len());
        for (item, form) in items.iter().filter_map(|item| Some((item, item.form.as_deref()?))) {
            let text =
                str::from_utf8(if item.whole.is_empty() { &item.payload } else { &item.whole }).unwrap_or_default();
            let result = Json::parse_own(text);
            let series = self.note_series(form, &result)?;
            if item.sequence >= self.sequence || latest.get(&series).is_none_or(|&latest| item.time > latest) {
                self.note_columns(form, &result)?;
                let flat = if form.target.is_empty() { text.into() } else { flattened(form, &result).to_string() };
                entries.push((series, Entry { time: item.time, kind: kind_of(form, &result), result: flat }));
            }
        }
        self.recent.append(&self.db, &entries)
    }

    fn note_series(&mut self, form: &Form, result: &Json<'_>) -> Result<SeriesId> {
        // An edit of a label does not divide the history.
        let tags = form.group_of(result).filter(|(key, _)| *key != own::SHIFT);
        let tags = Json::Object(tags.map(|(key, tag)| (key.into(), tag.borrowed().simplified())).collect());
        let text = tags.to_string();
        let id =
            XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(form.aggregate.as_bytes()), text.as_bytes()) as SeriesId;
        if self.series.len() >= MAX_REMEMBERED_SERIES {
            self.series.clear();
        }
        if self.series.insert(id) {
            let row = params![id, form.aggregate, name_of(&tags), text];
            self.db.execute("INSERT OR IGNORE INTO series VALUES (?, ?, ?, ?, NULL)", row)?;
        }
        Ok(id)
    }

    fn note_columns(&mut self, form: &Form, result: &Json<'_>) -> Result<()> {
        if !self.columns.contains_key(&form.aggregate) {
            let stored = groups::columns(&self.db, &form.aggregate)?;
            self.columns.insert(form.aggregate.clone(), stored.into_iter().map(|(path, _)| path).collect());
        }
        let (known, mut new) = (self.columns.get_mut(&form.aggregate).expect("it was just put there"), Vec::new());
        let mut note = |path: &str, is_tag| {
            if known.len() < MAX_COLUMNS && !known.contains(path) && known.insert(path.into()) {
                new.push((path.to_owned(), is_tag));
            }
        };
        form.tags_of(result).for_each(|(key, _)| note(key, true));
        for (key, field) in form.fields_of(result) {
            match field {
                Json::Object(_) => leaves(field, &mut vec![key], &mut |keys, _| note(&keys.join("."), false)),
                _ => note(key, false),
            }
        }
        for (path, is_tag) in new {
            self.db.execute("INSERT INTO columns VALUES (?, ?, ?)", params![form.aggregate, path, is_tag])?;
        }
        Ok(())
    }
}

/// The rows of a pipeline, and the messages of `nest`, have no `name`.
fn name_of(tags: &Json<'_>) -> String {
    let text = |tag: &Json<'_>| tag.plain_text().map_or_else(|| tag.to_string(), String::from);
    let others = tags.entries().unwrap_or_default().iter().filter(|(key, _)| key != own::PERIOD);
    tags.member(own::NAME).map_or_else(|| others.map(|(_, tag)| text(tag)).collect::<Vec<_>>().join("/"), text)
}

fn kind_of(form: &Form, result: &Json<'_>) -> Kind {
    let has = |wanted| form.fields_of(result).any(|(key, _)| key == wanted);
    match form.fields.iter().any(|key| key == own::ENDED_BY) && has(own::OPEN) {
        true if has(own::ENDED_BY) => Kind::End,
        true => Kind::Open,
        false if has(own::REVISION) => Kind::Revision,
        false => Kind::Plain,
    }
}

/// As it would be without `target_property`, so that an edit of that does not divide the history.
fn flattened<'r>(form: &Form, result: &'r Json<'_>) -> Json<'r> {
    let mut kept = result.borrowed();
    path::remove(&mut kept, &form.target.join("."));
    let mut flat = result.nested(&form.target).map_or_else(Json::object, Json::borrowed);
    for (key, value) in kept.entries().unwrap_or_default() {
        if flat.member(key).is_none() && !own::is_mark(key) && !form.fields.iter().any(|own| own == key) {
            flat.set(key.clone(), value.clone());
        }
    }
    flat
}
