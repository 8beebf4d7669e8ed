//! The engine's state. Times are Unix milliseconds.
//!
//! An aggregate's section is an [`Outline`], and then what its mode holds. A table is a count, and for each entry a
//! [`Group`] and its state.
//!
//! - Time mode: [`Windows`], and a table of one [`Series`] for each lane, and with `from` and `revise_for` a [`Ledger`].
//! - Count mode: [`Batches`], and a table of [`Batch`].
//! - Continuous mode: [`Records`], a table of [`Members`], a table of [`Record`], a count, and so many [`Topic`].
//! - Episode mode: a [`Scene`], and a table of [`Watch`], each with the [`News`] that waits after it.
//!
//! With `carry`, a table of [`Remembered`] follows. Then come, each as a count and so many: with `deadband`
//! [`Published`], and for Home Assistant [`Sensor`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use smallvec::SmallVec;

use super::plan::Selector;
use crate::model::json::Json;

#[derive(Serialize, Deserialize)]
pub struct Clock {
    /// The monotonic and the wall clock at the last input.
    pub last: Option<(i64, i64)>,
    pub time: i64,
    pub behind: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub layout: Layout,
    pub births: BTreeMap<String, Declared>,
    pub echoes: Echoes,
}

/// Where each field of the stored plan has its state. Nothing else gives a position a meaning.
#[derive(Default, Serialize, Deserialize)]
pub struct Layout {
    /// The kind of each accumulator in a [`Cell`].
    pub kinds: Vec<String>,
    /// In the order of the plan's fields.
    pub fields: Vec<Place>,
    /// With `from`: the input that says whether a result was partial.
    #[serde(default)]
    pub partial: Option<u32>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Place {
    pub accumulator: u32,
    /// Among a member's inputs.
    pub value: u32,
    pub order: Option<u32>,
    /// Among a group's tracks.
    pub track: Option<u32>,
    /// The outcomes of `while` and `by`, among a member's inputs.
    #[serde(default)]
    pub passes: Option<u32>,
    #[serde(default)]
    pub key: Option<u32>,
}

/// Its accumulators, each as one MessagePack value. A batch with no sample has none.
///
/// A kind that begins with `by:` is a [`Split`], and then an accumulator for each of its keys.
pub type Cell = ByteBuf;

#[derive(Serialize, Deserialize)]
pub struct Split {
    pub keys: Vec<String>,
    pub truncated: bool,
    pub stale: bool,
}

/// For each path of `carry`: its time and value.
pub type Remembered = Vec<Option<(i64, Json<'static>)>>;

/// Each result that the group has taken: its time, a hash of its source and group, and its inputs.
pub type Ledger = Vec<(i64, u64, Vec<Input>)>;

#[derive(Serialize, Deserialize)]
pub struct Declared {
    pub names: BTreeMap<u64, String>,
    pub types: BTreeMap<String, u32>,
    /// The names of metrics that neither of those has.
    #[serde(default)]
    pub others: BTreeSet<String>,
    /// The birth's `bdSeq`.
    #[serde(default)]
    pub session: Option<u64>,
    #[serde(default)]
    pub lacks_birth: bool,
    #[serde(default)]
    pub has_died: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Echoes {
    /// The hash and the timestamp of each result, oldest first.
    pub recent: Vec<(u64, i64)>,
    pub forgotten_until: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Group {
    /// The name, then each source value after a byte 0xff, then the field after a byte 0xfe.
    pub key: ByteBuf,
    pub last_seen: i64,
    pub tracks: Vec<Track>,
    /// For `ignore_repeats`: its time, and a hash of its values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sample: Option<(i64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Track {
    /// NaN ends a hold.
    pub waiting: Vec<(i64, f64)>,
    pub open_from: Option<i64>,
    pub hold: Option<Hold>,
    pub counter: Counter,
    /// A gauge's last sample.
    #[serde(default)]
    pub previous: Option<Reading>,
    #[serde(default)]
    pub gate: Option<Box<Gate>>,
}

#[derive(Serialize, Deserialize)]
pub struct Gate {
    pub outcomes: Outcomes,
    /// For each that waits in the track: whether it has a value, and its outcomes.
    pub waiting: Vec<(bool, Outcomes)>,
    pub sampled_at: i64,
    pub at_baseline: Way,
    pub at_doubt: Way,
    pub booked: Vec<(Way, f64)>,
}

/// Of `while` and of `by`.
pub type Outcomes = (Option<bool>, Option<String>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Way {
    #[default]
    Whole,
    Shut,
    Keyed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub since: i64,
    pub until: i64,
    pub value: f64,
    #[serde(default)]
    pub way: Way,
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub baseline: Option<f64>,
    pub below: Below,
    pub after_spike: bool,
    #[serde(default)]
    pub past: Option<Past>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Past {
    pub baseline_time: i64,
    /// Of the reading in doubt.
    pub doubt_time: i64,
    pub pace: Pace,
    pub earlier: Option<Earlier>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Pace {
    pub step: f64,
    pub interval: f64,
    pub rises: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Earlier {
    pub reading: Reading,
    pub pace: Pace,
    pub open: f64,
    pub closed: f64,
    pub booked_at: i64,
    pub rises_left: u8,
    pub unproven: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub time: i64,
    pub value: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Below {
    No,
    Jitter {
        at: f64,
        rises: u8,
        risen: f64,
    },
    Doubt {
        at: f64,
    },
    /// It is far above, and waits for the next.
    High {
        at: f64,
        repeats: u8,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Last {
    pub time: i64,
    /// JSON: an array of source values and a byte 0xff, if there are any; then the kept properties, or `!`. Further
    /// properties may follow, each as 0xfe, the length of its key in a byte, the key, and a little-endian double.
    pub about: ByteBuf,
}

/// When a value property was added, and what was read until then.
pub type Additions = Vec<(i64, Vec<Selector>)>;

#[derive(Serialize, Deserialize)]
pub struct Windows {
    pub timeline: Timeline,
    pub lanes: Vec<Lane>,
    pub additions: Additions,
    /// The ledgers lack what was taken up to here.
    #[serde(default)]
    pub ledgers_lack_until: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    pub gateway: i64,
    pub deaf_since: Option<i64>,
    pub gaps: Vec<(i64, i64)>,
    pub samples: Option<SampleClock>,
    pub set_back: i64,
}

#[derive(Serialize, Deserialize)]
pub struct SampleClock {
    pub time: Option<i64>,
    pub newest: Option<i64>,
    pub backlog: Option<Backlog>,
    #[serde(default)]
    pub wait: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Backlog {
    pub remaining: i64,
    pub samples: u64,
    pub total_lag: f64,
    pub previous_mean_lag: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lane {
    pub course: Course,
    pub pulse: Option<Pulse>,
    /// Hashes of producers, by the end of their window.
    pub contributors: BTreeMap<i64, BTreeSet<u64>>,
    /// Windows up to here take no share and no late sample.
    #[serde(default)]
    pub shelf_floor: Option<i64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Course {
    pub lead: i64,
    pub held_until: i64,
    pub floor: Option<i64>,
    pub unsure_until: Option<i64>,
    pub skipped: Option<(i64, i64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Pulse {
    pub passed: BTreeMap<i64, Vec<u64>>,
    pub due: Option<i64>,
    pub last_heard: Option<i64>,
    #[serde(default)]
    pub originals: BTreeMap<i64, Last>,
}

#[derive(Serialize, Deserialize)]
pub struct Series {
    pub panes: SmallVec<[Pane; 1]>,
    pub due: Option<i64>,
    pub before: Last,
    pub carried: Option<Box<Carried>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shelved: Vec<Shelved>,
}

/// A window that waits for a share, or may be revised.
#[derive(Serialize, Deserialize)]
pub struct Shelved {
    pub end: i64,
    pub cell: Cell,
    pub last: Last,
    pub partial: bool,
    pub gap: bool,
    pub results: u64,
    pub due: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Pane {
    pub end: i64,
    pub cell: Cell,
    pub last: Last,
}

#[derive(Serialize, Deserialize)]
pub struct Carried {
    pub history: History,
    pub settled_to: Option<i64>,
    pub ended: Vec<EndedHold>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub leaving: Vec<(i64, Cell)>,
    pub entering: Vec<(i64, Cell)>,
    pub running: Option<(i64, Cell)>,
    pub lost: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct EndedHold {
    pub track: u64,
    pub hold: Hold,
    pub at: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Batches {
    pub set_back: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub samples: u64,
    pub first_time: i64,
    pub last_time: i64,
    pub cell: Cell,
    pub last: Last,
    pub partial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Records {
    pub due: Option<Due>,
    pub resumed_at: i64,
    pub is_listening: bool,
    pub additions: Additions,
}

#[derive(Serialize, Deserialize)]
pub struct Due {
    pub end: i64,
    pub lead: i64,
    pub partial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Members {
    pub inputs: BTreeMap<u64, Vec<Input>>,
    pub next_position: u64,
    pub last: Last,
    pub published: Option<u64>,
    pub changed: bool,
    pub lacking_before: u64,
    #[serde(default)]
    pub earlier: BTreeMap<u64, Last>,
}

#[derive(Serialize, Deserialize)]
pub enum Input {
    Nothing,
    Value(Json<'static>),
}

/// For each of its contributions: the group's place in its table, and the position in that group. With
/// `merge_updates`, its message follows it as an item of its own.
pub type Record = SmallVec<[(u32, u64); 1]>;

/// The hash of a topic, and what has been heard on it.
pub type Topic = (u64, Heard);

#[derive(Serialize, Deserialize)]
pub struct Heard {
    pub retained: Option<u32>,
    pub recent: SmallVec<[u32; 4]>,
    pub at: i64,
    pub has_overflowed: bool,
    pub may_have_missed: bool,
    pub gave_records: bool,
    pub is_outdated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Scene {
    pub timeline: Timeline,
    pub hearing: Hearing,
    pub quiet_until: Option<i64>,
    pub doubted_at: Option<i64>,
    pub catch_up_in: Option<i64>,
}

/// The times in which nobody listened.
#[derive(Serialize, Deserialize)]
pub struct Hearing {
    pub stretches: Vec<(i64, i64)>,
    pub deaf_from: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub is_known: bool,
    pub outcomes: Steering,
    pub episode: Option<Episode>,
    pub anchor: Anchor,
    pub last: Last,
    pub decided: i64,
    pub lag: i64,
    /// How many [`News`] follow.
    pub waiting: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Steering {
    pub starts: bool,
    pub ends: bool,
    /// XXH3 of the value at `end_on_change`, as text. 0 is null.
    pub label: u64,
    pub lacks_label: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Episode {
    pub start: i64,
    /// `None` while `start_after` runs.
    pub shown_until: Option<i64>,
    pub cell: Cell,
    pub holds_from: i64,
    pub follows: bool,
    /// While `end_after` runs: from when, what has come since, and the last message before.
    pub rest: Option<(i64, Cell, Last)>,
}

#[derive(Serialize, Deserialize)]
pub struct Anchor {
    pub set_back: Option<i64>,
    pub skipped: i64,
}

#[derive(Serialize, Deserialize)]
pub struct News {
    pub time: i64,
    pub kind: NewsKind,
    pub inputs: Vec<Input>,
    /// As in [`Last`].
    pub about: ByteBuf,
}

#[derive(Serialize, Deserialize)]
pub enum NewsKind {
    /// What it gives for `starts`, `ends` and `label` of [`Steering`].
    Sample(Option<bool>, Option<bool>, Option<u64>),
    Retained,
    /// The tracks that have no value.
    Absence(Vec<u32>),
}

/// What `deadband` compares with.
#[derive(Serialize, Deserialize)]
pub struct Published {
    /// A hash of the result's tags.
    pub series: u64,
    pub time: i64,
    /// A bit for each of the plan's own fields that is true.
    pub marks: u32,
    /// The bits of a double for each band. Anything but a number is a NaN that holds a hash.
    pub values: SmallVec<[u64; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Sensor {
    pub topic: String,
    pub tags: Vec<(String, Json<'static>)>,
    pub keys: Vec<String>,
}
