//! Throwaway certificates, made by the `openssl` command (3.0 or later).

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{DAY, FakeClock};

const LOOPBACK_NAMES: &str = "subjectAltName=DNS:localhost,IP:127.0.0.1";

const CA: &str = "basicConstraints=critical,CA:TRUE";
const ELLIPTIC_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";

/// A certificate, valid for 30 days, and its key.
pub struct Identity {
    folder: TempDir,
}

impl Identity {
    /// `request` is an `openssl req` that lacks only what every certificate has.
    fn make(request: &mut Command, name: &str, extensions: &[&str]) -> Self {
        let identity = Self { folder: TempDir::new().unwrap() };
        // An empty config, since the system's adds extensions of its own.
        request.args(["-config", "/dev/null", "-noenc", "-days", "30", "-subj", &format!("/CN={name}")]);
        request.args(extensions.iter().flat_map(|extension| ["-addext", extension]));
        run(request.arg("-out").arg(identity.certificate()).arg("-keyout").arg(identity.key()));
        identity
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("certificate.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.folder.path().join("key.pem")
    }

    /// The lines of `[mqtt]` or `[uplink]` that make it the client's.
    pub fn settings(&self) -> String {
        format!("cert_file = '{}'\nkey_file = '{}'", self.certificate().display(), self.key().display())
    }

    /// Writes the key in its algorithm's own form, PKCS #1 or SEC 1, rather than PKCS #8.
    pub fn with_traditional_key(self) -> Self {
        self.rewrite_key(&["-traditional"])
    }

    pub fn with_encrypted_key(self) -> Self {
        self.rewrite_key(&["-aes256", "-passout", "pass:throwaway"])
    }

    fn rewrite_key(self, options: &[&str]) -> Self {
        let key = run(Command::new("openssl").args(["pkey", "-in"]).arg(self.key()).args(options));
        std::fs::write(self.key(), key).unwrap();
        self
    }
}

pub struct Authority {
    pub identity: Identity,
}

impl Authority {
    pub fn named(name: &str) -> Self {
        Self::with_extensions(name, &[CA])
    }

    /// What `openssl req -x509` makes by default, when it is meant for a broker.
    pub fn for_loopback() -> Self {
        Self::with_extensions("localhost", &[CA, LOOPBACK_NAMES])
    }

    fn with_extensions(name: &str, extensions: &[&str]) -> Self {
        let mut request = Command::new("openssl");
        Self {
            identity: Identity::make(request.args(["req", "-x509"]).args(ELLIPTIC_KEY.split(' ')), name, extensions),
        }
    }

    /// The line of `[mqtt]` or `[uplink]` that trusts it.
    pub fn setting(&self) -> String {
        format!("ca_file = '{}'", self.file().display())
    }

    pub fn file(&self) -> PathBuf {
        self.identity.certificate()
    }

    pub fn intermediate(&self) -> Self {
        Self { identity: self.issue("intermediate", &[CA]) }
    }

    pub fn server(&self) -> Identity {
        self.issue("localhost", &[LOOPBACK_NAMES])
    }

    pub fn client(&self, name: &str) -> Identity {
        self.issue(name, &["extendedKeyUsage=clientAuth"])
    }

    pub fn rsa_client(&self, name: &str) -> Identity {
        Identity::make(&mut self.request(&[], "-x509 -newkey rsa:2048"), name, &["extendedKeyUsage=clientAuth"])
    }

    pub fn issue(&self, name: &str, extensions: &[&str]) -> Identity {
        Identity::make(&mut self.request(&[], &format!("-x509 {ELLIPTIC_KEY}")), name, extensions)
    }

    /// As if issued that many days from now. Needs libfaketime.
    pub fn server_from_day(&self, days: i64) -> Identity {
        let mut clock = FakeClock::start();
        clock.set_ahead(days * DAY);
        let mut request = self.request(&clock.launcher(), &format!("-x509 {ELLIPTIC_KEY}"));
        Identity::make(&mut request, "localhost", &[LOOPBACK_NAMES])
    }

    pub fn version_1(&self, name: &str) -> Identity {
        // Before OpenSSL 3.2, which added the option, a certificate with no extensions was of version 1.
        let help = Command::new("openssl").args(["req", "-help"]).output().unwrap();
        let has_option = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("-x509v1");
        let kind = if has_option { "-x509v1" } else { "-x509" };
        Identity::make(&mut self.request(&[], &format!("{kind} {ELLIPTIC_KEY}")), name, &[])
    }

    fn request(&self, variables: &[String], options: &str) -> Command {
        let mut command = Command::new("env");
        command.args(variables).args(["openssl", "req"]).args(options.split(' '));
        command.arg("-CA").arg(self.file()).arg("-CAkey").arg(self.identity.key());
        command
    }

    /// Adds its own certificate to the end of a PEM file.
    pub fn append_to(&self, file: &Path) {
        let both = [file, &self.file()].map(|path| std::fs::read(path).unwrap());
        std::fs::write(file, both.concat()).unwrap();
    }
}

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("openssl is on PATH");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
