//! Windows that go by the calendar.
//!
//! A period is an endless series of bounds on the local clock. A bound that the clock skips is the moment of the jump,
//! and one that it repeats is the first.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime};

use super::time::{DAY, HOUR, Millis, Timestamp, Zone};

/// 1970 began on a Thursday.
const DAYS_TO_FIRST_MONDAY: i64 = 4;

/// Each `starts` is a time of day. A period holds only the settings that move its bounds.
#[derive(Clone, Debug, PartialEq)]
pub enum Period {
    /// Its bounds are those of an interval of one hour.
    Hour,
    /// When each starts, and its name, in order of time.
    Shift(Vec<(Millis, String)>),
    Day {
        starts: Millis,
    },
    /// Monday is 0.
    Week {
        starts: Millis,
        weekday: u8,
    },
    /// One of 1, 3 or 12 months. It starts on `day`, from 1, of a month that is `first` months after a multiple.
    Months {
        starts: Millis,
        length: u8,
        first: u8,
        day: u8,
    },
}

impl Period {
    pub fn name(&self) -> &'static str {
        match self {
            Period::Hour => "hour",
            Period::Shift(_) => "shift",
            Period::Day { .. } => "day",
            Period::Week { .. } => "week",
            Period::Months { length: 1, .. } => "month",
            Period::Months { length: 3, .. } => "quarter",
            Period::Months { .. } => "year",
        }
    }

    /// How long it is at most, where the clock does not change.
    pub fn length(&self) -> Millis {
        match self {
            Period::Hour => HOUR,
            Period::Shift(shifts) => {
                (0..shifts.len() as i64).map(|n| self.local(n + 1) - self.local(n)).fold(0, i64::max)
            }
            Period::Day { .. } => DAY,
            Period::Week { .. } => 7 * DAY,
            Period::Months { length: 1, .. } => 31 * DAY,
            Period::Months { length: 3, .. } => 92 * DAY,
            Period::Months { .. } => 366 * DAY,
        }
    }

    /// Whether it differs from `other` in nothing but the names of its shifts.
    pub fn has_bounds_of(&self, other: &Period) -> bool {
        match (self, other) {
            (Period::Shift(own), Period::Shift(other)) => own.iter().map(|it| it.0).eq(other.iter().map(|it| it.0)),
            _ => self == other,
        }
    }

    /// The start and the end of the one that holds `time`.
    pub fn around(&self, time: Timestamp, zone: &Zone) -> (Timestamp, Timestamp) {
        let number = self.number_at(time, zone);
        (zone.first_showing(self.local(number)), zone.first_showing(self.local(number + 1)))
    }

    pub fn shift_at(&self, time: Timestamp, zone: &Zone) -> Option<&str> {
        let Period::Shift(shifts) = self else { return None };
        Some(&shifts[self.number_at(time, zone).rem_euclid(shifts.len() as i64) as usize].1)
    }

    /// The number of the last bound at or before `time`.
    fn number_at(&self, time: Timestamp, zone: &Zone) -> i64 {
        let local = time + zone.offset(time);
        let mut number = match *self {
            Period::Hour => local.div_euclid(HOUR),
            Period::Shift(ref shifts) => local.div_euclid(DAY) * shifts.len() as i64,
            Period::Day { .. } => local.div_euclid(DAY),
            Period::Week { .. } => local.div_euclid(7 * DAY) - 1,
            Period::Months { length, .. } => {
                let date = DateTime::from_timestamp_millis(local).unwrap_or_default();
                (i64::from(date.year()) * 12 + i64::from(date.month0())).div_euclid(length.into())
            }
        };
        while zone.first_showing(self.local(number)) > time {
            number -= 1;
        }
        while zone.first_showing(self.local(number + 1)) <= time {
            number += 1;
        }
        number
    }

    /// What the local clock shows at the bound of this number.
    fn local(&self, number: i64) -> Timestamp {
        match *self {
            Period::Hour => number * HOUR,
            Period::Shift(ref shifts) => {
                let per_day = shifts.len() as i64;
                number.div_euclid(per_day) * DAY + shifts[number.rem_euclid(per_day) as usize].0
            }
            Period::Day { starts } => number * DAY + starts,
            Period::Week { starts, weekday } => (number * 7 + DAYS_TO_FIRST_MONDAY + i64::from(weekday)) * DAY + starts,
            Period::Months { starts, length, first, day } => {
                let month = number * i64::from(length) + i64::from(first);
                // January has every day, and adding months stops at the last of a shorter one.
                let date = NaiveDate::from_ymd_opt(month.div_euclid(12) as i32, 1, day.into())
                    .and_then(|january| january.checked_add_months(Months::new(month.rem_euclid(12) as u32)));
                let beyond = if month < 0 { Timestamp::MIN / 2 } else { Timestamp::MAX / 2 };
                date.map_or(beyond, |date| date.and_time(NaiveTime::MIN).and_utc().timestamp_millis() + starts)
            }
        }
    }
}
