//! The checkpoint: all state at one point of the journal, in sections that can be lost one without the other.

use std::{
    io::{self, Cursor},
    path::Path,
};

use super::{
    database::Database,
    folder::DATABASE,
    head::{self, Head, Opening, section_of},
    migration,
    outbox::Outbox,
    redelivery::Redeliveries,
    routes::Routes,
    section,
    version::{FIRST_OF_PLACES, FIRST_OF_ROUTES, FIRST_OF_SNAPSHOTS, FORMAT_VERSION, stored_version},
};
use crate::{
    engine::Engine,
    plan::{Aggregate, Plan},
    snapshot::{self, Loader, Stored},
};

const REDELIVERIES: &str = "redeliveries";

/// Replaces the checkpoint. Returns its size before compression.
pub fn save(
    database: &mut Database,
    head: &Head,
    engine: &Engine,
    outbox: &mut Outbox,
    redeliveries: &Redeliveries,
) -> io::Result<u64> {
    outbox.seal();
    let bytes = database.write(|writer| {
        writer.clear_checkpoint()?;
        let mut bytes = section::write(writer, head::SECTION, |section| {
            section.put(head)?;
            section.put(&(outbox.first_sequence(), outbox.next_sequence()))?;
            section.put(&engine.stored_clock())?;
            section.put(&engine.stored_limits())?;
            section.put(&engine.plans().map(Aggregate::store).collect::<Vec<_>>())?;
            section.put(&outbox.places)?;
            section.put(&outbox.routes)
        })?;
        bytes += section::write(writer, REDELIVERIES, |section| redeliveries.save(section))?;
        for (index, plan) in engine.plans().enumerate() {
            bytes += section::write(writer, &section_of(&plan.name), |section| engine.save_aggregate(index, section))?;
        }
        outbox.write_batches(writer)?;
        writer.give_back_space()?;
        Ok(bytes)
    })?;
    outbox.batches_written();
    Ok(bytes)
}

/// Whether it is of format 4 or earlier.
pub fn is_old(database: &mut Database) -> io::Result<bool> {
    Ok(database.version()? < FIRST_OF_SNAPSHOTS.into())
}

/// `present` is the plan that is to follow.
pub fn open(database: &mut Database, present: &Plan) -> io::Result<Opening> {
    if is_old(database)? {
        return migration::open(database, present);
    }
    let version = database.version()?;
    section::read(database, head::SECTION, |section| {
        let (head, (first, next), clock, limits) = (section.take()?, section.take()?, section.take()?, section.take()?);
        let aggregates: Vec<snapshot::Aggregate> = section.take_as_json()?;
        let aggregates = aggregates.into_iter().map(|stored| Aggregate::restore(stored).ok()).collect();
        let places = if version >= FIRST_OF_PLACES.into() { section.take()? } else { Vec::new() };
        let routes = if version >= FIRST_OF_ROUTES.into() { section.take()? } else { Routes::default() };
        Ok(Opening { head, waiting: first..next, places: (places, routes), clock, limits, aggregates })
    })
}

pub fn load_redeliveries(database: &mut Database) -> io::Result<Redeliveries> {
    let has_standing = database.version()? >= FIRST_OF_PLACES.into();
    section::read(database, REDELIVERIES, |section| Redeliveries::load(section, has_standing))
}

/// `plan` is the one at `index` in `engine`.
pub fn load_aggregate(database: &mut Database, engine: &mut Engine, index: usize, plan: &Aggregate) -> io::Result<()> {
    let is_old = is_old(database)?;
    section::read(database, &section_of(&plan.name), |section: &mut dyn Loader| {
        if is_old {
            engine.load_aggregate(index, &mut Cursor::new(migration::convert(plan, section)?))
        } else {
            engine.load_aggregate(index, section)
        }
    })
}

/// The plan that the state in `state_dir` was made under, if there is any state. A service may be using it.
pub fn stored_plan(state_dir: &Path, present: &Plan) -> io::Result<Option<Plan>> {
    let path = state_dir.join(DATABASE);
    match stored_version(&path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Ok(Some(version)) if version > FORMAT_VERSION => Err(io::Error::other("it is from a newer windrow")),
        version => version.and_then(|_| Ok(Some(open(&mut Database::read_only(path)?, present)?.plan()))),
    }
}
