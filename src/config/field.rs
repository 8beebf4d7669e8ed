//! One field of `calculate`: its function, and the options beside it.

use super::{
    error::Fault,
    formula::{self, Over},
    function::{self, named},
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    model::{
        spelling::{closest, did_you_mean},
        text::Quoted,
        time::SECOND,
    },
    plan::{CounterRules, Field, Gate, Operand, Options, Order, Statistic, WITHOUT_LIMIT},
    statistics::{
        angles::CIRCULAR_AVERAGE,
        spans::{COVERAGE, DURATION},
        starts::STARTS,
        total::{AVERAGE, COUNT, SUM},
        weighted::{WEIGHTED_AVERAGE, WEIGHTED_DIRECTION},
    },
};

pub const FIX: &str =
    "write one function for each field, as in total = { sum = \"amount\" }, with a dotted name in quotes";
pub const COUNTER_KEYS: &[&str] = &["counter_resets", "max_increase", "counter_wraps"];
const OPTIONS: [&str; 10] = [
    "order_by",
    "while",
    "by",
    "weight",
    "decimals",
    "max_hold",
    "counter_resets",
    "counter_wraps",
    "max_increase",
    "unit",
];

/// `counter` is the aggregate's.
pub fn read(entry: Setting<'_>, counter: CounterRules) -> Result<Field, Fault> {
    if entry.key.split('.').any(str::is_empty) {
        return Err(entry.fault("a part of the name is empty", FIX));
    }
    let (function, mut statistic) = find_function(entry)?;
    let table = Table::of(entry, &[&OPTIONS[..], &[function.key]].concat())?;
    let gate = Gate {
        only_while: table.read("while", |condition| formula::read(condition, Over::Messages))?,
        by: table.read("by", Setting::path)?,
    };
    let operand = match function.as_integer() {
        // MongoDB's way to count.
        Some(1) if statistic == SUM => {
            statistic = COUNT;
            Operand::Message
        }
        _ => operand(function, statistic)?,
    };
    if statistic == STARTS && operand == Operand::Message && gate == Gate::default() {
        return Err(function.fault("nothing would ever start", "add while or by, or give it the path of a property"));
    }
    let order = match table.get("order_by") {
        Some(order_by) if statistic.takes_order() => Order::Property(order_by.path()?),
        Some(order_by) => return Err(order_by.fault("only first, last and push have an order", "remove order_by")),
        None => Order::Arrival,
    };
    let field = Field::new(entry.key.split('.').map(String::from).collect(), statistic, operand, order);
    refuse_unused(&table, &field)?;
    let max_hold = table.read("max_hold", |most| most.duration_or_off(SECOND..=LONGEST_DURATION))?;
    let options = Options {
        gate,
        weight: table.read("weight", Setting::path)?,
        decimals: table.read("decimals", decimals)?,
        max_hold: max_hold.map(|most| most.unwrap_or(WITHOUT_LIMIT)),
        counter: Some(counter_rules(&table, counter)?).filter(|own| *own != counter),
        unit: table.read("unit", unit)?,
    };
    let statistic = weighted(statistic).filter(|_| options.weight.is_some()).unwrap_or(statistic);
    Ok(Field { statistic, options, ..field })
}

/// Whether it is about a state, which devices send only when it changes.
pub fn follows_state(statistic: Statistic) -> bool {
    statistic == DURATION || statistic == STARTS
}

fn weighted(statistic: Statistic) -> Option<Statistic> {
    let pairs = [(AVERAGE, WEIGHTED_AVERAGE), (CIRCULAR_AVERAGE, WEIGHTED_DIRECTION)];
    pairs.into_iter().find(|(plain, _)| *plain == statistic).map(|(_, weighted)| weighted)
}

pub fn decimals(setting: Setting<'_>) -> Result<u8, Fault> {
    Ok(setting.whole(0..=15)? as u8)
}

pub fn unit(setting: Setting<'_>) -> Result<String, Fault> {
    setting.parsed("give a label of 1 to 32 characters, such as \"kWh\"", |unit| match unit.chars().count() {
        1..=32 if !unit.contains(char::is_control) => Ok(unit.into()),
        _ => Err("it is no short label"),
    })
}

/// Those of `table`, and else those of `outer`.
pub fn counter_rules(table: &Table<'_>, outer: CounterRules) -> Result<CounterRules, Fault> {
    let positive = |key, fix: &str| {
        table.read(key, |setting| match setting.as_number().filter(|number| *number > 0.0) {
            None if !setting.text().is_ok_and(|text| text.eq_ignore_ascii_case("off")) => {
                Err(setting.fault("it is not a number above 0", &format!("{fix}, without quotes")))
            }
            number => Ok(number),
        })
    };
    Ok(CounterRules {
        resets: table.flag("counter_resets", outer.resets)?,
        max_increase: positive("max_increase", "give the largest true rise between two samples")?
            .unwrap_or(outer.max_increase),
        wraps: positive("counter_wraps", "give the size of the counter's range, such as 65536 for 16 bits")?
            .unwrap_or(outer.wraps),
        ..outer
    })
}

fn find_function(entry: Setting<'_>) -> Result<(Setting<'_>, Statistic), Fault> {
    let mut others = entry.entries(FIX)?;
    others.retain(|part| !OPTIONS.contains(&part.key));
    let functions: Vec<_> = others.iter().filter_map(|part| Some((*part, named(part.key)?))).collect();
    match (&functions[..], others.iter().find(|part| named(part.key).is_none())) {
        ([function], None) => Ok(*function),
        ([], Some(part)) if part.as_table().is_none() => Err(function::unknown(*part, part.key)),
        ([_], Some(part)) => {
            let meant = if ["when", "where", "if", "match"].contains(&part.key) { "while" } else { part.key };
            let likely = did_you_mean(closest(meant, OPTIONS.into_iter()));
            let fix = format!("{likely}choose from {}", OPTIONS.join(", "));
            Err(part.fault(&format!("a field has no option {}", Quoted(part.key)), &fix))
        }
        _ => Err(entry.fault("it needs just one function", FIX)),
    }
}

fn refuse_unused(table: &Table<'_>, field: &Field) -> Result<(), Fault> {
    let statistic = field.statistic;
    let keys: [(&[&str], bool); 4] = [
        (&["weight"], weighted(statistic).is_some()),
        (&["decimals"], field.is_rounded() || statistic.keeps_values()),
        (&["max_hold"], statistic.holds_values()),
        (COUNTER_KEYS, statistic.reads_counter()),
    ];
    let mut unused = keys.into_iter().filter(|(_, is_used)| !is_used);
    unused.try_for_each(|(keys, _)| table.refuse(keys, &format!("beside {}", statistic.name)))
}

fn operand(function: Setting<'_>, statistic: Statistic) -> Result<Operand, Fault> {
    let mut paths = function.distinct_list(Setting::path)?;
    let is_wildcard = paths.iter().any(|path| path.as_str().ends_with('*'));
    if paths.iter().any(|path| path.as_str().starts_with('$')) {
        return Err(function.fault("only a pipeline puts $ before a path", "remove the $"));
    }
    let takes_all = statistic.keeps_values() || statistic == COUNT || follows_state(statistic) || statistic == COVERAGE;
    match &paths[..] {
        [all] if all.as_str() == "*" && takes_all => Ok(Operand::Message),
        [_] if !is_wildcard => Ok(Operand::Property(paths.remove(0))),
        _ if !is_wildcard && statistic.keeps_values() => Ok(Operand::Properties(paths)),
        _ => Err(function.fault("this function cannot take that", "give it the path of one property")),
    }
}
