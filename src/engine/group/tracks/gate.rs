//! What a track remembers of `while` and `by`.

use std::{io, rc::Rc};

use smallvec::SmallVec;

use crate::{
    engine::calculator::{Outcomes, Switches, Way},
    model::time::Timestamp,
    snapshot::{self, Stored},
};

/// More than a counter can take back at once.
const MAX_BOOKED: usize = 12;

pub type Known = Outcomes<Rc<str>>;

#[derive(Clone)]
pub struct Gate {
    pub outcomes: Known,
    /// When the held value came, which an outcome may have divided since. Where nothing holds, when the outcomes did:
    /// a sample from before that does not change them.
    pub sampled_at: Timestamp,
    /// The ways at the readings from which the next rise may count.
    pub at_baseline: Way,
    pub at_doubt: Way,
    /// The latest rises, oldest first.
    booked: Vec<(Way, f64)>,
}

impl Gate {
    pub fn new(outcomes: Known) -> Self {
        Gate { outcomes, sampled_at: Timestamp::MIN, at_baseline: Way::Shut, at_doubt: Way::Shut, booked: Vec::new() }
    }

    /// `news` in a form that can be kept. A key that has not changed is not copied.
    pub fn keep(&self, Outcomes { passes, key }: Outcomes<&str>) -> Known {
        let same = self.outcomes.key.as_ref().filter(|own| Some(&***own) == key);
        Outcomes { passes, key: same.cloned().or_else(|| key.map(Rc::from)) }
    }

    pub fn learn(&mut self, Outcomes { passes, key }: Known) {
        self.outcomes = Outcomes { passes: passes.or(self.outcomes.passes), key: key.or(self.outcomes.key.take()) };
    }

    /// `None` until enough is known.
    pub fn way(&self, switches: Switches) -> Option<Way> {
        switches.way(self.outcomes.clone())
    }

    /// The ways that `amount` goes. One below 0 is taken from the ways that the latest rises went.
    pub fn route(&mut self, amount: f64, is_from_baseline: bool) -> SmallVec<[(Way, f64); 1]> {
        let way = if is_from_baseline { &self.at_baseline } else { &self.at_doubt };
        if amount.is_sign_positive() {
            match self.booked.last_mut() {
                Some((last, sum)) if last == way => *sum += amount,
                _ if amount > 0.0 => self.booked.push((way.clone(), amount)),
                _ => {}
            }
            self.booked.drain(..self.booked.len().saturating_sub(MAX_BOOKED));
            return [(way.clone(), amount)].into();
        }
        let (mut rest, mut parts) = (-amount, SmallVec::new());
        while rest > 0.0
            && let Some((way, booked)) = self.booked.pop()
        {
            self.booked.extend((booked > rest).then(|| (way.clone(), booked - rest)));
            parts.push((way, -booked.min(rest)));
            rest -= booked;
        }
        parts
    }

    /// `waiting` is as in the stored form.
    pub fn store(&self, waiting: impl Iterator<Item = (bool, Known)>) -> snapshot::Gate {
        snapshot::Gate {
            outcomes: self.outcomes.store(),
            waiting: waiting.map(|step| step.store()).collect(),
            sampled_at: self.sampled_at,
            at_baseline: self.at_baseline.store(),
            at_doubt: self.at_doubt.store(),
            booked: self.booked.store(),
        }
    }

    pub fn restore(stored: snapshot::Gate) -> io::Result<(Self, Vec<(bool, Known)>)> {
        let gate = Gate {
            outcomes: Stored::restore(stored.outcomes)?,
            sampled_at: stored.sampled_at,
            at_baseline: Stored::restore(stored.at_baseline)?,
            at_doubt: Stored::restore(stored.at_doubt)?,
            booked: Stored::restore(stored.booked)?,
        };
        Ok((gate, Stored::restore(stored.waiting)?))
    }
}

impl Stored for Known {
    type Form = snapshot::Outcomes;

    fn store(&self) -> Self::Form {
        (self.passes, self.key.store())
    }

    fn restore((passes, key): Self::Form) -> io::Result<Self> {
        Ok(Outcomes { passes, key: Stored::restore(key)? })
    }
}
