//! Count mode: a result for every so many samples of a group, in order of arrival.

use std::io;

use super::{
    interface::{Added, Closing, Content, Event, Reference, Sample, Window},
    set_back::SetBack,
};
use crate::{
    engine::{
        calculator::{Carry, Cell},
        context::Context,
        group::{Change, Effect, Group, GroupId, Groups, Key, Last, Limits, Listener},
        result::{Row, Shaper, Span},
    },
    model::{
        outcome::{Outcome, Rejection},
        time::{Millis, Timestamp},
    },
    plan::{Edit, SampleTime},
    snapshot::{self, Loader, Saver, Stored},
};

#[derive(Default)]
pub struct Batch {
    samples: u64,
    first_time: Timestamp,
    last_time: Timestamp,
    cell: Cell,
    last: Last,
    partial: bool,
}

impl Listener for Batch {
    fn open_from(&mut self, _: Timestamp) -> Timestamp {
        Timestamp::MIN
    }

    fn take(&mut self, change: Change<'_>, context: &mut Context<'_>) {
        if let Effect::Rise(rise, way) = change.effect {
            context.calculator.add_rise(&mut self.cell, (change.track, way), rise.amount, context.budget);
        }
    }
}

pub struct Batches {
    size: u64,
    has_own_time: bool,
    max_ahead: Option<Millis>,
    set_back: SetBack,
    /// Silence is measured by arrival, whatever time the samples carry.
    gateway_time: Timestamp,
    groups: Groups<Batch>,
    /// An edit has made the batches smaller, so some may be full.
    has_shrunk: bool,
}

impl Batches {
    pub fn new(size: u64, own_time: Option<&SampleTime>, limits: Limits) -> Self {
        Batches {
            size,
            has_own_time: own_time.is_some(),
            max_ahead: own_time.and_then(|time| time.max_ahead),
            set_back: SetBack::default(),
            gateway_time: 0,
            groups: Groups::new(limits),
            has_shrunk: false,
        }
    }

    pub fn succeed(&mut self, old: &mut Batches, edit: &Edit<'_>, carry: &Carry<'_>) {
        self.set_back = old.set_back;
        if edit.cut_by.is_some() {
            return;
        }
        let (adds_fields, time) = (edit.adds_fields(), self.gateway_time);
        self.has_shrunk = self.size < old.size;
        self.groups.take_over(&mut old.groups, |_, group| {
            let batch = &mut group.state;
            carry.cell(&mut batch.cell);
            batch.last.keep_only(&edit.new.output.keep);
            batch.partial |= adds_fields && batch.samples > 0;
            group.follow(edit, carry, time)
        });
    }

    /// In order of their timestamps.
    fn publish_all(&mut self, wanted: impl Fn(&Group<Batch>) -> bool, partial: bool, context: &mut Context<'_>) {
        let mut ids = self.groups.ids();
        ids.retain(|&id| self.groups[id].state.samples > 0 && wanted(&self.groups[id]));
        self.groups.sort(&mut ids);
        ids.sort_by_key(|&id| self.groups[id].state.last_time);
        ids.into_iter().for_each(|id| self.publish(id, partial, context));
    }

    fn publish(&mut self, id: GroupId, partial: bool, context: &mut Context<'_>) {
        let Group { key, tracks, state: batch, .. } = &mut self.groups[id];
        tracks.seal();
        let partial = std::mem::take(&mut batch.partial) || partial;
        let span = Span::new(batch.first_time, batch.last_time, partial);
        let row = Row::new(key, &batch.cell, &batch.last);
        Shaper::new(span, context).take(row, context);
        context.budget.release(std::mem::take(&mut batch.cell).gathered());
        batch.samples = 0;
    }
}

impl Window for Batches {
    fn run_to(&mut self, time: Timestamp) {
        self.gateway_time = time;
    }

    fn notice(&mut self, event: Event, context: &mut Context<'_>) {
        match event {
            Event::Step { from, to, .. } => {
                if self.has_own_time {
                    self.groups.shift_silence(to - from)
                } else {
                    self.groups.shift_time(to - from)
                }
                self.set_back.step(to - from, self.max_ahead);
            }
            Event::Doubt => {
                for id in self.groups.ids() {
                    let batch = &mut self.groups[id].state;
                    batch.partial |= batch.samples > 0;
                }
            }
            Event::RanUnrecorded { .. } => self.close_early(Closing::CutShort, context),
            Event::Listening { .. } | Event::AlwaysListening | Event::Deaf | Event::Downtime { .. } => {}
        }
    }

    fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<Added, Rejection> {
        let id = match self.groups.find(sample.key) {
            Some(id) => id,
            None => self.groups.admit(sample.key, self.gateway_time, sample.about.len() as u64, context.budget)?,
        };
        self.set_back.observe(sample.time, self.gateway_time, self.max_ahead);
        let Group { last_seen, tracks, state: batch, .. } = &mut self.groups[id];
        let inputs = sample.inputs();
        if tracks.is_repeat((inputs, 0), sample.time, context) {
            return Ok(Added::Repeat);
        }
        *last_seen = self.gateway_time;
        if batch.samples == 0 {
            batch.first_time = sample.time;
            batch.cell = context.calculator.empty().clone();
        }
        batch.samples += 1;
        batch.partial |= sample.is_doubtful;
        batch.last_time = sample.time;
        let recalled = tracks.recall(inputs, sample.time, context.calculator);
        let whole = recalled.as_ref().map_or(sample, |inputs| Sample { content: Content::Inputs(inputs), ..sample });
        whole.add_to(&mut batch.cell, &mut batch.last, context);
        tracks.add(inputs, sample.time, 0, context, batch);
        if batch.samples >= self.size {
            self.publish(id, false, context);
        }
        Ok(Added::Counted)
    }

    fn clock(&self) -> Reference {
        Reference { set_back: self.set_back.0, ..Reference::default() }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.groups.next_review()
    }

    fn due_end(&self) -> Option<Timestamp> {
        if self.has_shrunk {
            Some(self.gateway_time)
        } else {
            self.deadline().filter(|&time| time <= self.gateway_time)
        }
    }

    /// Forgets the groups whose time is up at the next review, and no later ones, which keeps results in order.
    fn close_next(&mut self, context: &mut Context<'_>) {
        if std::mem::take(&mut self.has_shrunk) {
            let size = self.size;
            return self.publish_all(|group| group.state.samples >= size, false, context);
        }
        let Some(review) = self.groups.next_review() else { return };
        let mut ids: Vec<_> = std::iter::from_fn(|| self.groups.next_silent(review, |_| None)).collect();
        self.groups.sort(&mut ids);
        ids.dedup();
        for id in ids {
            if let samples @ 1.. = self.groups[id].state.samples {
                context.report(Outcome::Forgotten(samples));
                self.publish(id, true, context);
            }
            self.groups.remove(id, context.budget).last.clear(context.budget);
        }
    }

    fn close_early(&mut self, closing: Closing<'_>, context: &mut Context<'_>) {
        self.publish_all(|group| closing.cuts(&group.key), true, context);
    }

    fn bequeath(&mut self) -> Vec<Group<Last>> {
        self.groups.drain().map(|(_, group)| group.with_state(|batch| batch.last)).collect()
    }

    fn inherit(&mut self, group: Group<Last>) {
        self.groups.insert(group.with_state(|last| Batch { last, ..Batch::default() }));
    }

    fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        self.groups.keys()
    }

    fn cells(&self) -> Box<dyn Iterator<Item = &Cell> + '_> {
        Box::new(self.groups.iter().map(|(_, group)| &group.state.cell))
    }

    fn unfinished_samples(&self) -> u64 {
        self.groups.iter().map(|(_, group)| group.state.samples).sum()
    }

    fn weight(&self) -> u64 {
        self.groups.total_weight(|batch| batch.last.weight() + batch.cell.gathered())
    }

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&snapshot::Batches { set_back: self.set_back.store() })?;
        self.groups.save(saver, |_, &Batch { samples, first_time, last_time, ref cell, ref last, partial }, saver| {
            let (cell, last) = (cell.store(), last.store());
            saver.put_compact(&snapshot::Batch { samples, first_time, last_time, cell, last, partial })
        })
    }

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()> {
        self.set_back = SetBack(loader.take::<snapshot::Batches>()?.set_back);
        self.groups.load(loader, carry, |_, loader| {
            let snapshot::Batch { samples, first_time, last_time, cell, last, partial } = loader.take()?;
            Ok(Batch {
                samples,
                first_time,
                last_time,
                cell: carry.restore_cell(&cell)?,
                last: Last::restore(last)?,
                partial,
            })
        })
    }
}
