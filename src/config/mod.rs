//! Reads the TOML file once, into types that cannot be invalid. An error names the line, the key, the value and the
//! likely fix.

mod address;
mod aggregate;
mod arrangement;
mod broker;
mod calculation;
mod chain;
mod condition;
mod decoding;
mod doubts;
mod episode;
mod error;
mod expression;
mod extracts;
mod feedback;
mod field;
mod files;
mod formula;
mod function;
mod idle;
mod keys;
mod mode;
mod monitoring;
mod names;
mod output;
mod pattern;
mod period;
mod pipeline;
mod projection;
mod reading;
mod rollup;
mod route;
mod service;
mod setting;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod zone;

use std::{fs, path::Path};

use toml::de::DeTable;

pub use self::{
    address::Address,
    broker::{Broker, Protocol},
    error::ConfigError,
    monitoring::Monitoring,
    service::Storage,
};
use self::{error::Fault, files::Files, setting::Setting, table::Table};
use crate::{
    model::{template::DEFAULT_NAME, text::without_bom, time::Zone},
    plan::{Aggregate, Plan},
};

pub const DEFAULT_FILE: &str = "/etc/windrow/windrow.toml";

#[derive(Debug)]
pub struct Config {
    pub mqtt: Broker,
    pub uplink: Option<Broker>,
    pub storage: Storage,
    pub monitoring: Monitoring,
    pub plan: Plan,
    /// `[mqtt]` and `[uplink]`, for use in another file. It holds no secret.
    pub brokers_text: String,
    /// Of settings that do nothing.
    pub warnings: Vec<ConfigError>,
}

/// `file`, or the system's file if there is one. `None` means the defaults.
pub fn locate(file: Option<&Path>) -> Option<&Path> {
    // A system file that cannot even be looked for is an error to report, not a reason to run on defaults.
    file.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|file| file.try_exists().unwrap_or(true)))
}

/// How a config is read.
#[derive(Clone, Copy, Default)]
pub struct Loading<'a> {
    /// Takes the place of `url` in `[mqtt]`.
    pub broker: Option<&'a Address>,
    /// Leaves passwords and certificates unread, for a command that connects to nothing and may not be allowed to.
    pub offline: bool,
}

impl Config {
    pub fn load(file: Option<&Path>, loading: Loading<'_>) -> Result<Self, ConfigError> {
        let Some(file) = file else { return Config::parse_with("", Path::new("defaults"), loading) };
        let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
        Config::parse_with(&text, file, loading)
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        Config::parse_with(text, file, Loading::default())
    }

    /// The broker that results go to.
    pub fn results_broker(&self) -> &Broker {
        self.uplink.as_ref().unwrap_or(&self.mqtt)
    }

    /// `file` names the text in errors, and relative paths start at its folder.
    fn parse_with(text: &str, file: &Path, loading: Loading<'_>) -> Result<Self, ConfigError> {
        let (text, files) =
            (without_bom(text), Files { folder: file.parent().unwrap_or(file), are_read: !loading.offline });
        read(text, file, loading.broker, files).map_err(|fault| fault.locate(file, text))
    }
}

/// The plan of a run that stored its config's text, with `None` for an aggregate that makes no sense any more. Later
/// and stricter rules do not apply. A zone that the system no longer has is taken from the namesake in `present`.
pub fn read_stored_text(text: &str, present: &Plan) -> Result<(Vec<Option<Aggregate>>, Plan), ConfigError> {
    let mut earlier = Vec::new();
    let mut read = |table: Table<'_>| {
        let zone = table.read("timezone", zone::read).unwrap_or_else(|_| {
            let name = table.read("name", Setting::text).ok()?.unwrap_or(DEFAULT_NAME);
            Some(present.aggregates.iter().find(|other| other.name == name)?.output.zone.clone())
        });
        let aggregate = aggregate::read(&table.stored(), zone.unwrap_or(Zone::UTC), &earlier).ok();
        earlier.extend(aggregate.clone());
        aggregate
    };
    with_root(text, |root| {
        let aggregates = root.tables("aggregate", keys::AGGREGATE)?.into_iter().map(&mut read).collect();
        Ok((aggregates, service::read_plan(&root.table("service", keys::SERVICE)?, Vec::new())?))
    })
    .map_err(|fault| fault.locate(Path::new("the stored config"), text))
}

fn with_root<T>(text: &str, read: impl FnOnce(&Table<'_>) -> Result<T, Fault>) -> Result<T, Fault> {
    let document = DeTable::parse(text).map_err(|error| Fault::syntax(&error, text))?;
    read(&Table::new(text, 0, document.get_ref(), keys::ROOT)?)
}

fn read(text: &str, path: &Path, address: Option<&Address>, files: Files<'_>) -> Result<Config, Fault> {
    with_root(text, |root| {
        let mqtt_table = root.table("mqtt", keys::BROKER)?;
        let mqtt = broker::read(&mqtt_table, address, files)?;
        let uplink = root.read("uplink", |uplink| {
            broker::read_uplink(&Table::of(uplink, keys::BROKER)?, &mqtt, &mqtt_table, files)
        })?;
        let service_table = root.table("service", keys::SERVICE)?;
        let storage = service::read_storage(&service_table, files.folder)?;
        let monitoring = monitoring::read(&service_table)?;
        let results_come_back = uplink.as_ref().is_none_or(|uplink| uplink.address == mqtt.address);
        let plan = read_plan(root, results_come_back)?;
        let tables = root.tables("aggregate", keys::AGGREGATE)?;
        tables.iter().try_for_each(|table| output::check_destinations(table, uplink.is_some()))?;
        let warnings = plan.aggregates.iter().zip(&tables).flat_map(|(aggregate, table)| {
            let doubts = doubts::warnings(aggregate, table, &plan, results_come_back);
            idle::warnings(aggregate, table).into_iter().chain(doubts)
        });
        let warnings = warnings.map(|warning| warning.locate(path, text)).collect();
        let file: toml::Table = text.parse().map_err(|error| Fault::syntax(&error, text))?;
        let brokers_text = extracts::brokers(&file, files.folder, [("mqtt", Some(&mqtt)), ("uplink", uplink.as_ref())]);
        Ok(Config { mqtt, uplink, storage, monitoring, plan, brokers_text, warnings })
    })
}

fn read_plan(root: &Table<'_>, results_come_back: bool) -> Result<Plan, Fault> {
    let tables = root.tables("aggregate", keys::AGGREGATE)?;
    let mut aggregates = aggregate::read_all(&tables)?;
    rollup::check_overlap(&aggregates, &tables)?;
    if results_come_back {
        feedback::check(&aggregates, &tables)?;
        aggregates.iter_mut().for_each(|aggregate| aggregate.output.may_return = aggregate.overlaps_its_results());
    }
    service::read_plan(&root.table("service", keys::SERVICE)?, aggregates)
}
