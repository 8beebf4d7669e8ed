//! Prints a replay's results, and says what became of the lines that gave none.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, StdoutLock, Write},
};

use indicatif::ProgressBar;

use super::{capture, view::View};
use crate::{
    cli::{Failure, report},
    engine::Sink,
    model::{
        message::Finding,
        outcome::{Misreading, Outcome, Reason, Rejection},
        text::{Quoted, counted},
    },
    plan::Plan,
};

const REJECTIONS_SHOWN: u64 = 20;

pub struct Printer<'a> {
    plan: &'a Plan,
    progress: ProgressBar,
    pub capture: bool,
    view: View,
    out: BufWriter<StdoutLock<'static>>,
    payload: Vec<u8>,
    written: io::Result<()>,
    pub line: u64,
    rejections: BTreeMap<Reason, u64>,
    forgotten: u64,
    set_aside: BTreeMap<Misreading, u64>,
    /// Whether any aggregate has had a message.
    pub taken: bool,
    pub looks_captured: bool,
}

impl<'a> Printer<'a> {
    pub fn new(plan: &'a Plan, capture: bool, view: View, progress: ProgressBar) -> Self {
        Printer {
            plan,
            progress,
            capture,
            view,
            out: BufWriter::with_capacity(64 * 1024, io::stdout().lock()),
            payload: Vec::new(),
            written: Ok(()),
            line: 0,
            rejections: BTreeMap::new(),
            forgotten: 0,
            set_aside: BTreeMap::new(),
            taken: false,
            looks_captured: false,
        }
    }

    /// `unfinished` samples are left in count batches.
    pub fn finish(&mut self, unfinished: u64) -> Result<(), Failure> {
        self.progress.finish_and_clear();
        self.check(true)?;
        for (reason, count) in &self.rejections {
            let advice = match reason {
                Reason::Unreadable => "give one message on each line, in UTF-8 and in the aggregate's format",
                _ if self.looks_captured => "the input looks like a capture, so add --capture",
                _ => reason.advice(),
            };
            report(format_args!("{count} rejected as {}: {advice}", Quoted(reason.label())));
        }
        for (why, &count) in &self.set_aside {
            report(format_args!("{} set aside by increase ({})", counted(count, "reading"), why.label()));
        }
        for (samples, fate) in
            [(unfinished, "left in unfinished count batches"), (self.forgotten, "in batches that forget_after ended")]
        {
            if samples > 0 {
                report(format_args!("{} {fate}", counted(samples, "sample")));
            }
        }
        Ok(())
    }

    pub fn check(&mut self, flush: bool) -> Result<(), Failure> {
        std::mem::replace(&mut self.written, Ok(())).map_err(Failure::Output)?;
        if flush { self.out.flush().map_err(Failure::Output) } else { Ok(()) }
    }

    pub fn reject(&mut self, aggregate: Option<usize>, rejection: &Rejection) {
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
    fn result(&mut self, result: Finding<'_>) {
        if self.written.is_err() || !self.view.takes(result) {
            return;
        }
        if let Some(batch) = self.view.pack(result) {
            self.written = self.out.write_all(&batch);
        } else {
            let result = result.render(&mut self.payload);
            let written =
                if self.capture { capture::write(&mut self.out, result) } else { self.out.write_all(result.payload) };
            self.written = written.and_then(|()| self.out.write_all(b"\n"));
        }
    }

    fn outcome(&mut self, aggregate: usize, outcome: Outcome) {
        self.taken = true;
        match outcome {
            Outcome::Rejected(rejection) => self.reject(Some(aggregate), &rejection),
            Outcome::SetAside(why) => *self.set_aside.entry(why).or_default() += 1,
            Outcome::Forgotten(samples) => self.forgotten += samples,
            Outcome::Accepted | Outcome::Filtered | Outcome::Ignored(_) => {}
        }
    }
}
