//! `windrow run`

use clap::Args;
use tracing::info;

use super::{ConfigFile, Failure, check, log};
use crate::{
    config::{Address, Loading},
    service,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// The broker that sensors publish to, instead of the config's url, as in mqtt://HOST:1883
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    // Parsed here, because clap's error would repeat an address that holds a password.
    let address = arguments.broker.as_deref().map(str::parse::<Address>).transpose();
    let address = address.map_err(|problem| Failure::Usage(format!("--broker: {problem}\n  fix: {}", Address::FIX)))?;
    let load = || arguments.file.load(Loading { broker: address.as_ref(), offline: false });
    let config = load()?;
    log::start();
    let jobs: Vec<_> = config.plan.aggregates.iter().map(check::summary).collect();
    info!("windrow {} on {}: {}", env!("CARGO_PKG_VERSION"), config.mqtt.address, jobs.join("; "));
    service::run(config, load).map_err(|error| Failure::Other(error.to_string()))
}
