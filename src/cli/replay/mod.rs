//! `windrow replay`: the engine over a file, with no broker and no stored state.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, StdoutLock, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{ConfigFile, Failure, capture, report};
use crate::{
    config::{Config, Loading, Monitoring},
    engine::{Engine, Sink},
    model::{
        message::{Input, Message, Payload, Publication},
        outcome::{Outcome, Reason, Rejection},
        text::{Quoted, counted},
        time::{Now, Timestamp},
    },
    plan::Plan,
    service::wall_time,
    store::new_producer,
};

const REJECTIONS_SHOWN: u64 = 20;
const LARGE_FILE_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Read what `mosquitto_sub -F %j` prints, with its times and topics, instead of one payload per line
    #[arg(long)]
    capture: bool,
    /// The file to read [default: standard input]
    input: Option<PathBuf>,
}

pub fn replay(arguments: &Arguments) -> Result<(), Failure> {
    let config = arguments.file.load(Loading { offline: true, broker: None })?;
    let plan = &config.plan;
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
    let mut lines = Lines { input: BufReader::with_capacity(64 * 1024, input), line: Vec::new(), longest };
    let mut replay = Replay::new(&config, arguments.capture, progress);
    while let Some(line) = lines.next().map_err(unreadable)? {
        replay.take(line);
        // Whoever pipes live input in should see each result before the next line comes.
        replay.printer.check(lines.input.buffer().is_empty())?;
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

/// Reads lines of any length in bounded memory.
struct Lines {
    input: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    longest: u64,
}

impl Lines {
    fn next(&mut self) -> io::Result<Option<Payload<'_>>> {
        self.line.clear();
        let length = self.input.by_ref().take(self.longest).read_until(b'\n', &mut self.line)? as u64;
        if length == self.longest && !self.line.ends_with(b"\n") {
            return Ok(Some(Payload::TooLarge(length + self.input.skip_until(b'\n')? as u64)));
        }
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        Ok((length > 0).then(|| Payload::Bytes(line.trim_ascii_end())))
    }
}

struct Replay<'a> {
    engine: Engine,
    monitoring: &'a Monitoring,
    printer: Printer<'a>,
    /// `None` until a capture has given a time.
    clock: Option<Timestamp>,
}

impl<'a> Replay<'a> {
    fn new(config: &'a Config, capture: bool, progress: ProgressBar) -> Self {
        let plan = &config.plan;
        let printer = Printer {
            plan,
            progress,
            capture,
            out: BufWriter::with_capacity(64 * 1024, io::stdout().lock()),
            written: Ok(()),
            line: 0,
            rejections: BTreeMap::new(),
            forgotten: 0,
            taken: false,
            looks_captured: false,
        };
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
                let message = Message { topic: None, payload, retained: false };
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
                    let message = Message { topic: Some(&captured.topic), payload, retained: captured.retained };
                    self.engine.handle(Now::steady(time), Input::Message(message), &mut self.printer);
                }
                Err(rejection) => self.printer.reject(None, &rejection),
            },
        }
    }

    fn finish(self) -> Result<(), Failure> {
        let Replay { engine, mut printer, clock, .. } = self;
        let unfinished = engine.finish(&mut printer);
        printer.progress.finish_and_clear();
        printer.check(true)?;
        for (reason, count) in &printer.rejections {
            let advice = match reason {
                Reason::Unreadable => "give one message on each line, in UTF-8 and in the aggregate's format",
                _ if printer.looks_captured => "the input looks like a capture, so add --capture",
                _ => reason.advice(),
            };
            report(format_args!("{count} rejected as {}: {advice}", Quoted(reason.label())));
        }
        for (samples, fate) in
            [(unfinished, "left in unfinished count batches"), (printer.forgotten, "dropped by forget_after")]
        {
            if samples > 0 {
                report(format_args!("{} {fate}", counted(samples, "sample")));
            }
        }
        if clock.is_some() && !printer.taken {
            report(format_args!("no aggregate took any message: compare the topics with subscribe and exclude"));
        }
        Ok(())
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    progress: ProgressBar,
    capture: bool,
    out: BufWriter<StdoutLock<'static>>,
    written: io::Result<()>,
    line: u64,
    rejections: BTreeMap<Reason, u64>,
    forgotten: u64,
    taken: bool,
    looks_captured: bool,
}

impl Printer<'_> {
    fn check(&mut self, flush: bool) -> Result<(), Failure> {
        std::mem::replace(&mut self.written, Ok(())).map_err(Failure::Output)?;
        if flush { self.out.flush().map_err(Failure::Output) } else { Ok(()) }
    }

    fn reject(&mut self, aggregate: Option<usize>, rejection: &Rejection) {
        *self.rejections.entry(rejection.reason).or_default() += 1;
        if self.rejections.values().sum::<u64>() <= REJECTIONS_SHOWN {
            let aggregate = aggregate.filter(|_| self.plan.aggregates.len() > 1);
            let whose = aggregate.map(|index| format!(" (aggregate {})", Quoted(&self.plan.aggregates[index].name)));
            self.progress
                .suspend(|| report(format_args!("line {}: {rejection}{}", self.line, whose.unwrap_or_default())));
        }
    }
}

impl Sink for Printer<'_> {
    fn result(&mut self, result: Publication<'_>) {
        if self.written.is_ok() {
            let written =
                if self.capture { capture::write(&mut self.out, result) } else { self.out.write_all(result.payload) };
            self.written = written.and_then(|()| self.out.write_all(b"\n"));
        }
    }

    fn outcome(&mut self, aggregate: usize, outcome: Outcome) {
        self.taken = true;
        match outcome {
            Outcome::Rejected(rejection) => self.reject(Some(aggregate), &rejection),
            Outcome::Forgotten(samples) => self.forgotten += samples,
            Outcome::Accepted | Outcome::Filtered | Outcome::Ignored(_) => {}
        }
    }
}
