//! The unit, device class and state class of a field, by Home Assistant's rules.

use crate::{
    plan::{Aggregate, Field, Operand, Values},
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
const TOTAL: &str = "total";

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
        Measure { unit: Some("s".into()), device_class: Some("duration"), state_class: plan.adds_up().then_some(TOTAL) }
    }

    /// `names` are all that tell gas from water, or humidity from charge.
    pub fn of(plan: &Aggregate, field: &Field, names: &str) -> Self {
        let (statistic, unit) = (field.statistic.name, plan.unit_of(field));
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
        let is_total = field.is_amount() && plan.adds_up();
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
        let is_level = !field.is_amount() && statistic != "stddev";
        let state_class = if is_total { Some(TOTAL) } else { Some("measurement").filter(|_| !is_amount) };
        Measure { unit, device_class: class.filter(|&class| is_amount || is_level || class == "duration"), state_class }
    }

    pub fn is_total(&self) -> bool {
        self.state_class == Some(TOTAL)
    }
}
