//! The checkpoint: all state at one point of the journal, in sections that can be lost one without the other.
//!
//! A section is a stream of MessagePack items, cut between items into packed parts.

use std::io;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    database::{Database, Writer},
    outbox::Outbox,
    packing::{damage, pack, unpack},
    redelivery::Redeliveries,
};
use crate::{
    config::Config,
    engine::{Engine, Loader, Saver},
};

const PART_BYTES: u64 = super::scaled(256 * 1024);
pub const HEAD: &str = "head";
pub const REDELIVERIES: &str = "redeliveries";

/// An id that no other state folder or replay has.
pub fn new_producer() -> u64 {
    getrandom::u64().expect("the operating system has random numbers")
}

pub fn section_of(aggregate: &str) -> String {
    format!("aggregate {aggregate}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// Names the journal that follows.
    pub generation: u64,
    /// Drawn at random for a new state folder.
    pub producer: u64,
    /// The settings that the state was made under, and that the journal is to be replayed under.
    pub plan_text: String,
    pub filters: Vec<String>,
    pub stale_filters: Vec<String>,
}

impl Head {
    pub fn new(config: &Config) -> Self {
        let producer = new_producer();
        let (plan_text, filters) = (config.plan_text.clone(), config.plan.subscriptions());
        Head { generation: 0, producer, plan_text, filters, stale_filters: Vec::new() }
    }

    pub fn adopt(&mut self, config: &Config) {
        self.plan_text = config.plan_text.clone();
        self.stale_filters.extend(std::mem::replace(&mut self.filters, config.plan.subscriptions()));
        self.stale_filters.retain(|filter| !self.filters.contains(filter));
    }
}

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
        let mut bytes = write_section(writer, HEAD, |section| {
            section.put(head)?;
            section.put(&(outbox.first_sequence(), outbox.next_sequence()))?;
            engine.save_clock(section)
        })?;
        bytes += write_section(writer, REDELIVERIES, |section| section.put(redeliveries))?;
        for (index, name) in engine.names().enumerate() {
            bytes += write_section(writer, &section_of(name), |section| engine.save_aggregate(index, section))?;
        }
        outbox.write_batches(writer)?;
        writer.give_back_space()?;
        Ok(bytes)
    })?;
    outbox.batches_written();
    Ok(bytes)
}

fn write_section(
    writer: &Writer<'_>,
    name: &str,
    fill: impl FnOnce(&mut SectionWriter<'_>) -> io::Result<()>,
) -> io::Result<u64> {
    let mut section = SectionWriter { writer, name, part: 0, items: Vec::new(), bytes: 0 };
    fill(&mut section)?;
    section.end_part()?;
    Ok(section.bytes)
}

struct SectionWriter<'a> {
    writer: &'a Writer<'a>,
    name: &'a str,
    part: u32,
    items: Vec<u8>,
    bytes: u64,
}

impl SectionWriter<'_> {
    fn end_part(&mut self) -> io::Result<()> {
        self.writer.put_part(self.name, self.part, &pack(&self.items))?;
        self.part += 1;
        self.bytes += self.items.len() as u64;
        self.items.clear();
        Ok(())
    }
}

impl Saver for SectionWriter<'_> {
    fn put(&mut self, item: &impl Serialize) -> io::Result<()> {
        if self.items.len() as u64 >= PART_BYTES {
            self.end_part()?;
        }
        rmp_serde::encode::write(&mut self.items, item).map_err(io::Error::other)
    }
}

pub struct SectionReader<'a> {
    database: &'a mut Database,
    name: &'a str,
    next_part: u32,
    items: io::Cursor<Vec<u8>>,
}

impl<'a> SectionReader<'a> {
    pub fn new(database: &'a mut Database, name: &'a str) -> Self {
        SectionReader { database, name, next_part: 0, items: io::Cursor::default() }
    }
}

impl Loader for SectionReader<'_> {
    fn take<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        if self.items.position() == self.items.get_ref().len() as u64 {
            let packed = self.database.part(self.name, self.next_part)?.ok_or_else(|| damage("a part is missing"))?;
            self.items = io::Cursor::new(unpack(&packed)?);
            self.next_part += 1;
        }
        rmp_serde::from_read(&mut self.items).map_err(damage)
    }
}
