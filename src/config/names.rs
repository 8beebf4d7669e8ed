//! The keys of a result: none of the user's may be overwritten, and what a setting names must be among them.

use super::{error::Fault, table::Table};
use crate::{
    model::{
        json::Json,
        path::Path,
        text::{Quoted, quoted_list},
    },
    plan::{
        Aggregate, Format, Keep, Sources, Stage,
        own::{self, Role},
    },
};

pub fn check(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    check_calculated(aggregate, table)?;
    check_derived(aggregate, table)?;
    check_sources(aggregate, table)?;
    check_headers(aggregate, table)?;
    check_deadband(aggregate, table)?;
    check_arrangement(aggregate, table)
}

/// `aggregate` does not have them yet.
pub fn check_labels(aggregate: &Aggregate, labels: &[(String, Json<'_>)], table: &Table<'_>) -> Result<(), Fault> {
    let list = aggregate.output.nest.as_ref().map(|nest| nest.levels[0].into.head());
    let is_taken =
        |key: &str| aggregate.displaces_source(key) || aggregate.row_keys().contains(&key) || list == Some(key);
    labels.iter().find(|(key, _)| is_taken(key)).map_or(Ok(()), |(key, _)| {
        let problem = format!("the results of {} have a field {} already", Quoted(&aggregate.name), Quoted(key));
        Err(table.fault("labels", &problem, "give the label another name"))
    })
}

fn check_deadband(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let Some(deadband) = &aggregate.output.deadband else { return Ok(()) };
    let form = aggregate.form();
    if aggregate.pipeline.is_some() && aggregate.row_tags().is_none() {
        table.refuse(&["deadband"], "for rows that their group's key does not tell apart")?;
    }
    let target = aggregate.output.target.as_ref().map(|target| format!("{}.", target.as_str())).unwrap_or_default();
    let is_field = |path: &Path| {
        let path = path.as_str().strip_prefix(&target).unwrap_or(path.as_str());
        form.fields.iter().any(|key| Path::new(key).holds(path))
    };
    deadband.bands.iter().find(|(path, _)| !is_field(path)).map_or(Ok(()), |(path, _)| {
        let fields = quoted_list(form.fields.iter().filter(|key| !own::is_mark(key)));
        Err(table.fault(
            "deadband",
            &format!("no field is called {}", Quoted(path.as_str())),
            &format!("choose from {fields}"),
        ))
    })
}

/// Whether any result can have something at `path`.
pub fn may_exist(aggregate: &Aggregate, path: &Path) -> bool {
    let (output, head) = (&aggregate.output, path.head());
    let related = |other: &Path| other.as_str().split('.').zip(path.as_str().split('.')).all(|(a, b)| a == b);
    let unprefixed = head.strip_prefix(own::SOURCE_PREFIX).filter(|rest| aggregate.displaces_source(rest));
    if aggregate.writes(path.as_str()) || aggregate.writes(head) || unprefixed.is_some() || aggregate.pipeline.is_some()
    {
        return true;
    }
    let mut known = aggregate.reading.sources.paths().iter().chain(&output.target).chain(output.keep.paths());
    !is_dropped(aggregate, path)
        && (output.keep == Keep::Everything || aggregate.reading.format == Format::Mergeable || known.any(related))
}

/// Whether a kept property at `path` would pass as one of Windrow's marks, and is therefore left out.
pub fn is_dropped(aggregate: &Aggregate, path: &Path) -> bool {
    aggregate.output.target.is_none() && own::is_mark(path.head())
}

fn overwritten(key: &str) -> String {
    format!("Windrow writes {} itself, and would overwrite this field", Quoted(key))
}

fn check_calculated(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    if let Some(key) = aggregate.row_keys().into_iter().find(|key| aggregate.owns(key)) {
        return Err(table.fault("pipeline", &overwritten(key), "give that field another name"));
    }
    let entries = table.read("calculate", |calculate| calculate.entries(""))?.unwrap_or_default();
    for (entry, key) in entries.into_iter().zip(aggregate.calculation.keys()) {
        if aggregate.owns(key) || displaced_sources(aggregate).any(|displaced| displaced == key) {
            return Err(entry.fault(&overwritten(key), "choose another name"));
        }
    }
    Ok(())
}

fn check_derived(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let output = &aggregate.output;
    if let Some((path, _)) =
        output.derive.iter().find(|(path, _)| aggregate.owns(path.head()) || own::is_mark(path.head()))
    {
        let problem = format!("Windrow writes {} itself", Quoted(path.head()));
        return Err(table.fault("derive_result", &problem, "choose another name"));
    }
    let is_merged = |path: &&Path| [own::NAME, own::FIELD, own::MERGE_STATE].contains(&path.head());
    output.omit.iter().find(is_merged).filter(|_| output.mergeable).map_or(Ok(()), |path| {
        Err(table.fault(
            "omit",
            &format!("a roll-up needs {}", Quoted(path.head())),
            "leave it in, or remove mergeable",
        ))
    })
}

fn check_sources(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let is_source = |key: &String| aggregate.reading.sources.paths().iter().any(|path| path.as_str() == key);
    displaced_sources(aggregate)
        .find(is_source)
        .map_or(Ok(()), |key| Err(table.fault("source_property", &overwritten(&key), "group by only one of the two")))
}

/// The keys of the source values that have had to give way.
fn displaced_sources(aggregate: &Aggregate) -> impl Iterator<Item = String> {
    let paths = if let Sources::Tuple(paths) = &aggregate.reading.sources { &paths[..] } else { &[] };
    let displaced = paths.iter().map(Path::as_str).filter(|path| aggregate.displaces_source(path));
    displaced.map(|path| format!("{}{path}", own::SOURCE_PREFIX))
}

/// The outermost level of `nest` shares its message with the time, and with the numbers of its parts.
fn check_headers(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let Some(outermost) = aggregate.output.nest.iter().flat_map(|nest| &nest.levels).next() else { return Ok(()) };
    let numbers_parts = |key: &str| {
        key != own::DELETED && aggregate.own_fields().any(|field| field.role == Role::Apart && field.key == key)
    };
    let moved_up = outermost.moved_up().map(Path::head).find(|key| numbers_parts(key));
    let list = Some(outermost.into.head()).filter(|key| {
        *key == own::TIMESTAMP || numbers_parts(key) || [own::PERIOD, own::SHIFT].contains(key) && aggregate.owns(key)
    });
    list.or(moved_up).map_or(Ok(()), |key| Err(table.fault("nest", &overwritten(key), "choose another name")))
}

fn check_arrangement(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let output = &aggregate.output;
    let sorted =
        output.stages.iter().flat_map(|stage| if let Stage::Sort(sort) = stage { &sort.paths[..] } else { &[] });
    let nested = output.nest.iter().flat_map(|nest| &nest.levels).flat_map(|level| level.moved_up());
    let mut named = sorted.map(|path| ("sort", path)).chain(nested.map(|path| ("nest", path)));
    named.find(|(_, path)| !may_exist(aggregate, path)).map_or(Ok(()), |(key, path)| {
        let problem = format!("no result has the property {}", Quoted(path.as_str()));
        let fix = if is_dropped(aggregate, path) {
            "set target_property, which lets a kept property have this name"
        } else {
            "name a calculated field, a source property or a kept property"
        };
        Err(table.fault(key, &problem, fix))
    })
}
