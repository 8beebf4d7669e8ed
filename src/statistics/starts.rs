//! How often a held value has left 0.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Feeding, Rules, Statistic, Stretch};
use crate::model::json::Json;

pub const STARTS: Statistic = Statistic::new("starts").fed(Feeding::Holds);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Starts {
    count: u64,
    stale: bool,
}

impl Accumulate for Starts {
    const KIND: &str = "starts";
    const STATISTICS: &[Statistic] = &[STARTS];

    fn add(&mut self, _: Entry<'_>, _: &Rules) {
        self.count += 1;
    }

    fn hold(&mut self, stretch: Stretch) {
        self.stale |= stretch.ran_out;
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        *self = Starts { count: self.count + later.count, stale: self.stale || later.stale };
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        Json::whole(self.count)
    }

    fn is_stale(&self) -> bool {
        self.stale
    }
}
