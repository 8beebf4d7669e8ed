//! The checkpoint of formats 1 to 4. Structs are arrays, and each format only added to their ends.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    model::json::Json,
    snapshot::{Counter, Input, Last, SampleClock},
};

#[derive(Deserialize)]
pub struct Head {
    pub generation: u64,
    pub producer: u64,
    /// The config's `[service]` and `[[aggregate]]` tables.
    pub plan_text: String,
    pub filters: Vec<String>,
    pub stale_filters: Vec<String>,
}

/// The key, when it was last seen, and its state.
pub type Group<T> = (ByteBuf, i64, T);

#[derive(Deserialize)]
pub struct Timeline {
    pub gateway: i64,
    pub deaf_since: Option<i64>,
    pub gaps: Vec<(i64, i64)>,
    pub downtime: Option<(i64, i64)>,
    /// With `grace` and `max_ahead`.
    #[serde(default)]
    pub own: Option<((i64, Option<i64>), SampleClock)>,
}

#[derive(Deserialize)]
pub struct Series {
    /// Each with its end.
    pub panes: Vec<(i64, Cell, Last)>,
    pub due: Option<i64>,
    pub before: Last,
    #[serde(default)]
    pub carried: Option<(Vec<Track>, History)>,
}

#[derive(Deserialize)]
pub struct History {
    pub leaving: Vec<(i64, Cell)>,
    pub entering: Vec<(i64, Cell)>,
    pub running: Option<(i64, Cell)>,
    pub lost: Option<i64>,
}

/// Its time and its value.
pub type Hold = (i64, f64);

#[derive(Deserialize)]
pub struct Track {
    pub waiting: Vec<(i64, f64)>,
    pub open_from: Option<i64>,
    /// From the panes that have closed.
    pub hold: Option<Hold>,
    pub settled_to: Option<i64>,
    pub counter: Counter,
}

#[derive(Deserialize)]
pub struct Batch {
    pub samples: u64,
    pub first_time: i64,
    pub last_time: i64,
    pub cell: Cell,
    pub last: Last,
    #[serde(default)]
    pub tracks: Vec<Track>,
}

#[derive(Deserialize)]
pub struct Members {
    pub inputs: BTreeMap<u64, Vec<Input>>,
    pub next_position: u64,
    pub last: Last,
    pub published: Option<u64>,
    pub changed: bool,
}

pub type Cell = Vec<Accumulator>;
type Value = Json<'static>;
type Total = (u64, f64, f64, bool);

/// It is read with its tag, and written as format 5 has it: without.
#[derive(Deserialize)]
pub enum Accumulator {
    Range((f64, f64)),
    Total(Total),
    ExactTotal((u64, i128, Total)),
    Extremes((Value, Value, u64, bool)),
    End((Option<(Value, Value)>, u64, bool)),
    List((Vec<(Value, String)>, u64, bool)),
    Set((IndexMap<String, String>, u64, bool)),
    Spread((u64, (f64, f64), (f64, f64))),
    Ranks((Vec<(f64, u64, u64)>, Vec<f64>, bool)),
    Angles((Total, Total)),
    /// Last come the time of an open pane's first sample, and its last sample.
    Area((Total, i64, bool, Option<(i64, Hold)>)),
    Origins((BTreeSet<u64>, bool, bool)),
}

impl Serialize for Accumulator {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Accumulator::Range(state) => state.serialize(serializer),
            Accumulator::Total(state) => state.serialize(serializer),
            Accumulator::ExactTotal(state) => state.serialize(serializer),
            Accumulator::Extremes(state) => state.serialize(serializer),
            Accumulator::End(state) => state.serialize(serializer),
            Accumulator::List(state) => state.serialize(serializer),
            Accumulator::Set(state) => state.serialize(serializer),
            Accumulator::Spread(state) => state.serialize(serializer),
            Accumulator::Ranks(state) => state.serialize(serializer),
            Accumulator::Angles(state) => state.serialize(serializer),
            Accumulator::Area((area, covered, stale, _)) => (area, covered, stale).serialize(serializer),
            Accumulator::Origins(state) => state.serialize(serializer),
        }
    }
}
