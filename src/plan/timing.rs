//! What an aggregate needs to know of the moment at which a message arrives.

use super::{Aggregate, Format, Mode, Order, Rhythm};
use crate::{
    expr::Function,
    model::time::{Millis, SECOND, Timestamp},
};

/// With less, a sample that waits to be read may be late for it.
const AMPLE_GRACE: Millis = 2 * SECOND;

/// What may not wait, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Haste {
    /// It matters only on which side of [`Aggregate::next_bound`] a message arrives.
    #[default]
    None,
    /// The moment of arrival shows in a result.
    Reading,
    /// A message may bring a result that somebody waits for.
    Working,
}

impl Aggregate {
    pub fn haste(&self) -> Haste {
        let (reading, calculation) = (&self.reading, &self.calculation);
        let gates = calculation.gates().flat_map(|gate| &gate.only_while);
        let asks_the_time = || self.message_formulas().chain(gates).any(|it| it.calls(&Function::Now));
        let is_timed =
            || calculation.fields.iter().any(|it| it.statistic.needs_sequence() || it.order == Order::SampleTime);
        let minds_arrival = match (&self.mode, &reading.time) {
            _ if self.is_reader() => false,
            (Mode::Count(_) | Mode::Episode(_), _) => return Haste::Working,
            (Mode::Time(it), Some(_)) if it.grace < AMPLE_GRACE => return Haste::Working,
            // SenML may give the arrival as the sample's time.
            (Mode::Time(_), Some(_)) => reading.format == Format::Senml,
            _ => reading.ignore_repeats.is_some() || !reading.carry.is_empty() || is_timed() || asks_the_time(),
        };
        if minds_arrival { Haste::Reading } else { Haste::None }
    }

    /// The first end after `time` of a window, a pane or an interval that goes by arrival.
    pub fn next_bound(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.mode {
            Mode::Continuous(continuous) => Some(continuous.schedule.end_after(time)),
            Mode::Time(windows) if self.reading.time.is_none() => {
                let panes = match &windows.rhythm {
                    Rhythm::Sliding { every, .. } | Rhythm::Progress(every) => Some(every),
                    Rhythm::Once => None,
                };
                windows.schedules().chain(panes).map(|schedule| schedule.end_after(time)).min()
            }
            _ => None,
        }
    }
}
