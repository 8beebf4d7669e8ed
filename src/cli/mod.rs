//! The command line: a file or folder for each command. Results go to standard output, all else to standard error.

mod asking;
mod check;
mod discover;
mod explain;
mod export;
#[cfg(test)]
mod generated;
mod listener;
mod log;
mod replay;
mod run;
mod status;
mod test;
mod trying;
mod watch;
mod workbench;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, Parser, Subcommand};

use crate::{
    config::{self, Address, Config, ConfigError, Loading},
    service::StartError,
};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// `EX_CONFIG`, on which a service manager need not try again.
const BAD_CONFIG: u8 = 78;

/// Statistics per group over MQTT sensor messages.
#[derive(Parser)]
#[command(
    name = "windrow",
    version,
    after_help = "Examples:
  windrow discover > windrow.toml     Write a config for the traffic on localhost
  windrow check -c windrow.toml       See what it will do
  windrow run -c windrow.toml         Run it
  windrow watch -c windrow.toml       See its results as they come
  windrow status -c windrow.toml      Find out why nothing comes

Exit status: 0 done, 1 failed, 2 wrong usage, 78 bad config"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    #[command(after_help = "Examples:
  windrow run -c windrow.toml
  windrow run --broker mqtt://192.168.1.10 --web")]
    Run(run::Arguments),
    /// Validate the config, and say what it will do
    #[command(after_help = "Examples:
  windrow check -c windrow.toml
  windrow check -c windrow.toml --connect")]
    Check(check::Arguments),
    /// Run the same engine over a file, with no broker and no stored state
    #[command(after_help = r#"Examples:
  echo '{"name":"boiler","value":21}' | windrow replay
  mosquitto_sub -t 'sensors/#' -F %j -W 600 > capture.jsonl
  windrow replay --capture -c windrow.toml capture.jsonl"#)]
    Replay(replay::Arguments),
    /// Run files of test cases, or record one from a capture
    #[command(after_help = "Examples:
  windrow test -c windrow.toml --record capture.jsonl > cases.toml
  windrow test -c windrow.toml cases.toml")]
    Test(test::Arguments),
    /// Ask the running service how it is doing, and what to change
    #[command(after_help = "Examples:
  sudo windrow status
  windrow status -c windrow.toml --json | jq .outbox")]
    Status(status::Arguments),
    /// Show results as they come, in a live table
    #[command(after_help = "Keys: arrows, PgUp, PgDn, Home and End scroll; / filters; s sorts; r reverses; q quits.
When the output is no terminal, it prints one line for each result.

Examples:
  windrow watch -c windrow.toml
  windrow watch | grep boiler")]
    Watch(Connecting),
    /// Listen to a broker's traffic, and print a config for it
    #[command(after_help = "Examples:
  windrow discover --broker mqtt://192.168.1.10 > windrow.toml
  windrow discover -c login.toml --seconds 330 > windrow.toml")]
    Discover(discover::Arguments),
    /// Print the history, oldest first
    #[command(after_help = "Examples:
  sudo windrow export --since 2026-03-01 --until 2026-04-01 > march.csv
  windrow export -c windrow.toml --name boiler --since 2h --format jsonl")]
    Export(export::Arguments),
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

/// The arguments of a command that connects to a broker.
#[derive(Args)]
struct Connecting {
    #[command(flatten)]
    file: ConfigFile,
    /// The broker that sensors publish to, instead of the config's url, as in mqtt://HOST:1883
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
}

impl Connecting {
    /// Parsed here, because clap's error would repeat an address that holds a password.
    fn address(&self) -> Result<Option<Address>, Failure> {
        let address = self.broker.as_deref().map(str::parse).transpose();
        address.map_err(|problem| Failure::Usage(format!("--broker: {problem}\n  fix: {}", Address::FIX)))
    }

    fn load(&self) -> Result<Config, Failure> {
        Ok(self.file.load(Loading { broker: self.address()?.as_ref(), ..Loading::default() })?)
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("{0}")]
    Usage(String),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error("{0}")]
    Other(String),
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    // Only the page's server runs it. As a hidden subcommand, it would still be in the shells' completions.
    if matches!(&args[..], [_, command] if command == "workbench") {
        return exit_status(workbench::workbench());
    }
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { WRONG_USAGE.into() } else { ExitCode::SUCCESS };
        }
    };
    exit_status(match cli.command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Check(file) => check::check(&file),
        Command::Replay(arguments) => replay::replay(&arguments),
        Command::Test(arguments) => test::test(&arguments),
        Command::Status(arguments) => status::status(&arguments),
        Command::Watch(arguments) => watch::watch(&arguments),
        Command::Discover(arguments) => discover::discover(&arguments),
        Command::Export(arguments) => export::export(&arguments),
    })
}

fn exit_status(outcome: Result<(), Failure>) -> ExitCode {
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    let status = match &failure {
        // The reader has seen enough, as with `| head`.
        Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Failure::Config(_) => BAD_CONFIG,
        Failure::Usage(_) => WRONG_USAGE,
        Failure::Start(_) | Failure::Output(_) | Failure::Other(_) => FAILED,
    };
    let level = if log::goes_to_journal() { "<3>" } else { "" };
    format!("error: {failure}").lines().for_each(|line| report(format_args!("{level}{line}")));
    status.into()
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn report(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}
