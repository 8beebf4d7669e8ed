//! The average of directions in degrees.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Gives, Rules, Statistic, shared, total::Total};
use crate::model::json::Json;

pub const CIRCULAR_AVERAGE: Statistic = Statistic::new("circular_average").giving(Gives::Degrees);

/// Directions cancel when their mean vector is shorter than this.
const SHORTEST: f64 = 1e-9;
/// What is finer than a degree divided by this is the noise of sine and cosine.
const STEPS_PER_DEGREE: f64 = 1e11;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Angles {
    sines: Total,
    cosines: Total,
}

impl Accumulate for Angles {
    const KIND: &str = "angles";
    const STATISTICS: &[Statistic] = &[CIRCULAR_AVERAGE];
    const FIXED_WEIGHT: u64 = 80;

    fn add(&mut self, entry: Entry<'_>, _: &Rules) {
        if let Some(degrees) = entry.value.as_f64() {
            let (sine, cosine) = vector(degrees);
            self.sines.add_sum(1, sine);
            self.cosines.add_sum(1, cosine);
        }
    }

    fn merge(&mut self, later: &Self, rules: &Rules) {
        self.sines.merge(&later.sines, rules);
        self.cosines.merge(&later.cosines, rules);
    }

    fn read(&self, _: Statistic, _: &Rules) -> Json<'static> {
        direction(self.sines.average(), self.cosines.average())
    }

    fn share(&self) -> Json<'static> {
        shared::counted(self.sines.samples(), &[self.sines.sum(), self.cosines.sum()])
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let (count, [sines, cosines]) = shared::read_counted(json, None)?;
        let mut angles = Angles::default();
        angles.sines.add_sum(count, sines);
        angles.cosines.add_sum(count, cosines);
        (libm::hypot(sines, cosines) <= count as f64 * (1.0 + SHORTEST)).then_some(angles)
    }

    fn count(&self) -> Option<u64> {
        Some(self.sines.samples())
    }
}

/// The sine and the cosine. The `libm` crate gives the same bits on every machine, which the system's library does not.
pub fn vector(degrees: f64) -> (f64, f64) {
    libm::sincos(libm::remainder(degrees, 360.0).to_radians())
}

/// Of a mean vector.
pub fn direction(sine: f64, cosine: f64) -> Json<'static> {
    let degrees = libm::atan2(sine, cosine).to_degrees().rem_euclid(360.0);
    let degrees = (degrees * STEPS_PER_DEGREE).round() / STEPS_PER_DEGREE % 360.0;
    if libm::hypot(sine, cosine) > SHORTEST { Json::float(degrees.abs()) } else { Json::Null }
}
