//! Rewrites an aggregate's section.

use std::{collections::BTreeMap, io};

use serde::de::DeserializeOwned;

use super::{layout, old};
use crate::{
    plan::{Aggregate, Format, Mode},
    snapshot::{self as new, Layout, Loader, Saver},
};

/// `plan` is the one that it was stored under.
pub fn convert(plan: &Aggregate, section: &mut dyn Loader) -> io::Result<Vec<u8>> {
    let (layout, mut state, mut whole) = (layout::of(plan), Vec::new(), Vec::new());
    let mut converter = Converter { plan, layout: &layout, section, out: &mut state };
    match plan.mode {
        Mode::Time(_) => converter.windows()?,
        Mode::Count(_) => converter.batches()?,
        Mode::Continuous(_) => converter.records()?,
        Mode::Episode(_) => return Err(new::damage("its format has no episodes")),
    }
    let births = if plan.reading.format == Format::Sparkplug { section.take()? } else { BTreeMap::new() };
    // Its results were known by their looks alone.
    let echoes = new::Echoes { recent: Vec::new(), forgotten_until: Some(i64::MAX) };
    <dyn Saver>::put(&mut whole, &new::Outline { layout, births, echoes })?;
    whole.append(&mut state);
    Ok(whole)
}

struct Converter<'a> {
    plan: &'a Aggregate,
    layout: &'a Layout,
    section: &'a mut dyn Loader,
    out: &'a mut dyn Saver,
}

impl Converter<'_> {
    fn windows(&mut self) -> io::Result<()> {
        let old::Timeline { gateway, deaf_since, gaps, downtime, own } = self.section.take()?;
        let timeline = new::Timeline { gateway, deaf_since, gaps, samples: own.map(|(_, clock)| clock), set_back: 0 };
        // A pipeline's pulse came after the groups.
        let mut groups = Vec::new();
        let mut converter = Converter { out: &mut groups, section: self.section, ..*self };
        converter.table(|converter, series| converter.series(series))?;
        let pulse = self.plan.pipeline.as_ref().map(|_| self.section.take()).transpose()?;
        let lane = new::Lane {
            course: new::Course { skipped: downtime, ..new::Course::default() },
            pulse,
            ..new::Lane::default()
        };
        self.out.put(&new::Windows { timeline, lanes: vec![lane], additions: Vec::new(), ledgers_lack_until: None })?;
        self.out.room().map(|room| room.append(&mut groups))
    }

    fn batches(&mut self) -> io::Result<()> {
        self.out.put(&new::Batches::default())?;
        self.table(|converter, old::Batch { samples, first_time, last_time, cell: old_cell, last, tracks }| {
            let tracks = tracks.into_iter().map(|track| converter.track(track)).collect();
            (tracks, new::Batch { samples, first_time, last_time, cell: cell(&old_cell), last, partial: false })
        })
    }

    fn records(&mut self) -> io::Result<()> {
        let (due, resumed_at): (Option<i64>, i64) = self.section.take()?;
        let due = due.map(|end| new::Due { end, lead: 0, partial: false });
        self.out.put(&new::Records { due, resumed_at, is_listening: false, additions: Vec::new() })?;
        self.table(|_, old::Members { inputs, next_position, last, published, changed }| {
            (
                Vec::new(),
                new::Members {
                    inputs,
                    next_position,
                    last,
                    published,
                    changed,
                    lacking_before: 0,
                    earlier: Default::default(),
                },
            )
        })?;
        self.table(|_, record: new::Record| (Vec::new(), record))?;
        // No topic is known yet.
        self.out.put(&0)
    }

    /// `convert` takes the tracks out of each state.
    fn table<Old: DeserializeOwned, New: serde::Serialize>(
        &mut self,
        convert: impl Fn(&Self, Old) -> (Vec<new::Track>, New),
    ) -> io::Result<()> {
        let count: u64 = self.section.take()?;
        self.out.put(&count)?;
        (0..count).try_for_each(|_| {
            let (key, last_seen, state): old::Group<Old> = self.section.take()?;
            let (tracks, state) = convert(self, state);
            self.out.put_compact(&new::Group { key, last_seen, tracks, last_sample: None })?;
            self.out.put_compact(&state)
        })
    }

    /// Each open pane had its own last hold. Now the newest is the group's, and the others have ended.
    fn series(&self, old::Series { panes, due, before, carried }: old::Series) -> (Vec<new::Track>, new::Series) {
        let mut tracks = Vec::new();
        let carried = carried.map(|(old_tracks, history)| {
            let (settled_to, mut ended) = (old_tracks.iter().filter_map(|track| track.settled_to).max(), Vec::new());
            for (index, track) in old_tracks.into_iter().enumerate() {
                let mut track = self.track(track);
                let place = self.layout.fields.iter().find(|place| place.track == Some(index as u32));
                for accumulator in panes.iter().filter_map(|(_, cell, _)| cell.get(place?.accumulator as usize)) {
                    if let old::Accumulator::Area((.., Some((at, last)))) = *accumulator {
                        let earlier = track.hold.replace(self.hold(last));
                        ended.extend(earlier.map(|hold| new::EndedHold { track: index as u64, hold, at }));
                    }
                }
                tracks.push(track);
            }
            let pane = |(end, old_cell): &(i64, old::Cell)| (*end, cell(old_cell));
            let history = new::History {
                leaving: history.leaving.iter().map(pane).collect(),
                entering: history.entering.iter().map(pane).collect(),
                running: history.running.as_ref().map(pane),
                lost: history.lost,
            };
            Box::new(new::Carried { history, settled_to, ended })
        });
        let panes = panes.into_iter().map(|(end, old_cell, last)| new::Pane { end, cell: cell(&old_cell), last });
        (tracks, new::Series { panes: panes.collect(), due, before, carried, shelved: Vec::new() })
    }

    fn track(&self, old::Track { waiting, open_from, hold, counter, .. }: old::Track) -> new::Track {
        new::Track { waiting, open_from, hold: hold.map(|hold| self.hold(hold)), counter, previous: None, gate: None }
    }

    fn hold(&self, (since, value): old::Hold) -> new::Hold {
        new::Hold {
            since,
            until: self.plan.calculation.max_hold.map_or(i64::MAX, |most| since + most),
            value,
            way: new::Way::Whole,
        }
    }
}

fn cell(old: &old::Cell) -> new::Cell {
    let mut bytes = Vec::new();
    old.iter()
        .for_each(|accumulator| rmp_serde::encode::write(&mut bytes, accumulator).expect("a Vec takes every write"));
    bytes.into()
}
