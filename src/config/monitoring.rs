//! The settings of `[service]` that let others see how it is doing.

use std::net::SocketAddr;

use super::{error::Fault, setting::Setting, table::Table};
use crate::{model::topic::check_text, plan::Discovery};

/// Home Assistant must be told when Windrow is away.
const STATUS_TOPIC_FOR_DISCOVERY: &str = "windrow/status";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Monitoring {
    pub status_topic: Option<String>,
    pub reject_topic: Option<String>,
    pub metrics_listen: Option<SocketAddr>,
    pub discovery: Option<Discovery>,
}

impl Monitoring {
    /// No aggregate reads these.
    pub fn is_own_topic(&self, topic: &str) -> bool {
        [&self.status_topic, &self.reject_topic].iter().any(|own| own.as_deref() == Some(topic))
            || self.discovery.as_ref().is_some_and(|discovery| discovery.is_own_topic(topic))
    }
}

pub fn read(table: &Table<'_>, home_assistant: Option<&Table<'_>>) -> Result<Monitoring, Fault> {
    let (status_topic, reject_topic) = (table.read("status_topic", topic)?, table.read("reject_topic", topic)?);
    let status_topic = status_topic.or(home_assistant.map(|_| STATUS_TOPIC_FOR_DISCOVERY.into()));
    let prefix = home_assistant.map(|table| table.read("prefix", topic)).transpose()?;
    let prefix = prefix.map(|prefix| prefix.as_deref().unwrap_or("homeassistant").trim_end_matches('/').into());
    let discovery = prefix.zip(status_topic.clone()).map(|(prefix, status_topic)| Discovery { prefix, status_topic });
    if reject_topic.is_some() && reject_topic == status_topic {
        return Err(table.fault("reject_topic", "status_topic is the same", "give each its own topic"));
    }
    Ok(Monitoring {
        status_topic,
        reject_topic,
        metrics_listen: table.read("metrics_listen", listen_address)?,
        discovery,
    })
}

pub fn topic(setting: Setting<'_>) -> Result<String, Fault> {
    setting.parsed("write one plain topic, such as \"windrow/status\", or remove the setting", |text| {
        check_text(text)?;
        match text {
            _ if text.contains(['+', '#']) => Err("a topic to publish on cannot hold + or #"),
            _ if text.contains(['{', '}']) => Err("it takes no placeholders"),
            _ => Ok(text.into()),
        }
    })
}

pub fn listen_address(setting: Setting<'_>) -> Result<SocketAddr, Fault> {
    let port = if setting.key == "listen" { 8484 } else { 9464 };
    let fix = format!("write \"127.0.0.1:{port}\" for this machine alone, or \"0.0.0.0:{port}\" for the network");
    let text = setting.text().unwrap_or_default();
    let address = match text.split_once(':') {
        Some(("localhost", port)) => format!("127.0.0.1:{port}").parse(),
        _ => text.parse(),
    };
    let address = address.ok().filter(|address: &SocketAddr| address.port() > 0);
    address.ok_or_else(|| setting.fault("it is not an IP address with a port", &fix))
}
