//! Gives cells their samples, rises and stretches of time.

use super::{
    Calculator, Slot,
    cell::{Cell, Part},
    inputs::Input,
    switches::Way,
};
use crate::{
    engine::budget::Budget,
    model::json::Json,
    statistics::{Accumulator, Entry, Stretch, ranks::SUMMARY_WEIGHT},
};

impl Slot {
    /// Has `change` work on the accumulator that `way` leads to, and charges for what that gathers.
    fn change(&self, part: &mut Part, way: Way<&str>, budget: &mut Budget, change: impl FnOnce(&mut Accumulator, u64)) {
        let before = part.gathered();
        match (&mut *part, way) {
            (Part::Whole(accumulator), Way::Whole) => change(accumulator, budget.room()),
            (Part::Split(split), Way::Keyed(key)) => {
                split.change(key, (&self.empty, &self.rules), budget.room(), change)
            }
            _ => return,
        }
        budget.charge(part.gathered());
        budget.release(before);
    }
}

impl Calculator {
    /// What does not fit into `budget` is left out, and the cell says so.
    pub fn add(&self, cell: &mut Cell, inputs: &[Input<'_>], budget: &mut Budget) {
        for (part, slot) in cell.0.iter_mut().zip(&self.slots).filter(|(_, slot)| !slot.needs_sequence) {
            let order = slot.order.map_or(Some(&Json::Null), |order| inputs[order].get());
            let (Some(value), Some(order)) = (inputs[slot.value].get(), order) else { continue };
            let way =
                if slot.switches.has_any() { slot.switches.way(slot.switches.read(inputs)) } else { Some(Way::Whole) };
            let Some(way) = way else { continue };
            if let (true, Part::Whole(accumulator), Way::Whole) = (slot.never_grows, &mut *part, way) {
                accumulator.add(Entry { value, order, room: 0 }, &slot.rules);
                continue;
            }
            slot.change(part, way, budget, |accumulator, room| {
                accumulator.add(Entry { value, order, room }, &slot.rules)
            });
        }
    }

    /// For a counter's rise, a gauge's step, or a start.
    pub fn add_rise(&self, cell: &mut Cell, (track, way): (usize, &Way), rise: f64, budget: &mut Budget) {
        let entry = Entry { value: &Json::float(rise), order: &Json::Null, room: 0 };
        for (part, slot) in self.fed_by(cell, track) {
            slot.change(part, way.borrowed(), budget, |accumulator, _| accumulator.add(entry, &slot.rules));
        }
    }

    pub fn add_stretch(&self, cell: &mut Cell, (track, way): (usize, &Way), stretch: Stretch, budget: &mut Budget) {
        for (part, slot) in self.fed_by(cell, track) {
            // Whatever the outcome was, it is not known after a hold has run out.
            match part {
                _ if !stretch.ran_out => {}
                Part::Whole(accumulator) => accumulator.hold(Stretch { length: 0, ..stretch }),
                Part::Split(split) => split.stale = true,
            }
            let stretch = Stretch { ran_out: false, ..stretch };
            slot.change(part, way.borrowed(), budget, |accumulator, _| accumulator.hold(stretch));
        }
    }

    pub fn merge(&self, cell: &mut Cell, later: &Cell) {
        for (parts, slot) in cell.0.iter_mut().zip(later.0.iter()).zip(&self.slots) {
            match parts {
                (Part::Whole(accumulator), Part::Whole(later)) => accumulator.merge(later, &slot.rules),
                (Part::Split(split), Part::Split(later)) => split.merge(later, (&slot.empty, &slot.rules)),
                _ => unreachable!("the cells of one calculator are alike"),
            }
        }
    }

    pub fn merge_charging(&self, cell: &mut Cell, later: &Cell, budget: &mut Budget) {
        let before = cell.gathered();
        self.merge(cell, later);
        budget.charge(cell.gathered());
        budget.release(before);
    }

    /// The most that a cell can grow by merging another's result.
    pub fn growth_from(&self, later: &Cell) -> u64 {
        later.gathered() + if self.gathers() { SUMMARY_WEIGHT } else { 0 }
    }

    fn fed_by<'c>(&self, cell: &'c mut Cell, track: usize) -> impl Iterator<Item = (&'c mut Part, &Slot)> {
        cell.0.iter_mut().zip(&self.slots).filter(move |(_, slot)| slot.track == Some(track))
    }
}
