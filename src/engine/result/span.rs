//! What a window or batch hands over when it closes.

use crate::{
    engine::{
        calculator::Cell,
        group::{Key, Last},
    },
    model::time::{Millis, Timestamp},
};

/// The time that a window or batch covers.
#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub start: Timestamp,
    pub end: Timestamp,
    pub partial: bool,
    /// The window goes on.
    pub is_open: bool,
    /// As well, and this is not the start of an episode.
    pub is_progress: bool,
    /// What ended an episode.
    pub ending: Option<Ending>,
    /// When it was cut short, if it was.
    pub cut_at: Option<Timestamp>,
    /// How far these times are ahead of the gateway's clock, since a step back.
    pub lead: Millis,
}

impl Span {
    pub fn new(start: Timestamp, end: Timestamp, partial: bool) -> Self {
        Span { start, end, partial, is_open: false, is_progress: false, ending: None, cut_at: None, lead: 0 }
    }

    pub fn elapsed(&self) -> Millis {
        (self.cut_at.map_or(self.end, |time| time.min(self.end)) - self.start).max(0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Condition,
    Change,
    Gap,
    Forgotten,
    Edit,
}

impl Ending {
    pub(super) fn label(self) -> &'static str {
        match self {
            Ending::Condition => "condition",
            Ending::Change => "change",
            Ending::Gap => "gap",
            Ending::Forgotten => "forgotten",
            Ending::Edit => "edit",
        }
    }
}

/// One group's share of a closed window or batch.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a Key,
    pub cell: &'a Cell,
    pub last: &'a Last,
    /// False if a pane of a sliding window had no room.
    pub is_whole: bool,
    /// It lacks something that the others of its span do not.
    pub partial: bool,
    /// It has a share that belongs to an earlier window.
    pub gap: bool,
    /// How often it has been published before.
    pub revision: u64,
}

impl<'a> Row<'a> {
    pub fn new(key: &'a Key, cell: &'a Cell, last: &'a Last) -> Self {
        Row { key, cell, last, is_whole: true, partial: false, gap: false, revision: 0 }
    }
}
