//! All that an expression can see.

use crate::model::{
    json::Json,
    numbers::Numbers,
    order::Dialect,
    path::Path,
    time::{Millis, Timestamp, Zone},
    time_text,
};

/// How an aggregate reads numbers and times.
#[derive(Clone, PartialEq)]
pub struct Conventions {
    pub numbers: Numbers,
    pub zone: Zone,
    pub time_format: Option<time_text::Pattern>,
}

impl Conventions {
    pub fn plain() -> &'static Self {
        static PLAIN: Conventions = Conventions {
            numbers: Numbers { words: Vec::new(), decimal_comma: false },
            zone: Zone::UTC,
            time_format: None,
        };
        &PLAIN
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'s, 'a> {
    pub root: &'s Json<'a>,
    /// Where a path is looked for first: a result's own fields, under `target_property`.
    pub inner: Option<&'s Json<'a>>,
    pub dialect: Dialect,
    pub conventions: &'s Conventions,
    pub now: Timestamp,
    /// What a result's window spans.
    pub elapsed: Millis,
}

impl<'s, 'a> Scope<'s, 'a> {
    pub fn new(root: &'s Json<'a>, conventions: &'s Conventions, now: Timestamp) -> Self {
        Scope { root, inner: None, dialect: Dialect::Sensor, conventions, now, elapsed: 0 }
    }

    pub fn mongo(root: &'s Json<'a>) -> Self {
        Scope { dialect: Dialect::Mongo, ..Scope::new(root, Conventions::plain(), 0) }
    }

    #[inline(always)]
    pub fn get(&self, path: &Path) -> Option<&'s Json<'a>> {
        if self.inner.is_none() { path.get(self.root) } else { self.get_in_both(path) }
    }

    #[inline(never)]
    fn get_in_both(&self, path: &Path) -> Option<&'s Json<'a>> {
        self.inner.and_then(|inner| path.get(inner)).or_else(|| path.get(self.root))
    }
}
