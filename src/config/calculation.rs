//! `statistics` and `calculate`.

use super::{
    error::Fault,
    setting::{Setting, Table, closest},
};
use crate::{
    model::text::Quoted,
    plan::{Calculation, Dialect, Field, Operand, Order, Reading, Statistic},
};

const DEFAULTS: [&str; 4] = ["min", "max", "average", "count"];
const NAMES: &[(&str, Statistic)] = &[
    ("min", Statistic::Min),
    ("max", Statistic::Max),
    ("average", Statistic::Average),
    ("avg", Statistic::Average),
    ("count", Statistic::Count),
    ("sum", Statistic::Sum),
    ("first", Statistic::First),
    ("last", Statistic::Last),
    ("push", Statistic::Push),
    ("add_to_set", Statistic::AddToSet),
];
/// The result's own, whatever the other settings.
const RESERVED: [&str; 4] = ["name", "timestamp", "partial", "truncated"];
const FIX: &str = "write one function for each field, as in total = { sum = \"amount\" }, with a dotted name in quotes";

pub fn read(table: &Table<'_>, reading: &Reading) -> Result<Calculation, Fault> {
    let by_time = if reading.time.is_some() { Order::SampleTime } else { Order::Arrival };
    let mut fields = match table.get("calculate") {
        Some(calculate) => calculated(calculate, table.flag("include_start", false)?)?,
        None => table.read("statistics", |list| list.distinct_list(listed))?.unwrap_or_else(defaults),
    };
    let is_end = |field: &&mut Field| {
        matches!(field.statistic, Statistic::First | Statistic::Last) && field.order == Order::Arrival
    };
    fields.iter_mut().filter(is_end).for_each(|field| field.order = by_time.clone());
    if !fields.iter().any(|field| field.statistic.is_list()) {
        refuse_max_values(table)?;
    }
    Ok(Calculation { fields, dialect: Dialect::Sensor, max_values: max_values(table)? })
}

pub fn max_values(table: &Table<'_>) -> Result<u64, Fault> {
    Ok(table.read("max_values", |most| most.whole(1..=100_000_000))?.unwrap_or(10_000))
}

pub fn refuse_max_values(table: &Table<'_>) -> Result<(), Fault> {
    table.refuse(&["max_values"], "without push or add_to_set")
}

fn of_value(name: &str, statistic: Statistic) -> Field {
    Field { name: vec![name.into()], statistic, operand: Operand::Value, order: Order::Arrival }
}

fn defaults() -> Vec<Field> {
    DEFAULTS.iter().filter_map(|name| Some(of_value(name, named(name)?))).collect()
}

/// In any letter case, and also as MongoDB spells it.
fn named(word: &str) -> Option<Statistic> {
    let word = word.strip_prefix('$').unwrap_or(word).to_lowercase();
    NAMES.iter().find(|(name, _)| *name == word || name.replace('_', "") == word).map(|(_, statistic)| *statistic)
}

fn unknown(setting: Setting<'_>, word: &str) -> Fault {
    let names = || NAMES.iter().map(|(name, _)| *name);
    let likely =
        closest(word.trim_start_matches('$'), names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
    let fix = format!("{likely}choose from {}", names().collect::<Vec<_>>().join(", "));
    setting.fault(&format!("there is no function {}", Quoted(word)), &fix)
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

fn calculated(calculate: Setting<'_>, has_start: bool) -> Result<Vec<Field>, Fault> {
    let mut fields: Vec<Field> = Vec::new();
    for entry in calculate.entries(FIX)? {
        let field = field(entry)?;
        let overlaps = |other: &Field| other.name.iter().zip(&field.name).all(|(a, b)| a == b);
        if RESERVED.contains(&field.name[0].as_str())
            || has_start && field.name[0] == "start"
            || fields.iter().any(overlaps)
        {
            return Err(entry.fault("the result has another field there", "choose another name"));
        }
        fields.push(field);
    }
    if fields.is_empty() { Err(calculate.fault("it has no field", FIX)) } else { Ok(fields) }
}

fn field(entry: Setting<'_>) -> Result<Field, Fault> {
    if entry.key.split('.').any(str::is_empty) {
        return Err(entry.fault("a part of the name is empty", FIX));
    }
    let (orders, functions): (Vec<_>, Vec<_>) =
        entry.entries(FIX)?.into_iter().partition(|part| part.key == "order_by");
    let [function] = functions[..] else { return Err(entry.fault("it needs just one function", FIX)) };
    let mut statistic = named(function.key).ok_or_else(|| unknown(function, function.key))?;
    let operand = match function.as_integer() {
        // MongoDB's way to count.
        Some(1) if statistic == Statistic::Sum => {
            statistic = Statistic::Count;
            Operand::Message
        }
        _ => operand(function, statistic)?,
    };
    let order = match orders.first() {
        Some(order_by) if statistic.takes_order() => Order::Property(order_by.path()?),
        Some(order_by) => return Err(order_by.fault("only first, last and push have an order", "remove order_by")),
        None => Order::Arrival,
    };
    Ok(Field { name: entry.key.split('.').map(String::from).collect(), statistic, operand, order })
}

fn operand(function: Setting<'_>, statistic: Statistic) -> Result<Operand, Fault> {
    let mut paths = function.distinct_list(Setting::path)?;
    let is_wildcard = paths.iter().any(|path| path.as_str().ends_with('*'));
    if paths.iter().any(|path| path.as_str().starts_with('$')) {
        return Err(function.fault("only a pipeline puts $ before a path", "remove the $"));
    }
    match &paths[..] {
        [all] if all.as_str() == "*" && (statistic.keeps_values() || statistic == Statistic::Count) => {
            Ok(Operand::Message)
        }
        [_] if !is_wildcard => Ok(Operand::Property(paths.remove(0))),
        _ if !is_wildcard && statistic.keeps_values() => Ok(Operand::Properties(paths)),
        _ => Err(function.fault("this function cannot take that", "give it the path of one property")),
    }
}
