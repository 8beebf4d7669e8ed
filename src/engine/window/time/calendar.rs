//! How time is cut into panes, and which panes make a window.
//!
//! A pane lies between two ends at which a result is due. Plain windows have one. A sliding window is the last so many,
//! and a window with progress results is all since its start.

use crate::{
    model::{
        schedule::Schedule,
        time::{Millis, Timestamp},
    },
    plan::Rhythm,
};

/// What closes at the end of a pane.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// Of the window.
    pub start: Timestamp,
    pub end: Timestamp,
    /// Held values count in this pane from here at the earliest.
    pub hold_from: Timestamp,
    /// The window's own end, which is later than `end` at a progress result.
    pub window_end: Timestamp,
}

#[derive(Clone)]
pub struct Calendar {
    pub window: Schedule,
    rhythm: Rhythm,
    /// A stretch of the pane that the previous sample fell in, since the next one mostly does too.
    recent: (Timestamp, Timestamp),
    recent_window: (Timestamp, Timestamp),
}

impl Calendar {
    pub fn new(window: &Schedule, rhythm: &Rhythm) -> Self {
        Calendar { window: window.clone(), rhythm: rhythm.clone(), recent: (0, 0), recent_window: (0, 0) }
    }

    /// The start and the end of the window that holds `time`, or of its pane if windows slide.
    pub fn window_around(&mut self, time: Timestamp) -> (Timestamp, Timestamp) {
        if !(self.recent_window.0..self.recent_window.1).contains(&time) {
            let schedule = if let Rhythm::Sliding { every, .. } = &self.rhythm { every } else { &self.window };
            let end = schedule.end_after(time);
            self.recent_window = (schedule.start_before(end), end);
        }
        self.recent_window
    }

    pub fn pane_end_after(&mut self, time: Timestamp) -> Timestamp {
        if !(self.recent.0..self.recent.1).contains(&time) {
            let end = match &self.rhythm {
                Rhythm::Once | Rhythm::Sliding { .. } => self.window_end_after(time),
                Rhythm::Progress(every) => every.end_after(time).min(self.window_end_after(time)),
            };
            self.recent = (time, end);
        }
        self.recent.1
    }

    /// The end of the first window that holds `time`.
    pub fn window_end_after(&mut self, time: Timestamp) -> Timestamp {
        self.window_around(time).1
    }

    /// The end of the last window that holds the pane which ends at `end`.
    pub fn last_end_holding(&self, end: Timestamp) -> Timestamp {
        match &self.rhythm {
            Rhythm::Sliding { every, panes } => (1..*panes).fold(end, |end, _| every.end_after(end)),
            Rhythm::Once | Rhythm::Progress(_) => end,
        }
    }

    pub fn bounds(&self, end: Timestamp) -> Bounds {
        let start = self.window.start_before(end);
        let plain = Bounds { start, end, hold_from: start, window_end: end };
        match &self.rhythm {
            Rhythm::Once => plain,
            Rhythm::Progress(_) => Bounds { window_end: self.window.end_after(end - 1), ..plain },
            Rhythm::Sliding { every, panes } => {
                Bounds { start: every.boundary_before(end, *panes), hold_from: every.start_before(end), ..plain }
            }
        }
    }

    /// Whether each pane belongs to just one window.
    pub fn has_whole_windows(&self) -> bool {
        !matches!(self.rhythm, Rhythm::Sliding { .. })
    }

    /// How long a window, or a pane of a sliding one, usually is.
    pub fn stride(&self) -> Millis {
        if let Rhythm::Sliding { every, .. } = &self.rhythm { every.interval } else { self.window.interval }
    }

    pub fn bounds_after(&mut self, time: Timestamp) -> Bounds {
        let end = self.pane_end_after(time);
        self.bounds(end)
    }
}
