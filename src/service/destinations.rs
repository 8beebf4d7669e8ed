//! How each destination stands, for the status.

use super::Service;
use crate::{
    model::{
        text::{Quoted, counted, quoted_list},
        time::{Now, SECOND},
    },
    monitor::{Connection, Destination},
    store::Counts,
};

impl Service {
    /// With what to change about them. A broker that neither gets results nor has any waiting is left out.
    pub(super) fn destinations(&mut self, connections: &[Connection], now: Now) -> (Vec<Destination>, Vec<String>) {
        let (mut all, mut advice) = (Vec::new(), Vec::new());
        let counts: Vec<_> = self.store.counts().map(|(name, counts)| (name.to_owned(), counts)).collect();
        for (name, Counts { delivered, refused, overflowed, damaged, bytes_sent }) in counts {
            let (mut queue, (error, is_failing)) = (self.store.queue(&name), self.outlets.trouble(&name));
            let (connection, waiting) = (connections.iter().find(|it| it.role == name), queue.waiting());
            let line = [&self.source].into_iter().chain(&self.uplink).find(|line| line.name == name);
            let refusal = line.and_then(|line| line.outlet.refusal(&queue));
            let destination = Destination {
                url: queue.address().into(),
                is_gone: self.config.destinations.iter().all(|it| it.name != name),
                is_failing: is_failing || refusal.is_some() || connection.is_some_and(|it| !it.connected),
                waiting,
                held: queue.backlog().held,
                oldest_age_seconds: queue.oldest_time().map(|time| ((now.wall - time) / SECOND).max(0) as u64),
                last_error: connection.map_or(error, |it| it.last_error.clone()),
                name,
                delivered,
                refused,
                overflowed,
                damaged,
                bytes_sent,
            };
            let topics = queue.held_topics();
            let more = if topics.len() > 3 { format!(" and {} more", topics.len() - 3) } else { String::new() };
            let topics =
                if topics.len() == 0 { "its batches".into() } else { quoted_list(topics.take(3).map(|it| it.0)) };
            let keeps = format!("so the outbox keeps {}", counted(waiting, "result"));
            let found = [
                refusal.map(|why| format!("the broker refuses {topics}{more}, {keeps}: {why}")),
                destination.last_error.as_ref().filter(|_| is_failing).map(|it| format!("it fails, {keeps}: {}", it.message)),
                (destination.is_gone && waiting > 0)
                    .then(|| format!("it is not in the config, {keeps}; add it again, under this name")),
                (refused > 0).then(|| format!("{refused} results were dropped because it refused their size or content")),
                (overflowed > 0).then(|| {
                    format!("{overflowed} results were dropped because the outbox was full; raise max_outbox, or max_rate if it is set")
                }),
            ];
            advice.extend(
                found.into_iter().flatten().map(|it| format!("destination {}: {it}", Quoted(&destination.name))),
            );
            if connection.is_none() || self.config.sends_to(&destination.name) || waiting + delivered > 0 {
                all.push(destination);
            }
        }
        (all, advice)
    }
}
