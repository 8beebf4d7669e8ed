//! The service's log, on standard error.

use std::{env, fmt, fs, io, os::unix::fs::MetadataExt};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

pub fn start() {
    let log = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(Level::INFO)
        .with_ansi(false)
        .log_internal_errors(false);
    // A program that embeds Windrow may have a subscriber of its own.
    let _ = if goes_to_journal() { log.event_format(Journal).try_init() } else { log.with_target(false).try_init() };
}

/// The variable is inherited, so it counts only if it names our own standard error.
pub fn goes_to_journal() -> bool {
    let own = fs::metadata("/proc/self/fd/2").map(|stream| format!("{}:{}", stream.dev(), stream.ino()));
    own.is_ok_and(|own| env::var("JOURNAL_STREAM") == Ok(own))
}

/// The journal adds the time itself, and reads the level from a prefix.
struct Journal;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Journal {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            _ => 6,
        };
        write!(writer, "<{priority}>")?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
