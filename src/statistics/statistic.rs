//! What a statistic is called, and what it is to be given.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistic {
    /// In the config, and in stored state.
    pub name: &'static str,
    /// Such as the 95 of `p95`. One that takes an argument is not called by its name in the config.
    pub argument: Option<f64>,
    pub takes: Takes,
    pub feeding: Feeding,
    pub gives: Gives,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Numbers,
    NumbersOrText,
    /// An entry's `order` is its time, or its weight.
    TimedNumbers,
    WeightedNumbers,
    /// Only that there is something.
    Presence,
    /// These three keep values as they came.
    OneInOrder,
    AllInOrder,
    AllDistinct,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feeding {
    /// Each sample as it comes.
    Samples,
    /// The stretches for which the group's values hold, and an entry for each start.
    Holds,
    /// The rises of the group's counter.
    Rises,
    /// The difference between each sample and the one before.
    Steps,
}

/// What is still to be done to what its accumulator reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gives {
    Value,
    /// Rounding must not make them 360.
    Degrees,
    /// In milliseconds, as is the next.
    Time,
    ShareOfWindow,
}

impl Statistic {
    /// One of numbers, sample by sample.
    pub const fn new(name: &'static str) -> Self {
        Statistic { name, argument: None, takes: Takes::Numbers, feeding: Feeding::Samples, gives: Gives::Value }
    }

    pub const fn taking(self, takes: Takes) -> Self {
        Statistic { takes, ..self }
    }

    pub const fn fed(self, feeding: Feeding) -> Self {
        Statistic { feeding, ..self }
    }

    pub const fn giving(self, gives: Gives) -> Self {
        Statistic { gives, ..self }
    }

    pub const fn with(self, argument: f64) -> Self {
        Statistic { argument: Some(argument), ..self }
    }

    /// Whatever their arguments.
    pub fn is(self, other: Statistic) -> bool {
        self.name == other.name
    }

    pub fn is_list(self) -> bool {
        matches!(self.takes, Takes::AllInOrder | Takes::AllDistinct)
    }

    /// Whether it keeps values as they came, and does not read them as numbers.
    pub fn keeps_values(self) -> bool {
        self.is_list() || self.takes == Takes::OneInOrder
    }

    pub fn takes_order(self) -> bool {
        matches!(self.takes, Takes::OneInOrder | Takes::AllInOrder)
    }

    /// Itself, if it shares its accumulator with no other statistic.
    pub fn variant(self) -> Option<Self> {
        (self.takes_order() || self.takes == Takes::WeightedNumbers).then_some(self)
    }

    pub fn holds_values(self) -> bool {
        self.feeding == Feeding::Holds
    }

    pub fn reads_counter(self) -> bool {
        self.feeding == Feeding::Rises
    }

    /// Whether it needs one unbroken stream of samples, in order of time.
    pub fn needs_sequence(self) -> bool {
        self.feeding != Feeding::Samples
    }
}
