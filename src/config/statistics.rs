//! `statistics`.

use super::{
    error::Fault,
    setting::{Setting, Table},
};
use crate::plan::Statistic;

const NAMES: &[(&str, Statistic)] = &[
    ("min", Statistic::Min),
    ("max", Statistic::Max),
    ("average", Statistic::Average),
    ("count", Statistic::Count),
    ("avg", Statistic::Average),
    ("sum", Statistic::Sum),
];
const DEFAULTS: usize = 4;

pub fn read(table: &Table<'_>) -> Result<Vec<(String, Statistic)>, Fault> {
    let named = |setting: Setting<'_>| Ok((setting.text()?.to_owned(), setting.choice(NAMES)?));
    let defaults = || NAMES[..DEFAULTS].iter().map(|&(name, statistic)| (name.into(), statistic)).collect();
    Ok(table.read("statistics", |list| list.distinct_list(named))?.unwrap_or_else(defaults))
}
