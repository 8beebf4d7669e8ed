//! How the running service is seen from outside: one [`Status`], given over a Unix socket and as Prometheus metrics.
//!
//! The servers hold no state of the service. They ask its event loop each time, so a loop that hangs gives no answer.

pub mod http;
mod metrics;
pub mod socket;
mod status;

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

pub use self::status::*;

/// How long one request may take, so that no client can hold a server up.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Request {
    /// For the event loop's status.
    pub answer: oneshot::Sender<Status>,
    /// Somebody is looking, and not just a program that takes figures at all hours.
    pub is_personal: bool,
}

#[derive(Clone)]
pub struct Asker(mpsc::Sender<Request>);

pub fn channel() -> (Asker, mpsc::Receiver<Request>) {
    let (sender, requests) = mpsc::channel(1);
    (Asker(sender), requests)
}

impl Asker {
    pub async fn ask(&self) -> Option<Status> {
        self.request(true).await
    }

    async fn request(&self, is_personal: bool) -> Option<Status> {
        let (answer, status) = oneshot::channel();
        self.0.send(Request { answer, is_personal }).await.ok()?;
        status.await.ok()
    }
}
