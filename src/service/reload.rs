//! SIGHUP: the running service follows the config, and keeps all that the edit leaves alone.

use tracing::{error, info, warn};

use super::{Service, line::Line, patience::Patience, peer::Peer};
use crate::{
    config::{Config, ConfigError, MQTT, UPLINK},
    model::{message::Input, time::Now},
};

impl Service {
    pub(super) async fn reload(&mut self, loaded: Result<Config, ConfigError>) {
        self.systemd.reloading();
        match loaded {
            Ok(mut config) => {
                if config.storage.state_dir != self.config.storage.state_dir {
                    warn!("a new state_dir takes effect only at a restart");
                    config.storage.state_dir.clone_from(&self.config.storage.state_dir);
                }
                self.servers.release(&config).await;
                self.servers.follow(&config);
                self.servers.failures.iter().for_each(|error| error!("{error}"));
                self.follow(config);
            }
            Err(error) => error!("not reloaded, so all goes on as before: {}", error.in_one_line()),
        }
        self.systemd.ready();
    }

    fn follow(&mut self, config: Config) {
        let now = self.clock.now();
        self.give(now, Input::Timeout);
        self.store.reconfigure(&config, now);
        self.tally.follow(&config);
        self.patience = Patience::new(&config);
        self.outlets.follow(&config, &mut self.store);
        self.subscriptions.follow(&config.plan);
        let old = std::mem::replace(&mut self.config, config);
        if !self.follow_brokers(now)
            && old.plan.aggregates != self.config.plan.aggregates
            && let Some(connection) = self.source.peer.link.connection()
        {
            // New aggregates start listening at the answer, and continuous ones get the retained messages.
            self.refused_subscriptions.clear();
            self.subscriptions.request(connection, self.store.stale_filters());
        }
        self.show_status();
        info!("reloaded the config");
    }

    /// Returns whether the source is a new connection.
    fn follow_brokers(&mut self, now: Now) -> bool {
        let (source, uplink) = (Peer::source(&self.config), Peer::uplink(&self.config));
        let is_new_source = !self.source.follow(&source);
        let is_new_uplink = match (&mut self.uplink, &uplink) {
            (Some(own), Some(other)) => !own.follow(other),
            (own, other) => own.is_some() != other.is_some(),
        };
        if uplink.is_some() != self.uplink.is_some() {
            // What waited for the one may now wait for the other.
            self.source.start_over(&mut self.store);
        }
        if is_new_uplink {
            let line = uplink.map(|peer| Line::new(UPLINK, peer, &mut self.store));
            std::mem::replace(&mut self.uplink, line).into_iter().for_each(|old| old.peer.retire());
        }
        if is_new_source {
            self.tally.not_listening();
            self.give(now, Input::Disconnected);
            std::mem::replace(&mut self.source, Line::new(MQTT, source, &mut self.store)).peer.retire();
        }
        is_new_source
    }
}
