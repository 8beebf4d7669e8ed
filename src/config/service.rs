//! `[service]`: the limits of the process as a whole.

use bytesize::{GIB, MIB};

use super::{error::Fault, setting::Table};
use crate::plan::{Aggregate, Plan};

pub const KEYS: &[&str] = &["max_payload", "max_memory"];

pub fn read_plan(table: &Table<'_>, aggregates: Vec<Aggregate>) -> Result<Plan, Fault> {
    Ok(Plan {
        aggregates,
        max_payload_bytes: table.read("max_payload", |size| size.size(1..=256 * MIB))?.unwrap_or(MIB),
        max_memory_bytes: table.read("max_memory", |size| size.size(16 * 1024..=1024 * GIB))?.unwrap_or(128 * MIB),
    })
}
