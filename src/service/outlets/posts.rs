//! An `[[http]]` destination. Each batch is a task on the second thread, which gives the client back with its report.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use tokio::task::JoinHandle;

use super::batches::Batches;
use crate::{
    config::Http,
    model::time::{HOUR, Millis, Now},
    net::side,
    post::{self, Client, Report},
    store::Queue,
};

/// A server cannot put results off for longer.
const LONGEST_RETRY_AFTER: Millis = HOUR;

/// With the topic of the first result that was refused.
pub type Done = (Client, Report, String);

pub struct Posts {
    pub settings: Http,
    pub batches: Batches,
    client: Option<Client>,
    task: Option<JoinHandle<Done>>,
}

impl Posts {
    pub fn new(settings: &Http, queue: &mut Queue<'_>) -> Self {
        let batches = Batches::new(&settings.name, settings.batch_every, queue);
        Posts { settings: settings.clone(), batches, client: None, task: None }
    }

    /// Returns when to call again, if only time stands in the way.
    pub fn send(&mut self, queue: &mut Queue<'_>, now: Now) -> Option<Millis> {
        let items = match self.batches.take(queue, now) {
            Ok(items) => items,
            Err(send_at) => return send_at,
        };
        let mut client = self.client.take().unwrap_or_else(|| Client::new(self.settings.clone()));
        let work = async move {
            let report = post::deliver(&mut client, &items).await;
            let first_refused = report.refused.first().map(|&at| items[at].topic.clone()).unwrap_or_default();
            (client, report, first_refused)
        };
        match side::runtime() {
            Ok(runtime) => self.task = Some(runtime.spawn(work)),
            Err(error) => {
                self.batches.settle(0, &[], queue);
                self.batches.has_failed(&format!("cannot start a thread: {error}"), None, now);
                return Some(now.monotonic);
            }
        }
        None
    }

    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<Done> {
        let Some(task) = &mut self.task else { return Poll::Pending };
        let done = std::task::ready!(Pin::new(task).poll(context));
        self.task = None;
        Poll::Ready(done.expect("a panic aborts, and nothing else ends the task"))
    }

    pub fn finish(&mut self, (mut client, report, first_refused): Done, queue: &mut Queue<'_>, now: Now) {
        queue.counts().bytes_sent += std::mem::take(&mut client.bytes_sent);
        self.client = Some(client);
        self.batches.settle(report.settled, &report.refused, queue);
        report.too_many.into_iter().for_each(|count| self.batches.were_too_many(count));
        if let Some(refusal) = report.refusal {
            self.batches.has_dropped(report.refused.len(), &first_refused, &refusal.words, now);
        }
        match report.trouble {
            None => self.batches.has_succeeded(),
            Some(trouble) => {
                let retry_after =
                    trouble.retry_after.map(|wait| wait.as_millis().min(LONGEST_RETRY_AFTER as u128) as Millis);
                self.batches.has_failed(&trouble.words, retry_after, now);
            }
        }
    }
}

impl Drop for Posts {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
