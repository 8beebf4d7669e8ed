//! `deadband` and `heartbeat`: a result is published only if it differs enough from the last one that was.

use std::{collections::BTreeMap, io};

use twox_hash::XxHash3_64;

use crate::{
    engine::budget::Budget,
    model::{form::Form, json::Json, order::identity, path::Path, time::Timestamp},
    plan::{Aggregate, own},
    snapshot::{Loader, Published, Saver},
};

#[derive(Default)]
pub struct Deadbands(BTreeMap<u64, Published>);

fn weight(published: &Published) -> u64 {
    96 + 8 * published.values.len() as u64
}

impl Deadbands {
    pub fn lets_pass(
        &mut self,
        plan: &Aggregate,
        form: &Form,
        (result, time): (&Json<'_>, Timestamp),
        budget: &mut Budget,
    ) -> bool {
        let (Some(rules), Some(own)) = (&plan.output.deadband, plan.output.own_fields(result)) else { return true };
        let tags = form.tags_of(result).filter(|(key, _)| *key != own::SHIFT);
        let series = tags.fold(0, |hash, (_, tag)| XxHash3_64::oneshot_with_seed(hash, identity(tag).as_bytes()));
        let is_raised =
            |field: &own::Field| field.role != own::Role::Plain && own.member(field.key) == Some(&Json::Bool(true));
        let marks = own::FIELDS.iter().fold(0, |marks, field| marks << 1 | u32::from(is_raised(field)));
        let values = rules.bands.iter().map(|(path, _)| bits(plan.output.property(result, path))).collect();
        let now = Published { series, time, marks, values };
        if let Some(last) = self.0.get_mut(&series) {
            let is_news = last.marks != now.marks
                || rules.heartbeat.is_some_and(|every| (time - last.time).abs() >= every)
                || last.values.iter().zip(&now.values).zip(&rules.bands).any(has_moved);
            if is_news {
                *last = now;
            }
            return is_news;
        }
        self.forget_some(series, time, plan, budget);
        // Without room, it is published each time.
        if !budget.is_tight() {
            budget.charge(weight(&now));
            self.0.insert(series, now);
        }
        true
    }

    /// Each new series looks at a few others, so those of forgotten groups cannot pile up.
    fn forget_some(&mut self, near: u64, time: Timestamp, plan: &Aggregate, budget: &mut Budget) {
        let is_old = |last: &&Published| plan.forget_after.is_some_and(|after| (time - last.time).abs() > after);
        let old: Vec<_> =
            self.0.range(near..).map(|(_, last)| last).take(4).filter(is_old).map(|it| it.series).collect();
        old.iter().filter_map(|series| self.0.remove(series)).for_each(|last| budget.release(weight(&last)));
    }

    pub fn weight(&self) -> u64 {
        self.0.values().map(weight).sum()
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        saver.put(&(self.0.len() as u64))?;
        self.0.values().try_for_each(|last| saver.put_compact(last))
    }

    pub fn load(&mut self, loader: &mut dyn Loader) -> io::Result<()> {
        for _ in 0..loader.take::<u64>()? {
            let last: Published = loader.take()?;
            self.0.insert(last.series, last);
        }
        Ok(())
    }
}

fn bits(value: Option<&Json<'_>>) -> u64 {
    let hashed = || f64::NAN.to_bits() | XxHash3_64::oneshot(identity(value.unwrap_or(&Json::Null)).as_bytes());
    value.and_then(Json::as_f64).map_or_else(hashed, f64::to_bits)
}

/// From 20.2 to 20.3 is no more than 0.1, whatever the doubles say.
fn has_moved(((last, now), (_, band)): ((&u64, &u64), &(Path, f64))) -> bool {
    let (a, b) = (f64::from_bits(*last), f64::from_bits(*now));
    let error = if *band > 0.0 { 2.0 * f64::EPSILON * a.abs().max(b.abs()) } else { 0.0 };
    if a.is_nan() || b.is_nan() { last != now } else { (a - b).abs() > band + error }
}
