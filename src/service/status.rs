//! Gathers the service's [`Status`], and keeps the servers that give it out.

use std::{
    fs,
    net::SocketAddr,
    path::Path,
    sync::{Arc, Mutex},
};

use tracing::{info, warn};

use super::{Error, Service};
use crate::{
    config::Config,
    model::{
        text::{Quoted, quoted_list},
        time::{SECOND, Zone},
    },
    monitor::{self, Asker, Destination, Disk, Memory, Outbox, Results, Status, socket::StatusSocket},
    net::server::Server,
    web::{self, traffic::Traffic},
};

pub struct Servers {
    asker: Asker,
    _socket: Option<StatusSocket>,
    metrics: Option<(SocketAddr, Server)>,
    page: Option<Server>,
    /// There if the page is.
    pub traffic: Option<Arc<Mutex<Traffic>>>,
    /// Of the listeners that the latest config asks for.
    pub failures: Vec<Error>,
}

impl Servers {
    pub fn start(config: &Config, asker: Asker) -> Result<Self, Error> {
        let state_dir = &config.storage.state_dir;
        let socket = StatusSocket::bind(state_dir, asker.clone()).inspect_err(|error| {
            warn!("`windrow status` will get no answer: cannot make a socket in {}: {error}", state_dir.display())
        });
        let mut servers =
            Servers { asker, _socket: socket.ok(), metrics: None, page: None, traffic: None, failures: Vec::new() };
        servers.follow(config);
        servers.failures.pop().map_or(Ok(servers), Err)
    }

    /// A listener that is to move is closed first, since its new address may overlap the old. The page's
    /// always begins anew.
    pub async fn release(&mut self, config: &Config) {
        if let Some(server) = self.page.take() {
            server.close().await;
        }
        if let Some((_, server)) =
            self.metrics.take_if(|(address, _)| Some(*address) != config.monitoring.metrics_listen)
        {
            server.close().await;
        }
    }

    pub fn follow(&mut self, config: &Config) {
        self.failures =
            [self.bind_page(config), self.bind_metrics(config)].into_iter().filter_map(Result::err).collect();
    }

    fn bind_page(&mut self, config: &Config) -> Result<(), Error> {
        self.traffic = config.web.as_ref().map(|_| self.traffic.take().unwrap_or_default());
        if let Some((settings, traffic)) = config.web.as_ref().zip(self.traffic.clone()) {
            let server = web::bind(settings, config, self.asker.clone(), traffic);
            self.page = Some(server.map_err(|error| Error::Web(settings.listen, error))?);
            info!("the page is at http://{}/", settings.listen);
        }
        Ok(())
    }

    fn bind_metrics(&mut self, config: &Config) -> Result<(), Error> {
        if let (Some(address), None) = (config.monitoring.metrics_listen, &self.metrics) {
            let server = monitor::http::bind(address, self.asker.clone());
            self.metrics = Some((address, server.map_err(|error| Error::Metrics(address, error))?));
            info!("metrics are at http://{address}/metrics");
        }
        Ok(())
    }
}

impl Service {
    pub(super) fn status(&mut self) -> Status {
        let now = self.clock.now();
        let mut connections = vec![self.source.peer.report("mqtt")];
        connections[0].refused_subscriptions = self.refused_subscriptions.clone();
        connections.extend(self.uplink.as_mut().map(|uplink| uplink.peer.report("uplink")));
        let (destinations, advice) = self.destinations(&connections, now);
        let (storage, sum) =
            (&self.config.storage, |count: fn(&Destination) -> u64| destinations.iter().map(count).sum());
        let mut status = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            time: Zone::UTC.format(now.wall),
            uptime_seconds: (now.monotonic / SECOND) as u64,
            connections,
            messages: self.tally.messages.clone(),
            results: Results {
                queued: sum(|it| it.delivered + it.refused + it.overflowed + it.damaged + it.waiting),
                delivered: sum(|it| it.delivered),
                refused: sum(|it| it.refused),
                overflowed: sum(|it| it.overflowed),
                damaged: sum(|it| it.damaged),
                held: sum(|it| it.held),
            },
            outbox: Outbox {
                results: sum(|it| it.waiting),
                bytes: self.store.outbox_bytes(),
                max_bytes: storage.max_outbox_bytes,
                oldest_age_seconds: destinations.iter().filter_map(|it| it.oldest_age_seconds).max(),
            },
            memory: Memory {
                state_bytes: self.store.engine().used_bytes(),
                max_state_bytes: self.config.plan.max_memory_bytes,
                resident_bytes: resident_bytes(),
            },
            disk: Disk { error: self.store.failure().map(String::from), ..disk(&storage.state_dir) },
            destinations,
            ..Status::default()
        };
        status.advice = general_advice(&status);
        for line in [&self.source].into_iter().chain(&self.uplink) {
            status.advice.extend(line.peer.advice().map(|advice| format!("[{}]: {advice}", line.name)));
        }
        status.advice.extend(advice.into_iter().chain(self.servers.failures.iter().map(Error::to_string)));
        self.add_aggregates(&mut status);
        status
    }

    fn add_aggregates(&self, status: &mut Status) {
        let is_listening = status.connections[0].connected && self.refused_subscriptions.is_empty();
        for (index, overview) in self.store.engine().overviews().enumerate() {
            let plan = &self.config.plan.aggregates[index];
            let ungrouped = overview.lacks_sources.then(|| {
                format!(
                    "no message has {}, so all are in the group \"default\"; set source_property to what tells the \
                     devices apart, or to \"\" for one group",
                    quoted_list(plan.reading.sources.paths())
                )
            });
            let advice = self.tally.advice(index, is_listening).into_iter().chain(ungrouped);
            let advice = advice.chain(overview.unseen.iter().map(ToString::to_string));
            status.advice.extend(advice.map(|advice| format!("aggregate {}: {advice}", Quoted(&plan.name))));
            status.aggregates.push(self.tally.report(index, &overview));
        }
    }
}

fn general_advice(Status { connections, disk, .. }: &Status) -> Vec<String> {
    let mut advice = Vec::new();
    for monitor::Connection { role, url, connected, last_error, refused_subscriptions, .. } in connections {
        if let (false, Some(error)) = (connected, last_error) {
            advice.push(format!("[{role}]: no connection to {url}: {}", error.message));
        }
        advice.extend(refused_subscriptions.iter().map(|(filter, reason)| {
            format!("[{role}]: the broker refused the subscription to {}: {reason}", Quoted(filter))
        }));
    }
    if let Some(error) = &disk.error {
        advice.push(format!("state cannot be stored: {error}; free some space, or check state_dir"));
    }
    advice
}

pub fn resident_bytes() -> Option<u64> {
    let figures = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = figures.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    kibibytes.parse::<u64>().ok().map(|size| size * 1024)
}

fn disk(state_dir: &Path) -> Disk {
    let files = fs::read_dir(state_dir).into_iter().flatten().filter_map(|entry| entry.ok()?.metadata().ok());
    Disk {
        state_dir: state_dir.display().to_string(),
        used_bytes: files.map(|file| file.len()).sum(),
        free_bytes: rustix::fs::statvfs(state_dir).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
        error: None,
    }
}
