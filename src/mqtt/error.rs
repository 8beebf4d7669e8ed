//! Why a connection could not be made, or ended.

use std::{fmt, io};

use crate::{model::text::Quoted, net::tls_advice};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(io::Error),
    #[error("{0}")]
    Tls(String),
    #[error("it is no WebSocket for MQTT: {0}; check the scheme, port and path in url")]
    WebSocket(String),
    #[error("no answer in time")]
    NoAnswer,
    #[error("the broker closed the connection")]
    Closed,
    #[error("the broker hung up without an answer; check that the scheme in url suits the port{0}")]
    Ungreeted(&'static str),
    #[error("its answer is not MQTT ({0}); check that the scheme in url suits the port")]
    NotMqtt(String),
    #[error("the broker refused: {0}")]
    Refused(Code),
    #[error("the broker disconnected us: {0}")]
    Disconnected(Code),
    #[error("the answer is not valid MQTT ({0})")]
    Malformed(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(tls) => Error::Tls(tls_advice::explain(tls, tls_advice::BROKER)),
            None if error.kind() == io::ErrorKind::UnexpectedEof => Error::Closed,
            None => Error::Io(error),
        }
    }
}

impl Error {
    /// A plain MQTT port hangs up on TLS's greeting.
    pub fn of_tls_handshake(error: io::Error) -> Self {
        match Error::from(error) {
            error if error.may_be_objection() => Error::Tls(format!(
                "the broker hung up in the handshake: perhaps {}",
                tls_advice::not_tls(tls_advice::BROKER)
            )),
            error => error,
        }
    }

    pub fn malformed(detail: impl fmt::Display) -> Self {
        Error::Malformed(detail.to_string())
    }

    /// Whether the broker ended the connection in the way it does when it objects to a packet.
    pub fn may_be_objection(&self) -> bool {
        match self {
            Error::Closed => true,
            Error::Io(error) => matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe),
            Error::Disconnected(code) => matches!(code.number, 0x80..=0x83 | 0x87 | 0x90 | 0x95 | 0x99..=0x9b),
            Error::NoAnswer
            | Error::Ungreeted(_)
            | Error::NotMqtt(_)
            | Error::Tls(_)
            | Error::WebSocket(_)
            | Error::Refused(_)
            | Error::Malformed(_) => false,
        }
    }
}

/// An MQTT 5 reason code. Those of 3.1.1 are translated.
#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    pub(super) number: u8,
    /// The broker's own words.
    pub(super) reason: Option<Box<str>>,
}

impl Code {
    pub(super) const PACKET_TOO_LARGE: Code = Code::new(0x95);

    pub(super) const fn new(number: u8) -> Self {
        Code { number, reason: None }
    }

    pub(super) fn of_connect(code: u8) -> Self {
        Code::new(match code {
            1 => 0x84,
            2 => 0x85,
            3 => 0x88,
            4 => 0x86,
            5 => 0x87,
            _ => code,
        })
    }

    pub(super) fn is_failure(&self) -> bool {
        self.number >= 0x80
    }

    /// It says no more than hanging up would.
    pub fn is_vague(&self) -> bool {
        matches!(self.number, 0x80..=0x83)
    }

    /// The broker is short of something, and will take the result later.
    pub fn is_congestion(&self) -> bool {
        matches!(self.number, 0x89 | 0x91 | 0x96 | 0x97)
    }

    /// The fault is in this one result, and not in its topic.
    pub fn is_about_payload(&self) -> bool {
        matches!(self.number, 0x95 | 0x99)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.reason, self.number) {
            (None, _) => self.write_meaning(f),
            (Some(reason), 0x00 | 0x80 | 0x83) => write!(f, "it says {}", Quoted(reason)),
            (Some(reason), _) => self.write_meaning(f).and_then(|()| write!(f, " (it says {})", Quoted(reason))),
        }
    }
}

impl Code {
    fn write_meaning(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.number {
            0x00 | 0x80 | 0x83 => "no reason given",
            0x81 | 0x82 => "protocol error",
            0x84 => "unsupported protocol version; check protocol",
            0x85 => "client id not valid; set client_id",
            0x86 => "wrong username or password",
            0x87 => "not authorized; check username, password and the broker's access list",
            0x88 | 0x89 => "it is busy or unavailable",
            0x8a => "this client is banned",
            0x8b => "it is shutting down",
            0x8d => "keep-alive ran out",
            0x8e => "another client took over the session; give each its own client_id",
            0x8f | 0x90 => "topic not valid",
            0x93 | 0x96 | 0x97 | 0x9f => "quota or rate exceeded",
            0x95 => "packet too large",
            0x99 => "payload not valid",
            0x9a => "retain is not supported",
            0x9b => "this QoS is not supported",
            0x98 => "an administrator's action",
            0x9c | 0x9d => "use another server",
            0x9e => "shared subscriptions are not supported",
            0xa2 => "wildcard subscriptions are not supported",
            code => return write!(f, "reason code {code:#04x}"),
        })
    }
}
