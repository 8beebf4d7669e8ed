//! `[history]` and `[web]`.

use std::net::{Ipv4Addr, SocketAddr};

use bytesize::{GIB, KIB, MIB};

use super::{
    error::Fault,
    files::Files,
    login::{self, Secret},
    monitoring,
    setting::LONGEST_DURATION,
    table::Table,
};
use crate::model::time::{DAY, Millis, SECOND};

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// `None` is for ever.
    pub keep: Option<Millis>,
    pub max_bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Web {
    pub listen: SocketAddr,
    pub password: Option<Secret>,
    /// The names that it may be called by, beside those of the machine, in lower case.
    pub hosts: Vec<String>,
}

pub fn read_history(table: &Table<'_>) -> Result<History, Fault> {
    Ok(History {
        keep: table.read("keep", |keep| keep.duration_or_off(SECOND..=LONGEST_DURATION))?.unwrap_or(Some(400 * DAY)),
        max_bytes: table.read("max_size", |size| size.size(64 * KIB..=1024 * GIB))?.unwrap_or(256 * MIB),
    })
}

pub fn read_web(table: &Table<'_>, files: Files<'_>) -> Result<Web, Fault> {
    let listen = table.read("listen", monitoring::listen_address)?.unwrap_or((Ipv4Addr::LOCALHOST, 8484).into());
    let password = login::password(table, files)?;
    if password.is_none() && !listen.ip().to_canonical().is_loopback() {
        let problem = "anyone on the network could read the page, since it has no password";
        return Err(table.fault("listen", problem, "add password or password_file, or listen on 127.0.0.1"));
    }
    let key = if table.get("password").is_some() { "password" } else { "password_file" };
    if password.as_ref().is_some_and(|it| it.reveal().is_empty()) && (files.are_read || key == "password") {
        return Err(table.fault(key, "the password is empty", "choose one"));
    }
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    let host = |name: &str| is_name(name).then(|| name.to_lowercase()).ok_or("it is not a host's name");
    let hosts = table.read("hosts", |all| all.list(|name| name.parsed("write it with no scheme or port", host)))?;
    Ok(Web { listen, password, hosts: hosts.unwrap_or_default() })
}
