//! A section of the checkpoint: a stream of MessagePack items, cut between items into packed parts.

use std::io::{self, Cursor};

use super::{
    database::{Database, Writer},
    packing::{pack, unpack},
};
use crate::snapshot::{Loader, Saver, damage};

const PART_BYTES: u64 = super::scaled(256 * 1024);

/// Returns its size before compression.
pub fn write(writer: &Writer<'_>, name: &str, fill: impl FnOnce(&mut dyn Saver) -> io::Result<()>) -> io::Result<u64> {
    let mut section = SectionWriter { writer, name, part: 0, items: Vec::new(), bytes: 0 };
    fill(&mut section)?;
    section.end_part()?;
    Ok(section.bytes)
}

pub fn read<T>(
    database: &mut Database,
    name: &str,
    take: impl FnOnce(&mut dyn Loader) -> io::Result<T>,
) -> io::Result<T> {
    take(&mut SectionReader { database, name, next_part: 0, items: Cursor::default() })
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
    fn room(&mut self) -> io::Result<&mut Vec<u8>> {
        if self.items.len() as u64 >= PART_BYTES {
            self.end_part()?;
        }
        Ok(&mut self.items)
    }
}

struct SectionReader<'a> {
    database: &'a mut Database,
    name: &'a str,
    next_part: u32,
    items: Cursor<Vec<u8>>,
}

impl Loader for SectionReader<'_> {
    fn unread(&mut self) -> io::Result<&mut Cursor<Vec<u8>>> {
        if self.items.position() == self.items.get_ref().len() as u64 {
            let packed = self.database.part(self.name, self.next_part)?.ok_or_else(|| damage("a part is missing"))?;
            self.items = Cursor::new(unpack(&packed)?);
            self.next_part += 1;
        }
        Ok(&mut self.items)
    }
}
