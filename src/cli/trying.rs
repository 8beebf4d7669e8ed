//! `windrow check --connect`: whether each destination can be reached, and lets us in.

use std::time::Duration;

use futures_util::future::join_all;

use super::{Failure, listener::stranger, report};
use crate::{
    config::{Broker, Config},
    model::text::Quoted,
    mqtt::{Event, Link},
    post::Client,
    service::block_on,
};

pub fn try_all(config: &Config) -> Result<(), Failure> {
    let brokers = [&config.mqtt].into_iter().chain(&config.uplink).map(try_broker);
    let servers = config.https.iter().map(async |http| Client::new(http.clone()).probe().await.map_err(|it| it.words));
    let outcomes = block_on(async |mut signals| {
        tokio::select! {
            _ = signals.next() => None,
            (brokers, servers) = async { tokio::join!(join_all(brokers), join_all(servers)) } => Some([brokers, servers].concat()),
        }
    })?;
    let outcomes = outcomes.ok_or_else(|| Failure::Other("interrupted".into()))?;
    report(format_args!(""));
    for (destination, outcome) in config.destinations.iter().zip(&outcomes) {
        let verdict = outcome.as_ref().map_or_else(|why| format!("FAILS: {why}"), |()| "works".into());
        report(format_args!("{} at {} {verdict}", Quoted(&destination.name), destination.address));
    }
    if outcomes.iter().all(Result::is_ok) { Ok(()) } else { Err(Failure::Other("not every destination works".into())) }
}

async fn try_broker(broker: &Broker) -> Result<(), String> {
    let mut link = Link::new(stranger(broker, 0));
    if let Event::Failed(error) = link.wait(Duration::ZERO).await {
        return Err(error.to_string());
    }
    if let Some(connection) = link.connection() {
        let _ = tokio::time::timeout(Duration::from_secs(1), connection.close()).await;
    }
    Ok(())
}
