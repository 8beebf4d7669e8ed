//! For how long a held value was known, and for how long it was not 0.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Feeding, Gives, Rules, Statistic, Stretch};
use crate::model::{
    json::Json,
    time::{Millis, SECOND},
};

pub const DURATION: Statistic = Statistic::new("duration").fed(Feeding::Holds);
pub const COVERAGE: Statistic = Statistic::new("coverage").fed(Feeding::Holds).giving(Gives::ShareOfWindow);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spans {
    known: Millis,
    on: Millis,
    stale: bool,
}

impl Accumulate for Spans {
    const KIND: &str = "spans";
    const STATISTICS: &[Statistic] = &[DURATION, COVERAGE];

    fn hold(&mut self, Stretch { value, length, ran_out }: Stretch) {
        self.known += length;
        self.on += if value == 0.0 { 0 } else { length };
        self.stale |= ran_out;
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        *self = Spans { known: self.known + later.known, on: self.on + later.on, stale: self.stale || later.stale };
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        // A field that an edit has added may have had a stretch taken back that it never got.
        if statistic == DURATION {
            Json::float(self.on.max(0) as f64 / SECOND as f64)
        } else {
            Json::whole(self.known.max(0))
        }
    }

    fn is_stale(&self) -> bool {
        self.stale
    }
}
