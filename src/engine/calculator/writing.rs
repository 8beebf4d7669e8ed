//! From a cell to the fields of a result.

use super::{
    Calculator,
    cell::{Cell, Part},
};
use crate::{
    model::{json::Json, numbers, time::Millis},
    statistics::{Accumulator, Gives},
};

impl Calculator {
    /// At full precision. `elapsed` is what the window spans.
    pub fn write<'a>(&'a self, cell: &Cell, elapsed: Millis, result: &mut Json<'a>) {
        for (field, slot) in &self.fields {
            let read = |accumulator: &Accumulator| {
                let value = accumulator.read(field.statistic, &self.slots[*slot].rules);
                match (field.statistic.gives, value.as_i64()) {
                    (Gives::Time, Some(time)) => Json::text(self.conventions.zone.format(time)),
                    (Gives::ShareOfWindow, Some(known)) => Json::float((known as f64 / elapsed.max(1) as f64).min(1.0)),
                    _ => value,
                }
            };
            *field.name.iter().fold(&mut *result, Json::slot) = match &cell.0[*slot] {
                Part::Whole(accumulator) => read(accumulator),
                Part::Split(split) => {
                    Json::Object(split.entries().map(|(key, entry)| (key.to_owned().into(), read(entry))).collect())
                }
            };
        }
    }

    /// Applies `decimals` to what [`Calculator::write`] has written.
    pub fn round<'a>(&'a self, result: &mut Json<'a>) {
        for (field, _) in &self.fields {
            if let Some(decimals) = field.options.decimals.or(self.decimals.filter(|_| field.is_rounded())) {
                round(field.name.iter().fold(&mut *result, Json::slot), decimals, field.statistic.gives);
            }
        }
    }

    /// The documents of a pipeline that has no `$group`, as text.
    pub fn documents<'c>(&self, cell: &'c Cell) -> Vec<&'c str> {
        match cell.0.first().and_then(Part::whole) {
            Some(Accumulator::List(list)) => list.texts(&self.slots[0].rules),
            _ => Vec::new(),
        }
    }
}

/// Rounds every number in `json` that has a fraction.
pub fn round(json: &mut Json<'_>, decimals: u8, gives: Gives) {
    match json {
        Json::Number(number) if number.is_f64() => {
            let rounded = numbers::round(number.as_f64().unwrap_or_default(), decimals.into());
            *json = Json::float(if gives == Gives::Degrees { rounded % 360.0 } else { rounded });
        }
        Json::Array(items) => items.iter_mut().for_each(|item| round(item, decimals, gives)),
        Json::Object(entries) => entries.iter_mut().for_each(|(_, value)| round(value, decimals, gives)),
        _ => {}
    }
}
