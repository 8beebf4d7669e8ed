//! A field with `by`: an accumulator for each value of its path.

use std::io;

use crate::{
    snapshot::{self, damage},
    statistics::{Accumulator, Rules},
};

const ENTRY_WEIGHT: u64 = 96;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Split {
    /// In order of their keys' bytes. None is empty.
    entries: Vec<(Box<str>, Accumulator)>,
    /// The sum over the entries, so that a sample need not look at them all.
    weight: u64,
    /// A key had no room.
    truncated: bool,
    pub stale: bool,
}

fn weight(key: &str, accumulator: &Accumulator) -> u64 {
    ENTRY_WEIGHT + key.len() as u64 + accumulator.fixed_weight() + accumulator.gathered()
}

impl Split {
    /// Has `change` work on the entry for `key`, and tells it what is left of `room`.
    pub fn change(
        &mut self,
        key: &str,
        (empty, rules): (&Accumulator, &Rules),
        room: u64,
        change: impl FnOnce(&mut Accumulator, u64),
    ) {
        match self.entries.binary_search_by(|(other, _)| (**other).cmp(key)) {
            Ok(index) => {
                let entry = &mut self.entries[index].1;
                self.weight -= weight(key, entry);
                change(entry, room);
                if entry == empty { drop(self.entries.remove(index)) } else { self.weight += weight(key, entry) }
            }
            Err(index) => {
                let (mut entry, rest) = (empty.clone(), room.checked_sub(weight(key, empty)));
                change(&mut entry, rest.unwrap_or_default());
                if entry == *empty {
                } else if rest.is_none() || self.entries.len() as u64 >= rules.max_values {
                    self.truncated = true;
                } else {
                    self.weight += weight(key, &entry);
                    self.entries.insert(index, (key.into(), entry));
                }
            }
        }
    }

    pub fn merge(&mut self, later: &Split, (empty, rules): (&Accumulator, &Rules)) {
        for (key, later) in &later.entries {
            self.change(key, (empty, rules), u64::MAX, |entry, _| entry.merge(later, rules));
        }
        self.truncated |= later.truncated;
        self.stale |= later.stale;
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Accumulator)> {
        self.entries.iter().map(|(key, accumulator)| (&**key, accumulator))
    }

    /// The same keys, with what `convert` makes of each entry.
    pub fn map(&self, convert: impl Fn(&Accumulator) -> Accumulator) -> Split {
        Split::of(
            self.entries.iter().map(|(key, old)| (key.clone(), convert(old))).collect(),
            self.truncated,
            self.stale,
        )
    }

    pub fn gathered(&self) -> u64 {
        self.weight
    }

    pub fn is_truncated(&self) -> bool {
        self.truncated || self.entries.iter().any(|(_, entry)| entry.is_truncated())
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let keys = self.entries().map(|(key, _)| key.into()).collect();
        let head = snapshot::Split { keys, truncated: self.truncated, stale: self.stale };
        rmp_serde::encode::write(out, &head).expect("a Vec takes every write");
        self.entries().for_each(|(_, entry)| entry.encode(out));
    }

    /// Off the front of `bytes`.
    pub fn decode(kind: &Accumulator, bytes: &mut &[u8]) -> io::Result<Split> {
        let snapshot::Split { keys, truncated, stale } = rmp_serde::from_read(&mut *bytes).map_err(damage)?;
        let entries = keys.into_iter().map(|key| Ok((key.into(), kind.decode(bytes).map_err(damage)?)));
        Ok(Split::of(entries.collect::<io::Result<_>>()?, truncated, stale))
    }

    fn of(entries: Vec<(Box<str>, Accumulator)>, truncated: bool, stale: bool) -> Split {
        Split { weight: entries.iter().map(|(key, entry)| weight(key, entry)).sum(), entries, truncated, stale }
    }
}
