//! What an aggregate needs to know of the moment at which a message arrives.

use super::{Aggregate, Format, Mode, Order, Rhythm};
use crate::{
    expr::Function,
    model::time::{Millis, SECOND, Timestamp},
};

/// With less, a sample that waits to be read may be late for it.
const AMPLE_GRACE: Millis = 2 * SECOND;

impl Aggregate {
    /// If not, it matters only on which side of [`Aggregate::next_bound`] that is.
    pub fn minds_arrival(&self) -> bool {
        let (reading, calculation) = (&self.reading, &self.calculation);
        let gates = calculation.gates().flat_map(|gate| &gate.only_while);
        let asks_the_time = || self.message_formulas().chain(gates).any(|it| it.calls(&Function::Now));
        let is_timed =
            || calculation.fields.iter().any(|it| it.statistic.needs_sequence() || it.order == Order::SampleTime);
        match (&self.mode, &reading.time) {
            _ if self.is_reader() => false,
            (Mode::Count(_) | Mode::Episode(_), _) => true,
            // SenML may give the arrival as the sample's time.
            (Mode::Time(it), Some(_)) => it.grace < AMPLE_GRACE || reading.format == Format::Senml,
            _ => reading.ignore_repeats.is_some() || !reading.carry.is_empty() || is_timed() || asks_the_time(),
        }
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
