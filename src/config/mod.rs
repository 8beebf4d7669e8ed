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
mod destinations;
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
mod http;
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
mod web;
mod zone;

use std::{fs, path::Path};

use toml::de::DeTable;

pub use self::{
    address::Address,
    broker::{Broker, Bundling, Protocol},
    destinations::{Destination, HISTORY, MQTT, UPLINK},
    error::ConfigError,
    http::{BodyFormat, Http},
    monitoring::Monitoring,
    service::Storage,
    web::{History, Web},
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
    pub https: Vec<Http>,
    pub history: Option<History>,
    /// All of the above.
    pub destinations: Vec<Destination>,
    pub storage: Storage,
    pub monitoring: Monitoring,
    pub web: Option<Web>,
    pub plan: Plan,
    /// `[mqtt]` and `[uplink]`, for use in another file. It holds no secret.
    pub brokers_text: String,
    /// Likewise its aggregates, if there is a page to show them.
    pub aggregates_text: String,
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
    /// As if it had `[web]`.
    pub web: bool,
}

impl Loading<'_> {
    pub const OFFLINE: Self = Loading { broker: None, offline: true, web: false };
}

impl Config {
    pub fn load(file: Option<&Path>, loading: Loading<'_>) -> Result<Self, ConfigError> {
        let Some(file) = file else { return Config::parse_with("", Path::new("defaults"), loading) };
        let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
        Config::parse_with(&text, file, loading)
    }

    /// For text from elsewhere, which may have nothing read from this machine but the rules of its time zones.
    pub fn parse_foreign(text: &str) -> Result<Self, ConfigError> {
        Config::parse_with(text, Path::new("config"), Loading::OFFLINE)
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        Config::parse_with(text, file, Loading::default())
    }

    /// The first broker that gets any results, or else the usual one.
    pub fn results_broker(&self) -> &Broker {
        self.uplink.as_ref().filter(|_| self.announced_on() != Some(MQTT)).unwrap_or(&self.mqtt)
    }

    /// Whether any aggregate's results go to the destination with this name.
    pub fn sends_to(&self, name: &str) -> bool {
        let destination = self.destinations.iter().find(|destination| destination.name == name);
        destination.is_some_and(|it| self.plan.aggregates.iter().any(|aggregate| it.takes(aggregate)))
    }

    /// The name of the broker that would get Home Assistant's announcements.
    pub fn announced_on(&self) -> Option<&str> {
        destinations::of_discovery(&self.destinations, &self.plan.aggregates).map(|it| it.name.as_str())
    }

    /// `file` names the text in errors, and relative paths start at its folder.
    fn parse_with(text: &str, file: &Path, loading: Loading<'_>) -> Result<Self, ConfigError> {
        let (text, files) =
            (without_bom(text), Files { folder: file.parent().unwrap_or(file), are_read: !loading.offline });
        read(text, file, loading, files).map_err(|fault| fault.locate(file, text))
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

fn read(text: &str, path: &Path, loading: Loading<'_>, files: Files<'_>) -> Result<Config, Fault> {
    with_root(text, |root| {
        let mqtt_table = root.table("mqtt", keys::BROKER)?;
        let mqtt = broker::read(&mqtt_table, loading.broker, files)?;
        let uplink_keys = [keys::BROKER, keys::BATCHING].concat();
        let uplink = root.read("uplink", |it| broker::read_uplink(&Table::of(it, &uplink_keys)?, &mqtt, files))?;
        let https = read_https(root, files)?;
        let has_web = loading.web || root.get("web").is_some();
        let web = has_web.then(|| web::read_web(&root.table("web", keys::WEB)?, files)).transpose()?;
        let has_history = has_web || root.get("history").is_some();
        let history = has_history.then(|| web::read_history(&root.table("history", keys::HISTORY)?)).transpose()?;
        let destinations = destinations::all(&mqtt, uplink.as_ref(), &https, has_history);
        let service_table = root.table("service", keys::SERVICE)?;
        let storage = service::read_storage(&service_table, files.folder)?;
        let home_assistant = root.read("home_assistant", |table| Table::of(table, keys::HOME_ASSISTANT))?;
        let monitoring = monitoring::read(&service_table, home_assistant.as_ref())?;
        let tables = root.tables("aggregate", keys::AGGREGATE)?;
        let mut aggregates = aggregate::read_all(&tables, &service_table)?;
        rollup::check_overlap(&aggregates, &tables)?;
        aggregates
            .iter()
            .zip(&tables)
            .try_for_each(|(it, table)| destinations::check(it, table, &destinations, &https))?;
        let is_bundled =
            |it: &Destination| it.name == UPLINK && uplink.as_ref().is_some_and(|it| it.bundling.is_some());
        let come_back = &|aggregate: &Aggregate| {
            destinations
                .iter()
                .any(|it| it.address == destinations[0].address && !is_bundled(it) && it.takes(aggregate))
        };
        feedback::check(&aggregates, &tables, come_back)?;
        aggregates.iter_mut().for_each(|it| it.output.may_return = come_back(it) && it.overlaps_its_results());
        if mqtt.max_rate.is_some() && uplink.is_some() && !aggregates.iter().any(|it| destinations[0].takes(it)) {
            return Err(mqtt_table.fault(
                "max_rate",
                "results go to [uplink], so it cannot take effect",
                "move it there",
            ));
        }
        if let Some(discovery) = &monitoring.discovery {
            let broker = destinations::of_discovery(&destinations, &aggregates).filter(|it| !is_bundled(it));
            let problem = "no broker gets results one by one, as Home Assistant needs them";
            let broker =
                broker.ok_or_else(|| root.fault("home_assistant", problem, "add \"mqtt\" to an aggregate's to"))?;
            let mut announced = aggregates.iter_mut().zip(&tables).filter(|(aggregate, _)| broker.takes(aggregate));
            announced.try_for_each(|(aggregate, table)| destinations::announce(aggregate, table, discovery))?;
        }
        let plan = service::read_plan(&service_table, aggregates)?;
        let warnings = plan.aggregates.iter().zip(&tables).flat_map(|(aggregate, table)| {
            let doubts = doubts::warnings(aggregate, table, &plan, come_back);
            idle::warnings(aggregate, table).into_iter().chain(doubts)
        });
        let warnings = warnings.map(|warning| warning.locate(path, text)).collect();
        let file: toml::Table = text.parse().map_err(|error| Fault::syntax(&error, text))?;
        let brokers_text = extracts::brokers(&file, files.folder, [("mqtt", Some(&mqtt)), ("uplink", uplink.as_ref())]);
        let aggregates_text = if has_web { extracts::aggregates(&file) } else { String::new() };
        Ok(Config {
            mqtt,
            uplink,
            https,
            history,
            destinations,
            storage,
            monitoring,
            web,
            plan,
            brokers_text,
            aggregates_text,
            warnings,
        })
    })
}

fn read_https(root: &Table<'_>, files: Files<'_>) -> Result<Vec<Http>, Fault> {
    let mut all: Vec<Http> = Vec::new();
    for table in root.read("http", |tables| tables.list(|table| Table::of(table, keys::HTTP)))?.unwrap_or_default() {
        let http = http::read(&table, files)?;
        if all.iter().any(|earlier| earlier.name == http.name) {
            return Err(table.fault("name", "another [[http]] has this name too", "give each its own name"));
        }
        all.push(http);
    }
    Ok(all)
}
