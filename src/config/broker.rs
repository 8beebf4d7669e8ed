//! `[mqtt]` and `[uplink]`: where a broker is, and how to speak to it.

use std::fmt;

use super::{
    address::Address,
    batching::{Bundling, batch_every, bundling},
    error::Fault,
    files::Files,
    login::{Secret, identifier, password},
    setting::Setting,
    table::Table,
    tls::{self, Tls},
};
use crate::model::time::{HOUR, Millis, SECOND};

#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    pub address: Address,
    /// There if the address asks for it.
    pub tls: Option<Tls>,
    /// `None` tries 5 and then 3.1.1.
    pub protocol: Option<Protocol>,
    pub keep_alive: Millis,
    pub client_id: Option<String>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// Results per second.
    pub max_rate: Option<f64>,
    /// How long results gather before they are sent.
    pub batch_every: Option<Millis>,
    pub bundling: Option<Bundling>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    V311,
    V5,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Protocol::V5 { "MQTT 5" } else { "MQTT 3.1.1" })
    }
}

/// `address` goes before the table's own.
pub fn read(table: &Table<'_>, address: Option<&Address>, files: Files<'_>) -> Result<Broker, Fault> {
    let protocols = [("auto", None), ("5", Some(Protocol::V5)), ("3.1.1", Some(Protocol::V311))];
    let url = table.read("url", |url| url.parsed(Address::FIX, str::parse))?;
    let address = address.cloned().or(url).unwrap_or_default();
    if !address.is_tls {
        table.refuse(tls::KEYS, "without TLS, which needs mqtts:// or wss:// in url")?;
    }
    let username = table.read("username", identifier)?;
    if username.is_none() {
        table.refuse(&["password", "password_file"], "without username")?;
    }
    Ok(Broker {
        tls: if address.is_tls { tls::read(table, files)? } else { None },
        address,
        protocol: table.read("protocol", |protocol| protocol.choice(&protocols))?.flatten(),
        keep_alive: table.read("keep_alive", keep_alive)?.unwrap_or(60 * SECOND),
        client_id: table.read("client_id", identifier)?,
        username,
        password: password(table, files)?,
        max_rate: table.read("max_rate", max_rate)?,
        batch_every: table.read("batch_every", batch_every)?,
        bundling: bundling(table)?,
    })
}

pub fn read_uplink(table: &Table<'_>, mqtt: &Broker, files: Files<'_>) -> Result<Broker, Fault> {
    if table.get("url").is_none() {
        return Err(table.fault("url", "[uplink] needs the address of its broker", Address::FIX));
    }
    let uplink = read(table, None, files)?;
    if uplink.address == mqtt.address && uplink.client_id.is_some() && uplink.client_id == mqtt.client_id {
        return Err(table.fault("client_id", "[mqtt] uses it on the same broker", "choose another"));
    }
    Ok(uplink)
}

fn max_rate(setting: Setting<'_>) -> Result<f64, Fault> {
    let rate = setting.as_number().filter(|rate| *rate >= 0.001);
    rate.ok_or_else(|| {
        setting.fault("it is not a rate", "give results per second, from 0.001, or remove it for no limit")
    })
}

fn keep_alive(setting: Setting<'_>) -> Result<Millis, Fault> {
    let duration = setting.duration(SECOND..=18 * HOUR)?;
    if duration % SECOND == 0 {
        Ok(duration)
    } else {
        Err(setting.fault("MQTT counts it in seconds", "give whole seconds"))
    }
}
