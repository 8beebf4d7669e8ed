//! `[mqtt]` and `[uplink]`: where a broker is, and how to speak to it.

use std::{fmt, fs, path::Path, str::FromStr};

use super::{
    error::Fault,
    setting::{Setting, Table},
};
use crate::model::{
    text::without_bom,
    time::{HOUR, Millis, SECOND},
    topic::is_forbidden,
};

pub const KEYS: &[&str] =
    &["url", "protocol", "keep_alive", "client_id", "username", "password", "password_file", "max_rate"];

const DEFAULT_PORT: u16 = 1883;

#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    pub address: Address,
    /// `None` tries 5 and then 3.1.1.
    pub protocol: Option<Protocol>,
    pub keep_alive: Millis,
    pub client_id: Option<String>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// Results per second.
    pub max_rate: Option<f64>,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// An IPv6 address keeps its brackets.
    host: String,
    port: u16,
}

impl Address {
    pub const FIX: &str = "write it as mqtt://HOST or mqtt://HOST:PORT";

    pub fn host_and_port(&self) -> (&str, u16) {
        (self.host.trim_matches(['[', ']']), self.port)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains('@') {
            return Err("a user or password belongs in username and password, not in the address");
        }
        let uri: http::Uri = text.trim().parse().map_err(|_| "it is not an address")?;
        match uri.scheme_str().map(str::to_lowercase).as_deref() {
            Some("mqtt" | "tcp") => {}
            Some("mqtts" | "ws" | "wss") => return Err("this version speaks plain TCP only"),
            _ => return Err("it does not start with mqtt://"),
        }
        let host = uri.host().filter(|host| !host.is_empty()).ok_or("it has no host")?;
        let port = match uri.port_u16() {
            None if uri.authority().is_some_and(|authority| authority == host) => DEFAULT_PORT,
            Some(port) if port > 0 => port,
            _ => return Err("the port must be from 1 to 65535"),
        };
        if uri.path_and_query().is_some_and(|rest| rest != "/") {
            return Err("nothing may follow the port; topics belong in subscribe");
        }
        Ok(Address { host: host.to_lowercase(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mqtt://{}:{}", self.host, self.port)
    }
}

pub fn read(table: &Table<'_>, folder: &Path) -> Result<Broker, Fault> {
    let protocols = [("auto", None), ("5", Some(Protocol::V5)), ("3.1.1", Some(Protocol::V311))];
    let address = table.read("url", |url| url.parsed(Address::FIX, str::parse))?;
    let username = table.read("username", identifier)?;
    if username.is_none() {
        table.refuse(&["password", "password_file"], "without username")?;
    }
    Ok(Broker {
        address: address.unwrap_or_else(|| Address { host: "localhost".into(), port: DEFAULT_PORT }),
        protocol: table.read("protocol", |protocol| protocol.choice(&protocols))?.flatten(),
        keep_alive: table.read("keep_alive", keep_alive)?.unwrap_or(60 * SECOND),
        client_id: table.read("client_id", identifier)?,
        username,
        password: password(table, folder)?,
        max_rate: table.read("max_rate", max_rate)?,
    })
}

/// `mqtt` is what `mqtt_table` gave.
pub fn read_uplink(table: &Table<'_>, mqtt: &Broker, mqtt_table: &Table<'_>, folder: &Path) -> Result<Broker, Fault> {
    if table.get("url").is_none() {
        return Err(table.fault("url", "[uplink] needs the address of its broker", Address::FIX));
    }
    if mqtt.max_rate.is_some() {
        return Err(mqtt_table.fault("max_rate", "results go to [uplink], so it cannot take effect", "move it there"));
    }
    let uplink = read(table, folder)?;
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

fn fits_mqtt(text: &str) -> bool {
    text.len() <= usize::from(u16::MAX)
}

fn identifier(setting: Setting<'_>) -> Result<String, Fault> {
    setting.parsed("give plain text, or remove the setting", |text| match text {
        "" => Err("it is empty"),
        _ if !fits_mqtt(text) || text.contains(is_forbidden) => Err("MQTT cannot carry it"),
        _ => Ok(text.into()),
    })
}

fn password(table: &Table<'_>, folder: &Path) -> Result<Option<Secret>, Fault> {
    let (setting, text) = match (table.get("password"), table.get("password_file")) {
        (None, None) => return Ok(None),
        (Some(_), Some(file)) => return Err(file.fault("password is set too", "remove one of the two")),
        (Some(password), None) => (password, password.text()?.to_owned()),
        (None, Some(file)) => {
            let text = fs::read_to_string(folder.join(file.text()?)).map_err(|error| {
                file.fault(&format!("cannot read it: {error}"), "name a text file that this user may read")
            })?;
            (file, without_bom(&text).trim_end_matches(['\r', '\n']).to_owned())
        }
    };
    if fits_mqtt(&text) {
        Ok(Some(Secret(text)))
    } else {
        Err(setting.fault("it is too long", "give at most 65,535 bytes"))
    }
}
