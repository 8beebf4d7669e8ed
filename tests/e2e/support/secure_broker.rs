//! A mosquitto with two listeners: the usual one for the test's own clients, and one for the service.

use std::net::SocketAddr;
use std::process::Command;

use tempfile::TempDir;

use super::{Authority, CLIENT_ID, Identity, Mosquitto, free_address};

pub const USER: &str = "gateway";
pub const PASSWORD: &str = "quince-jelly-42";

/// Makes a test of each function for each scheme, which it is given.
macro_rules! over_schemes {
    ($($test:ident: $($scheme:ident)*,)*) => {$(
        mod $test {$(
            #[test]
            #[ignore = "needs mosquitto, openssl and libfaketime"]
            fn $scheme() {
                let scheme = stringify!($scheme);
                if !scheme.starts_with("ws") || crate::support::Mosquitto::has_websockets() {
                    super::$test(scheme);
                }
            }
        )*}
    )*};
}
pub(crate) use over_schemes;

/// The lines of `[mqtt]` or `[uplink]` that log in as [`USER`].
pub fn login() -> String {
    format!("username = '{USER}'\npassword = '{PASSWORD}'")
}

pub struct SecureBroker {
    pub mosquitto: Mosquitto,
    /// Of the service's listener.
    pub address: SocketAddr,
    scheme: &'static str,
    _users: TempDir,
}

impl SecureBroker {
    /// A broker whose certificate is sound, and the CA behind it.
    pub fn trusted(scheme: &'static str) -> (Self, Authority) {
        let authority = Authority::named("site");
        (Self::start(scheme, &authority.server(), None), authority)
    }

    /// With TLS it shows `identity`, and with `clients` it demands a certificate of theirs, which names the user.
    /// It knows [`USER`] by [`PASSWORD`].
    pub fn start(scheme: &'static str, identity: &Identity, clients: Option<&Authority>) -> Self {
        Self::start_with(scheme, identity, clients, "")
    }

    /// `settings` are further lines for the service's listener.
    pub fn start_with(scheme: &'static str, identity: &Identity, clients: Option<&Authority>, settings: &str) -> Self {
        let users = TempDir::new().unwrap();
        let file = users.path().join("users");
        let made = Command::new("mosquitto_passwd").args(["-c", "-b"]).arg(&file).args([USER, PASSWORD]).status();
        assert!(made.expect("mosquitto_passwd is on PATH").success());

        let address = free_address();
        let mut lines =
            vec![format!("password_file {}", file.display()), format!("listener {} {}", address.port(), address.ip())];
        if scheme.starts_with("ws") {
            lines.push("protocol websockets\nsocket_domain ipv4".into());
        }
        if has_tls(scheme) {
            lines.push(format!("certfile {}\nkeyfile {}", identity.certificate().display(), identity.key().display()));
        }
        if let Some(clients) = clients {
            lines.push(format!("cafile {}", clients.file().display()));
            lines.push("require_certificate true\nuse_identity_as_username true".into());
        }
        lines.push(settings.into());
        Self { mosquitto: Mosquitto::start(&lines.join("\n")), address, scheme, _users: users }
    }

    /// The lines of `[mqtt]` or `[uplink]` that lead here, and with TLS trust `authority`.
    pub fn settings(&self, authority: &Authority) -> String {
        let trust = if has_tls(self.scheme) { authority.setting() } else { String::new() };
        format!("url = '{}://{}'\n{trust}", self.scheme, self.address)
    }

    /// Its other listener needs anonymous clients to be allowed, so only the log shows that the service was none.
    #[track_caller]
    pub fn wait_for_login(&self, user: &str) {
        let line = self.mosquitto.process.wait_for_log(&format!("u'{user}'"));
        assert!(line.contains(CLIENT_ID), "{line}");
    }
}

fn has_tls(scheme: &str) -> bool {
    matches!(scheme, "mqtts" | "wss")
}
