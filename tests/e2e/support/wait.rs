//! Waiting on a condition rather than for a fixed time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it is generous to a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(5));
    }
}
