//! A time zone with its rules, so that stored windows keep their bounds whatever becomes of the system's zones.

use std::{io, sync::Arc};

use serde::{Deserialize, Serialize};
use tz::timezone::{
    AlternateTime, Julian0WithLeap, Julian1WithoutLeap, LeapSecond, LocalTimeType, MonthWeekDay, RuleDay, TimeZone,
    Transition, TransitionRule,
};

use super::stored::{Stored, damage};
use crate::model::time;

#[derive(Serialize, Deserialize)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Named {
        name: String,
        rules: Box<Rules>,
    },
}

/// As in a TZif file (RFC 8536).
#[derive(Serialize, Deserialize)]
pub struct Rules {
    /// Unix seconds, and a position in `types`.
    transitions: Vec<(i64, u8)>,
    types: Vec<Type>,
    leap_seconds: Vec<(i64, i32)>,
    future: Option<Future>,
}

/// Seconds east of UTC, whether it is summer time, and its abbreviation.
type Type = (i32, bool, String);

#[derive(Serialize, Deserialize)]
enum Future {
    Fixed(Type),
    /// Each day comes with the local time of the change, in seconds.
    Alternate {
        winter: Type,
        summer: Type,
        start: (Day, i32),
        end: (Day, i32),
    },
}

#[derive(Serialize, Deserialize)]
enum Day {
    FromOne(u16),
    FromZero(u16),
    InMonth { month: u8, week: u8, weekday: u8 },
}

impl Stored for time::Zone {
    type Form = Zone;

    fn store(&self) -> Zone {
        match self {
            time::Zone::Fixed(seconds) => Zone::Fixed(*seconds),
            time::Zone::Named { name, rules } => {
                Zone::Named { name: name.clone(), rules: Box::new(store_rules(rules)) }
            }
        }
    }

    fn restore(form: Zone) -> io::Result<Self> {
        Ok(match form {
            Zone::Fixed(seconds) => time::Zone::Fixed(seconds),
            Zone::Named { name, rules } => {
                time::Zone::Named { name, rules: Arc::new(restore_rules(*rules).map_err(damage)?) }
            }
        })
    }
}

fn store_rules(zone: &TimeZone) -> Rules {
    let zone = zone.as_ref();
    let kind = |kind: &LocalTimeType| (kind.ut_offset(), kind.is_dst(), kind.time_zone_designation().into());
    let day = |day: &RuleDay| match day {
        RuleDay::Julian1WithoutLeap(day) => Day::FromOne(day.get()),
        RuleDay::Julian0WithLeap(day) => Day::FromZero(day.get()),
        RuleDay::MonthWeekDay(day) => Day::InMonth { month: day.month(), week: day.week(), weekday: day.week_day() },
    };
    Rules {
        transitions: zone
            .transitions()
            .iter()
            .map(|at| (at.unix_leap_time(), at.local_time_type_index() as u8))
            .collect(),
        types: zone.local_time_types().iter().map(kind).collect(),
        leap_seconds: zone.leap_seconds().iter().map(|leap| (leap.unix_leap_time(), leap.correction())).collect(),
        future: zone.extra_rule().as_ref().map(|rule| match rule {
            TransitionRule::Fixed(always) => Future::Fixed(kind(always)),
            TransitionRule::Alternate(rule) => Future::Alternate {
                winter: kind(rule.std()),
                summer: kind(rule.dst()),
                start: (day(rule.dst_start()), rule.dst_start_time()),
                end: (day(rule.dst_end()), rule.dst_end_time()),
            },
        }),
    }
}

fn restore_rules(rules: Rules) -> Result<TimeZone, tz::TzError> {
    let kind = |(offset, is_summer, abbreviation): Type| {
        LocalTimeType::new(offset, is_summer, Some(abbreviation.as_bytes()).filter(|text| !text.is_empty()))
    };
    let day = |day: Day| match day {
        Day::FromOne(day) => Julian1WithoutLeap::new(day).map(RuleDay::Julian1WithoutLeap),
        Day::FromZero(day) => Julian0WithLeap::new(day).map(RuleDay::Julian0WithLeap),
        Day::InMonth { month, week, weekday } => MonthWeekDay::new(month, week, weekday).map(RuleDay::MonthWeekDay),
    };
    let future =
        match rules.future {
            None => None,
            Some(Future::Fixed(always)) => Some(TransitionRule::Fixed(kind(always)?)),
            Some(Future::Alternate { winter, summer, start, end }) => Some(TransitionRule::Alternate(
                AlternateTime::new(kind(winter)?, kind(summer)?, day(start.0)?, start.1, day(end.0)?, end.1)?,
            )),
        };
    TimeZone::new(
        rules.transitions.into_iter().map(|(time, kind)| Transition::new(time, kind.into())).collect(),
        rules.types.into_iter().map(kind).collect::<Result<_, _>>()?,
        rules.leap_seconds.into_iter().map(|(time, correction)| LeapSecond::new(time, correction)).collect(),
        future,
    )
}
