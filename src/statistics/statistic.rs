//! What a statistic is called, and what it is to be given.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistic {
    /// In the config, and in stored state.
    pub name: &'static str,
    /// Such as the 95 of `p95`. One that takes an argument is not called by its name in the config.
    pub argument: Option<f64>,
    pub takes: Takes,
    pub feeding: Feeding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Numbers,
    NumbersOrText,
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
    /// The stretches for which the group's values hold.
    Holds,
    /// The rises of the group's counter.
    Rises,
}

impl Statistic {
    /// One of numbers, sample by sample.
    pub const fn new(name: &'static str) -> Self {
        Statistic { name, argument: None, takes: Takes::Numbers, feeding: Feeding::Samples }
    }

    pub const fn taking(self, takes: Takes) -> Self {
        Statistic { takes, ..self }
    }

    pub const fn fed(self, feeding: Feeding) -> Self {
        Statistic { feeding, ..self }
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
