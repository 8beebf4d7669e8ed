//! Formulas and chains that are valid, and are unlikely to do what was meant.

use super::{error::Fault, formula, names, table::Table};
use crate::{
    model::{path::Path, template::Template, text::Quoted, topic::Filter},
    plan::{Aggregate, Plan, Values, derives, own},
};

/// An aggregate's results `come_back` if they go to the broker that messages come from.
pub fn warnings(
    aggregate: &Aggregate,
    table: &Table<'_>,
    plan: &Plan,
    come_back: &dyn Fn(&Aggregate) -> bool,
) -> Vec<Fault> {
    let mut found = Vec::new();
    let mut warn = |key: &str, problem: String, fix: &str| found.push(table.fault(key, &problem, fix));
    let quoted = |path: &Path| Quoted(path.as_str()).to_string();
    for (key, path) in aggregate.message_paths().0 {
        if formula::looks_like_one(&path)
            && !table.get(key).is_some_and(|it| key == "derive" || key == "match" && it.is_text())
        {
            let problem = format!("{} looks like a formula, and is read as the path of a property", quoted(&path));
            warn(key, problem, "give the formula a name in [aggregate.derive], and use that name here");
        }
    }
    for (key, path) in aggregate.result_paths().0 {
        if ["derive_result", "publish_when", "omit"].contains(&key) && !names::may_exist(aggregate, &path) {
            let fix = "name a field of the result, or keep that property with keep_properties";
            warn(key, format!("no result has {}", quoted(&path)), fix);
        }
    }
    if let Some(path) = lost_with_row(aggregate) {
        let problem = format!("a deleted row has no {}, so it goes to another topic than the row did", quoted(path));
        warn("publish", problem, "use fields that come from the _id of $group");
    }
    if !aggregate.output.is_published() {
        for key in ["publish", "qos", "retain", "omit"].into_iter().filter(|key| table.get(key).is_some()) {
            warn(key, "with to = [], nothing is published".into(), "remove it");
        }
        if !plan.aggregates.iter().any(|other| other.route.from.contains(&aggregate.name)) {
            warn("to", "its results go nowhere".into(), "name this aggregate in the from of a later one");
        }
    }
    for other in plan.aggregates.iter().filter(|other| other.name != aggregate.name) {
        let name = Quoted(&other.name);
        if !come_back(other) && other.output.topics().any(|topic| is_sought(aggregate, topic)) {
            let problem = format!("the results of {name} go to [uplink] or elsewhere, so they never arrive here");
            warn("subscribe", problem, &format!("write from = {name} in place of subscribe"));
        }
        if aggregate.route.from.contains(&other.name) {
            for (key, what) in mixed_in(aggregate, other) {
                let fix = format!("choose one with match = \"{key} == '…'\", or add \"{key}\" to source_property");
                warn("from", format!("{name} gives results for several {what}, which are mixed here"), &fix);
            }
            if let Values::One(path) = &aggregate.reading.values
                && table.get("value_property").is_none()
                && !derives(&aggregate.reading.derive, path)
                && !other.writes(path.as_str())
            {
                let fix = "set value_property to one of its fields, such as \"average\"";
                warn("from", format!("this reads \"value\", which {name} does not calculate"), fix);
            }
        }
    }
    found
}

/// A placeholder of the topic that a continuous pipeline cannot fill from a row's key.
fn lost_with_row(aggregate: &Aggregate) -> Option<&Path> {
    aggregate.pipeline.as_ref().filter(|_| aggregate.is_continuous())?;
    let (keyed, labels) = (aggregate.keyed(), &aggregate.output.labels);
    let is_kept = |path: &&Path| {
        [own::NAME, own::GROUP_ID, own::TIMESTAMP].contains(&path.head())
            || labels.iter().any(|(key, _)| key == path.head())
            || keyed.knows(path.as_str())
    };
    aggregate.output.topic.placeholders().find(|path| !is_kept(path))
}

/// By a filter that begins as the topic does. One such as `#` is after other things.
fn is_sought(aggregate: &Aggregate, topic: &Template) -> bool {
    let specimen = topic.specimen();
    let first_level = |text: &str| text.split('/').next().map(String::from);
    let is_aimed = |filter: &Filter| {
        filter.overlaps(&topic.filter()) && first_level(&filter.to_string()) == first_level(&specimen)
    };
    aggregate.route.filters().any(is_aimed) && !aggregate.route.exclude.iter().any(|it| it.covers(&topic.filter()))
}

/// The keys that tell apart the results of `source`, and that `reader` does not look at.
fn mixed_in(reader: &Aggregate, source: &Aggregate) -> impl Iterator<Item = (&'static str, &'static str)> {
    let kinds = [
        (own::PERIOD, "periods", source.periods().count() > 1),
        (own::FIELD, "values", matches!(source.reading.values, Values::Many(_))),
    ];
    let named = reader.message_paths();
    kinds
        .into_iter()
        .filter(move |(key, _, has_several)| *has_several && !named.has(key))
        .map(|(key, what, _)| (key, what))
}
