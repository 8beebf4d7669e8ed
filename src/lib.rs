//! Windrow subscribes to MQTT sensor messages, groups them, and publishes statistics per group.
//!
//! The product is the `windrow` binary. The library offers only [`main`], which runs that command line in-process.

mod cli;
mod config;
mod discover;
mod engine;
mod expr;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod model;
mod monitor;
mod mqtt;
mod net;
mod plan;
mod post;
mod service;
mod snapshot;
mod statistics;
mod store;
mod web;

use std::{ffi::OsString, process::ExitCode};

/// Runs the `windrow` command line and returns its exit status. `args` starts with the program's name.
///
/// `run` blocks until the process gets SIGINT or SIGTERM.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    cli::main(args.into_iter().map(Into::into).collect())
}
