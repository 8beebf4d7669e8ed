//! `statistics` and `calculate`.

use super::{
    error::Fault,
    setting::{LONGEST_DURATION, Setting},
    spelling::closest,
    table::Table,
};
use crate::{
    model::{
        text::Quoted,
        time::{HOUR, SECOND},
    },
    plan::{Calculation, CounterRules, Dialect, Field, Operand, Order, Reading, Statistic},
    statistics::{
        self, Takes,
        ranks::PERCENTILE,
        total::{AVERAGE, COUNT, SUM},
    },
};

const DEFAULTS: [&str; 4] = ["min", "max", "average", "count"];
const ALIASES: [(&str, Statistic); 2] = [("avg", AVERAGE), ("median", PERCENTILE.with(50.0))];
const FIX: &str = "write one function for each field, as in total = { sum = \"amount\" }, with a dotted name in quotes";

pub fn read(table: &Table<'_>, reading: &Reading) -> Result<Calculation, Fault> {
    // A roll-up can tell which of several results has the first sample only by its time.
    let by_time =
        if reading.time.is_some() || table.flag("mergeable", false)? { Order::SampleTime } else { Order::Arrival };
    let mut fields = match table.get("calculate") {
        Some(calculate) => calculated(calculate)?,
        None => table.read("statistics", |list| list.distinct_list(listed))?.unwrap_or_else(defaults),
    };
    let is_end = |field: &&mut Field| field.statistic.takes == Takes::OneInOrder && field.order == Order::Arrival;
    fields.iter_mut().filter(is_end).for_each(|field| field.order = by_time.clone());
    let calculation = Calculation::new(fields, Dialect::Sensor, max_values(table)?);
    refuse_unused(table, &calculation)?;
    if calculation.find(Statistic::is_list).is_none() {
        refuse_max_values(table)?;
    }
    let max_hold = table.read("max_hold", |most| most.duration_or_off(SECOND..=LONGEST_DURATION))?;
    Ok(Calculation {
        decimals: table.read("decimals", |decimals| decimals.whole(0..=15))?.map(|decimals| decimals as u8),
        max_hold: max_hold.unwrap_or(Some(2 * HOUR)),
        holds_retained: table.flag("hold_retained", false)?,
        counter: CounterRules {
            resets: table.flag("counter_resets", false)?,
            max_increase: positive(table, "max_increase", "give the largest true rise between two samples")?,
            wraps: positive(table, "counter_wraps", "give the size of the counter's range, such as 65536 for 16 bits")?,
            interpolates: table.flag("interpolate", false)?,
        },
        ..calculation
    })
}

/// `None` for `"off"`.
fn positive(table: &Table<'_>, key: &str, fix: &str) -> Result<Option<f64>, Fault> {
    let setting = table.get(key).filter(|setting| !setting.text().is_ok_and(|text| text.eq_ignore_ascii_case("off")));
    let number = |setting: Setting<'_>| {
        setting
            .as_number()
            .filter(|number| *number > 0.0)
            .ok_or_else(|| setting.fault("it is not a number above 0", &format!("{fix}, without quotes")))
    };
    setting.map(number).transpose()
}

/// Refuses the settings of statistics that `calculation` does not have.
pub fn refuse_unused(table: &Table<'_>, calculation: &Calculation) -> Result<(), Fault> {
    if calculation.find(Statistic::holds_values).is_none() {
        table.refuse(&["hold_retained"], "without time_weighted_average or integral")?;
        if !table.flag("interpolate", false)? {
            table.refuse(&["max_hold"], "without time_weighted_average, integral or interpolate")?;
        }
    }
    if calculation.find(Statistic::reads_counter).is_none() {
        table.refuse(
            &["counter_resets", "max_increase", "counter_wraps", "interpolate"],
            "without the statistic increase",
        )?;
    }
    if !calculation.fields.iter().any(Field::is_rounded) {
        table.refuse(&["decimals"], "without a statistic that has decimals")?;
    }
    Ok(())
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
    let percent =
        word.strip_prefix('p').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'));
    let percent = percent.and_then(|digits| digits.parse().ok()).filter(|percent| *percent <= 100.0);
    let found = words().find(|(name, _)| *name == word || name.replace('_', "") == word);
    found.map(|(_, statistic)| statistic).or(percent.map(|percent| PERCENTILE.with(percent)))
}

fn words() -> impl Iterator<Item = (&'static str, Statistic)> {
    let plain = statistics::all().filter(|statistic| statistic.argument.is_none());
    plain.map(|statistic| (statistic.name, statistic)).chain(ALIASES)
}

fn unknown(setting: Setting<'_>, word: &str) -> Fault {
    let names = || words().map(|(name, _)| name);
    // By its spelling "mean" is nearest to "median", which is another statistic.
    let meant = if word.eq_ignore_ascii_case("mean") { "average" } else { word.trim_start_matches('$') };
    let likely = closest(meant, names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
    let fix = format!("{likely}choose from {}, or p0 to p100", names().collect::<Vec<_>>().join(", "));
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

fn calculated(calculate: Setting<'_>) -> Result<Vec<Field>, Fault> {
    let mut fields: Vec<Field> = Vec::new();
    for entry in calculate.entries(FIX)? {
        let field = field(entry)?;
        let overlaps = |other: &Field| other.name.iter().zip(&field.name).all(|(a, b)| a == b);
        if fields.iter().any(overlaps) {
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
        Some(1) if statistic == SUM => {
            statistic = COUNT;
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
        [all] if all.as_str() == "*" && (statistic.keeps_values() || statistic == COUNT) => Ok(Operand::Message),
        [_] if !is_wildcard => Ok(Operand::Property(paths.remove(0))),
        _ if !is_wildcard && statistic.keeps_values() => Ok(Operand::Properties(paths)),
        _ => Err(function.fault("this function cannot take that", "give it the path of one property")),
    }
}
