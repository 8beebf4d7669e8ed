//! `ca_file`, `cert_file`, `key_file` and `alpn`. The files are read with the config, so a reload follows them.

use std::{fmt, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::{error::Fault, files::Files, setting::Setting, table::Table};

pub const KEYS: &[&str] = &["ca_file", "cert_file", "key_file", "alpn"];
const CERTIFICATE_FIX: &str = "name a PEM file, which has a line -----BEGIN CERTIFICATE-----";

#[derive(Clone)]
pub struct Tls {
    pub client: Arc<ClientConfig>,
    /// The contents of the files, to tell whether they have changed.
    made_from: Vec<Vec<u8>>,
}

impl PartialEq for Tls {
    fn eq(&self, other: &Self) -> bool {
        self.made_from == other.made_from && self.client.alpn_protocols == other.client.alpn_protocols
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(TLS)")
    }
}

/// `None` if `files` are not to be read.
pub fn read(table: &Table<'_>, files: Files<'_>) -> Result<Option<Tls>, Fault> {
    KEYS.iter().filter_map(|key| table.get(key)).try_for_each(refuse_pasted_pem)?;
    let protocol = |setting: Setting<'_>| {
        setting.parsed("give a protocol's name, such as \"x-amzn-mqtt-ca\"", |name| match name.len() {
            1..=255 => Ok(name.as_bytes().to_vec()),
            _ => Err("it must have 1 to 255 bytes"),
        })
    };
    let alpn = table.read("alpn", |list| list.list(protocol))?.unwrap_or_default();
    let identity = match (table.get("cert_file"), table.get("key_file")) {
        (Some(certificate), None) => {
            return Err(certificate.fault("a client certificate needs its key", "add key_file"));
        }
        (None, Some(key)) => return Err(key.fault("a key needs its client certificate", "add cert_file")),
        (certificate, key) => certificate.zip(key),
    };
    if !files.are_read {
        return Ok(None);
    }
    let mut made_from = Vec::new();
    let mut contents = |setting| files.read(setting).inspect(|bytes| made_from.push(bytes.clone()));
    let roots = match table.get("ca_file") {
        Some(file) => private_roots(file, &contents(file)?)?,
        None => system_roots(table)?,
    };
    // It lacks post-quantum key exchange. The provider that has it is several times the size, on every gateway.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring has TLS 1.2 and 1.3")
        .with_root_certificates(roots);
    let mut client = match identity {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let chain = certificates(certificate, &contents(certificate)?)?;
            let secret = PrivateKeyDer::from_pem_slice(&contents(key)?).map_err(|_| {
                key.fault(
                    "it holds no private key that can be read",
                    "name a PEM file with a key that has no passphrase",
                )
            })?;
            builder.with_client_auth_cert(chain, secret).map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    key.fault("this key does not match cert_file", "name the certificate's own key")
                }
                rustls::Error::InvalidCertificate(_) => certificate.fault(
                    "the client certificate cannot be used; it may be X.509 v1",
                    "reissue it with an extension, such as extendedKeyUsage = clientAuth",
                ),
                _ => key.fault(
                    "this kind of key is not supported",
                    "use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
                ),
            })?
        }
    };
    client.alpn_protocols = alpn;
    Ok(Some(Tls { client: Arc::new(client), made_from }))
}

fn refuse_pasted_pem(setting: Setting<'_>) -> Result<(), Fault> {
    if setting.text().is_ok_and(|text| text.contains("-----BEGIN")) {
        return Err(setting.fault("it holds the contents of a PEM file", "save them in a file, and give its name here"));
    }
    Ok(())
}

fn certificates(setting: Setting<'_>, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| setting.fault("it holds no certificate that can be read", CERTIFICATE_FIX))
}

fn private_roots(setting: Setting<'_>, pem: &[u8]) -> Result<RootCertStore, Fault> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(setting, pem)?);
    if roots.is_empty() { Err(setting.fault("its certificates are not valid", CERTIFICATE_FIX)) } else { Ok(roots) }
}

fn system_roots(table: &Table<'_>) -> Result<RootCertStore, Fault> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err(table.fault(
            "ca_file",
            "this system has no CAs of its own",
            "install ca-certificates, or set ca_file",
        ));
    }
    Ok(roots)
}
