//! A broker's `url`.

use std::{fmt, str::FromStr};

/// Each with its default port, and whether it is TLS and a WebSocket.
const SCHEMES: [(&str, u16, bool, bool); 6] = [
    ("mqtt", 1883, false, false),
    ("mqtts", 8883, true, false),
    ("ws", 80, false, true),
    ("wss", 443, true, true),
    ("tcp", 1883, false, false),
    ("ssl", 8883, true, false),
];
const WEBSOCKET_PATH: &str = "/mqtt";

#[derive(Clone, PartialEq)]
pub struct Address {
    pub is_tls: bool,
    /// An IPv6 address keeps its brackets.
    host: String,
    port: u16,
    /// The path and query of a WebSocket. The query may hold a token.
    resource: Option<String>,
}

impl Default for Address {
    fn default() -> Self {
        Address { is_tls: false, host: "localhost".into(), port: 1883, resource: None }
    }
}

impl Address {
    pub const FIX: &str = "write it as mqtt://HOST or mqtt://HOST:PORT, or with mqtts://, ws:// or wss://";

    pub fn host_and_port(&self) -> (&str, u16) {
        (self.host.trim_matches(['[', ']']), self.port)
    }

    /// What to ask for, if this is a WebSocket. It is not for the log.
    pub fn websocket_url(&self) -> Option<String> {
        let port = if self.port == self.scheme().1 { String::new() } else { format!(":{}", self.port) };
        Some(format!("{}://{}{port}{}", self.scheme().0, self.host, self.resource.as_ref()?))
    }

    fn scheme(&self) -> (&'static str, u16) {
        let (name, port, ..) = SCHEMES[usize::from(self.is_tls) + 2 * usize::from(self.resource.is_some())];
        (name, port)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.split('?').next().is_some_and(|before_query| before_query.contains('@')) {
            return Err("a user or password belongs in username and password, not in the address");
        }
        let uri: http::Uri = text.trim().parse().map_err(|_| "it is not an address")?;
        let scheme =
            SCHEMES.into_iter().find(|(name, ..)| uri.scheme_str().is_some_and(|s| s.eq_ignore_ascii_case(name)));
        let (_, default_port, is_tls, is_websocket) =
            scheme.ok_or("it does not start with mqtt://, mqtts://, ws:// or wss://")?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or("it has no host")?;
        let port = match uri.port_u16() {
            None if uri.authority().is_some_and(|authority| authority == host) => default_port,
            Some(port) if port > 0 => port,
            _ => return Err("the port must be from 1 to 65535"),
        };
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        if !is_websocket && (uri.path() != "/" || !query.is_empty()) {
            return Err("nothing may follow the port; topics belong in subscribe");
        }
        let has_path = text.split('?').next().is_some_and(|before_query| before_query.matches('/').count() > 2);
        let resource = is_websocket.then(|| format!("{}{query}", if has_path { uri.path() } else { WEBSOCKET_PATH }));
        Ok(Address { is_tls, host: host.to_lowercase(), port, resource })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.resource.as_deref().and_then(|resource| resource.split('?').next()).unwrap_or_default();
        write!(f, "{}://{}:{}{path}", self.scheme().0, self.host, self.port)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn each_scheme_has_its_port_and_a_query_is_never_shown() {
        for (text, shown, requested) in [
            ("MQTT://Host", "mqtt://host:1883", None),
            ("mqtts://[::1]/", "mqtts://[::1]:8883", None),
            ("ws://h:9001", "ws://h:9001/mqtt", Some("ws://h:9001/mqtt")),
            ("wss://h/?token=a@b", "wss://h:443/", Some("wss://h/?token=a@b")),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((format!("{address:?}").as_str(), address.websocket_url().as_deref()), (shown, requested));
        }
    }
}
