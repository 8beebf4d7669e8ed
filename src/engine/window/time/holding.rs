//! How far one series of windows has booked its group's held values.
//!
//! The running holds are the group's. Each pane takes its share of them as it closes. A stretch between two samples of
//! one pane is booked at once, and one that crosses panes waits here until those close.

use super::calendar::Bounds;
use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell},
        group::{Hold, Tracks},
    },
    model::time::{Millis, Timestamp},
    snapshot::{self, stored_as},
};

/// A group's running holds, as windows with this `lead` see them.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub tracks: &'a Tracks,
    pub lead: Millis,
}

/// One whose next sample came `at` this time.
#[derive(Clone)]
pub struct EndedHold {
    track: usize,
    hold: Hold,
    at: Timestamp,
}

stored_as!(EndedHold => struct snapshot::EndedHold { track, hold, at });

#[derive(Default)]
pub struct Holding {
    /// All before this has been booked.
    pub settled_to: Option<Timestamp>,
    /// At most one for each track and open pane.
    pub ended: Vec<EndedHold>,
}

impl Holding {
    /// `after` takes the place of `before`. `cell` is that of the first open pane that does not end before then.
    pub fn change(
        &mut self,
        track: usize,
        (before, after): (Option<Hold>, Hold),
        cell: &mut Cell,
        is_in_pane: impl FnOnce(Timestamp) -> bool,
        (calculator, budget): (&Calculator, &mut Budget),
    ) {
        let mut add =
            |hold: &Hold, from, to| calculator.add_stretch(cell, (track, &hold.way), hold.stretch(from, to), budget);
        let at = after.since;
        if let Some(settled_to) = self.settled_to.filter(|&settled_to| at < settled_to) {
            // A progress result has held the earlier value past this sample.
            before.iter().for_each(|before| add(before, settled_to, at));
            return add(&after, at, settled_to);
        }
        let Some(hold) = before else { return };
        match self.unsettled(hold.since) {
            from if is_in_pane(from) => add(&hold, from, at),
            from if hold.until >= from => self.ended.push(EndedHold { track, hold, at }),
            _ => {}
        }
    }

    /// Adds the held values to a pane, up to `to`.
    pub fn settle(
        &mut self,
        running: Running<'_>,
        cell: &mut Cell,
        bounds: Bounds,
        to: Timestamp,
        (calculator, budget): (&Calculator, &mut Budget),
    ) {
        for EndedHold { track, hold, at } in self.all(running).filter(|ended| ended.hold.since < bounds.end) {
            let from = self.unsettled(hold.since.max(bounds.hold_from));
            let stretch = hold.stretch(from, from.max(if at <= bounds.end { at } else { to }));
            calculator.add_stretch(cell, (track, &hold.way), stretch, budget);
        }
        self.ended.retain(|ended| ended.at > bounds.end);
        self.settled_to = self.settled_to.max(Some(to));
    }

    /// Whether a value holds in what is left of the pane.
    pub fn reaches(&self, running: Running<'_>, bounds: Bounds) -> bool {
        let from = self.unsettled(bounds.hold_from);
        self.all(running).any(|EndedHold { hold, at, .. }| hold.since < bounds.end && from < hold.until.min(at))
    }

    pub fn shift_time(&mut self, step: Millis) {
        self.settled_to = self.settled_to.map(|time| time + step);
        self.ended.iter_mut().for_each(|ended| (ended.hold, ended.at) = (ended.hold.shifted(step), ended.at + step));
    }

    pub fn carry(&mut self, carry: &Carry<'_>) {
        let heirs =
            |ended: EndedHold| carry.heirs_of(ended.track).map(move |track| EndedHold { track, ..ended.clone() });
        self.ended = std::mem::take(&mut self.ended).into_iter().flat_map(heirs).collect();
    }

    fn unsettled(&self, time: Timestamp) -> Timestamp {
        self.settled_to.map_or(time, |settled_to| settled_to.max(time))
    }

    fn all<'a>(&'a self, Running { tracks, lead }: Running<'a>) -> impl Iterator<Item = EndedHold> {
        let running =
            tracks.holds().map(move |(track, hold)| EndedHold { track, hold: hold.shifted(lead), at: Timestamp::MAX });
        self.ended.iter().cloned().chain(running)
    }
}
