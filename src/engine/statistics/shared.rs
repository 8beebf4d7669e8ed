//! A cell as it travels inside `merge_state`: each accumulator under a fixed name. `docs/merge-state.md` has the forms.

use super::{Accumulator, Calculator, Cell, Origins, calculator::Slot};
use crate::{
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        text::Quoted,
    },
    plan::Statistic,
};

/// No sum of as many counts as fit in memory can overflow.
pub const MAX_COUNT: u64 = 1 << 36;

pub fn count(json: &Json<'_>) -> Option<u64> {
    u64::try_from(json.as_i64()?).ok().filter(|count| *count <= MAX_COUNT)
}

/// `[count, numbers…]`
pub fn counted(count: u64, numbers: &[f64]) -> Json<'static> {
    Json::Array([Json::whole(count)].into_iter().chain(numbers.iter().copied().map(Json::float)).collect())
}

/// `null` stands in for a null, where one is allowed.
pub fn read_counted<const N: usize>(json: &Json<'_>, null: Option<f64>) -> Option<(u64, [f64; N])> {
    let (first, rest) = json.items()?.split_first()?;
    let numbers: Vec<f64> =
        rest.iter().map(|item| if *item == Json::Null { null } else { item.as_f64() }).collect::<Option<_>>()?;
    Some((count(first).filter(|count| *count > 0)?, numbers.try_into().ok()?))
}

fn name(slot: &Slot) -> Option<&'static str> {
    Some(match slot.empty {
        Accumulator::Range(_) => "range",
        Accumulator::Total(_) => "total",
        Accumulator::End(_) if slot.rules.variant == Some(Statistic::First) => "first",
        Accumulator::End(_) => "last",
        Accumulator::Spread(_) => "spread",
        Accumulator::Ranks(_) => "ranks",
        Accumulator::Angles(_) => "angles",
        _ => return None,
    })
}

impl Calculator {
    /// An object, which is empty for a cell with no sample.
    pub fn share(&self, cell: &Cell) -> Json<'static> {
        let parts = self.slots.iter().zip(&cell.0).filter(|_| cell != self.empty());
        Json::Object(parts.filter_map(|(slot, accumulator)| Some((name(slot)?.into(), accumulator.share()))).collect())
    }

    /// The cell of a roll-up that has merged just this.
    pub fn read_shared(&self, shared: &Json<'_>, origins: Origins) -> Result<Cell, Rejection> {
        let mut cell = self.empty().clone();
        for (index, (slot, accumulator)) in self.slots.iter().zip(&mut cell.0).enumerate() {
            let Some(name) = name(slot) else { continue };
            let part = shared.member(name).ok_or_else(|| {
                let needed_by =
                    self.fields.iter().find(|(_, slot)| *slot == index).map_or("", |(field, _)| &field.name[0]);
                Reason::Unmergeable
                    .because(format!("it lacks the statistic {}; add that to its producer", Quoted(needed_by)))
            })?;
            let damaged =
                || Reason::Unmergeable.because(format!("\"{name}\" in merge_state is not valid: {}", part.excerpt()));
            *accumulator = accumulator.read_shared(part).ok_or_else(damaged)?;
        }
        let counts: Vec<u64> = cell.0.iter().filter_map(Accumulator::count).collect();
        // Percentiles that had no room count fewer.
        if !origins.truncated && counts.iter().any(|count| *count != counts[0]) {
            return Err(Reason::Unmergeable.because("the counts in merge_state disagree"));
        }
        if let Some(Accumulator::Origins(place)) = cell.0.last_mut() {
            **place = origins;
        }
        Ok(cell)
    }
}
