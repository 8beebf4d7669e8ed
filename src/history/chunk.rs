//! Some results of one series, compressed together, with their summary.

use std::io::{Read, Write};

use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{
    database::Result,
    entry::{Entry, Kind, Replacements, SeriesId},
};
use crate::{
    model::{json::Json, path::Path, time::Timestamp, time::Zone, time_text},
    plan::own,
};

pub const MAX_RESULTS: usize = 128;
/// Before compression. One result may be larger.
const MAX_BYTES: usize = 64 * 1024;
/// A chunk that has so many ends at a gap that is longer than itself, so that summaries show the gap.
const RESULTS_BEFORE_A_GAP: usize = 8;

pub const PARTIAL: u8 = 1;
pub const STALE: u8 = 2;

/// It is stored as an array.
#[derive(Serialize, Deserialize)]
pub struct Summary<'a> {
    /// Of its first window.
    pub start: Timestamp,
    pub marks: u8,
    #[serde(borrow)]
    pub fields: Vec<(&'a str, Figures)>,
}

/// Of one field's numbers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub count: u32,
    pub sum: f64,
    pub least: f64,
    pub most: f64,
}

impl Figures {
    pub fn at(path: &Path, result: &Json<'_>) -> Option<Self> {
        path.get(result)?.as_f64().map(|value| Figures { count: 1, sum: value, least: value, most: value })
    }

    pub fn merge(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let both = |(a, b): (Self, Self)| Figures {
            count: a.count + b.count,
            sum: a.sum + b.sum,
            least: a.least.min(b.least),
            most: a.most.max(b.most),
        };
        a.zip(b).map(both).or(a).or(b)
    }
}

pub fn marks_of(result: &Json<'_>) -> u8 {
    let bit = |key, bit| if result.member(key) == Some(&Json::Bool(true)) { bit } else { 0 };
    bit(own::PARTIAL, PARTIAL) | bit(own::STALE, STALE)
}

pub fn start_of(result: &Json<'_>) -> Option<Timestamp> {
    time_text::parse(result.member(own::START)?)?.resolve(&Zone::UTC, 0)
}

/// `entries` are in order of time. `fields` are those to summarise.
pub fn store(db: &Connection, series: SeriesId, mut entries: &[Entry], fields: &[Path]) -> Result<()> {
    while let Some(first) = entries.first() {
        let mut bytes = first.result.len();
        let is_beyond = |&at: &usize| {
            bytes += entries[at].result.len();
            let (gap, span) = (entries[at].time - entries[at - 1].time, entries[at - 1].time - first.time);
            at == MAX_RESULTS || bytes > MAX_BYTES || at >= RESULTS_BEFORE_A_GAP && gap > span.max(1000)
        };
        let (own, rest) = entries.split_at((1..entries.len()).find(is_beyond).unwrap_or(entries.len()));
        let (last, has_open) = (own[own.len() - 1].time, own.iter().any(|entry| entry.kind == Kind::Open));
        let row = params![series, first.time, last, own.len() as i64, has_open, summarise(own, fields)];
        db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)?;
        db.execute("INSERT INTO contents VALUES (last_insert_rowid(), ?)", [pack(own)])?;
        entries = rest;
    }
    Ok(())
}

/// `None` if it is damaged.
pub fn load(db: &Connection, id: i64) -> Result<Option<Vec<Entry>>> {
    let unpacked = |row: &rusqlite::Row<'_>| Ok(row.get_ref(0)?.as_blob().ok().and_then(unpack));
    Ok(db.query_row("SELECT data FROM contents WHERE id = ?", [id], unpacked).optional()?.flatten())
}

/// Without what `later` results replace.
pub fn load_current(db: &Connection, id: i64, later: Option<&Replacements>) -> Result<Option<Vec<Entry>>> {
    let mut entries = load(db, id)?;
    entries.iter_mut().zip(later).for_each(|(all, later)| all.retain(|it| !later.replace(it.time, it.kind)));
    Ok(entries)
}

pub fn delete(db: &Connection, id: i64) -> Result<()> {
    db.execute("DELETE FROM chunks WHERE id = ?", [id])?;
    Ok(db.execute("DELETE FROM contents WHERE id = ?", [id]).map(drop)?)
}

fn summarise(entries: &[Entry], fields: &[Path]) -> Vec<u8> {
    let (mut figures, mut marks) = (vec![None; fields.len()], 0);
    for result in entries.iter().map(Entry::json) {
        figures.iter_mut().zip(fields).for_each(|(all, path)| *all = Figures::merge(*all, Figures::at(path, &result)));
        marks |= marks_of(&result);
    }
    let fields = fields.iter().zip(figures).filter_map(|(path, figures)| Some((path.as_str(), figures?))).collect();
    let start = start_of(&entries[0].json()).unwrap_or(entries[0].time);
    rmp_serde::to_vec(&Summary { start, marks, fields }).expect("a Vec takes every write")
}

/// A line for each: the milliseconds since the one before, its kind, and the result.
fn pack(entries: &[Entry]) -> Vec<u8> {
    let (mut text, mut before) = (Vec::new(), 0);
    for Entry { time, kind, result } in entries {
        let _ = writeln!(text, "{} {} {result}", time - std::mem::replace(&mut before, *time), *kind as u8);
    }
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&text).and_then(|()| encoder.finish()).expect("a Vec takes every write")
}

fn unpack(packed: &[u8]) -> Option<Vec<Entry>> {
    let (mut text, mut time) = (String::new(), 0_i64);
    ZlibDecoder::new(packed).read_to_string(&mut text).ok()?;
    let entry = |line: &str| {
        let (elapsed, rest) = line.split_once(' ')?;
        let (kind, result) = rest.split_once(' ')?;
        time = time.checked_add(elapsed.parse().ok()?)?;
        Some(Entry { time, kind: Kind::of(kind.parse().ok()?), result: result.into() })
    };
    text.lines().map(entry).collect()
}
