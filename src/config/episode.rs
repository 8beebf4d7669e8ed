//! `sample_mode = "episode"`: what starts and ends episodes, and the ways in which that can contradict itself.

use super::{
    chain::Sources,
    condition,
    error::Fault,
    setting::{LONGEST_DURATION, Setting},
    table::Table,
};
use crate::{
    expr::{Expression, Scope, Test},
    model::{
        json::Json,
        schedule::Schedule,
        time::{Millis, SECOND, spell},
    },
    plan::{Aggregate, Episodes, Reading, Values},
};

const SILENCE: &str = "start_when_silent";
const STEERING: &[&str] = &["start_when", "end_when", "start_after", "end_after", "end_on_change", "max_gap"];
const USUAL_GRACE: Millis = 5 * SECOND;

pub fn refuse_keys(table: &Table<'_>) -> Result<(), Fault> {
    let fault =
        |setting: Setting<'_>| setting.fault("it is for episodes", "add sample_mode = \"episode\", or remove it");
    STEERING.iter().chain([&SILENCE]).find_map(|key| table.get(key)).map(fault).map_or(Ok(()), Err)
}

pub fn read(
    table: &Table<'_>,
    reading: &Reading,
    from: &Sources<'_>,
    progress: Option<Schedule>,
) -> Result<Episodes, Fault> {
    let wait = |key| table.read(key, |wait| wait.duration(0..=LONGEST_DURATION));
    let silence = |key| table.read(key, |length| length.duration_or_off(1..=LONGEST_DURATION)).map(Option::flatten);
    // Sources have waited already.
    let usual_grace = if reading.time.is_some() && from.0.is_empty() { USUAL_GRACE } else { 0 };
    let rules = Episodes {
        start_when: table.read("start_when", condition::read)?,
        end_when: table.read("end_when", condition::read)?,
        start_after: wait("start_after")?.unwrap_or(0),
        end_after: wait("end_after")?.unwrap_or(0),
        end_on_change: table.read("end_on_change", Setting::path)?,
        max_gap: silence("max_gap")?,
        start_when_silent: table.read(SILENCE, |length| length.duration(1..=LONGEST_DURATION))?,
        progress,
        grace: wait("grace")?.unwrap_or(usual_grace),
    };
    table.refuse(&["pipeline"], "in episode mode")?;
    if matches!(reading.values, Values::Many(_)) {
        let problem = "an episode takes one value, and no list or wildcard";
        return Err(table.fault("value_property", problem, "name one property, or use calculate for several"));
    }
    let has_condition = rules.start_when.is_some() || rules.end_when.is_some();
    if rules.start_when_silent.is_some() {
        table.refuse(&[STEERING, &["ignore_repeats"]].concat(), "beside start_when_silent")?;
        table.refuse(&["statistics", "calculate"], "beside start_when_silent, since silence has no samples")?;
    } else if !has_condition && rules.end_on_change.is_none() && rules.max_gap.is_none() {
        let fix = "add start_when, end_when, end_on_change, max_gap or start_when_silent";
        return Err(table.fault("sample_mode", "nothing could start or end an episode", fix));
    } else if !has_condition && rules.end_after > 0 {
        table.refuse(&["end_after"], "without start_when or end_when")?;
    }
    Ok(rules)
}

pub fn check(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let Some(rules) = aggregate.episodes() else { return Ok(()) };
    for (key, length) in [("max_gap", rules.max_gap), (SILENCE, rules.start_when_silent)] {
        if let Some(length) = length.filter(|&length| aggregate.forget_after.is_some_and(|after| after <= length)) {
            let problem = format!("a group would be forgotten before {key} has passed");
            return Err(table.fault("forget_after", &problem, &format!("make it longer than {}", spell(length))));
        }
    }
    let Some((starts, ends)) = rules.start_when.as_ref().zip(rules.end_when.as_ref()) else { return Ok(()) };
    let mut starting = probe(aggregate, rules).into_iter().filter(|it| it.starts).peekable();
    if starts == ends || starting.peek().is_some() && starting.all(|it| it.ends) {
        let problem = "it holds whenever start_when does, so no episode could start";
        return Err(table.fault("end_when", problem, "write what is true when the episode is over, or remove it"));
    }
    Ok(())
}

/// For thresholds that stand the wrong way round.
pub fn overlap(aggregate: &Aggregate, table: &Table<'_>) -> Option<Fault> {
    let both = probe(aggregate, aggregate.episodes()?).into_iter().find(|it| it.starts && it.ends)?;
    let problem = format!("at {} start_when holds too, and then no episode starts", both.value);
    Some(table.fault("end_when", &problem, "check whether the two thresholds are swapped"))
}

struct Probe {
    value: f64,
    starts: bool,
    ends: bool,
}

/// Where both conditions only compare one path with numbers: their outcomes for each range that those numbers make.
fn probe(aggregate: &Aggregate, rules: &Episodes) -> Vec<Probe> {
    let Some((starts, ends)) = rules.start_when.as_ref().zip(rules.end_when.as_ref()) else { return Vec::new() };
    let both = Expression::All(vec![starts.clone(), ends.clone()]);
    let (mut bounds, mut is_plain) = (Vec::new(), true);
    both.walk(&mut |part| match part {
        Expression::Constant(Json::Number(number)) | Expression::At(_, Test::Compare(_, Json::Number(number))) => {
            bounds.extend(number.as_f64())
        }
        Expression::Path(_) | Expression::All(_) | Expression::Any(_) | Expression::Not(_) => {}
        other => is_plain &= other.is_comparison(),
    });
    let [path] = &both.paths()[..] else { return Vec::new() };
    bounds.sort_by(f64::total_cmp);
    let between = bounds.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let beyond = bounds.iter().flat_map(|bound| [bound - 1.0 - bound.abs(), bound + 1.0 + bound.abs()]);
    let conventions = aggregate.conventions();
    let outcomes = |value| {
        let mut message = Json::object();
        path.put(&mut message, Json::float(value));
        let scope = Scope::new(&message, &conventions, 0);
        Probe { value, starts: starts.holds(&scope), ends: ends.holds(&scope) }
    };
    between.chain(bounds.iter().copied()).chain(beyond).filter(|_| is_plain).map(outcomes).collect()
}
