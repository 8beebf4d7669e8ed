//! The settings of an `[[aggregate]]` that find samples in a message.

use super::{
    chain, decoding,
    error::Fault,
    formula::{self, Over},
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    model::{numbers::Numbers, path::Path, time::MINUTE, time_text::Pattern},
    plan::{Format, Reading, SampleTime, Selector, Sources, Unwind, Values},
};

const MAX_UNWIND_STEPS: usize = 16;
const MAX_PATHS: usize = 256;
const NOT_FOR_RESULTS: &[&str] = &[
    "source_property",
    "value_property",
    "value_map",
    "decimal_comma",
    "time_property",
    "time_format",
    "unwind",
    "ignore_repeats",
    "window_includes",
    "calculate",
    "pipeline",
    "zip",
    "pivot",
    "carry",
    "derive",
];

pub fn read(table: &Table<'_>, from: &chain::Sources<'_>) -> Result<Reading, Fault> {
    let (format, decoding) = decoding::read(table)?;
    if format == Format::Mergeable {
        table.refuse(NOT_FOR_RESULTS, "with format = \"mergeable\", where the producers have done that")?;
    }
    if !matches!(format, Format::Json | Format::Msgpack | Format::Cbor) {
        table.refuse(&["unwind", "zip"], "in this format, whose messages are flat")?;
    }
    Ok(Reading {
        format,
        decoding,
        zip: table.read("zip", separate_paths)?.unwrap_or_default(),
        unwind: unwind(table)?,
        pivot: table.read("pivot", Setting::path)?,
        carry: table.read("carry", separate_paths)?.unwrap_or_default(),
        derive: table.read("derive", |derive| formula::derived(derive, Over::Messages))?.unwrap_or_default(),
        sources: table.read("source_property", sources)?.unwrap_or_else(|| Sources::One(Path::new("name"))),
        values: match table.get("calculate").or(table.get("pipeline")) {
            Some(_) => Values::Message,
            // Any message is a sign of life.
            None if table.get("start_when_silent").is_some() && table.get("value_property").is_none() => {
                Values::Message
            }
            None => table.read("value_property", values)?.unwrap_or_else(|| Values::One(Path::new("value"))),
        },
        numbers: Numbers {
            words: table.read("value_map", words)?.unwrap_or_default(),
            decimal_comma: table.flag("decimal_comma", false)?,
        },
        time: if from.0.is_empty() { sample_time(table, format)? } else { result_time(table, from)? },
        ignore_repeats: table.read("ignore_repeats", |within| within.duration_or_off(1..=LONGEST_DURATION))?.flatten(),
    })
}

/// None is inside another.
fn separate_paths(setting: Setting<'_>) -> Result<Vec<Path>, Fault> {
    let paths = setting.distinct_list(Setting::path)?;
    if paths.len() > MAX_PATHS {
        Err(setting.fault("it is too long", "give at most 256 paths"))
    } else if paths.iter().any(|path| path.as_str().ends_with('*')) {
        Err(setting.fault("it takes no wildcard", "list the paths"))
    } else if paths.iter().any(|path| paths.iter().any(|other| other != path && other.overlaps(path))) {
        Err(setting.fault("one path is inside another", "remove one of the two"))
    } else {
        Ok(paths)
    }
}

fn selector(setting: Setting<'_>) -> Result<Selector, Fault> {
    let path = setting.path()?;
    let selector = match path.as_str().strip_suffix(".*") {
        _ if path.as_str() == "*" => Selector::Below(None),
        Some(place) => Selector::Below(Some(Path::new(place))),
        None => Selector::Exact(path),
    };
    if let Selector::Exact(path) | Selector::Below(Some(path)) = &selector
        && (path.as_str().ends_with('*') || path.as_str().split('.').any(|part| part == "*"))
    {
        return Err(setting.fault("* may only be the whole last part of a path", "write \"*\" or \"ENERGY.*\""));
    }
    Ok(selector)
}

fn unwind(table: &Table<'_>) -> Result<Vec<Unwind>, Fault> {
    let keep_empty = table.flag("keep_empty_arrays", false)?;
    let step = |setting: Setting<'_>| match selector(setting)? {
        Selector::Exact(path) => Ok(Unwind { path: Some(path), entries: false, keep_empty, is_sibling: false }),
        Selector::Below(path) => Ok(Unwind { path, entries: true, keep_empty, is_sibling: false }),
    };
    let round = |setting: Setting<'_>| {
        let mut steps = setting.filled_list(step)?;
        let is_inside = |at: usize, outer: &Unwind| steps[at].path.as_ref().is_none_or(|path| outer.reaches(path));
        if steps.iter().enumerate().any(|(own, step)| (0..steps.len()).any(|at| at != own && is_inside(at, step))) {
            return Err(setting.fault("one of these siblings is inside another", "unwind the inner one after the list"));
        }
        steps.iter_mut().skip(1).for_each(|step| step.is_sibling = true);
        Ok(steps)
    };
    let steps = table.read("unwind", |list| list.list(round))?.unwrap_or_default().concat();
    if steps.len() > MAX_UNWIND_STEPS {
        return Err(table.fault("unwind", "it is too long", "give at most 16 paths"));
    }
    if steps.is_empty() && keep_empty {
        table.refuse(&["keep_empty_arrays"], "without unwind")?;
    }
    Ok(steps)
}

fn sources(setting: Setting<'_>) -> Result<Sources, Fault> {
    if setting.is_list() {
        return setting.distinct_list(Setting::path).map(Sources::Tuple);
    }
    Ok(setting.optional_path()?.map_or(Sources::None, Sources::One))
}

fn values(setting: Setting<'_>) -> Result<Values, Fault> {
    let selectors = setting.filled_list(selector)?;
    Ok(match &selectors[..] {
        [Selector::Exact(path)] if !setting.is_list() => Values::One(path.clone()),
        _ => Values::Many(selectors),
    })
}

fn words(setting: Setting<'_>) -> Result<Vec<(String, f64)>, Fault> {
    const FIX: &str = "write value_map = { open = 1, closed = 0 }";
    let mut words: Vec<(String, f64)> = Vec::new();
    for entry in setting.entries(FIX)? {
        let word = entry.key.trim().chars().flat_map(char::to_lowercase).collect();
        if words.iter().any(|(earlier, _)| *earlier == word) {
            return Err(entry.fault("value_map has this word twice, as letter case does not count", "remove one"));
        }
        words.push((word, entry.as_number().ok_or_else(|| entry.fault("value_map needs a number here", FIX))?));
    }
    words.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(words)
}

fn sample_time(table: &Table<'_>, format: Format) -> Result<Option<SampleTime>, Fault> {
    let of_results = (format == Format::Mergeable).then(|| Path::new("timestamp"));
    let Some(path) = table.read("time_property", Setting::optional_path)?.flatten().or(of_results) else {
        return table
            .refuse(&["time_format", "max_ahead", "grace", "revise_for"], "without time_property")
            .map(|()| None);
    };
    let pattern =
        |setting: Setting<'_>| setting.parsed("write a strftime pattern, such as \"%d.%m.%Y %H:%M:%S\"", Pattern::new);
    Ok(Some(SampleTime {
        path,
        format: table.read("time_format", pattern)?,
        max_ahead: table
            .read("max_ahead", |most| most.duration_or_off(0..=LONGEST_DURATION))?
            .unwrap_or(Some(10 * MINUTE)),
        is_led: false,
    }))
}

fn result_time(table: &Table<'_>, from: &chain::Sources<'_>) -> Result<Option<SampleTime>, Fault> {
    let time = from.time();
    if time.is_none() {
        table.refuse(&["grace", "revise_for"], "unless an aggregate in from has time_property")?;
    }
    Ok(time)
}
