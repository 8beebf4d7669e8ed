//! From formats 1 to 4, which stored the engine's own structs beside the config's text, to format 5.

mod layout;
mod old;
mod sections;

use std::io;

pub use self::sections::convert;
use super::{
    database::Database,
    head::{self, Head, Opening, section_of},
    section,
};
use crate::{
    config,
    model::time::{DAY, SECOND, Timestamp, Zone},
    plan::{Aggregate, Mode, Plan, Rhythm},
    snapshot::{self, Loader, damage},
};

pub fn open(database: &mut Database, present: &Plan) -> io::Result<Opening> {
    let (old, (first, next), (last, time)): (old::Head, _, _) =
        section::read(database, head::SECTION, |section| Ok((section.take()?, section.take()?, section.take()?)))?;
    let (mut aggregates, Plan { max_payload_bytes, max_memory_bytes, .. }) =
        config::read_stored_text(&old.plan_text, present).map_err(damage)?;
    for aggregate in aggregates.iter_mut().flatten() {
        aggregate.output.may_return = aggregate.overlaps_its_results();
        if matches!(aggregate.mode, Mode::Time(_)) {
            let end = section::read(database, &section_of(&aggregate.name), first_end);
            end.ok().flatten().into_iter().for_each(|end| fit_zone(aggregate, end));
        }
    }
    let old::Head { generation, producer, filters, stale_filters, .. } = old;
    Ok(Opening {
        head: Head { generation, producer, filters, stale_filters },
        waiting: first..next,
        places: Default::default(),
        clock: snapshot::Clock { last, time, behind: 0 },
        limits: snapshot::Limits { max_payload_bytes, max_memory_bytes },
        aggregates,
    })
}

/// Of any stored pane.
fn first_end(section: &mut dyn Loader) -> io::Result<Option<Timestamp>> {
    section.take::<old::Timeline>()?;
    for _ in 0..section.take::<u64>()? {
        if let (_, _, old::Series { due: Some(end), .. }) = section.take::<old::Group<_>>()? {
            return Ok(Some(end));
        }
    }
    Ok(None)
}

/// The zone's rules were not stored. If no pane ends at `end` by today's, they have changed, and the nearest offset
/// that fits takes their place, so that the windows keep their bounds.
fn fit_zone(aggregate: &mut Aggregate, end: Timestamp) {
    let Mode::Time(windows) = &mut aggregate.mode else { return };
    let mut schedules = vec![&mut windows.schedule];
    if let Rhythm::Sliding { every, .. } | Rhythm::Progress(every) = &mut windows.rhythm {
        schedules.push(every);
    }
    let interval = schedules.iter().map(|schedule| schedule.interval).min().unwrap_or(DAY);
    if DAY % interval != 0 || schedules.iter().any(|schedule| schedule.end_after(end - 1) == end) {
        return;
    }
    let present = aggregate.output.zone.offset(end);
    let offset = present + (interval / 2 - end - present).rem_euclid(interval) - interval / 2;
    // No zone is more than 14 hours from UTC.
    let offset = if offset.abs() > DAY * 14 / 24 { offset - offset.signum() * interval } else { offset };
    aggregate.output.zone = Zone::Fixed((offset / SECOND) as i32);
    schedules.into_iter().for_each(|schedule| schedule.zone = aggregate.output.zone.clone());
}
