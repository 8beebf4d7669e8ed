//! A gateway whose clock is wrong, and is set while the service runs.

use std::time::Instant;

use crate::support::{DAY, EACH_SECOND, FakeClock, HOUR, MARKER, Received, Site, counts, without_repeats};

const STEPS: [i64; 3] = [365 * DAY, -730 * DAY, -3];

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn steps_lose_nothing_stall_nothing_and_flood_nothing() {
    steps_under_load(true);
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn steps_give_no_flood_of_empty_windows() {
    steps_under_load(false);
}

fn steps_under_load(ignore_empty: bool) {
    let mut gateway = Gateway::start(ignore_empty);
    for step in STEPS {
        gateway.send();
        gateway.clock.step(step);
        gateway.assert_follows_the_clock();
    }
    gateway.assert_exact_and_no_flood();
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_gateway_that_boots_days_behind_counts_before_and_after_it_is_corrected() {
    let mut gateway = Gateway::start(false);
    gateway.assert_follows_the_clock();
    gateway.send();
    gateway.site.service.process.kill();
    gateway.clock.step(-5 * DAY);
    gateway.send();
    gateway.site.service.start_again();
    gateway.assert_follows_the_clock();
    gateway.send();
    gateway.clock.step(5 * DAY + HOUR);
    gateway.assert_follows_the_clock();
    gateway.assert_exact_and_no_flood();
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_step_past_the_end_closes_the_window_with_no_message_to_prompt_it_and_no_other_step_does() {
    let mut clock = FakeClock::start();
    let mut site = Site::start_under(clock.launcher(), &format!("{MARKER}\n[[aggregate]]\nsample_interval = '1h'"));
    for step in [HOUR / 2, 3, -3, -730 * DAY, 730 * DAY] {
        site.send("a", [1]);
        assert_eq!(counts(&site.catch_up()), []);
        clock.step(step);
    }
    assert_eq!(counts(&site.catch_up()), []);
    clock.step(365 * DAY);
    let result = site.results.next();
    assert_eq!((result.count(), result.time(), result.is_partial()), (5, FakeClock::NOON + HOUR, true));
}

/// A site with windows of one second, and the account of what it was sent.
struct Gateway {
    site: Site,
    clock: FakeClock,
    began: Instant,
    samples: i64,
    results: Vec<Received>,
}

impl Gateway {
    fn start(ignore_empty: bool) -> Self {
        let (clock, began) = (FakeClock::start(), Instant::now());
        let settings = format!("{EACH_SECOND}\nignore_empty_measurements = {ignore_empty}");
        let mut site = Site::start_under(clock.launcher(), &settings);
        site.send("quiet", [0]);
        Self { site, clock, began, samples: 0, results: Vec::new() }
    }

    /// Values never recur, so only a repeat has the bytes of another result with samples.
    fn send(&mut self) {
        self.site.send("busy", self.samples..self.samples + 200);
        self.samples += 200;
    }

    fn assert_follows_the_clock(&mut self) {
        // The window that was open may outlast a step back.
        self.results.extend(self.site.results_so_far());
        let earliest = self.clock.now();
        self.send();
        self.results.extend(self.site.results_so_far());
        let newest = self.results.iter().rfind(|result| result.count() > 0 && result.name() == "busy").unwrap();
        assert!((earliest..=self.clock.now()).contains(&newest.time()), "at {earliest} came {}", newest.payload);
    }

    fn assert_exact_and_no_flood(self) {
        let results = without_repeats(self.results);
        assert_eq!(counts(&results), [("busy", self.samples as u64), ("quiet", 1)]);
        // Each step cuts one window in two.
        let most_windows = self.began.elapsed().as_secs() as usize + 2 * STEPS.len();
        assert!(results.len() <= 2 * most_windows, "{} results in {:?}", results.len(), self.began.elapsed());
    }
}
