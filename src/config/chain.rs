//! `from`: an aggregate whose messages are the results of earlier ones.

use super::{error::Fault, setting::Setting, table::Table};
use crate::{
    model::{
        path::Path,
        spelling::{closest, did_you_mean},
        text::Quoted,
    },
    plan::{Aggregate, Mode, SampleTime, Statistic, own},
};

/// These are about the broker, about payloads, or about a time that a result brings along anyway.
const NOT_WITH_FROM: &[&str] = &[
    "extended_json",
    "subscribe",
    "exclude",
    "format",
    "decompress",
    "time_property",
    "time_format",
    "max_ahead",
    "window_includes",
    "hold_retained",
    "ignore_repeats",
];

/// The aggregates that `from` names. Empty without it.
#[derive(Default)]
pub struct Sources<'a>(pub Vec<&'a Aggregate>);

pub fn read<'a>(table: &Table<'_>, earlier: &'a [Aggregate]) -> Result<Sources<'a>, Fault> {
    let Some(from) = table.get("from") else { return Ok(Sources::default()) };
    table.refuse(NOT_WITH_FROM, "beside from")?;
    let source = |setting: Setting<'_>| {
        let name = setting.text()?;
        earlier.iter().find(|other| other.name == name).ok_or_else(|| {
            let likely = closest(name, earlier.iter().map(|other| other.name.as_str()));
            let likely = did_you_mean(likely.map(Quoted));
            let fix = format!("{likely}name an [[aggregate]] that stands earlier in the file");
            setting.fault(&format!("no earlier aggregate is called {}", Quoted(name)), &fix)
        })
    };
    from.distinct_list(source).map(Sources)
}

impl Sources<'_> {
    /// `None` if all results come at their time by the gateway's clock.
    pub fn time(&self) -> Option<SampleTime> {
        let comes_later = |source: &&Aggregate| {
            source.reading.time.is_some() || source.calculation.counter.interpolates || source.episodes().is_some()
        };
        self.0.iter().any(comes_later).then(|| SampleTime {
            path: Path::new(own::TIMESTAMP),
            format: None,
            max_ahead: None,
            is_led: self.0.iter().any(|source| matches!(source.mode, Mode::Time(_) | Mode::Episode(_))),
        })
    }

    /// Whether a result's time is the end of what it covers. A batch's is that of its last sample.
    pub fn give_ends(&self) -> bool {
        self.0.iter().any(|source| !matches!(source.mode, Mode::Count(_)))
    }

    pub fn interpolate(&self) -> bool {
        self.0.iter().any(|source| source.calculation.counter.interpolates)
    }

    /// A reader must be ready for results that come late, or come again.
    pub fn check(&self, reader: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
        let revises = |aggregate: &Aggregate| aggregate.windows().is_some_and(|windows| windows.revise_for.is_some());
        for source in &self.0 {
            let needs = [
                ("revise_for", revises(source) && !revises(reader)),
                ("interpolate", source.calculation.counter.interpolates && !table.flag("interpolate", false)?),
            ];
            if let Some((key, _)) = needs.into_iter().find(|(_, is_lacking)| *is_lacking) {
                let problem = format!("{} has {key}, and this aggregate has not", Quoted(&source.name));
                return Err(table.fault("from", &problem, &format!("set {key} in both, or in neither")));
            }
        }
        match reader.calculation.find(Statistic::needs_sequence).filter(|_| reader.is_reader() && revises(reader)) {
            Some(field) => table.refuse(&["revise_for"], &format!("beside from and {}", field.statistic.name)),
            None => Ok(()),
        }
    }
}
