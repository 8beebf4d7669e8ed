//! Says in a user's words why TLS failed, and what to do about it.

use rustls::{AlertDescription as Alert, CertificateError as Certificate, Error};

use crate::model::text::quoted_list;

/// What is at the other end.
#[derive(Clone, Copy)]
pub struct Peer {
    name: &'static str,
    plain_schemes: &'static str,
}

pub const BROKER: Peer = Peer { name: "broker", plain_schemes: "mqtt:// or ws://" };
pub const SERVER: Peer = Peer { name: "server", plain_schemes: "http://" };

pub fn not_tls(peer: Peer) -> String {
    format!("that port does not speak TLS; check the port, or use {}", peer.plain_schemes)
}

/// The same failure always gives the same text, so that it is logged once.
pub fn explain(error: &Error, kind: Peer) -> String {
    let peer = kind.name;
    match error {
        Error::InvalidCertificate(problem) => format!("the {peer}'s certificate {}", certificate(problem, peer)),
        Error::AlertReceived(Alert::CertificateRequired) => {
            format!("the {peer} wants a client certificate; set cert_file and key_file")
        }
        Error::AlertReceived(Alert::CertificateExpired) => {
            format!("the {peer} finds our client certificate expired; renew it, or check the {peer}'s clock")
        }
        Error::AlertReceived(
            alert @ (Alert::UnknownCA
            | Alert::BadCertificate
            | Alert::CertificateUnknown
            | Alert::CertificateRevoked
            | Alert::UnsupportedCertificate
            | Alert::DecryptError
            | Alert::AccessDenied),
        ) => format!("the {peer} refused our client certificate ({alert:?}); check that its CA signed cert_file"),
        Error::AlertReceived(Alert::HandshakeFailure) => {
            format!("the {peer} broke off the handshake; it may want a client certificate, or have no modern cipher")
        }
        Error::AlertReceived(Alert::NoApplicationProtocol) | Error::NoApplicationProtocol => {
            format!("the {peer} refused our alpn")
        }
        Error::AlertReceived(Alert::ProtocolVersion) | Error::PeerIncompatible(_) => {
            format!("the {peer} lacks TLS 1.2 and 1.3")
        }
        Error::InvalidMessage(_) => not_tls(kind),
        other => format!("TLS failed: {other}"),
    }
}

fn certificate(problem: &Certificate, peer: &str) -> String {
    match problem {
        Certificate::UnknownIssuer | Certificate::BadSignature => {
            "is from an unknown CA; set ca_file to the CA that signed it".into()
        }
        Certificate::Expired | Certificate::ExpiredContext { .. } => {
            "has expired; renew it, or check this gateway's clock".into()
        }
        Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => {
            "is not yet valid; this gateway's clock may be behind".into()
        }
        Certificate::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "has no subjectAltName; reissue it with subjectAltName = DNS:HOST".into()
        }
        Certificate::NotValidForNameContext { presented, .. } => {
            let names = presented
                .iter()
                .take(8)
                .map(|name| name.split_once('(').map_or(&**name, |(_, rest)| rest).trim_matches(['"', ')']));
            format!("has the wrong name, being for {}; use that in url, or reissue it", quoted_list(names))
        }
        Certificate::NotValidForName => "has the wrong name; use its name in url, or reissue it".into(),
        // rustls passes these two on from its verifier, whose types it does not export.
        other => match format!("{other:?}") {
            cause if cause.contains("UnsupportedCertVersion") => {
                "is X.509 v1; reissue it with subjectAltName = DNS:HOST".into()
            }
            cause if cause.contains("CaUsedAsEndEntity") => {
                format!("is a CA certificate; use that to issue one for the {peer}")
            }
            cause => format!("is not accepted: {cause}"),
        },
    }
}
