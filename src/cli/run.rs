//! `windrow run`

use clap::Args;
use tracing::{info, warn};

use super::{Connecting, Failure, explain, log};
use crate::{config::Loading, service};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    connecting: Connecting,
    /// Keep a history, and show it at http://127.0.0.1:8484, as [web] does
    #[arg(long)]
    web: bool,
}

pub fn run(Arguments { connecting: arguments, web }: &Arguments) -> Result<(), Failure> {
    let address = arguments.address()?;
    let load = || {
        let config = arguments.file.load(Loading { broker: address.as_ref(), web: *web, ..Loading::default() })?;
        config.warnings.iter().for_each(|warning| warn!("{}", warning.in_one_line()));
        Ok(config)
    };
    log::start();
    let config = load()?;
    let jobs: Vec<_> = config.plan.aggregates.iter().map(explain::summary).collect();
    info!("windrow {} on {}: {}", env!("CARGO_PKG_VERSION"), config.mqtt.address, jobs.join("; "));
    service::run(config, load).map_err(|error| Failure::Other(error.to_string()))
}
