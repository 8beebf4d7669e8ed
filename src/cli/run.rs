//! `windrow run`

use std::io;

use clap::Args;
use tracing::{Level, info};

use super::{ConfigFile, Failure, check};
use crate::{config::Address, service};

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
    let mut config = arguments.file.load()?;
    if let Some(address) = address {
        config.mqtt.address = address;
    }
    // A program that embeds Windrow may have a subscriber of its own.
    let _ = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(Level::INFO)
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false)
        .try_init();
    let jobs: Vec<_> = config.plan.aggregates.iter().map(check::summary).collect();
    info!("windrow {} on {}: {}", env!("CARGO_PKG_VERSION"), config.mqtt.address, jobs.join("; "));
    service::run(&config).map_err(|error| Failure::Other(error.to_string()))
}
