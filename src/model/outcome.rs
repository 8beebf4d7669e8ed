//! What became of a message. Nothing is discarded without one of these.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It counts as a sample.
    Accepted,
    /// It does not meet a condition.
    Filtered,
    /// It is no sample, and no fault.
    Ignored(Ignored),
    Rejected(Rejection),
    /// `forget_after` has ended a count batch of this many samples, which is published as partial.
    Forgotten(u64),
    /// `increase` has not believed a reading. The sample counts in the other statistics.
    SetAside(Misreading),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misreading {
    /// Below the baseline, and neither a wrap nor yet a restart.
    Low,
    /// Far above the pace, and the next did not bear it out.
    Spike,
    OverMaxIncrease,
    /// Later ones have refuted it after it was booked.
    Refuted,
}

impl Misreading {
    pub fn label(self) -> &'static str {
        match self {
            Misreading::Low => "low reading",
            Misreading::Spike => "spike",
            Misreading::OverMaxIncrease => "over max_increase",
            Misreading::Refuted => "refuted later",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ignored {
    Retained,
    Empty,
    OwnResult,
    /// A result that a roll-up has merged already.
    Repeat,
    /// A result of a period that a roll-up gets by way of another.
    OtherPeriod,
    /// By `ignore_repeats`.
    RepeatedSample,
    /// Such as a SenML text value, a Sparkplug death, or an empty array under `unwind`.
    NoReading,
}

impl Ignored {
    pub fn label(self) -> &'static str {
        match self {
            Ignored::Retained => "retained",
            Ignored::Empty => "empty",
            Ignored::OwnResult => "own result",
            Ignored::Repeat => "repeated result",
            Ignored::OtherPeriod => "other period",
            Ignored::RepeatedSample => "repeated sample",
            Ignored::NoReading => "no reading",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    TooLarge,
    TooDeep,
    Unreadable,
    NoValue,
    BadValue,
    BadSource,
    NoTime,
    ClockUnset,
    Late,
    Ahead,
    NoBirth,
    Historical,
    TooManyValues,
    UnevenArrays,
    NoRecordKey,
    QueryFailed,
    Unmergeable,
    TooManyGroups,
    OutOfMemory,
}

impl Reason {
    pub fn label(self) -> &'static str {
        self.words().0
    }

    /// What to look at when this reason keeps coming.
    pub fn advice(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Reason::TooLarge => ("payload too large", "raise max_payload, or exclude the topic"),
            Reason::TooDeep => ("nested too deeply", "exclude the topic"),
            Reason::Unreadable => ("unreadable payload", "check format, narrow subscribe, or exclude the topic"),
            Reason::NoValue => ("no value", "set value_property to the property that holds the number"),
            Reason::BadValue => ("not a number", "check value_property, or add words to value_map"),
            Reason::BadSource => ("bad source", "set source_property to a property that holds text or a number"),
            Reason::NoTime => ("no readable time", "check time_property and time_format"),
            Reason::ClockUnset => ("clock not set", "set the device's clock, or check time_format"),
            Reason::Late => ("late", "raise grace, set revise_for, or check timezone and the device's clock"),
            Reason::Ahead => {
                ("ahead of the clock", "check timezone and the clocks of device and gateway, or raise max_ahead")
            }
            Reason::NoBirth => ("no birth", "restart the edge node, so that it sends its birth again"),
            Reason::Historical => ("historical", "set time_property = \"time\", so that it counts at its own time"),
            Reason::TooManyValues => ("too many values", "narrow unwind, value_property or keep_properties"),
            Reason::UnevenArrays => ("arrays of different lengths", "name in zip only the arrays that belong together"),
            Reason::NoRecordKey => ("no record key", "set record_key to a property that holds text or a number"),
            Reason::QueryFailed => ("pipeline failed", "keep such messages out with an earlier $match"),
            Reason::Unmergeable => {
                ("cannot be merged", "match mergeable, statistics, sample_interval and timezone with the producers")
            }
            Reason::TooManyGroups => ("too many groups", "check source_property, or raise max_groups"),
            Reason::OutOfMemory => ("out of memory", "check source_property, or raise max_memory"),
        }
    }

    /// `detail` must hold users' text only in quoted form.
    pub fn because(self, detail: impl Into<String>) -> Rejection {
        Rejection { reason: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl From<Rejection> for Outcome {
    fn from(rejection: Rejection) -> Self {
        Outcome::Rejected(rejection)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason.label(), self.detail)
    }
}
