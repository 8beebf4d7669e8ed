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

/// The event loop answers each with its status.
pub type Requests = mpsc::Receiver<oneshot::Sender<Status>>;

#[derive(Clone)]
pub struct Asker(mpsc::Sender<oneshot::Sender<Status>>);

pub fn channel() -> (Asker, Requests) {
    let (sender, requests) = mpsc::channel(1);
    (Asker(sender), requests)
}

impl Asker {
    async fn ask(&self) -> Option<Status> {
        let (sender, answer) = oneshot::channel();
        self.0.send(sender).await.ok()?;
        answer.await.ok()
    }
}
