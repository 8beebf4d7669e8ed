//! The settings of an `[[aggregate]]` that shape its results.

use super::{
    arrangement,
    error::Fault,
    formula::{self, Over},
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    model::{
        form::leaves,
        json::Json,
        message::Qos,
        path::Path,
        template::{DEFAULT_NAME, Template},
        time::{SECOND, Zone},
    },
    plan::{Deadband, Format, Keep, Mode, Output, Reading, Values},
};

pub fn read(table: &Table<'_>, name: &str, reading: &Reading, mode: &Mode, zone: Zone) -> Result<Output, Fault> {
    let period = table.get("period");
    let (is_continuous, has_episodes) = (matches!(mode, Mode::Continuous(_)), matches!(mode, Mode::Episode(_)));
    let include_start = table.flag("include_start", period.is_some() || has_episodes)?;
    if (period.is_some() || has_episodes) && !include_start {
        let when = if has_episodes { "in episode mode" } else { "beside period" };
        table.refuse(&["include_start"], &format!("{when}, whose results always have start"))?;
    }
    let fix = "write a topic, such as \"aggregates/{name}\"";
    let topic = table.read("publish", |topic| topic.parsed(fix, |text| Template::parse(text, name)))?;
    let qos = table.read("qos", |qos| qos.choice(&[("0", Qos::AtMostOnce), ("1", Qos::AtLeastOnce)]))?;
    let nest = table.read("nest", arrangement::nest)?;
    let is_per_group = nest.is_none() && (is_continuous || table.get("pipeline").is_none());
    let default = |has_field| default_topic(name, is_per_group, period.is_some_and(Setting::is_list), has_field);
    Ok(Output {
        field_topic: (topic.is_none() && reading.format == Format::Mergeable).then(|| default(true)),
        topic: topic.unwrap_or_else(|| default(matches!(reading.values, Values::Many(_)))),
        mergeable: table.flag("mergeable", false)?,
        may_return: false,
        stages: arrangement::stages(table)?,
        nest,
        qos: qos.unwrap_or(Qos::AtLeastOnce),
        retain: table.flag("retain", is_continuous || has_episodes)?,
        target: table.read("target_property", target)?.flatten(),
        keep: table.read("keep_properties", keep)?.unwrap_or(Keep::Everything),
        include_start,
        zone,
        derive: table.read("derive_result", |derive| formula::derived(derive, Over::Results))?.unwrap_or_default(),
        publish_when: table.read("publish_when", |condition| formula::read(condition, Over::Results))?,
        omit: table.read("omit", |paths| paths.list(Setting::path))?.unwrap_or_default(),
        to: table.read("to", |names| names.list(|name| name.text().map(String::from)))?,
        labels: Vec::new(),
        deadband: deadband(table)?,
        discovery: None,
    })
}

/// Those that are set here win over the `general` ones.
pub fn labels(table: &Table<'_>, general: &[(String, Json<'static>)]) -> Result<Vec<(String, Json<'static>)>, Fault> {
    const FIX: &str = "write labels = { site = \"oslo\" }";
    let mut labels = general.to_vec();
    for entry in table.read("labels", |labels| labels.entries(FIX))?.unwrap_or_default() {
        let value = entry.json()?;
        if value.scalar_text().is_none() || entry.key.is_empty() {
            return Err(entry.fault("a label has a name, and is text, a number, true or false", FIX));
        }
        labels.retain(|(key, _)| key != entry.key);
        labels.push((entry.key.into(), value));
    }
    Ok(labels)
}

fn deadband(table: &Table<'_>) -> Result<Option<Deadband>, Fault> {
    const FIX: &str = "write deadband = { average = 0.5 }";
    let Some(setting) = table.get("deadband") else {
        return table.refuse(&["heartbeat"], "without deadband").map(|()| None);
    };
    table.refuse(&["nest"], "beside deadband, which compares the results of one group")?;
    if table.flag("mergeable", false)? {
        table.refuse(&["mergeable"], "beside deadband, since a roll-up needs every result")?;
    }
    // TOML reads `a.b = 1` as a table in a table.
    let (json, mut bands) = (setting.json()?, Vec::new());
    leaves(&json, &mut Vec::new(), &mut |keys, band| {
        bands.push(
            band.as_f64().filter(|band| *band >= 0.0 && !keys.is_empty()).map(|it| (Path::new(keys.join(".")), it)),
        )
    });
    let bands = bands.into_iter().collect::<Option<Vec<_>>>().filter(|bands| !bands.is_empty());
    Ok(Some(Deadband {
        bands: bands.ok_or_else(|| setting.fault("it must give fields, each with a number from 0", FIX))?,
        heartbeat: table.read("heartbeat", |every| every.duration_or_off(SECOND..=LONGEST_DURATION))?.flatten(),
    }))
}

fn default_topic(name: &str, is_per_group: bool, has_periods: bool, has_field: bool) -> Template {
    let levels = [
        ("aggregates", true),
        ("/{aggregate}", name != DEFAULT_NAME || !is_per_group),
        ("/{name}", is_per_group),
        ("/{period}", has_periods),
        ("/{field}", is_per_group && has_field),
    ];
    let text: String = levels.into_iter().filter_map(|(level, is_there)| is_there.then_some(level)).collect();
    Template::parse(&text, name).expect("the default topics are valid")
}

fn target(setting: Setting<'_>) -> Result<Option<Path>, Fault> {
    let path = setting.optional_path()?;
    if path.as_ref().is_some_and(|path| path.as_str().split('.').any(str::is_empty)) {
        return Err(setting.fault("a part of the path is empty", "write a path such as \"data.summary\""));
    }
    Ok(path)
}

fn keep(setting: Setting<'_>) -> Result<Keep, Fault> {
    match setting.as_flag() {
        Some(true) => Ok(Keep::Everything),
        Some(false) => Ok(Keep::Nothing),
        None if setting.text().is_ok_and(|text| ["true", "false"].contains(&text.to_lowercase().as_str())) => {
            Err(setting.fault("in quotes, this is the name of a property", "write true or false, without quotes"))
        }
        None => {
            setting.list(Setting::path).map(|paths| if paths.is_empty() { Keep::Nothing } else { Keep::Only(paths) })
        }
    }
}
