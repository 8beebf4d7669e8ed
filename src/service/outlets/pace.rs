//! `max_rate`: spaces results evenly.

use crate::model::time::{Millis, SECOND};

/// Timers are coarse and late, so the pace may catch up by this much.
const CATCH_UP_MILLIS: f64 = 10.0;

pub struct Pace {
    millis_apart: f64,
    next_at: f64,
}

impl Pace {
    pub fn new(per_second: Option<f64>) -> Self {
        // Slower by what catching up can add, so that no second ever holds more than the rate.
        Pace { millis_apart: per_second.map_or(0.0, |rate| (SECOND as f64 + CATCH_UP_MILLIS) / rate), next_at: 0.0 }
    }

    /// `None` if it is now.
    pub fn next_turn(&self, monotonic: Millis) -> Option<Millis> {
        ((monotonic as f64) < self.next_at).then(|| self.next_at.ceil() as Millis)
    }

    /// Takes a turn, or says when the next one is.
    pub fn take_turn(&mut self, monotonic: Millis) -> Result<(), Millis> {
        self.next_turn(monotonic).map_or(Ok(()), Err)?;
        self.next_at = self.next_at.max(monotonic as f64 - CATCH_UP_MILLIS) + self.millis_apart;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_holds_more_than_the_rate_and_little_less() {
        for rate in [1, 7, 100, 5000] {
            let mut pace = Pace::new(Some(f64::from(rate)));
            let mut sent = Vec::new();
            for now in (5000..15_000).step_by(3) {
                while pace.take_turn(now).is_ok() {
                    sent.push(now);
                }
            }
            assert!(sent.windows(rate as usize + 1).all(|turns| turns[rate as usize] - turns[0] >= SECOND), "{rate}");
            assert!(sent.len() as f64 >= f64::from(rate) * 9.8, "{rate}");
        }
    }
}
