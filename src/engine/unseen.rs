//! The paths that a config names and that nothing has had, which are most likely misspelt.
//!
//! No result depends on this, so it is not stored.

use std::{collections::BTreeSet, fmt};

use crate::{
    expr::reaches,
    model::{json::Json, spelling::nearest, text::Quoted},
    plan::Named,
};

/// Paths to suggest are gathered from so many documents, up to so many, of up to so many bytes.
const SURVEYED_DOCUMENTS: u64 = 64;
const MAX_KNOWN: usize = 512;
const MAX_PATH_BYTES: usize = 128;

pub struct Unseen {
    /// What it looks at: `"message"` or `"result"`.
    kind: &'static str,
    missing: Named,
    known: BTreeSet<String>,
    documents: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnseenPath {
    pub setting: &'static str,
    pub path: String,
    pub kind: &'static str,
    pub nearest: Option<String>,
}

impl Unseen {
    pub fn new(kind: &'static str, missing: Named) -> Self {
        Unseen { kind, missing, known: BTreeSet::new(), documents: 0 }
    }

    pub fn observe(&mut self, document: &Json<'_>) {
        if self.missing.0.is_empty() {
            return;
        }
        self.documents += 1;
        self.missing.0.retain(|(_, path)| !reaches(path, document));
        if self.missing.0.is_empty() {
            self.known.clear();
        } else if self.documents <= SURVEYED_DOCUMENTS {
            self.survey(document, "");
        }
    }

    /// Each once, and none before the first document.
    pub fn paths(&self) -> impl Iterator<Item = UnseenPath> {
        let mut told = BTreeSet::new();
        let missing = self.missing.0.iter().filter(move |(_, path)| self.documents > 0 && told.insert(path.as_str()));
        missing.map(|(setting, path)| UnseenPath {
            setting,
            path: path.as_str().into(),
            kind: self.kind,
            nearest: nearest(path.as_str(), self.known.iter().map(String::as_str)).map(String::from),
        })
    }

    fn survey(&mut self, json: &Json<'_>, place: &str) {
        let first = json.items().and_then(<[_]>::first).map(|item| ("0", item));
        let entries = json.entries().unwrap_or_default().iter().map(|(key, value)| (&**key, value));
        for (key, value) in entries.chain(first).filter(|(key, _)| place.len() + key.len() <= MAX_PATH_BYTES) {
            if self.known.len() >= MAX_KNOWN {
                return;
            }
            self.known.insert(format!("{place}{key}"));
            self.survey(value, &format!("{place}{key}."));
        }
    }
}

impl fmt::Display for UnseenPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no {} has had {}, which {} names", self.kind, Quoted(&self.path), self.setting)?;
        self.nearest.iter().try_for_each(|nearest| write!(f, "; the nearest is {}", Quoted(nearest)))
    }
}
