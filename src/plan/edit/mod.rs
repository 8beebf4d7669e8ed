//! What an edit of one aggregate leaves as it was.

mod wording;

use std::mem::discriminant;

use super::{Aggregate, Field, Format, Mode, Operand, Order, Rhythm, Selector, Stage, Values, Windows};
use crate::model::{
    path::Path,
    schedule::Schedule,
    time::{Millis, Timestamp},
};

pub struct Edit<'a> {
    pub old: &'a Aggregate,
    pub new: &'a Aggregate,
    /// A setting that changes what a group or a window is. All that is open is then cut short.
    pub cut_by: Option<&'static str>,
}

impl<'a> Edit<'a> {
    /// `time` is where the open windows are.
    pub fn between(old: &'a Aggregate, new: &'a Aggregate, time: Timestamp) -> Self {
        let record_key =
            |plan: &'a Aggregate| if let Mode::Continuous(mode) = &plan.mode { Some(&mode.record_key) } else { None };
        let shared: Vec<_> =
            schedules(old).filter_map(|old| Some((old, schedules(new).find(|new| new.has_bounds_of(old))?))).collect();
        let bounds = if old.periods().chain(new.periods()).next().is_some() { "period" } else { "sample_interval" };
        let changes = [
            ("pipeline", !has_same_pipeline(old, new)),
            ("source_property", old.reading.sources != new.reading.sources),
            ("format", old.reading.format != new.reading.format),
            ("sample_mode", discriminant(&old.mode) != discriminant(&new.mode)),
            ("start_when_silent", old.watches_silence() != new.watches_silence()),
            ("record_key", record_key(old) != record_key(new)),
            (if new.is_reader() { "from" } else { "time_property" }, time_path(old) != time_path(new)),
            (bounds, shared.is_empty() && schedules(old).next().is_some()),
            ("emit_every", slide(old) != slide(new)),
            ("timezone", shared.iter().any(|(old, new)| !zones_agree(old, new, time))),
        ];
        Edit { old, new, cut_by: changes.into_iter().find_map(|(setting, has_changed)| has_changed.then_some(setting)) }
    }

    /// No edit at all.
    pub fn none(plan: &'a Aggregate) -> Self {
        Edit { old: plan, new: plan, cut_by: None }
    }

    /// Whether groups go on, with their baselines and held values, even if their windows do not.
    pub fn keeps_groups(&self) -> bool {
        let has_own_groups = |plan: &Aggregate| plan.pipeline.is_some() || plan.reading.format == Format::Mergeable;
        match self.cut_by {
            None => true,
            Some("pipeline" | "source_property") => false,
            Some("sample_mode" | "format") => !has_own_groups(self.old) && !has_own_groups(self.new),
            Some(_) => true,
        }
    }

    /// Records belong to no window, so only a change of what they are ends them.
    pub fn keeps_records(&self) -> bool {
        self.new.is_continuous() && matches!(self.cut_by, None | Some("sample_interval" | "timezone"))
    }

    /// The position of the old schedule whose windows go on under the new one at `index`.
    pub fn origin_of_schedule(&self, index: usize) -> Option<usize> {
        let new: Vec<_> = schedules(self.new).collect();
        schedules(self.old).position(|old| old.has_bounds_of(new[index])).filter(|_| self.cut_by.is_none())
    }

    /// Whether the windows of the old schedule at `index` go on.
    pub fn keeps_schedule(&self, index: usize) -> bool {
        (0..schedules(self.new).count()).any(|new| self.origin_of_schedule(new) == Some(index))
    }

    /// Whether samples have their time from the same place.
    pub fn keeps_time(&self) -> bool {
        time_path(self.old) == time_path(self.new)
    }

    /// The `field` that a group goes on under, or `None` if its value is no longer read.
    pub fn place_of<'f>(&'f self, field: Option<&'f str>) -> Option<Option<&'f str>> {
        match (&self.old.reading.values, &self.new.reading.values) {
            (Values::One(path), Values::Many(all)) => selects(all, path.as_str()).then_some(Some(path.as_str())),
            (Values::Many(_), Values::Many(all)) => field.is_some_and(|field| selects(all, field)).then_some(field),
            (Values::Many(_), Values::One(path)) => (field == Some(path.as_str())).then_some(None),
            (Values::Many(_), Values::Message) | (Values::Message, Values::Many(_)) => None,
            _ => Some(field),
        }
    }

    /// What the old plan read, if the new one may read further values.
    pub fn values_before_additions(&self) -> Option<Vec<Selector>> {
        match (&self.old.reading.values, &self.new.reading.values) {
            (Values::Many(old), Values::Many(new)) => new.iter().any(|added| !old.contains(added)).then(|| old.clone()),
            (Values::One(path), Values::Many(_)) => Some(vec![Selector::Exact(path.clone())]),
            (Values::Message, Values::Many(_)) => Some(Vec::new()),
            _ => None,
        }
    }

    /// The position of the old field that `field` goes on from. It is known by its function and by what it reads.
    pub fn forerunner(&self, field: &Field) -> Option<usize> {
        self.old.calculation.fields.iter().position(|old| self.is_same_field(old, field))
    }

    pub fn reads_same(&self, old: &Field, new: &Field) -> bool {
        let (old_values, new_values) = (&self.old.reading.values, &self.new.reading.values);
        reading(old, old_values, new_values) == reading(new, new_values, old_values)
    }

    /// Whether the open windows lack what some field would have taken.
    pub fn adds_fields(&self) -> bool {
        self.new.calculation.fields.iter().any(|field| self.forerunner(field).is_none())
    }

    fn is_same_field(&self, old: &Field, new: &Field) -> bool {
        // Whether time or arrival gives the order is no choice of the field's.
        let by_time = |field: &Field| matches!(field.order, Order::Arrival | Order::SampleTime);
        old.statistic == new.statistic
            && self.reads_same(old, new)
            && (&old.options.gate, &old.options.weight) == (&new.options.gate, &new.options.weight)
            && (old.order == new.order || by_time(old) && by_time(new))
    }
}

fn time_path(plan: &Aggregate) -> Option<&Path> {
    plan.reading.time.as_ref().map(|time| &time.path)
}

fn selects(selectors: &[Selector], field: &str) -> bool {
    selectors.iter().any(|selector| selector.selects(field))
}

/// What `field` reads, spelt so that it can be compared with a field of a plan that has the `other` values. Where
/// either has a group for each value, a group that goes on reads the same value as before.
fn reading(field: &Field, own: &Values, other: &Values) -> Operand {
    match (&field.operand, own, other) {
        (Operand::Value, Values::One(path), Values::One(_) | Values::Message) => Operand::Property(path.clone()),
        (operand, ..) => operand.clone(),
    }
}

fn schedules(plan: &Aggregate) -> impl Iterator<Item = &Schedule> {
    let continuous = if let Mode::Continuous(continuous) = &plan.mode { Some(&continuous.schedule) } else { None };
    plan.windows().into_iter().flat_map(Windows::schedules).chain(continuous)
}

fn slide(plan: &Aggregate) -> Option<Millis> {
    let Mode::Time(windows) = &plan.mode else { return None };
    if let Rhythm::Sliding { every, .. } = &windows.rhythm { Some(every.interval) } else { None }
}

/// Names do not count, and nor does an update of tzdata that leaves the open windows alone.
fn zones_agree(old: &Schedule, new: &Schedule, time: Timestamp) -> bool {
    let end = old.end_after(time);
    [old.start_before(end), time, end].into_iter().all(|time| old.zone.offset(time) == new.zone.offset(time))
}

/// `max_values` stands inside the stages, but is no part of what they mean.
fn has_same_pipeline(old: &Aggregate, new: &Aggregate) -> bool {
    let is_same = |(old, new): (&Stage, &Stage)| match (old, new) {
        (Stage::Group(old), Stage::Group(new)) => {
            old.key == new.key && old.calculation.fields == new.calculation.fields
        }
        _ => old == new,
    };
    let (old_stages, new_stages) = (&old.output.stages, &new.output.stages);
    old.pipeline == new.pipeline
        && (old.pipeline.is_none()
            || old.calculation.fields == new.calculation.fields
                && old_stages.len() == new_stages.len()
                && old_stages.iter().zip(new_stages).all(is_same))
}
