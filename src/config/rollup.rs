//! What does not go with roll-ups and shared subscriptions, or with statistics that need one stream in order.

use super::{error::Fault, table::Table};
use crate::{
    model::text::Quoted,
    plan::{self, Aggregate, Format, Mode, Statistic},
};

const NOT_WITH_MERGEABLE: &[&str] = &["emit_every", "progress_every", "calculate", "pipeline", "limit", "nest"];

pub fn check(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let is_shared = aggregate.route.subscribe.iter().any(|subscription| subscription.share.is_some());
    let (is_producer, is_merger) = (aggregate.output.mergeable, aggregate.reading.format == Format::Mergeable);
    let refuse = |unwanted: fn(Statistic) -> bool, when: &str| {
        let Some(field) = aggregate.calculation.find(unwanted) else { return Ok(()) };
        let (key, name) =
            (if table.get("calculate").is_some() { "calculate" } else { "statistics" }, field.statistic.name);
        Err(table.fault(key, &format!("{name} cannot be calculated {when}"), &format!("remove {name}")))
    };
    let mode = match aggregate.mode {
        Mode::Time(_) => None,
        Mode::Count(_) => Some("in count mode"),
        Mode::Continuous(_) => Some("in continuous mode"),
        Mode::Episode(_) => Some("in episode mode"),
    };
    if let Some(mode) = mode {
        table.refuse(if is_producer { &["mergeable"] } else { &[] }, mode)?;
        table.refuse(if is_merger { &["format"] } else { &[] }, mode)?;
        if aggregate.episodes().is_none() {
            refuse(if aggregate.is_continuous() { Statistic::needs_sequence } else { Statistic::holds_values }, mode)?;
        }
    }
    let splits =
        [(is_producer, "with mergeable"), (is_merger, "with format = \"mergeable\""), (is_shared, "with $share")];
    if let Some((_, when)) = splits.into_iter().find(|(applies, _)| *applies) {
        refuse(Statistic::needs_sequence, &format!("{when}, because it needs all samples in order"))?;
    }
    if is_producer {
        table.refuse(NOT_WITH_MERGEABLE, "beside mergeable")?;
        table.refuse(if aggregate.output.target.is_some() { &["target_property"] } else { &[] }, "beside mergeable")?;
    }
    let needs_all = [
        (aggregate.is_continuous(), "continuous mode"),
        (aggregate.episodes().is_some(), "episode mode"),
        (aggregate.reading.format == Format::Sparkplug, "Sparkplug (format = \"sparkplug\")"),
    ];
    if let Some((_, what)) = needs_all.into_iter().find(|(applies, _)| is_shared && *applies) {
        return Err(table.fault(
            "subscribe",
            &format!("{what} needs every message, and $share gives each to one worker"),
            "remove $share/GROUP/",
        ));
    }
    Ok(())
}

/// A message does not say which subscription brought it, so one that two could bring would count twice.
pub fn check_overlap(aggregates: &[Aggregate], tables: &[Table<'_>]) -> Result<(), Fault> {
    let covers = plan::covers(aggregates);
    for (aggregate, table) in aggregates.iter().zip(tables) {
        for (share, filter) in
            aggregate.route.subscribe.iter().filter_map(|own| Some((own.share.as_deref()?, &own.filter)))
        {
            let mut own_covers = covers.iter().filter(|(group, cover)| *group == Some(share) && cover.covers(filter));
            let outside =
                |(_, own): &(_, _)| covers.iter().find(|(group, cover)| *group != Some(share) && cover.overlaps(own));
            if let Some((_, other)) = own_covers.find_map(outside) {
                let problem = format!(
                    "this $share subscription overlaps {}, which is outside its group",
                    Quoted(&other.to_string())
                );
                return Err(table.fault("subscribe", &problem, "put both in one share group, or make them disjoint"));
            }
        }
    }
    Ok(())
}
