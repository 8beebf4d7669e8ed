//! Instants, durations and time zones.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, FixedOffset, SecondsFormat};

/// Milliseconds since the Unix epoch.
pub type Timestamp = i64;
/// A length of time in milliseconds.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;
/// The year 2000. A clock that shows less has not been set.
pub const EARLIEST_TRUE_TIME: Timestamp = 946_684_800_000;
/// Just inside the range of dates, so that no offset leads out of it.
const FAR_OFF: Timestamp = 250_000 * 365 * DAY;

/// One reading of the gateway's two clocks. Where they move apart, the wall clock has been stepped.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Now {
    /// Counts from any origin, and never goes back.
    pub monotonic: Millis,
    pub wall: Timestamp,
}

impl Now {
    /// A reading of a clock that never steps.
    pub fn steady(wall: Timestamp) -> Self {
        Now { monotonic: wall, wall }
    }
}

/// The length of `duration`, whatever its sign.
pub fn to_duration(duration: Millis) -> Duration {
    Duration::from_millis(duration.unsigned_abs())
}

/// A duration as the config spells it.
pub fn spell(duration: Millis) -> String {
    const YEAR: Millis = 365 * DAY;
    // In days, because humantime's months and years leave odd hours over.
    match (duration.abs() / DAY, duration % DAY) {
        (0, _) => humantime::format_duration(to_duration(duration)).to_string(),
        (days @ (1 | 2), 0) => format!("{}h", days * 24),
        (days, rest) if rest == 0 || duration.abs() >= YEAR => format!("{days}d"),
        (days, rest) => format!("{days}d {}", spell(rest)),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Named {
        name: String,
        rules: Arc<tz::TimeZone>,
    },
}

impl Zone {
    pub const UTC: Zone = Zone::Fixed(0);

    /// How far the local clock is ahead of UTC at `time`.
    pub fn offset(&self, time: Timestamp) -> Millis {
        let seconds = match self {
            Zone::Fixed(seconds) => *seconds,
            Zone::Named { rules, .. } => {
                // A zone file without a rule for the future stays on its last offset.
                let rules = rules.as_ref().as_ref();
                let last =
                    || &rules.local_time_types()[rules.transitions().last().map_or(0, |t| t.local_time_type_index())];
                rules.find_local_time_type(time.div_euclid(SECOND)).unwrap_or_else(|_| last()).ut_offset()
            }
        };
        Millis::from(seconds) * SECOND
    }

    /// The first moment at which the local clock shows `local`, or has jumped past it.
    pub fn first_showing(&self, local: Timestamp) -> Timestamp {
        let [before, after] = [-DAY, DAY].map(|side| local - self.offset(local + side));
        let shows_it = |time: &Timestamp| time + self.offset(*time) == local;
        let real = [before, after].into_iter().filter(shows_it).min();
        real.or_else(|| self.offset_change(after.min(before), before.max(after))).unwrap_or(before)
    }

    /// The first instant of a new offset in `(from, to]`.
    pub fn offset_change(&self, mut from: Timestamp, mut to: Timestamp) -> Option<Timestamp> {
        let before = self.offset(from);
        if self.offset(to) == before {
            return None;
        }
        while to - from > 1 {
            let middle = from + (to - from) / 2;
            if self.offset(middle) == before { from = middle } else { to = middle }
        }
        Some(to)
    }

    /// `None` beyond the calendar's range.
    pub fn local(&self, time: Timestamp) -> Option<DateTime<FixedOffset>> {
        let utc = DateTime::from_timestamp_millis(time).filter(|_| time.abs() < FAR_OFF)?;
        // RFC 3339 has no seconds in an offset.
        let offset = FixedOffset::east_opt((self.offset(time) / MINUTE * 60) as i32);
        Some(offset.map_or(utc.fixed_offset(), |offset| utc.with_timezone(&offset)))
    }

    /// RFC 3339 with milliseconds.
    pub fn format(&self, time: Timestamp) -> String {
        self.local(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    pub fn name(&self) -> String {
        match self {
            Zone::Fixed(0) => "UTC".into(),
            Zone::Fixed(seconds) => FixedOffset::east_opt(*seconds).map(|zone| zone.to_string()).unwrap_or_default(),
            Zone::Named { name, .. } => name.clone(),
        }
    }
}
