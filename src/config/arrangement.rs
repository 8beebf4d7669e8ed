//! `sort`, `limit` and `nest`: what is done with results that close together.

use super::{error::Fault, setting::Setting, table::Table};
use crate::{
    model::path::Path,
    plan::{Dialect, Level, Nest, Sort, Stage},
};

const LEVEL_KEYS: &[&str] = &["group_by", "into", "max_lines", "header"];
const MAX_LEVELS: usize = 16;

pub fn stages(table: &Table<'_>) -> Result<Vec<Stage>, Fault> {
    let limit = table.read("limit", |limit| limit.whole(1..=1_000_000_000))?;
    Ok(table.read("sort", sort)?.map(Stage::Sort).into_iter().chain(limit.map(Stage::Limit)).collect())
}

fn sort(setting: Setting<'_>) -> Result<Sort, Fault> {
    let key = |item: Setting<'_>| {
        let path = item.path()?;
        Ok(path.as_str().strip_prefix('-').map_or((path.clone(), false), |rest| (Path::new(rest), true)))
    };
    let (paths, descending) = setting.distinct_list(key)?.into_iter().unzip();
    Ok(Sort { paths, descending, dialect: Dialect::Sensor })
}

pub fn nest(setting: Setting<'_>) -> Result<Nest, Fault> {
    let tables = setting.filled_list(|level| Table::of(level, LEVEL_KEYS))?;
    if tables.len() > MAX_LEVELS {
        return Err(setting.fault("it is too deep", "give at most 16 levels"));
    }
    let max_lines = tables[0].read("max_lines", |lines| lines.whole(1..=1_000_000_000))?;
    let mut levels: Vec<Level> = Vec::new();
    for table in &tables {
        if !levels.is_empty() {
            table.refuse(&["max_lines"], "on any but the outermost level")?;
        }
        let paths = |key| {
            let paths = table.read(key, |paths| paths.list(Setting::path))?.unwrap_or_default();
            if levels.iter().flat_map(Level::moved_up).any(|moved| paths.contains(moved)) {
                return Err(table.fault(key, "an outer level has moved that property up already", "remove it here"));
            }
            Ok(paths)
        };
        let (group_by, header) = (paths("group_by")?, paths("header")?);
        let into = table.read("into", Setting::path)?;
        let into = into
            .ok_or_else(|| table.fault("into", "a level of nest needs a name for its list", "add into = \"items\""))?;
        if group_by.contains(&into) || header.contains(&into) {
            return Err(table.fault("into", "the message has another field of that name", "choose another name"));
        }
        levels.push(Level { group_by, into, header });
    }
    Ok(Nest { levels, max_lines })
}
