//! The settings that send results together, to a broker or over HTTP.

use super::{error::Fault, monitoring, setting::Setting, table::Table};
use crate::model::time::{DAY, Millis, SECOND};

/// Many results in one message.
#[derive(Clone, Debug, PartialEq)]
pub struct Bundling {
    pub topic: String,
    pub is_gzipped: bool,
}

pub fn batch_every(setting: Setting<'_>) -> Result<Millis, Fault> {
    setting.duration(SECOND..=7 * DAY)
}

pub fn is_gzip(setting: Setting<'_>) -> Result<bool, Fault> {
    setting.choice(&[("gzip", true), ("off", false)])
}

pub fn bundling(table: &Table<'_>) -> Result<Option<Bundling>, Fault> {
    let is_gzipped = table.read("compress", is_gzip)?.unwrap_or(false);
    match table.read("batch_topic", monitoring::topic)? {
        None if is_gzipped => Err(table.fault("compress", "only a batch can be compressed", "add batch_topic")),
        topic => Ok(topic.map(|topic| Bundling { topic, is_gzipped })),
    }
}
