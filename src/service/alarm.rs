//! The event loop's one timer. Setting a timer can cost a system call, so it is left alone unless it would ring late.

use std::{future::pending, pin::Pin, time::Duration};

use tokio::time::{Instant, Sleep, sleep_until};

/// Deadlines are worked out in whole milliseconds, so the same one comes out differently by up to this.
const JITTER: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    /// It may end sooner, for an earlier call. Cancel-safe.
    pub async fn wait(&mut self, deadline: Option<Instant>) {
        let Some(deadline) = deadline else {
            self.0 = None;
            return pending().await;
        };
        self.0.take_if(|sleep| deadline + JITTER < sleep.deadline());
        self.0.get_or_insert_with(|| Box::pin(sleep_until(deadline))).await;
        self.0 = None;
    }
}
