//! Tells systemd how the service is doing. Without systemd, it does nothing.

use sd_notify::NotifyState;

use crate::model::time::Millis;

pub struct Systemd {
    /// How often the watchdog is fed, and when next.
    watchdog: Option<(Millis, Millis)>,
    status: String,
}

fn notify(states: &[NotifyState<'_>]) {
    // If systemd does not hear, it acts on that itself.
    let _ = sd_notify::notify(states);
}

impl Systemd {
    pub fn new() -> Self {
        let watchdog = sd_notify::watchdog_enabled().map(|timeout| ((timeout.as_millis() as Millis / 3).max(1), 0));
        Systemd { watchdog, status: String::new() }
    }

    /// This waits for no broker.
    pub fn ready(&self) {
        notify(&[NotifyState::Ready]);
    }

    pub fn reloading(&self) {
        notify(&[NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()).collect::<Vec<_>>());
    }

    pub fn stopping(&self) {
        notify(&[NotifyState::Stopping]);
    }

    pub fn set_status(&mut self, status: String) {
        if status != self.status {
            notify(&[NotifyState::Status(&status.replace('\n', " "))]);
            self.status = status;
        }
    }

    /// Only the event loop may call this, so that a loop that hangs is restarted. Returns when to call again.
    pub fn feed_watchdog(&mut self, monotonic: Millis) -> Option<Millis> {
        let (every, next) = self.watchdog.as_mut()?;
        if monotonic >= *next {
            notify(&[NotifyState::Watchdog]);
            *next = monotonic + *every;
        }
        Some(*next)
    }
}
