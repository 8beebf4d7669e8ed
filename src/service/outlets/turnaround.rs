//! How long the broker takes to answer for a full window of results. Waking up is most of what a result costs, so a
//! pause of that length lets each wake-up send a whole window, and does not leave the broker idle for long.

use std::time::Duration;

const FIRST_GUESS: Duration = Duration::from_micros(500);
const SHORTEST: Duration = Duration::from_micros(250);
const LONGEST: Duration = Duration::from_millis(2);
/// With these, about three pauses in four are long enough.
const LENGTHEN: f64 = 1.1;
const SHORTEN: f64 = 0.97;

pub struct Turnaround {
    time: Duration,
    is_window_full: bool,
}

impl Turnaround {
    pub fn new() -> Self {
        Turnaround { time: FIRST_GUESS, is_window_full: false }
    }

    pub fn has_filled_window(&mut self) {
        self.is_window_full = true;
    }

    pub fn has_woken(&mut self, is_all_answered: bool) {
        if std::mem::take(&mut self.is_window_full) {
            self.time = self.time.mul_f64(if is_all_answered { SHORTEN } else { LENGTHEN }).clamp(SHORTEST, LONGEST);
        }
    }

    /// `None` unless the window is full.
    pub fn pause(&self) -> Option<Duration> {
        self.is_window_full.then_some(self.time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: u32 = 20;
    const WAKE_UPS: u32 = 500;

    /// Gives the results for each wake-up, and the share of the time in which the broker was busy.
    fn drain(turnaround: &mut Turnaround, micros_per_result: u64) -> (u32, f64) {
        let (each, mut answered, mut elapsed) = (Duration::from_micros(micros_per_result), 0, Duration::ZERO);
        for _ in 0..WAKE_UPS {
            turnaround.has_filled_window();
            let pause = turnaround.pause().unwrap();
            let answers = WINDOW.min(pause.div_duration_f64(each) as u32);
            turnaround.has_woken(answers == WINDOW);
            (answered, elapsed) = (answered + answers, elapsed + pause);
        }
        (answered / WAKE_UPS, (each * answered).div_duration_f64(elapsed))
    }

    #[test]
    fn the_pause_follows_the_broker_as_it_slows_down_and_speeds_up() {
        let mut turnaround = Turnaround::new();
        for micros_per_result in [25, 90, 15, 50] {
            let (per_wake_up, busy) = drain(&mut turnaround, micros_per_result);
            assert!(per_wake_up >= 19 && busy > 0.7, "{micros_per_result} µs: {per_wake_up} results, {busy} busy");
        }
    }

    #[test]
    fn a_broker_that_does_not_answer_lengthens_the_pause_only_to_2_ms() {
        let mut turnaround = Turnaround::new();
        drain(&mut turnaround, 1_000_000);
        assert_eq!(turnaround.pause(), None);
        turnaround.has_filled_window();
        assert_eq!(turnaround.pause(), Some(Duration::from_millis(2)));
    }
}
