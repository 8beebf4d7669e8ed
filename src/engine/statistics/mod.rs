//! Statistics. Each is read from a small accumulator whose size does not depend on the number of samples; statistics
//! that can share an accumulator do.
//!
//! A cell lists its accumulators in the order in which the plan first needs them. Stored state relies on that order.

mod range;
mod total;

use serde::{Deserialize, Serialize};

use self::{range::Range, total::Total};
use crate::{model::json::Json, plan::Statistic};

const ACCUMULATOR_WEIGHT: u64 = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Accumulator {
    Range(Range),
    Total(Total),
}

impl Accumulator {
    fn empty(statistic: Statistic) -> Self {
        match statistic {
            Statistic::Min | Statistic::Max => Accumulator::Range(Range::default()),
            Statistic::Average | Statistic::Count | Statistic::Sum => Accumulator::Total(Total::default()),
        }
    }

    fn add(&mut self, value: f64) {
        match self {
            Accumulator::Range(range) => range.add(value),
            Accumulator::Total(total) => total.add(value),
        }
    }

    fn read(&self, statistic: Statistic) -> Json<'static> {
        match (self, statistic) {
            (Accumulator::Range(range), Statistic::Min) => Json::float(range.min),
            (Accumulator::Range(range), _) => Json::float(range.max),
            (Accumulator::Total(total), Statistic::Count) => Json::Number(total.count().into()),
            (Accumulator::Total(total), Statistic::Sum) => Json::float(total.sum()),
            (Accumulator::Total(total), _) => Json::float(total.average()),
        }
    }
}

/// The accumulators of one group in one window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell(Box<[Accumulator]>);

impl Cell {
    pub fn add(&mut self, value: f64) {
        self.0.iter_mut().for_each(|accumulator| accumulator.add(value));
    }
}

/// Knows which accumulator each field of the result is read from.
pub struct Calculator {
    empty: Cell,
    fields: Vec<(String, Statistic, usize)>,
}

impl Calculator {
    pub fn new(statistics: &[(String, Statistic)]) -> Self {
        let mut accumulators = Vec::new();
        let mut fields = Vec::new();
        for (name, statistic) in statistics {
            let needed = Accumulator::empty(*statistic);
            let index = accumulators.iter().position(|other| *other == needed).unwrap_or(accumulators.len());
            if index == accumulators.len() {
                accumulators.push(needed);
            }
            fields.push((name.clone(), *statistic, index));
        }
        Calculator { empty: Cell(accumulators.into()), fields }
    }

    pub fn empty(&self) -> &Cell {
        &self.empty
    }

    pub fn cell_weight(&self) -> u64 {
        self.empty.0.len() as u64 * ACCUMULATOR_WEIGHT
    }

    pub fn write<'a>(&'a self, cell: &Cell, result: &mut Json<'a>) {
        for (name, statistic, index) in &self.fields {
            result.set(name, cell.0[*index].read(*statistic));
        }
    }
}
