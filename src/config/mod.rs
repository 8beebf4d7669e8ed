//! Reads the TOML file once, into types that cannot be invalid. An error names the line, the key, the value and the
//! likely fix.

mod address;
mod aggregate;
mod arrangement;
mod assembly;
mod batching;
mod broker;
mod calculation;
mod cases;
mod chain;
mod condition;
mod dates;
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
mod home_assistant;
mod http;
mod idle;
mod include;
mod keys;
mod login;
mod mode;
mod monitoring;
mod names;
mod output;
mod pattern;
mod period;
mod pipeline;
mod projection;
mod reader;
mod reading;
mod rollup;
mod route;
mod service;
mod setting;
mod shell;
mod slips;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod variables;
mod web;
mod zone;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

pub use self::{
    address::Address,
    batching::Bundling,
    broker::{Broker, Protocol},
    cases::{Case, CaseInput, Expectation, load_cases},
    destinations::{Destination, HISTORY, MQTT, UPLINK},
    error::ConfigError,
    http::{BodyFormat, Http},
    monitoring::Monitoring,
    service::Storage,
    variables::{Needs, Origin},
    web::{History, Web},
};
use self::{
    error::{Fault, Source},
    reader::Reader,
    setting::Setting,
    table::Table,
};
use crate::{
    model::{message::Kind, template::DEFAULT_NAME, time::Zone},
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
    pub included: Vec<PathBuf>,
    pub variables: Vec<(String, Origin)>,
    /// The values from the environment that results depend on.
    pub variables_in_results: BTreeMap<String, String>,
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
    pub needs: Needs,
    /// Values that go before the environment's.
    pub variables: &'a [(String, String)],
    /// It comes from elsewhere, and may have nothing read from this machine but the rules of its time zones.
    pub is_foreign: bool,
}

impl Loading<'_> {
    pub const OFFLINE: Self =
        Loading { broker: None, offline: true, web: false, needs: Needs::Results, variables: &[], is_foreign: false };
    /// For a command that only looks for the service, or for what it has stored.
    pub const FOR_STATE: Self = Loading { needs: Needs::StateFolder, ..Loading::OFFLINE };
}

impl Config {
    pub fn load(file: Option<&Path>, loading: Loading<'_>) -> Result<Self, ConfigError> {
        let Some(file) = file else { return Config::parse_with("", Path::new("defaults"), loading) };
        let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
        Config::parse_with(&text, file, loading)
    }

    pub fn parse_foreign(text: &str) -> Result<Self, ConfigError> {
        Config::parse_with(
            text,
            Path::new("config"),
            Loading { is_foreign: true, needs: Needs::Nothing, ..Loading::OFFLINE },
        )
    }

    /// For the config of a case in `file`.
    pub fn parse_within(text: &str, file: &Path, loading: Loading<'_>) -> Result<Self, ConfigError> {
        Reader::new(text, file, Path::new("its config")).config(loading)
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

    /// Whether `destination` gets what `aggregate` publishes of this kind.
    pub fn sends(&self, aggregate: &Aggregate, kind: Kind, destination: &Destination) -> bool {
        match kind {
            Kind::Result => destination.takes(aggregate),
            Kind::Progress => destination.is_broker && destination.takes(aggregate),
            Kind::Announcement => self.announced_on() == Some(&destination.name),
        }
    }

    /// The name of the broker that would get Home Assistant's announcements.
    pub fn announced_on(&self) -> Option<&str> {
        home_assistant::broker(&self.destinations, &self.plan.aggregates).map(|it| it.name.as_str())
    }

    /// `file` names the text in errors, and relative paths start at its folder.
    fn parse_with(text: &str, file: &Path, loading: Loading<'_>) -> Result<Self, ConfigError> {
        Reader::new(text, file, file).config(loading)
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
    let source = Source::main(text);
    let mut read_all = || {
        let document = source.parse()?;
        let root = Table::new(source, 0, document.get_ref(), keys::ROOT)?;
        let aggregates = assembly::aggregate_tables(std::slice::from_ref(&root))?.into_iter().map(&mut read).collect();
        Ok((aggregates, service::read_plan(&root.table("service", keys::SERVICE)?, Vec::new())?))
    };
    read_all().map_err(|fault: Fault| fault.locate(Path::new("the stored config"), source))
}
