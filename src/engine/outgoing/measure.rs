//! The unit, device class and state class of a field, by Home Assistant's rules.

use crate::{
    plan::{Aggregate, Field, Mode, Operand, Rhythm, Values},
    statistics::Gives,
};

/// Each class with its units. A unit that is foreign to its class would have the whole sensor refused.
const CLASSES: &[(&str, &[&str])] = &[
    ("temperature", &["°C", "°F", "K"]),
    ("power", &["W", "kW", "MW"]),
    ("energy", &["Wh", "kWh", "MWh", "MJ", "GJ"]),
    ("voltage", &["V", "mV"]),
    ("current", &["A", "mA"]),
    ("frequency", &["Hz"]),
    ("pressure", &["Pa", "hPa", "kPa", "bar", "mbar", "psi"]),
    ("illuminance", &["lx"]),
    ("duration", &["s", "min", "h"]),
    ("water", &["m³", "ft³", "L", "gal"]),
    ("monetary", &["EUR", "USD", "GBP", "CHF", "NOK", "SEK", "DKK"]),
];
const SPELLINGS: &[(&str, &str)] = &[("C", "°C"), ("F", "°F"), ("m3", "m³"), ("l", "L"), ("kwh", "kWh"), ("kw", "kW")];
const TOTAL: &str = "total";
const TOTALS: &[&str] = &["increase", "sum", "integral", "rises", "falls", "count", "duration", "starts"];

#[derive(Default)]
pub struct Measure {
    pub unit: Option<String>,
    pub device_class: Option<&'static str>,
    pub state_class: Option<&'static str>,
}

impl Measure {
    pub fn plain() -> Self {
        Measure { state_class: Some("measurement"), ..Measure::default() }
    }

    /// Of an episode's `seconds`.
    pub fn of_length(plan: &Aggregate) -> Self {
        Measure { unit: Some("s".into()), device_class: Some("duration"), state_class: adds_up(plan).then_some(TOTAL) }
    }

    /// `names` are all that tell gas from water, or humidity from charge.
    pub fn of(plan: &Aggregate, field: &Field, names: &str) -> Self {
        let (statistic, unit) = (field.statistic.name, unit(plan, field));
        match field.statistic.gives {
            Gives::Time => return Measure { device_class: Some("timestamp"), ..Measure::default() },
            Gives::Degrees => {
                return Measure { unit: Some("°".into()), device_class: None, state_class: Some("measurement_angle") };
            }
            Gives::Value | Gives::ShareOfWindow => {}
        }
        let read = match (&field.operand, &plan.reading.values) {
            (Operand::Property(path), _) | (_, Values::One(path)) => path.as_str(),
            _ => "",
        };
        let is_about = |word: &str| format!("{names} {read}").to_lowercase().contains(word);
        let is_total = TOTALS.contains(&statistic) && adds_up(plan);
        let class = CLASSES.iter().find(|(_, units)| unit.as_deref().is_some_and(|unit| units.contains(&unit)));
        let class = match (class.map(|(class, _)| *class), unit.as_deref()) {
            (Some("water"), Some("m³" | "ft³")) if is_about("gas") => Some("gas"),
            (None, Some("%")) => {
                [("humid", "humidity"), ("batt", "battery")].into_iter().find(|it| is_about(it.0)).map(|it| it.1)
            }
            (class, _) => class,
        };
        let is_amount = class.is_some_and(|class| ["energy", "water", "gas", "monetary"].contains(&class));
        // A difference of temperatures would be converted as if it were one.
        let is_level = !TOTALS.contains(&statistic) && statistic != "stddev";
        let state_class = if is_total { Some(TOTAL) } else { Some("measurement").filter(|_| !is_amount) };
        Measure { unit, device_class: class.filter(|&class| is_amount || is_level || class == "duration"), state_class }
    }

    pub fn is_total(&self) -> bool {
        self.state_class == Some(TOTAL)
    }
}

/// Whether its results are of spans that do not overlap.
fn adds_up(plan: &Aggregate) -> bool {
    match &plan.mode {
        Mode::Time(windows) => !matches!(windows.rhythm, Rhythm::Sliding { .. }),
        Mode::Count(_) | Mode::Episode(_) => true,
        Mode::Continuous(_) => false,
    }
}

/// A field's own is taken as it is. The aggregate's is that of the samples.
fn unit(plan: &Aggregate, field: &Field) -> Option<String> {
    let spelt =
        |unit: &String| SPELLINGS.iter().find(|(other, _)| other == unit).map_or(unit.clone(), |it| it.1.into());
    let of_samples = plan.calculation.unit.as_ref().map(spelt);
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
