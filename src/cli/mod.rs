//! The command line: one file per command. Results go to standard output, everything else to standard error.

mod capture;
mod check;
mod log;
mod replay;
mod run;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, Parser, Subcommand};

use crate::config::{self, Config, ConfigError, Loading};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// `EX_CONFIG`, on which a service manager need not try again.
const BAD_CONFIG: u8 = 78;

/// Statistics per group over MQTT sensor messages.
#[derive(Parser)]
#[command(name = "windrow", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Run(run::Arguments),
    /// Validate the config offline, and say what it will do
    Check(ConfigFile),
    /// Run the same engine over a file, with no broker and no stored state
    Replay(replay::Arguments),
}

#[derive(Args)]
struct ConfigFile {
    /// The config [default: /etc/windrow/windrow.toml if it exists, else built-in defaults]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    fn path(&self) -> Option<&std::path::Path> {
        config::locate(self.config.as_deref())
    }

    fn load(&self, loading: Loading<'_>) -> Result<Config, ConfigError> {
        Config::load(self.path(), loading)
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error("{0}")]
    Other(String),
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { WRONG_USAGE.into() } else { ExitCode::SUCCESS };
        }
    };
    let failure = match cli.command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Check(file) => check::check(&file),
        Command::Replay(arguments) => replay::replay(&arguments),
    };
    let Err(failure) = failure else { return ExitCode::SUCCESS };
    let status = match &failure {
        // The reader has seen enough, as with `| head`.
        Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Failure::Config(_) => BAD_CONFIG,
        Failure::Usage(_) => WRONG_USAGE,
        Failure::Output(_) | Failure::Other(_) => FAILED,
    };
    let level = if log::goes_to_journal() { "<3>" } else { "" };
    format!("error: {failure}").lines().for_each(|line| report(format_args!("{level}{line}")));
    status.into()
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn report(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}
