//! `statistics` and `calculate`.

use super::{
    error::Fault,
    field::{self, COUNTER_KEYS, FIX, follows_state},
    function::{named, unknown},
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    model::time::{HOUR, SECOND},
    plan::{Calculation, CounterRules, Dialect, Field, Operand, Order, Reading, Statistic, WITHOUT_LIMIT},
    statistics::Takes,
};

const DEFAULTS: [&str; 4] = ["min", "max", "average", "count"];

pub fn read(table: &Table<'_>, reading: &Reading) -> Result<Calculation, Fault> {
    let mut counter = field::counter_rules(table, CounterRules::default())?;
    counter.interpolates = table.flag("interpolate", false)?;
    let mut fields = match table.get("calculate") {
        Some(calculate) => calculated(calculate, counter)?,
        None if table.get("start_when_silent").is_some() => Vec::new(),
        None => table.read("statistics", |list| list.distinct_list(listed))?.unwrap_or_else(defaults),
    };
    // A roll-up can tell which of several results has the first sample only by its time.
    let is_by_time = reading.time.is_some() || table.flag("mergeable", false)?;
    let max_hold = table.read("max_hold", |most| most.duration_or_off(SECOND..=LONGEST_DURATION))?;
    for field in &mut fields {
        let is_end = field.statistic.takes == Takes::OneInOrder && field.order == Order::Arrival;
        if is_end && is_by_time || field.statistic.takes == Takes::TimedNumbers {
            field.order = Order::SampleTime;
        }
        if follows_state(field.statistic) && max_hold.is_none() {
            field.options.max_hold.get_or_insert(WITHOUT_LIMIT);
        }
    }
    let calculation = Calculation::new(fields, Dialect::Sensor, max_values(table)?);
    refuse_unused(table, &calculation)?;
    if calculation.find(Statistic::is_list).is_none() && calculation.gates().all(|gate| gate.by.is_none()) {
        refuse_max_values(table)?;
    }
    // A reader may have it only for the sake of its sources.
    counter.interpolates &= calculation.find(Statistic::reads_counter).is_some();
    Ok(Calculation {
        decimals: table.read("decimals", field::decimals)?,
        max_hold: max_hold.unwrap_or(Some(2 * HOUR)),
        holds_retained: table.flag("hold_retained", false)?,
        counter,
        unit: table.read("unit", field::unit)?,
        ..calculation
    })
}

/// Refuses the settings of statistics that `calculation` does not have.
pub fn refuse_unused(table: &Table<'_>, calculation: &Calculation) -> Result<(), Fault> {
    const HOLDERS: &str = "carry or a statistic of held values, such as time_weighted_average, integral or duration";
    let has = |key| table.get(key).is_some();
    if calculation.find(Statistic::holds_values).is_none() && !has("carry") {
        if calculation.gates().next().is_none() {
            table.refuse(&["hold_retained"], &format!("without {HOLDERS}"))?;
        }
        if !table.flag("interpolate", false)? {
            table.refuse(&["max_hold"], &format!("without interpolate, {HOLDERS}"))?;
        }
    }
    if calculation.find(Statistic::reads_counter).is_none() {
        table.refuse(COUNTER_KEYS, "without the statistic increase")?;
        table.refuse(if has("from") { &[] } else { &["interpolate"] }, "without the statistic increase")?;
    }
    if !calculation.fields.iter().any(Field::is_rounded) && !has("derive_result") {
        table.refuse(&["decimals"], "without a statistic that has decimals")?;
    }
    Ok(())
}

pub fn max_values(table: &Table<'_>) -> Result<u64, Fault> {
    Ok(table.read("max_values", |most| most.whole(1..=100_000_000))?.unwrap_or(10_000))
}

pub fn refuse_max_values(table: &Table<'_>) -> Result<(), Fault> {
    table.refuse(&["max_values"], "without push, add_to_set or by")
}

fn of_value(name: &str, statistic: Statistic) -> Field {
    Field::new(vec![name.into()], statistic, Operand::Value, Order::Arrival)
}

fn defaults() -> Vec<Field> {
    DEFAULTS.iter().filter_map(|name| Some(of_value(name, named(name)?))).collect()
}

fn listed(setting: Setting<'_>) -> Result<Field, Fault> {
    let word = setting.text()?;
    match named(word).ok_or_else(|| unknown(setting, word))? {
        statistic if statistic.is_list() => {
            Err(setting.fault("a list is no statistic", "use it in [aggregate.calculate]"))
        }
        statistic => Ok(of_value(word, statistic)),
    }
}

fn calculated(calculate: Setting<'_>, counter: CounterRules) -> Result<Vec<Field>, Fault> {
    let mut fields: Vec<Field> = Vec::new();
    for entry in calculate.entries(FIX)? {
        let field = field::read(entry, counter)?;
        let overlaps = |other: &Field| other.name.iter().zip(&field.name).all(|(a, b)| a == b);
        if fields.iter().any(overlaps) {
            return Err(entry.fault("the result has another field there", "choose another name"));
        }
        fields.push(field);
    }
    if fields.is_empty() { Err(calculate.fault("it has no field", FIX)) } else { Ok(fields) }
}
