//! `windrow test`: runs files of cases, or records one.

mod difference;
mod record;
mod rows;
mod trial;

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;

use self::trial::Trial;
use super::{ConfigFile, Failure, replay::lines::Lines};
use crate::{
    config::{Case, CaseInput, Config, ConfigError, Expectation, Loading, load_cases},
    model::text::{Quoted, counted, excerpt, quoted_list},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Print a case with what the config makes of this output of `mosquitto_sub -F %j`
    #[arg(long, value_name = "CAPTURE", conflicts_with = "cases")]
    record: Option<PathBuf>,
    /// Files of [[case]] tables. A case with no config of its own uses the given one
    #[arg(required_unless_present = "record")]
    cases: Vec<PathBuf>,
}

pub fn test(Arguments { file, record, cases }: &Arguments) -> Result<(), Failure> {
    if let Some(capture) = record {
        let case = record::record(&file.load(Loading::OFFLINE)?, capture).map_err(Failure::Other)?;
        return write!(io::stdout(), "{case}").map_err(Failure::Output);
    }
    let (mut passed, mut failed) = (0, 0);
    let mut fail = |heading: &str, faults: &str| {
        failed += 1;
        let lines = faults.lines().map(|line| format!("  {line}\n"));
        // The exit status counts, whether or not anyone reads this.
        let _ = writeln!(io::stdout(), "FAILED {heading}\n{}", String::from_iter(lines));
    };
    for path in cases {
        let cases = load_cases(path).inspect_err(|error| fail(&path.display().to_string(), &error.to_string()));
        for case in cases.unwrap_or_default() {
            match run(&case, path, file) {
                Ok(()) => passed += 1,
                Err(faults) => fail(&format!("{}: {}", case.place, excerpt(&case.name)), &faults),
            }
        }
    }
    let _ = writeln!(io::stdout(), "{} passed, {failed} failed", counted(passed, "case"));
    match (passed, failed) {
        (0, 0) => Err(Failure::Other("there is no case".into())),
        (_, 0) => Ok(()),
        _ => Err(Failure::Other("not all cases pass".into())),
    }
}

/// `path` is that of its file.
fn run(case: &Case, path: &Path, given: &ConfigFile) -> Result<(), String> {
    let load = |loading: Loading<'_>| {
        let loading = Loading { variables: &case.variables, ..loading };
        case.config.as_ref().map_or_else(|| given.load(loading), |text| Config::parse_within(text, path, loading))
    };
    let valid = || {
        let config = load(Loading::OFFLINE).map_err(|error| error.to_string())?;
        match case.variables.iter().find(|(name, _)| config.variables.iter().all(|(own, _)| own != name)) {
            Some((name, _)) => Err(format!("the config has no variable {}", Quoted(name))),
            None => Ok(config),
        }
    };
    match &case.expectation {
        Expectation::Error(words) => {
            let error = load(Loading::default()).err().ok_or("the config is valid, and should be refused")?;
            has_words(&error.to_string(), words)
        }
        Expectation::Warning(words) => {
            let warnings = valid()?.warnings.iter().map(ConfigError::to_string).collect::<Vec<_>>().join("\n");
            match (warnings.is_empty(), words.is_empty()) {
                (true, false) => Err("the config has no warning, and should have one".into()),
                (false, true) => Err(format!("the config should have no warning, and has:\n{warnings}")),
                _ => has_words(&warnings, words),
            }
        }
        Expectation::Results { input, output, rejects } => {
            let config = valid()?;
            let mut trial = Trial::new(&config);
            match input {
                CaseInput::Rows(text) => rows::messages(text)?.iter().for_each(|message| trial.take(message)),
                CaseInput::Data(name) => take_data(&mut trial, &config, &path.with_file_name(""), name)
                    .map_err(|error| format!("cannot read {}: {error}", Quoted(name)))?,
            }
            let expected = rows::results(output, matches!(input, CaseInput::Rows(_)))?;
            difference::judge(&trial.finish(), &expected, rejects)
        }
    }
}

fn has_words(message: &str, words: &[String]) -> Result<(), String> {
    let lacking: Vec<_> = words.iter().filter(|word| !message.contains(*word)).collect();
    if lacking.is_empty() { Ok(()) } else { Err(format!("this lacks {}:\n{message}", quoted_list(lacking))) }
}

fn take_data(trial: &mut Trial<'_>, config: &Config, folder: &Path, name: &str) -> io::Result<()> {
    let file = File::open(folder.join(name)).or_else(|_| File::open(folder.join("../data").join(name)))?;
    let mut lines = Lines::new(Box::new(file), config.plan.max_payload_bytes, false);
    while let Some(line) = lines.next()? {
        trial.take_bare(line);
    }
    Ok(())
}
