//! `windrow export`: the history, whether or not the service runs.

use std::{
    io::{self, BufWriter},
    path::PathBuf,
    thread,
    time::Duration,
};

use clap::{Args, ValueEnum};

use super::{ConfigFile, Failure, asking, report};
use crate::{
    config::{HISTORY, Loading},
    history::{Error, FILE, Format, Reader, Selection},
    model::{
        json::Json,
        text::{Quoted, counted, quoted_list},
        time::{Timestamp, Zone},
        time_text,
    },
    monitor::Status,
    service::wall_time,
};

/// For a running service to write what it has yet to.
const LOOK_EVERY: Duration = Duration::from_millis(50);
const LOOKS: usize = 60;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Only the results of this aggregate
    #[arg(long, value_name = "A")]
    aggregate: Option<String>,
    /// Only the results of this group
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    name: Option<String>,
    /// Only results stamped after this: a time, a date, or a duration ago, such as 7d
    #[arg(long, value_name = "T")]
    since: Option<String>,
    /// Only results stamped up to this
    #[arg(long, value_name = "T")]
    until: Option<String>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Csv,
    Jsonl,
}

pub fn export(Arguments { file, aggregate, name, since, until, format }: &Arguments) -> Result<(), Failure> {
    let config = file.load(Loading::FOR_STATE)?;
    let plans = &config.plan.aggregates;
    let zone = &plans.iter().find(|plan| Some(&plan.name) == aggregate.as_ref()).unwrap_or(&plans[0]).output.zone;
    let from = since.as_deref().map_or(Ok(Timestamp::MIN), |text| time("--since", text, zone))?;
    let to = until.as_deref().map_or(Ok(Timestamp::MAX), |text| time("--until", text, zone))?;
    let folders = asking::state_dirs(file, &config);
    wait_for_service(&folders);
    let folder = folders.iter().find(|folder| folder.join(FILE).try_exists().unwrap_or(true)).ok_or_else(|| {
        let fix =
            if config.history.is_some() { "run the service first" } else { "add [history] to the config, and reload" };
        Failure::Other(format!("there is no history in {}; {fix}", folders[0].display()))
    })?;
    let failure = |error| match error {
        Error::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => Failure::Output(error),
        error => Failure::Other(format!("cannot export {}: {error}", folder.join(FILE).display())),
    };
    let reader = Reader::open(folder).map_err(failure)?;
    let stored: Vec<_> = reader.aggregates().map_err(failure)?.into_iter().map(|(name, _)| name).collect();
    if let Some(name) =
        aggregate.as_ref().filter(|name| !stored.contains(name) && plans.iter().all(|it| it.name != **name))
    {
        return Err(Failure::Usage(format!(
            "--aggregate: none is called {}\n  fix: choose from {}",
            Quoted(name),
            quoted_list(stored)
        )));
    }
    let selection = Selection { aggregate: aggregate.clone(), name: name.clone(), ids: Vec::new(), from, to };
    let format = if matches!(format, Kind::Csv) { Format::Csv } else { Format::JsonLines };
    match reader
        .export(&selection, format, &mut BufWriter::with_capacity(64 * 1024, io::stdout().lock()))
        .map_err(failure)?
    {
        0 => Ok(()),
        damaged => Err(Failure::Other(format!(
            "{} of up to 128 results had to be left out",
            counted(damaged as u64, "damaged part")
        ))),
    }
}

/// Being asked makes it write at once.
fn wait_for_service(folders: &[PathBuf]) {
    let counts = |status: Status| status.destinations.into_iter().find(|it| it.name == HISTORY && !it.is_gone);
    let ask = || asking::ask(folders).ok().and_then(counts);
    let Some(first) = ask().filter(|first| first.waiting > 0) else { return };
    for _ in 0..LOOKS {
        thread::sleep(LOOK_EVERY);
        if ask().is_none_or(|now| now.waiting == 0 || now.delivered >= first.delivered + first.waiting) {
            return;
        }
    }
    report(format_args!("warning: the latest results have yet to reach the history; see windrow status"));
}

/// A date or a time with no offset is in `zone`.
fn time(option: &str, text: &str, zone: &Zone) -> Result<Timestamp, Failure> {
    let (text, now) = (text.trim(), wall_time());
    let ago = humantime::parse_duration(text.trim_end_matches("ago").trim())
        .ok()
        .and_then(|it| i64::try_from(it.as_millis()).ok());
    let written =
        ["", ":00", "T00:00:00"].into_iter().find_map(|rest| time_text::parse(&Json::text(format!("{text}{rest}"))));
    // A year, or a number of days, would be read as seconds since 1970.
    let written = written.filter(|_| text.len() > 8 || text.parse::<f64>().is_err());
    ago.map(|ago| now - ago).or_else(|| written?.resolve(zone, now)).ok_or_else(|| {
        Failure::Usage(format!(
            "{option}: {} is no time\n  fix: write it as 2026-03-10T08:00, 2026-03-10 or 7d",
            Quoted(text)
        ))
    })
}
