//! The names and types that each birth declares. Data may carry only an alias, and integers no sign.

use std::{collections::BTreeMap, io};

use super::Report;
use crate::{
    engine::budget::Budget,
    model::outcome::Outcome,
    snapshot::{self, Stored, stored_as},
};

const SCOPE_WEIGHT: u64 = 1200;
const DECLARATION_WEIGHT: u64 = 160;

/// What the latest birth of one edge node or device declared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    pub names: BTreeMap<u64, String>,
    pub types: BTreeMap<String, u32>,
}

impl Declared {
    fn weight(&self, scope: &str) -> u64 {
        let names = self.names.values().chain(self.types.keys());
        SCOPE_WEIGHT + scope.len() as u64 + names.map(|name| DECLARATION_WEIGHT / 2 + name.len() as u64).sum::<u64>()
    }
}

/// By scope.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Births(BTreeMap<String, Declared>);

impl Births {
    pub fn of(&self, scope: &str) -> Option<&Declared> {
        self.0.get(scope)
    }

    /// A device's birth replaces what it declared before; a node's also ends what its devices declared.
    /// A `retained` one is of unknown age, so it only fills a gap.
    pub fn learn(&mut self, report: &Report<'_>, retained: bool, budget: &mut Budget) -> Result<(), Outcome> {
        if !report.is_birth || retained && self.0.contains_key(&report.scope) {
            return Ok(());
        }
        // '0' is the character after '/'.
        let devices = self.0.range(format!("{}/", report.scope)..format!("{}0", report.scope));
        let ended: Vec<String> =
            devices.filter(|_| !retained).map(|(scope, _)| scope).chain([&report.scope]).cloned().collect();
        for scope in ended {
            budget.release(self.0.remove(&scope).map_or(0, |declared| declared.weight(&scope)));
        }
        let mut declared = Declared::default();
        for metric in report.payload.metrics.iter().filter(|metric| !metric.name.is_empty()) {
            declared.names.extend(metric.alias.map(|alias| (alias, metric.name.clone())));
            declared.types.extend((metric.datatype != 0).then(|| (metric.name.clone(), metric.datatype)));
        }
        // The old aliases stay gone even so: they would give readings the wrong names.
        budget.require(declared.weight(&report.scope), "the aliases of a birth")?;
        self.0.insert(report.scope.clone(), declared);
        Ok(())
    }

    pub fn weight(&self) -> u64 {
        self.0.iter().map(|(scope, declared)| declared.weight(scope)).sum()
    }
}

stored_as!(Declared => struct snapshot::Declared { names, types });

impl Stored for Births {
    type Form = BTreeMap<String, snapshot::Declared>;

    fn store(&self) -> Self::Form {
        self.0.store()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        Stored::restore(form).map(Births)
    }
}
