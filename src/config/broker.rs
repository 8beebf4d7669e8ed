//! `[mqtt]` and `[uplink]`: where a broker is, and how to speak to it.

use std::fmt;

use super::{
    address::Address,
    error::Fault,
    files::Files,
    monitoring,
    setting::Setting,
    table::Table,
    tls::{self, Tls},
};
use crate::model::{
    text::without_bom,
    time::{DAY, HOUR, Millis, SECOND},
    topic::is_forbidden,
};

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

/// Many results in one message.
#[derive(Clone, Debug, PartialEq)]
pub struct Bundling {
    pub topic: String,
    pub is_gzipped: bool,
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

/// Text that no log may show.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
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

pub fn batch_every(setting: Setting<'_>) -> Result<Millis, Fault> {
    setting.duration(SECOND..=7 * DAY)
}

pub fn is_gzip(setting: Setting<'_>) -> Result<bool, Fault> {
    setting.choice(&[("gzip", true), ("off", false)])
}

fn bundling(table: &Table<'_>) -> Result<Option<Bundling>, Fault> {
    let is_gzipped = table.read("compress", is_gzip)?.unwrap_or(false);
    match table.read("batch_topic", monitoring::topic)? {
        None if is_gzipped => Err(table.fault("compress", "only a batch can be compressed", "add batch_topic")),
        topic => Ok(topic.map(|topic| Bundling { topic, is_gzipped })),
    }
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

fn fits_mqtt(text: &str) -> bool {
    text.len() <= usize::from(u16::MAX)
}

pub fn identifier(setting: Setting<'_>) -> Result<String, Fault> {
    setting.parsed("give plain text, or remove the setting", |text| match text {
        "" => Err("it is empty"),
        _ if !fits_mqtt(text) || text.contains(is_forbidden) => Err("MQTT cannot carry it"),
        _ => Ok(text.into()),
    })
}

pub fn password(table: &Table<'_>, files: Files<'_>) -> Result<Option<Secret>, Fault> {
    let (setting, text) = match (table.get("password"), table.get("password_file")) {
        (None, None) => return Ok(None),
        (Some(_), Some(file)) => return Err(file.fault("password is set too", "remove one of the two")),
        (Some(password), None) => (password, password.text()?.to_owned()),
        (None, Some(file)) => {
            let text = String::from_utf8(files.read(file)?)
                .map_err(|_| file.fault("it is not UTF-8 text", "save it as UTF-8"))?;
            (file, without_bom(&text).trim_end_matches(['\r', '\n']).to_owned())
        }
    };
    if fits_mqtt(&text) {
        Ok(Some(Secret(text)))
    } else {
        Err(setting.fault("it is too long", "give at most 65,535 bytes"))
    }
}
