//! What announcing an aggregate to Home Assistant asks of it.

use super::{destinations::Destination, error::Fault, table::Table};
use crate::plan::{Aggregate, Discovery, Rhythm, Values, own};

/// The broker that Home Assistant is taken to be on: the first that gets any results.
pub fn broker<'d>(all: &'d [Destination], aggregates: &[Aggregate]) -> Option<&'d Destination> {
    all.iter().find(|it| it.is_broker && aggregates.iter().any(|aggregate| it.takes(aggregate)))
}

/// Home Assistant subscribes only after the announcement, and may be away. So it needs the latest result retained.
pub fn announce(aggregate: &mut Aggregate, table: &Table<'_>, discovery: &Discovery) -> Result<(), Fault> {
    if aggregate.pipeline.is_none() && aggregate.output.nest.is_none() {
        let has_progress = aggregate.windows().is_some_and(|windows| matches!(windows.rhythm, Rhythm::Progress(_)));
        let output = &mut aggregate.output;
        output.discovery = Some(discovery.clone());
        output.retain |= table.get("retain").is_none();
        output.include_start |= has_progress;
        if let Some((key, purpose)) = omitted_but_needed(aggregate, has_progress) {
            let problem = format!("Home Assistant needs {key} to {purpose}");
            return Err(table.fault("omit", &problem, &format!("take {key} out of omit")));
        }
    }
    Ok(())
}

fn omitted_but_needed(aggregate: &Aggregate, has_progress: bool) -> Option<(&'static str, &'static str)> {
    let (output, has_field) = (&aggregate.output, matches!(aggregate.reading.values, Values::Many(_)));
    let is_omitted = |key| output.omit.iter().any(|path| path.holds(key));
    let is_in_topic = |key| output.topic_for(has_field).placeholders().any(|path| path.as_str() == key);
    let tags = [(own::NAME, true), (own::FIELD, has_field), (own::PERIOD, aggregate.periods().count() > 1)];
    let tag = tags.into_iter().find(|&(key, can_differ)| can_differ && is_omitted(key) && !is_in_topic(key));
    let has_total = aggregate.adds_up()
        && (aggregate.episodes().is_some() || aggregate.calculation.fields.iter().any(|field| field.is_amount()));
    let has_start = output.include_start && !is_omitted(own::START);
    let reset = if has_progress { own::START } else { own::TIMESTAMP };
    let reset = (has_total && !has_start && is_omitted(reset)).then_some((reset, "know when a total begins anew"));
    tag.map(|(key, _)| (key, "tell apart the results on one topic")).or(reset)
}
