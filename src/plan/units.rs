//! What a field's numbers are, for those who show them.

use super::{Aggregate, Field, Mode, Rhythm};

const SPELLINGS: &[(&str, &str)] = &[("C", "°C"), ("F", "°F"), ("m3", "m³"), ("l", "L"), ("kwh", "kWh"), ("kw", "kW")];
const AMOUNTS: &[&str] = &["increase", "sum", "integral", "rises", "falls", "count", "duration", "starts"];

impl Field {
    /// Whether it grows with its window.
    pub fn is_amount(&self) -> bool {
        AMOUNTS.contains(&self.statistic.name)
    }
}

impl Aggregate {
    /// Whether its results are of spans that do not overlap.
    pub fn adds_up(&self) -> bool {
        match &self.mode {
            Mode::Time(windows) => !matches!(windows.rhythm, Rhythm::Sliding { .. }),
            Mode::Count(_) | Mode::Episode(_) => true,
            Mode::Continuous(_) => false,
        }
    }

    /// A field's own is taken as it is. The aggregate's is that of the samples.
    pub fn unit_of(&self, field: &Field) -> Option<String> {
        let spelt =
            |unit: &String| SPELLINGS.iter().find(|(other, _)| other == unit).map_or(unit.clone(), |it| it.1.into());
        let of_samples = self.calculation.unit.as_ref().map(spelt);
        field.options.unit.as_ref().map(spelt).or(match field.statistic.name {
            "count" | "starts" | "coverage" => None,
            "duration" => Some("s".into()),
            "variance" => of_samples.map(|unit| format!("{unit}²")),
            "slope" => of_samples.map(|unit| format!("{unit}/h")),
            "integral" => of_samples.map(|unit| match unit.strip_suffix("/h") {
                Some(amount) => amount.into(),
                None if unit.ends_with("Wh") => unit,
                None if unit.ends_with(['W', 'A']) => unit + "h",
                None => unit + "·h",
            }),
            _ => of_samples,
        })
    }
}
