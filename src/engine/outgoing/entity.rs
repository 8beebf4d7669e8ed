//! One field of one group, as Home Assistant's MQTT discovery wants it described.

use twox_hash::XxHash3_64;

use super::measure::Measure;
use crate::{
    model::{json::Json, order::identity, path::Path},
    plan::{Aggregate, Discovery, Field, own},
    snapshot::Sensor,
    statistics::Gives,
};

/// Only a sensor of numbers passes over empty text.
const KEEP_TIME: &str = "{% else %}{{ this.state if this.state not in ['unknown', 'unavailable'] else none }}";

pub struct Entity {
    pub topic: String,
    pub config: Json<'static>,
}

/// It does not depend on topics or on stored state, so that a sensor keeps its history.
pub fn id<'t>(
    aggregate: &'t str,
    tags: impl Iterator<Item = (&'t str, &'t Json<'t>)>,
    keys: impl Iterator<Item = &'t str>,
) -> u64 {
    let mix = |hash, text: &str| XxHash3_64::oneshot_with_seed(hash, text.as_bytes());
    keys.fold(tags.fold(mix(0, aggregate), |hash, (_, tag)| mix(hash, &identity(tag))), mix)
}

fn field_at<'p>(plan: &'p Aggregate, keys: &[impl AsRef<str>]) -> Option<&'p Field> {
    let leads_there = |field: &&Field| field.name.iter().zip(keys).all(|(own, key)| own == key.as_ref());
    plan.calculation.fields.iter().filter(|field| field.name.len() <= keys.len()).find(leads_there)
}

/// Whether a result's `value` at `keys` is reason to announce them.
pub fn is_shown(plan: &Aggregate, keys: &[&str], value: &Json<'_>) -> bool {
    match field_at(plan, keys) {
        // Until there is a number, it may yet turn out to be text.
        Some(field) if !field.statistic.keeps_values() => {
            value.as_str().is_none() || field.statistic.gives == Gives::Time
        }
        _ if keys == [own::OPEN] => plan.episodes().is_some(),
        _ => value.as_f64().is_some() && keys != [own::REVISION],
    }
}

impl Entity {
    /// `None` if `plan` has no such field, or announces nothing.
    pub fn of(plan: &Aggregate, sensor: &Sensor) -> Option<Entity> {
        let (Discovery { prefix, status_topic }, keys) = (plan.output.discovery.as_ref()?, &sensor.keys);
        let path = keys.join(".");
        let is_flag = path == own::OPEN && plan.episodes().is_some();
        let measure = match field_at(plan, keys) {
            _ if plan.output.omit.iter().any(|omitted| omitted.holds(&path)) => return None,
            Some(field) => Measure::of(plan, field, &format!("{} {} {path}", plan.name, text_of(sensor, |_| true))),
            None if path == own::SECONDS && plan.episodes().is_some() => Measure::of_length(plan),
            None if is_flag => Measure::default(),
            None => plan.output.derive.iter().find(|(derived, _)| derived.holds(&path)).map(|_| Measure::plain())?,
        };
        let tags = || sensor.tags.iter().map(|(key, tag)| (key.as_str(), tag));
        let is_of_device = |key: &str| ![own::FIELD, own::PERIOD].contains(&key);
        let device = id(&plan.name, tags().filter(|(key, _)| is_of_device(key)), [].into_iter());
        let id = id(&plan.name, tags(), keys.iter().map(String::as_str));
        let name = format!("{} {}", text_of(sensor, |key| !is_of_device(key)), keys.join(" "));
        let mut config = Json::object();
        let mut set =
            |key: &'static str, text: Option<String>| text.into_iter().for_each(|it| config.set(key, Json::text(it)));
        set("name", Some(name.trim().into()));
        set("unique_id", Some(format!("{}_{id:016x}", Discovery::NODE)));
        set("state_topic", Some(sensor.topic.clone()));
        set("availability_topic", Some(status_topic.clone()));
        let templates = Templates::new(plan, sensor, measure.is_total());
        let (last, parents) = keys.split_last()?;
        let (last, absent) = (Json::text(last.as_str()), if measure.is_total() { "0" } else { "none" });
        // Not `default`: where a key such as "items" is missing, Jinja finds a method.
        let value = match templates.at(keys) {
            flag if is_flag => format!("'ON' if {flag} else 'OFF'"),
            value => format!("{value} if {last} in {} else {absent}", templates.at(parents)),
        };
        let otherwise = if measure.device_class == Some("timestamp") { KEEP_TIME } else { "" };
        set("value_template", Some(templates.giving(&value, otherwise)));
        let has_start = plan.output.include_start && !plan.output.omit.iter().any(|path| path.holds(own::START));
        let reset = templates.at(&[if has_start { own::START } else { own::TIMESTAMP }]);
        set("last_reset_value_template", measure.is_total().then(|| templates.giving(&reset, "")));
        set("unit_of_measurement", measure.unit);
        set("device_class", measure.device_class.map(String::from));
        set("state_class", measure.state_class.map(String::from));
        let device_name = format!("{} {}", text_of(sensor, |key| key == own::NAME), plan.name);
        let device_name = device_name.strip_suffix(" default").unwrap_or(&device_name).to_owned();
        config
            .slot("device")
            .set("identifiers", Json::Array(vec![Json::text(format!("{}_{device:016x}", Discovery::NODE))]));
        config.slot("device").set("name", Json::text(device_name));
        config.slot("origin").set("name", Json::text("Windrow"));
        let kind = if is_flag { "binary_sensor" } else { "sensor" };
        Some(Entity { topic: format!("{prefix}/{kind}/{}/{id:016x}/config", Discovery::NODE), config })
    }
}

fn text_of(sensor: &Sensor, is_wanted: impl Fn(&str) -> bool) -> String {
    let tags = sensor.tags.iter().filter(|(key, _)| is_wanted(key));
    tags.filter_map(|(_, tag)| tag.plain_text()).collect::<Vec<_>>().join(" ")
}

/// Jinja, in which all of the user's text stands in quotes. Its strings have JSON's escapes.
struct Templates {
    own: String,
    /// What a result on the sensor's topic must meet to be one of the sensor's.
    conditions: Vec<String>,
}

impl Templates {
    fn new(plan: &Aggregate, sensor: &Sensor, is_total: bool) -> Self {
        let target = plan.output.target.iter().flat_map(|path| path.as_str().split('.'));
        let mut templates = Templates { own: subscripts("value_json", target), conditions: Vec::new() };
        for (key, tag) in &sensor.tags {
            let is_key = |path: &Path| path.as_str() == key;
            let can_differ = key == own::NAME || key == own::FIELD || key == own::PERIOD && plan.periods().count() > 1;
            // Also where the topic has it: two names give one topic if one has what a topic cannot hold.
            if can_differ && !plan.output.omit.iter().any(is_key) {
                templates.conditions.push(format!("{} == {tag}", templates.at(&[key])));
            }
        }
        // It would add all of a revised total again.
        if is_total && plan.owns(own::REVISION) {
            templates.conditions.push(format!("{} is not defined", templates.at(&[own::REVISION])));
        }
        templates
    }

    fn at(&self, keys: &[impl AsRef<str>]) -> String {
        subscripts(&self.own, keys.iter().map(AsRef::as_ref))
    }

    /// `otherwise` is for another sensor's result, and must leave this one as it is.
    fn giving(&self, value: &str, otherwise: &str) -> String {
        match self.conditions.join(" and ") {
            all if all.is_empty() => format!("{{{{ {value} }}}}"),
            all => format!("{{% if {all} %}}{{{{ {value} }}}}{otherwise}{{% endif %}}"),
        }
    }
}

fn subscripts<'k>(start: &str, keys: impl Iterator<Item = &'k str>) -> String {
    keys.fold(start.into(), |all, key| format!("{all}[{}]", Json::text(key)))
}
