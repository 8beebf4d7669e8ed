//! What became of a message. Nothing is discarded without one of these.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It counts as a sample.
    Accepted,
    /// It is no sample, and no fault.
    Ignored(Ignored),
    Rejected(Rejection),
    /// This many samples of an unfinished count batch went with their group, at `forget_after`.
    Forgotten(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ignored {
    Retained,
    Empty,
    OwnResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    TooLarge,
    TooDeep,
    Unreadable,
    NoValue,
    BadValue,
    BadSource,
    TooManyGroups,
    OutOfMemory,
}

impl Reason {
    pub fn label(self) -> &'static str {
        self.words().0
    }

    /// What to look at when this reason keeps coming.
    pub fn advice(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Reason::TooLarge => ("payload too large", "raise max_payload, or exclude the topic"),
            Reason::TooDeep => ("nested too deeply", "exclude the topic"),
            Reason::Unreadable => ("unreadable payload", "narrow subscribe, or exclude the topic"),
            Reason::NoValue => ("no value", "set value_property to the property that holds the number"),
            Reason::BadValue => ("not a number", "check that value_property names a number"),
            Reason::BadSource => ("bad source", "set source_property to a property that holds text or a number"),
            Reason::TooManyGroups => ("too many groups", "check source_property, or raise max_groups"),
            Reason::OutOfMemory => ("out of memory", "check source_property, or raise max_memory"),
        }
    }

    /// `detail` must hold users' text only in quoted form.
    pub fn because(self, detail: impl Into<String>) -> Rejection {
        Rejection { reason: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason.label(), self.detail)
    }
}
