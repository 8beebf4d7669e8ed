//! Which aggregates the next messages will be for, so that those are in the cache by then. Sensors that report at fixed
//! intervals mostly keep their order. No result depends on this.

use super::aggregate::Aggregate;
use crate::model::cache::prefetch;

pub struct Forecast {
    /// By position in the plan: the one that followed it last time.
    successors: Vec<usize>,
    latest: usize,
}

impl Forecast {
    pub fn new(aggregates: usize) -> Self {
        Forecast { successors: vec![0; aggregates], latest: 0 }
    }

    /// The aggregate at `index` is about to get a message.
    #[inline]
    pub fn note(&mut self, index: usize, aggregates: &[Aggregate]) {
        let before = std::mem::replace(&mut self.latest, index);
        if before == index {
            return;
        }
        let was_foreseen = std::mem::replace(&mut self.successors[before], index) == index;
        let next = self.successors[index];
        // Only an aggregate that has been fetched says where its collector is.
        let (near, far) = if was_foreseen { (next, self.successors[next]) } else { (index, index) };
        prefetch(&aggregates[far]);
        prefetch(&*aggregates[near].collector);
    }
}
