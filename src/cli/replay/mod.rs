//! `windrow replay`: the engine over a file, with no broker and no stored state.

mod capture;
mod lines;
mod printer;
mod view;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use self::{lines::Lines, printer::Printer, view::View};
use super::{ConfigFile, Failure, report};
use crate::{
    config::{Config, Loading, Monitoring},
    engine::Engine,
    model::{
        message::{Input, Message, Payload},
        outcome::Reason,
        text::Quoted,
        time::{Now, Timestamp},
    },
    service::wall_time,
    store::new_producer,
};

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
    // In a capture, one byte of payload may be escaped as six, and the topic comes on top.
    let longest = if arguments.capture { plan.max_payload_bytes * 6 + 512 * 1024 } else { plan.max_payload_bytes + 8 };
    let mut lines = Lines::new(input, longest);
    let mut replay = Replay::new(&config, Printer::new(plan, arguments.capture, view, progress));
    while let Some(line) = lines.next().map_err(unreadable)? {
        replay.take(line);
        // Whoever pipes live input in should see each result before the next line comes.
        replay.printer.check(lines.is_drained())?;
    }
    replay.finish()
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

struct Replay<'a> {
    engine: Engine,
    monitoring: &'a Monitoring,
    printer: Printer<'a>,
    /// `None` until a capture has given a time.
    clock: Option<Timestamp>,
}

impl<'a> Replay<'a> {
    fn new(config: &'a Config, printer: Printer<'a>) -> Self {
        let plan = &config.plan;
        Replay {
            engine: Engine::for_replay(plan, new_producer()),
            monitoring: &config.monitoring,
            printer,
            clock: None,
        }
    }

    fn take(&mut self, line: Payload<'_>) {
        self.printer.line += 1;
        match line {
            Payload::Bytes([]) => {}
            payload if !self.printer.capture => {
                self.printer.looks_captured |=
                    matches!(payload, Payload::Bytes(line) if line.starts_with(b"{\"tst\":"));
                let now = Now::steady(*self.clock.get_or_insert_with(wall_time));
                let message = Message::live(None, payload);
                self.engine.handle(now, Input::Message(message), &mut self.printer);
            }
            Payload::TooLarge(size) => {
                self.printer
                    .reject(None, &Reason::TooLarge.because(format!("a line of {size} bytes, past max_payload")));
            }
            Payload::Bytes(line) => match capture::parse(line) {
                Ok(captured) if self.monitoring.is_own_topic(&captured.topic) => {}
                Ok(captured) => {
                    let time = self.clock.map_or(captured.time, |clock| clock.max(captured.time));
                    self.clock = Some(time);
                    let payload = Payload::Bytes(&captured.payload);
                    let message =
                        Message { retained: captured.retained, ..Message::live(Some(&captured.topic), payload) };
                    self.engine.handle(Now::steady(time), Input::Message(message), &mut self.printer);
                }
                Err(rejection) => self.printer.reject(None, &rejection),
            },
        }
    }

    fn finish(self) -> Result<(), Failure> {
        let Replay { mut engine, mut printer, clock, .. } = self;
        let unfinished = engine.finish(&mut printer);
        printer.finish(unfinished)?;
        for (plan, overview) in engine.plans().zip(engine.overviews()) {
            for unseen in overview.unseen {
                report(format_args!("warning: aggregate {}: {unseen}", Quoted(&plan.name)));
            }
        }
        if clock.is_some() && !printer.taken {
            report(format_args!("no aggregate took any message: compare the topics with subscribe and exclude"));
        }
        Ok(())
    }
}
