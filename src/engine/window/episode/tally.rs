//! One episode, and what it has gathered.

use std::io;

use smallvec::SmallVec;

use crate::{
    engine::{
        budget::Budget,
        calculator::{Calculator, Carry, Cell, Way},
        context::Context,
        group::{Change, Effect, Hold, Last, Listener, Tracks},
    },
    model::time::{Millis, Timestamp},
    snapshot::{self, Stored},
    statistics::Feeding,
};

pub struct Episode {
    pub start: Timestamp,
    pub phase: Phase,
    pub cell: Cell,
    /// Held values count from here in the cell that takes samples.
    holds_from: Timestamp,
    /// It began where another ended, so it takes the rises that were in doubt then.
    follows: bool,
}

pub enum Phase {
    /// `start_after` is running.
    Arming,
    /// It was last published for this time.
    Open(Timestamp),
    /// As well, and `end_after` is running.
    Ending(Timestamp, Box<Rest>),
}

/// What has come since the sample that met `end_when`. It counts only if the episode goes on.
pub struct Rest {
    pub since: Timestamp,
    pub cell: Cell,
    /// The last message before it.
    pub last_before: Last,
}

impl Episode {
    pub fn new(start: Timestamp, follows: bool, calculator: &Calculator) -> Self {
        Episode { start, phase: Phase::Arming, cell: calculator.empty().clone(), holds_from: start, follows }
    }

    /// `None` until it is sure.
    pub fn shown_until(&self) -> Option<Timestamp> {
        if let Phase::Open(time) | Phase::Ending(time, _) = self.phase { Some(time) } else { None }
    }

    pub fn show_until(&mut self, time: Timestamp) {
        match &mut self.phase {
            Phase::Ending(shown, _) => *shown = time,
            phase => *phase = Phase::Open(time),
        }
    }

    pub fn rest(&self) -> Option<&Rest> {
        if let Phase::Ending(_, rest) = &self.phase { Some(rest) } else { None }
    }

    pub fn taking_cell(&mut self) -> &mut Cell {
        if let Phase::Ending(_, rest) = &mut self.phase { &mut rest.cell } else { &mut self.cell }
    }

    /// Completes its figures up to `time`, and keeps later ones apart.
    pub fn begin_to_end(&mut self, time: Timestamp, last_before: Last, tracks: &Tracks, context: &mut Context<'_>) {
        for hold in tracks.holds() {
            book(&mut self.cell, hold, (self.holds_from, time), context.calculator, context.budget);
        }
        self.holds_from = time;
        let rest = Rest { since: time, cell: context.calculator.empty().clone(), last_before };
        self.phase = Phase::Ending(self.shown_until().unwrap_or(time), Box::new(rest));
    }

    pub fn go_on(&mut self, context: &mut Context<'_>) {
        let open = Phase::Open(self.shown_until().unwrap_or(self.start));
        if let Phase::Ending(_, rest) = std::mem::replace(&mut self.phase, open) {
            context.calculator.merge_charging(&mut self.cell, &rest.cell, context.budget);
            context.budget.release(rest.weight());
        }
    }

    /// All that it has taken, with held values up to `time`.
    pub fn cell_at(&self, time: Timestamp, tracks: &Tracks, context: &Context<'_>) -> Cell {
        let (mut cell, mut spare) = (self.cell.clone(), Budget::new(context.budget.limit()));
        self.rest().into_iter().for_each(|rest| context.calculator.merge(&mut cell, &rest.cell));
        spare.charge(cell.gathered());
        tracks.holds().for_each(|hold| book(&mut cell, hold, (self.holds_from, time), context.calculator, &mut spare));
        cell
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        [&self.cell].into_iter().chain(self.rest().map(|rest| &rest.cell))
    }

    pub fn weight(&self) -> u64 {
        self.cell.gathered() + self.rest().map_or(0, Rest::weight)
    }

    pub fn shift(&mut self, step: Millis) {
        self.start += step;
        self.holds_from += step;
        self.shown_until().into_iter().for_each(|time| self.show_until(time + step));
        if let Phase::Ending(_, rest) = &mut self.phase {
            rest.since += step;
        }
    }

    pub fn store(&self) -> snapshot::Episode {
        let Episode { start, holds_from, follows, .. } = *self;
        let rest = self.rest().map(|rest| (rest.since, rest.cell.store(), rest.last_before.store()));
        snapshot::Episode { start, shown_until: self.shown_until(), cell: self.cell.store(), holds_from, follows, rest }
    }

    pub fn restore(stored: snapshot::Episode, carry: &Carry<'_>) -> io::Result<Self> {
        let snapshot::Episode { start, shown_until, cell, holds_from, follows, rest } = stored;
        let phase = match (shown_until, rest) {
            (None, _) => Phase::Arming,
            (Some(time), None) => Phase::Open(time),
            (Some(time), Some((since, cell, last))) => {
                let rest = Rest { since, cell: carry.restore_cell(&cell)?, last_before: Last::restore(last)? };
                Phase::Ending(time, Box::new(rest))
            }
        };
        Ok(Episode { start, phase, cell: carry.restore_cell(&cell)?, holds_from, follows })
    }
}

impl Rest {
    fn weight(&self) -> u64 {
        self.cell.gathered() + self.last_before.weight()
    }
}

fn book(
    cell: &mut Cell,
    (track, hold): (usize, &Hold),
    (from, to): (Timestamp, Timestamp),
    calculator: &Calculator,
    budget: &mut Budget,
) {
    let from = from.max(hold.since);
    if from < to {
        calculator.add_stretch(cell, (track, &hold.way), hold.stretch(from, to), budget);
    }
}

/// Gives what led up to a sample to the episode that was running, which that sample may end.
pub struct Booker<'a> {
    episode: Option<&'a mut Episode>,
    /// These count where the sample itself does. Each with its track.
    pub starts: SmallVec<[(usize, Way); 1]>,
}

impl<'a> Booker<'a> {
    pub fn new(episode: Option<&'a mut Episode>) -> Self {
        Booker { episode, starts: SmallVec::new() }
    }
}

impl Listener for Booker<'_> {
    /// Counters are sealed at each bound.
    fn open_from(&mut self, _: Timestamp) -> Timestamp {
        Timestamp::MIN
    }

    fn take(&mut self, Change { track, time, effect }: Change<'_>, context: &mut Context<'_>) {
        let calculator = context.calculator;
        match (effect, &mut self.episode) {
            (Effect::Rise(_, way), _) if calculator.tracks()[track].feeding == Feeding::Holds => {
                self.starts.push((track, way.clone()))
            }
            (Effect::Rise(rise, way), Some(episode)) => {
                // A counter's reading may be believed only when a later one has come.
                let was_by = |bound: Timestamp| rise.to < time && rise.to <= bound;
                if was_by(episode.start) && !episode.follows {
                    return;
                }
                let is_before_rest = episode.rest().is_some_and(|rest| was_by(rest.since));
                let cell = if is_before_rest { &mut episode.cell } else { episode.taking_cell() };
                calculator.add_rise(cell, (track, way), rise.amount, context.budget);
            }
            (Effect::Hold { before: Some(hold), .. }, Some(episode)) => {
                let span = (episode.holds_from, time);
                book(episode.taking_cell(), (track, hold), span, calculator, context.budget);
            }
            _ => {}
        }
    }
}
