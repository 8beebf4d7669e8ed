//! What an aggregate remembers of the results that it has published: for `deadband`, and for Home Assistant.

mod deadband;
mod entity;
mod measure;
mod sensors;

use std::io;

use self::{deadband::Deadbands, sensors::Sensors};
use super::{budget::Budget, sink::Sink};
use crate::{
    model::{form::Form, json::Json, time::Timestamp},
    plan::{Aggregate, Edit},
    snapshot::{Loader, Saver},
};

pub struct Outgoing {
    /// There if either of the others is.
    pub form: Option<Form>,
    deadbands: Option<Deadbands>,
    pub sensors: Option<Sensors>,
}

impl Outgoing {
    pub fn new(plan: &Aggregate) -> Self {
        let deadbands = plan.output.deadband.as_ref().map(|_| Deadbands::default());
        let sensors = plan.output.discovery.as_ref().map(|_| Sensors::default());
        Outgoing { form: (deadbands.is_some() || sensors.is_some()).then(|| plan.form()), deadbands, sensors }
    }

    /// A revision always passes, and is not what later results are compared with.
    pub fn lets_pass(
        &mut self,
        plan: &Aggregate,
        result: &Json<'_>,
        (time, is_revision): (Timestamp, bool),
        budget: &mut Budget,
    ) -> bool {
        let both = self.deadbands.as_mut().zip(self.form.as_ref());
        is_revision || both.is_none_or(|(deadbands, form)| deadbands.lets_pass(plan, form, (result, time), budget))
    }

    /// Withdraws the sensors that have no place under the `next` plan, or under none.
    pub fn withdraw(&mut self, plan: &Aggregate, next: Option<&Aggregate>, time: Timestamp, sink: &mut dyn Sink) {
        self.sensors.iter_mut().for_each(|sensors| sensors.withdraw(plan, next, time, sink));
    }

    pub fn succeed(&mut self, old: &mut Outgoing, edit: &Edit<'_>) {
        let paths = |plan: &Aggregate| {
            plan.output.deadband.as_ref().map(|it| it.bands.iter().map(|band| band.0.clone()).collect::<Vec<_>>())
        };
        if paths(edit.old) == paths(edit.new) && edit.old.form().tags == edit.new.form().tags {
            self.deadbands = old.deadbands.take();
        }
        self.sensors.iter_mut().zip(&mut old.sensors).for_each(|(new, old)| std::mem::swap(new, old));
    }

    pub fn weight(&self) -> u64 {
        self.deadbands.as_ref().map_or(0, Deadbands::weight)
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        self.deadbands.iter().try_for_each(|deadbands| deadbands.save(saver))?;
        self.sensors.iter().try_for_each(|sensors| sensors.save(saver))
    }

    pub fn load(&mut self, loader: &mut dyn Loader) -> io::Result<()> {
        self.deadbands.iter_mut().try_for_each(|deadbands| deadbands.load(loader))?;
        self.sensors.iter_mut().try_for_each(|sensors| sensors.load(loader))
    }
}
