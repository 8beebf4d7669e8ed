//! A meter's rises, told apart from jitter, glitches, spikes and restarts.

use crate::{
    plan::CounterRules,
    snapshot::{self, stored_as},
};

/// A fall of less than the baseline divided by this is jitter.
const JITTER_DIVISOR: f64 = 10.0;
/// So many rises below the baseline, with no fall between, show a meter that was restored from an older reading.
const RISES_OF_A_RESTORED_METER: u8 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    baseline: Option<f64>,
    below: Below,
    /// The previous sample rose by more than `max_increase`.
    after_spike: bool,
}

/// Where the meter is, if it is below its baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Below {
    #[default]
    No,
    /// With the number and sum of its rises since it last fell.
    Jitter { at: f64, rises: u8, risen: f64 },
    /// It fell far, and has not risen since.
    Doubt { at: f64 },
}

stored_as!(Counter => struct snapshot::Counter { baseline, below, after_spike });
stored_as!(Below => enum snapshot::Below { No, Jitter { at, rises, risen }, Doubt { at } });

impl Counter {
    /// Takes the next reading, and gives the rise that it settles.
    pub fn step(&mut self, value: f64, rules: CounterRules) -> f64 {
        let baseline = *self.baseline.get_or_insert(value);
        let after_spike = std::mem::take(&mut self.after_spike);
        let is_plausible = |rise: f64| rise.is_finite() && rules.max_increase.is_none_or(|most| rise <= most);
        // Below 0 where the fall is within the share that jitter may take.
        let excess = (baseline - value) * JITTER_DIVISOR - baseline.abs();
        let fallen = Below::Jitter { at: value, rises: 0, risen: 0.0 };
        let rise = match self.below {
            _ if value >= baseline => value - baseline,
            Below::Doubt { at } if value <= at => return self.wait(Below::Doubt { at: value }),
            Below::Doubt { .. } if excess <= 0.0 => return self.wait(fallen),
            Below::Doubt { .. } => value.max(0.0),
            Below::Jitter { at, .. } if value == at => return 0.0,
            Below::Jitter { at, rises, risen } if value > at => {
                let risen = risen + if is_plausible(value - at) { value - at } else { 0.0 };
                if rises + 1 < RISES_OF_A_RESTORED_METER {
                    return self.wait(Below::Jitter { at: value, rises: rises + 1, risen });
                }
                self.rebase(value);
                return risen;
            }
            _ if excess < 0.0 => return self.wait(fallen),
            _ if rules.resets => value.max(0.0),
            _ => return self.wait(Below::Doubt { at: value }),
        };
        if is_plausible(rise) || after_spike {
            self.rebase(value);
        } else {
            self.after_spike = true;
        }
        if is_plausible(rise) { rise } else { 0.0 }
    }

    fn wait(&mut self, below: Below) -> f64 {
        self.below = below;
        0.0
    }

    fn rebase(&mut self, value: f64) {
        (self.baseline, self.below) = (Some(value), Below::No);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn booked(readings: &[i32], resets: bool, max_increase: Option<f64>) -> Vec<i32> {
        let mut counter = Counter::default();
        readings.iter().map(|&value| counter.step(value.into(), CounterRules { resets, max_increase }) as i32).collect()
    }

    #[test]
    fn jitter_leaves_the_baseline_until_three_rises_show_a_restored_meter() {
        assert_eq!(booked(&[100, 99, 100, 98, 101], false, None), [0, 0, 0, 0, 1]);
        assert_eq!(booked(&[100, 91, 92, 92, 93, 95, 96], false, None), [0, 0, 0, 0, 0, 4, 1]);
        assert_eq!(booked(&[100, 92, 93, 94, 93, 94, 95, 96], false, None), [0, 0, 0, 0, 0, 0, 0, 3]);
    }

    #[test]
    fn a_large_fall_is_settled_by_the_next_rise() {
        assert_eq!(booked(&[100, 0, 0, 0, 102], false, None), [0, 0, 0, 0, 2]);
        assert_eq!(booked(&[100, 0, 95, 101], false, None), [0, 0, 0, 1]);
        assert_eq!(booked(&[100, 5, 3, 4, 6], false, None), [0, 0, 0, 4, 2]);
        assert_eq!(booked(&[100, 3, 95], true, None), [0, 3, 92]);
    }

    #[test]
    fn a_spike_is_never_booked_and_a_second_in_a_row_is_the_baseline() {
        assert_eq!(booked(&[100, 900, 101, 900, 102], false, Some(50.0)), [0, 0, 1, 0, 1]);
        assert_eq!(booked(&[100, 900, 901, 903], false, Some(50.0)), [0, 0, 0, 2]);
        assert_eq!(booked(&[1000, 0, 600, 601, 603], false, Some(50.0)), [0, 0, 0, 0, 2]);
    }
}
