//! Keeps a repeated warning from filling the log.

use crate::model::time::{MINUTE, Millis};

/// Lets the first of a kind through, and then one a minute.
#[derive(Default)]
pub struct Throttle {
    next_at: Millis,
    held_back: u64,
}

impl Throttle {
    /// If this one is to be logged: words to add about those that were not.
    pub fn pass(&mut self, monotonic: Millis) -> Option<String> {
        if monotonic < self.next_at {
            self.held_back += 1;
            return None;
        }
        self.next_at = monotonic + MINUTE;
        Some(match std::mem::take(&mut self.held_back) {
            0 => String::new(),
            count => format!(" (and {count} more like it since the last report)"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_a_minute_passes_and_tells_of_the_rest() {
        let mut throttle = Throttle::default();
        assert_eq!([5, 6, MINUTE].map(|time| throttle.pass(time)), [Some(String::new()), None, None]);
        assert!(throttle.pass(MINUTE + 5).unwrap().contains("2 more"));
    }
}
