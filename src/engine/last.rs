//! What a result says about its window's last message. It stays text until the window closes, which makes it small to
//! hold and quick to replace.

use serde::{Deserialize, Serialize};

use super::{budget::Budget, decode::Document};
use crate::{
    model::{json::Json, path, time::Timestamp},
    plan::Keep,
};

const MAX_KEPT_BYTES: usize = 16 * 1024;
/// Stands in for properties that were too large to keep.
const LEFT_OUT: &[u8] = b"!";

/// Writes the properties to keep into `about`.
pub fn describe(keep: &Keep, message: &Document<'_>, about: &mut Vec<u8>) {
    about.clear();
    match (keep, message.text) {
        (Keep::Nothing, _) => {}
        (Keep::Everything, Some(text)) if text.len() <= MAX_KEPT_BYTES => about.extend_from_slice(text.as_bytes()),
        (Keep::Everything, _) => message.json.write(about),
        (Keep::Only(paths), _) => path::pick(&message.json, paths).write(about),
    }
    if about.len() > MAX_KEPT_BYTES {
        *about = LEFT_OUT.to_vec();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Last {
    /// The latest time of any sample.
    pub time: Timestamp,
    #[serde(with = "serde_bytes")]
    about: Box<[u8]>,
}

impl Last {
    pub fn starting_at(time: Timestamp) -> Self {
        Last { time, about: Box::default() }
    }

    /// Properties that `budget` has no room for are left out, so that the sample still counts.
    pub fn replace(&mut self, time: Timestamp, about: &[u8], budget: &mut Budget) {
        self.time = self.time.max(time);
        if about.len() == self.about.len() {
            self.about.copy_from_slice(about);
            return;
        }
        let fits = about.len() as u64 <= budget.room() + self.weight();
        budget.release(self.weight());
        self.about = if fits { about } else { LEFT_OUT }.into();
        budget.charge(self.weight());
    }

    /// Gives the memory back.
    pub fn clear(&mut self, budget: &mut Budget) {
        budget.release(self.weight());
        self.about = Box::default();
    }

    pub fn weight(&self) -> u64 {
        self.about.len() as u64
    }

    pub fn is_truncated(&self) -> bool {
        *self.about == *LEFT_OUT
    }

    /// The kept properties, as an object.
    pub fn kept(&self) -> Json<'_> {
        let text = str::from_utf8(&self.about).ok().filter(|text| text.starts_with('{'));
        text.and_then(|text| Json::parse(text).ok()).unwrap_or_else(Json::object)
    }
}
