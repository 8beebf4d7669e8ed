//! `[[http]]`: a server that results are posted to.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};

use super::{
    batching,
    error::Fault,
    files::Files,
    login,
    setting::Setting,
    table::Table,
    tls::{self, Tls},
};
use crate::model::time::{HOUR, Millis, SECOND};

const URL_FIX: &str = "write it as http://HOST:PORT/PATH, or with https://";
const HEADERS_FIX: &str = "write headers = { Authorization = \"Token …\" }";
const OWN_HEADERS: [HeaderName; 4] =
    [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::TRANSFER_ENCODING, header::CONNECTION];

#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    pub name: String,
    pub url: Url,
    pub tls: Option<Tls>,
    pub format: BodyFormat,
    /// Each is marked as sensitive.
    pub headers: HeaderMap,
    pub is_gzipped: bool,
    pub batch_every: Option<Millis>,
    pub timeout: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyFormat {
    /// With times in units of ten to the minus so many seconds.
    Influx(u32),
    Json,
}

/// Its query may hold a token, and is never shown.
#[derive(Clone, PartialEq)]
pub struct Url(pub Uri);

impl Url {
    pub fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn host_and_port(&self) -> (&str, u16) {
        let port = self.0.port_u16().unwrap_or(if self.is_tls() { 443 } else { 80 });
        (self.0.host().unwrap_or_default().trim_matches(['[', ']']), port)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.0.authority().map_or("", |authority| authority.as_str());
        write!(f, "{}://{authority}{}", self.0.scheme_str().unwrap_or_default(), self.0.path())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn read(table: &Table<'_>, files: Files<'_>) -> Result<Http, Fault> {
    let url = table.read("url", |url| url.parsed(URL_FIX, parse_url))?;
    let url = url.ok_or_else(|| table.fault("url", "[[http]] needs an address", URL_FIX))?;
    if !url.is_tls() {
        table.refuse(tls::KEYS, "without TLS, which needs https:// in url")?;
    }
    let is_influx = table.read("format", |format| format.choice(&[("influx", true), ("json", false)]))?;
    let is_influx = is_influx.unwrap_or(["/write", "/write_lp"].iter().any(|end| url.0.path().ends_with(end)));
    Ok(Http {
        name: table.read("name", name)?.unwrap_or("http").into(),
        tls: if url.is_tls() { tls::read(table, files)? } else { None },
        format: if is_influx { BodyFormat::Influx(digits(&url, table)?) } else { BodyFormat::Json },
        url,
        headers: headers(table, files)?,
        is_gzipped: table.read("compress", batching::is_gzip)?.unwrap_or(is_influx),
        batch_every: table.read("batch_every", batching::batch_every)?,
        timeout: table.read("timeout", |timeout| timeout.duration(100..=HOUR))?.unwrap_or(30 * SECOND),
    })
}

fn name(setting: Setting<'_>) -> Result<&str, Fault> {
    setting.parsed("give it a name of its own, of 1 to 64 characters", |name| match name {
        "mqtt" | "uplink" | "history" => Err("that is the name of another destination"),
        _ if !(1..=64).contains(&name.chars().count()) => Err("it is empty, or too long"),
        _ => Ok(name),
    })
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    let uri: Uri = text.trim().parse().map_err(|_| "it is not an address; a space in it is written %20")?;
    let (authority, host) = (uri.authority().map_or("", |it| it.as_str()), uri.host().unwrap_or_default());
    match uri.scheme_str() {
        // A password with a slash puts the rest of itself into the path.
        _ if authority.contains('@') || authority != host && uri.path().contains('@') => {
            Err("a user or password belongs in username and password, not in the address")
        }
        Some("http" | "https") if host.is_empty() => Err("it has no host"),
        Some("http" | "https") if authority != host && uri.port_u16().is_none_or(|port| port == 0) => {
            Err("the port must be from 1 to 65535")
        }
        Some("http" | "https") => Ok(Url(uri)),
        _ => Err("it does not start with http:// or https://"),
    }
}

/// Of a time's fraction, by the `precision` that the address names.
fn digits(url: &Url, table: &Table<'_>) -> Result<u32, Fault> {
    match url.parameters().find(|(key, _)| *key == "precision").map_or("ns", |(_, value)| value) {
        "n" | "ns" | "nanosecond" | "auto" => Ok(9),
        "u" | "us" | "microsecond" => Ok(6),
        "ms" | "millisecond" => Ok(3),
        "s" | "second" => Ok(0),
        _ => Err(table.fault("url", "its precision is not known", "write precision=ms, or leave that out")),
    }
}

fn headers(table: &Table<'_>, files: Files<'_>) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for entry in table.read("headers", |headers| headers.entries(HEADERS_FIX))?.unwrap_or_default() {
        let name = HeaderName::try_from(entry.key).ok().filter(|name| !OWN_HEADERS.contains(name));
        let name =
            name.ok_or_else(|| entry.fault_within(0, "it is no name of a header that can be set", HEADERS_FIX))?;
        let value = entry.text().ok().and_then(|text| HeaderValue::try_from(text.trim()).ok());
        headers.insert(name, value.ok_or_else(|| entry.fault_within(0, "it must be text, in one line", HEADERS_FIX))?);
    }
    match table.read("username", login::identifier)? {
        None => table.refuse(&["password", "password_file"], "without username")?,
        Some(_) if headers.contains_key(header::AUTHORIZATION) => {
            table.refuse(&["username"], "beside Authorization")?
        }
        Some(username) => {
            let login = format!("{username}:{}", login::password(table, files)?.as_ref().map_or("", |it| it.reveal()));
            let value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(login)));
            headers.insert(header::AUTHORIZATION, value.expect("Base64 is plain text"));
        }
    }
    headers.values_mut().for_each(|value| value.set_sensitive(true));
    Ok(headers)
}
