//! Reads the TOML file once, into types that cannot be invalid. An error names the line, the key, the value and the
//! likely fix.

mod aggregate;
mod broker;
mod error;
mod feedback;
mod output;
mod service;
mod setting;
#[cfg(test)]
mod tests;
mod zone;

use std::{fs, path::Path};

use toml::de::DeTable;

pub use self::{
    broker::{Address, Broker, Protocol},
    error::ConfigError,
};
use self::{error::Fault, setting::Table};
use crate::{model::text::without_bom, plan::Plan};

const DEFAULT_FILE: &str = "/etc/windrow/windrow.toml";
const KEYS: &[&str] = &["mqtt", "service", "aggregate"];

#[derive(Debug)]
pub struct Config {
    pub mqtt: Broker,
    pub plan: Plan,
}

/// `file`, or the system's file if there is one. `None` means the defaults.
pub fn locate(file: Option<&Path>) -> Option<&Path> {
    // A system file that cannot even be looked for is an error to report, not a reason to run on defaults.
    file.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|file| file.try_exists().unwrap_or(true)))
}

impl Config {
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(file) = file else { return Config::parse("", Path::new("defaults")) };
        let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
        Config::parse(&text, file)
    }

    /// `file` names the text in errors, and relative paths start at its folder.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let text = without_bom(text);
        read(text, file.parent().unwrap_or(file)).map_err(|fault| fault.locate(file, text))
    }
}

fn read(text: &str, folder: &Path) -> Result<Config, Fault> {
    let document = DeTable::parse(text).map_err(|error| Fault::syntax(&error, text))?;
    let root = Table::root(text, document.get_ref())?;
    let mqtt = broker::read(&root.table("mqtt", broker::KEYS)?, folder)?;
    let service = root.table("service", service::KEYS)?;
    let tables = root.tables("aggregate", aggregate::KEYS)?;
    let aggregates = aggregate::read_all(&tables)?;
    feedback::check(&aggregates, &tables)?;
    Ok(Config { mqtt, plan: service::read_plan(&service, aggregates)? })
}

/// Where each setting belongs, for advice about one that stands in the wrong place.
fn sections() -> [(&'static str, &'static [&'static str]); 3] {
    [("[[aggregate]]", aggregate::KEYS), ("[mqtt]", broker::KEYS), ("[service]", service::KEYS)]
}
