//! A sample's own time, and whether to believe it.

use crate::{
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        text::Quoted,
        time::{Timestamp, Zone, spell},
        time_text,
    },
    plan::SampleTime,
};

const YEAR_2000: Timestamp = 946_684_800_000;

/// A local time that occurs twice is taken as the one nearer to `near`.
pub fn read(
    plan: &SampleTime,
    zone: &Zone,
    message: &Json<'_>,
    gateway: Timestamp,
    near: Timestamp,
) -> Result<Timestamp, Rejection> {
    let path = plan.path.as_str();
    let missing = || Reason::NoTime.because(super::lacks(&Quoted(path).to_string(), message));
    let found = plan.path.get(message).ok_or_else(missing)?;
    let by_pattern = plan.format.as_ref().and_then(|format| format.parse(found.scalar_text()?.trim()));
    let time = by_pattern.or_else(|| time_text::parse(found)).and_then(|time| time.resolve(zone, near));
    let time = time.ok_or_else(|| {
        let fault = if plan.format.is_some() { "does not fit time_format" } else { "needs a time_format" };
        Reason::NoTime.because(format!("{}, which is no time or {fault}", super::is(path, found)))
    })?;
    check(plan, time, gateway, || format!("{}, which reads as {}", super::is(path, found), zone.format(time)))
}

/// `reading` says where the time came from.
pub fn check(
    plan: &SampleTime,
    time: Timestamp,
    gateway: Timestamp,
    reading: impl Fn() -> String,
) -> Result<Timestamp, Rejection> {
    if time < YEAR_2000 {
        return Err(Reason::ClockUnset.because(format!("{}, before the year 2000", reading())));
    }
    match plan.max_ahead {
        Some(most) if time - gateway > most => Err(Reason::Ahead.because(format!(
            "{} and is {} ahead of the gateway's clock, and max_ahead is {}",
            reading(),
            spell(time - gateway),
            spell(most)
        ))),
        _ => Ok(time),
    }
}
