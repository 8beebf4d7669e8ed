//! The names and types that each birth declares. Data may carry only an alias, and integers no sign.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{Kind, Report};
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
    /// The names of metrics that have come with no type, so that a death ends their holds too.
    others: BTreeSet<String>,
    /// The birth's `bdSeq`.
    session: Option<u64>,
    lacks_birth: bool,
    has_died: bool,
}

impl Declared {
    fn weight(&self, scope: &str) -> u64 {
        let names = self.names.values().chain(self.types.keys()).chain(&self.others);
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

    /// The scope and the name of each metric of a node and its devices, or of a device.
    pub fn metrics_under<'b>(&'b self, scope: &str) -> impl Iterator<Item = (&'b str, &'b str)> {
        self.0.get_key_value(scope).into_iter().chain(self.devices_of(scope)).flat_map(|(scope, declared)| {
            let names: BTreeSet<_> =
                declared.names.values().chain(declared.types.keys()).chain(&declared.others).collect();
            names.into_iter().map(|name| (scope.as_str(), name.as_str()))
        })
    }

    /// Takes note of a report, and makes it void if it is a death that does not count. Names that no birth has declared
    /// are remembered only `for_holds`.
    pub fn learn(
        &mut self,
        report: &mut Report<'_>,
        retained: bool,
        for_holds: bool,
        budget: &mut Budget,
    ) -> Result<(), Outcome> {
        if report.kind == Kind::Birth {
            self.declare(report, retained, budget)?;
        } else if report.kind == Kind::Death && (retained || !self.accepts_death(report)) {
            report.kind = Kind::Void;
        }
        if for_holds && matches!(report.kind, Kind::Birth | Kind::Data) {
            self.remember_names(report, budget);
        }
        Ok(())
    }

    fn devices_of(&self, scope: &str) -> impl Iterator<Item = (&String, &Declared)> + use<'_> {
        // '0' is the character after '/'.
        self.0.range(format!("{scope}/")..format!("{scope}0"))
    }

    /// A node's counts once, and only for the session of its latest birth, if that is known.
    fn accepts_death(&mut self, report: &Report<'_>) -> bool {
        let node = self.0.get_mut(&report.scope).filter(|node| report.device.is_none() && !node.lacks_birth);
        node.is_none_or(|node| {
            node.session.is_none_or(|own| Some(own) == report.payload.session())
                && !std::mem::replace(&mut node.has_died, true)
        })
    }

    fn remember_names(&mut self, report: &Report<'_>, budget: &mut Budget) {
        for name in report.payload.metrics.iter().map(|metric| &metric.name).filter(|name| !name.is_empty()) {
            let known = self.0.get(&report.scope);
            let first_weight = known.map_or(SCOPE_WEIGHT + report.scope.len() as u64, |_| 0);
            let weight = first_weight + DECLARATION_WEIGHT / 2 + name.len() as u64;
            if !known.is_some_and(|it| it.types.contains_key(name) || it.others.contains(name))
                && budget.has_spare(weight)
            {
                budget.charge(weight);
                let declared = self.0.entry(report.scope.clone());
                declared.or_insert(Declared { lacks_birth: true, ..Declared::default() }).others.insert(name.clone());
            }
        }
    }

    /// A device's birth replaces what it declared before; a node's also ends what its devices declared.
    /// A `retained` one is of unknown age, so it only fills a gap.
    fn declare(&mut self, report: &Report<'_>, retained: bool, budget: &mut Budget) -> Result<(), Outcome> {
        if retained && self.0.get(&report.scope).is_some_and(|declared| !declared.lacks_birth) {
            return Ok(());
        }
        let devices = self.devices_of(&report.scope).filter(|_| !retained);
        let ended: Vec<String> = devices.map(|(scope, _)| scope).chain([&report.scope]).cloned().collect();
        for scope in ended {
            budget.release(self.0.remove(&scope).map_or(0, |declared| declared.weight(&scope)));
        }
        let mut declared = Declared { session: report.payload.session(), ..Declared::default() };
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

stored_as!(Declared => struct snapshot::Declared { names, types, others, session, lacks_birth, has_died });

impl Stored for Births {
    type Form = BTreeMap<String, snapshot::Declared>;

    fn store(&self) -> Self::Form {
        self.0.store()
    }

    fn restore(form: Self::Form) -> io::Result<Self> {
        Stored::restore(form).map(Births)
    }
}
