//! `windrow replay`: the engine over a file, with no broker and no stored state.

pub mod capture;
pub mod feed;
pub mod lines;
mod printer;
mod view;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::{feed::Feed, lines::Lines, printer::Printer, view::View};
use super::{ConfigFile, Failure, report};
use crate::{config::Loading, model::message::Payload, store::new_producer};

const LARGE_FILE_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Read what `mosquitto_sub -F %j` prints, with its times and topics, instead of one payload per line
    #[arg(long)]
    capture: bool,
    /// Print what this destination would be sent, before compression
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
    /// The file to read [default: standard input]
    input: Option<PathBuf>,
}

pub fn replay(arguments: &Arguments) -> Result<(), Failure> {
    let config = arguments.file.load(Loading::OFFLINE)?;
    let plan = &config.plan;
    let view = View::of(&config, arguments.to.as_deref()).map_err(Failure::Usage)?;
    let path = arguments.input.as_ref().filter(|path| path.as_os_str() != "-");
    let unreadable = |error: io::Error| {
        let name = path.map_or("standard input".into(), |path| path.display().to_string());
        Failure::Other(format!("cannot read {name}: {error}"))
    };
    let input: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).map_err(unreadable)?),
        None => Box::new(io::stdin()),
    };
    let progress = progress_bar(path.map_or(Path::new("/dev/stdin"), PathBuf::as_path));
    let input = Box::new(progress.wrap_read(input));
    let mut lines = Lines::new(input, plan.max_payload_bytes, arguments.capture);
    // Without their places, since a line is one of the input here.
    config.warnings.iter().for_each(|it| report(format_args!("warning: {}\n  fix: {}", it.problem, it.fix)));
    let (mut feed, mut printer) =
        (Feed::new(&config, new_producer()), Printer::new(plan, arguments.capture, view, progress));
    while let Some(line) = lines.next().map_err(unreadable)? {
        take(line, &mut feed, &mut printer);
        // Whoever pipes live input in should see each result before the next line comes.
        printer.check(lines.is_drained())?;
    }
    finish(feed, printer)
}

/// Shown for a large file, unless results come on the terminal too.
fn progress_bar(input: &Path) -> ProgressBar {
    let size = fs::metadata(input).map_or(0, |input| input.len());
    if size < LARGE_FILE_BYTES || io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
    ProgressBar::new(size).with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear)
}

fn take(line: Payload<'_>, feed: &mut Feed<'_>, printer: &mut Printer<'_>) {
    printer.line += 1;
    match line {
        Payload::Bytes([]) => {}
        payload if !printer.capture => {
            printer.looks_captured |= matches!(payload, Payload::Bytes(line) if line.starts_with(b"{\"tst\":"));
            feed.take_bare(payload, printer);
        }
        line => match capture::parse(line) {
            Ok(captured) => feed.take(&captured, printer),
            Err(rejection) => printer.reject(None, &rejection),
        },
    }
}

fn finish(mut feed: Feed<'_>, mut printer: Printer<'_>) -> Result<(), Failure> {
    let unfinished = feed.engine.finish(&mut printer);
    printer.finish(unfinished)?;
    feed.unseen().for_each(|unseen| report(format_args!("warning: {unseen}")));
    if feed.has_begun() && !printer.taken {
        report(format_args!("no aggregate took any message: compare the topics with subscribe and exclude"));
    }
    Ok(())
}
