//! A cell as it travels inside `merge_state`: each accumulator under a fixed name. `docs/reference/merge-state.md` has the forms.

use super::{
    Calculator, Slot,
    cell::{Cell, Part},
};
use crate::{
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        text::Quoted,
    },
    statistics::{Accumulator, origins::Origins},
};

fn name(slot: &Slot) -> &'static str {
    slot.rules.variant.map_or(slot.empty.kind(), |statistic| statistic.name)
}

impl Calculator {
    /// An object, which is empty for a cell with no sample.
    pub fn share(&self, cell: &Cell) -> Json<'static> {
        let mut parts: Vec<(&str, &Accumulator)> = Vec::new();
        let wholes = self.slots.iter().zip(cell.0.iter()).filter_map(|(slot, part)| Some((slot, part.whole()?)));
        for (slot, accumulator) in wholes.filter(|(slot, held)| **held != slot.empty) {
            // Of two that an edit has set apart, the older has seen more.
            match parts.iter_mut().find(|(other, _)| *other == name(slot)) {
                Some((_, other)) if other.count() < accumulator.count() => *other = accumulator,
                None if !matches!(accumulator, Accumulator::Origins(_)) => parts.push((name(slot), accumulator)),
                _ => {}
            }
        }
        Json::Object(parts.into_iter().map(|(name, accumulator)| (name.into(), accumulator.share())).collect())
    }

    /// The cell of a roll-up that has merged just this.
    pub fn read_shared(&self, shared: &Json<'_>, origins: Origins) -> Result<Cell, Rejection> {
        let mut cell = self.empty().clone();
        for (field, index) in &self.fields {
            let (name, Part::Whole(accumulator)) = (name(&self.slots[*index]), &mut cell.0[*index]) else { continue };
            match shared.member(name) {
                _ if *accumulator != self.slots[*index].empty => {}
                Some(part) => {
                    *accumulator = accumulator.read_shared(part).ok_or_else(|| {
                        Reason::Unmergeable
                            .because(format!("\"{name}\" in merge_state is not valid: {}", part.excerpt()))
                    })?;
                }
                // Its producer may have been given the statistic after the last sample.
                None if origins.partial => {}
                None => {
                    let lacking = Quoted(&field.name[0]);
                    return Err(Reason::Unmergeable
                        .because(format!("it lacks the statistic {lacking}; add that to its producer")));
                }
            }
        }
        let counts: Vec<u64> = cell.0.iter().filter_map(|part| part.whole()?.count()).collect();
        // Percentiles that had no room count fewer, as does a statistic that was added while the window was open.
        if !origins.truncated && !origins.partial && counts.iter().any(|count| *count != counts[0]) {
            return Err(Reason::Unmergeable.because("the counts in merge_state disagree"));
        }
        if let Some(place) = cell.origins_mut() {
            *place = origins;
        }
        Ok(cell)
    }
}
