//! A sample's own time, and whether to believe it.

use crate::{
    engine::window::Reference,
    model::{
        json::Json,
        outcome::{Reason, Rejection},
        text::Quoted,
        time::{DAY, EARLIEST_TRUE_TIME, Millis, Timestamp, Zone, spell},
        time_text,
    },
    plan::SampleTime,
};

/// A gateway that boots with its clock far behind does not know for how long it was off.
const LONGEST_DOWNTIME: Millis = 90 * DAY;

/// A local time that occurs twice is taken as the one nearer to the newest sample.
pub fn read(
    plan: &SampleTime,
    zone: &Zone,
    message: &Json<'_>,
    gateway: Timestamp,
    reference: Reference,
) -> Result<Timestamp, Rejection> {
    let (path, near) = (plan.path.as_str(), reference.newest.unwrap_or(gateway));
    let missing = || Reason::NoTime.because(super::lacks(&Quoted(path).to_string(), message));
    let found = plan.path.get(message).ok_or_else(missing)?;
    let time = time_text::read(found, plan.format.as_ref()).and_then(|time| time.resolve(zone, near));
    let time = time.ok_or_else(|| {
        let fault = if plan.format.is_some() { "does not fit time_format" } else { "needs a time_format" };
        Reason::NoTime.because(format!("{}, which is no time or {fault}", super::is(path, found)))
    })?;
    check(plan, time, gateway, reference, || {
        format!("{}, which reads as {}", super::is(path, found), zone.format(time))
    })
}

/// `reading` says where the time came from.
pub fn check(
    plan: &SampleTime,
    time: Timestamp,
    gateway: Timestamp,
    reference: Reference,
    reading: impl Fn() -> String,
) -> Result<Timestamp, Rejection> {
    if time < EARLIEST_TRUE_TIME {
        return Err(Reason::ClockUnset.because(format!("{}, before the year 2000", reading())));
    }
    let doubt = if reference.set_back > 0 { reference.set_back + LONGEST_DOWNTIME } else { 0 };
    match plan.max_ahead {
        Some(most) if time - gateway > most + doubt => Err(Reason::Ahead.because(format!(
            "{} and is {} ahead of the gateway's clock, and max_ahead is {}",
            reading(),
            spell(time - gateway),
            spell(most)
        ))),
        _ => Ok(time),
    }
}
