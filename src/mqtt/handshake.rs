//! From an address to an accepted connection.

use std::{collections::VecDeque, io, time::Duration};

use tokio::time::timeout;

use super::{Connection, Error, Options, encode::Will, inlet::Wire, transport};
use crate::{
    config::Protocol,
    net::{self, Socket},
};

/// A broker that has taken the socket answers as soon as it can, so patience here delays nothing.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// From the best to none.
const WILLS: [Option<Will>; 5] = [
    Some(Will { qos_1: true, retain: true }),
    Some(Will { qos_1: false, retain: true }),
    Some(Will { qos_1: true, retain: false }),
    Some(Will { qos_1: false, retain: false }),
    None,
];

/// Asks for less, step by step, as long as the broker's refusal may mean that it has less.
pub async fn connect(options: Options) -> Result<Connection, Error> {
    let protocols = options.broker.protocol.map_or(vec![Protocol::V5, Protocol::V311], |only| vec![only]);
    let wills = if options.status_topic.is_some() { &WILLS[..] } else { &[None] };
    let mut offers: VecDeque<_> = protocols.iter().flat_map(|&it| wills.iter().map(move |&will| (it, will))).collect();
    let mut repeated = None;
    loop {
        let offer @ (protocol, will) = offers.pop_front().expect("it returns when there is no offer left");
        let (socket, wire) = open(&options).await?;
        let error = match await_answer(Connection::establish(socket, wire, protocol, will, &options), &options).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let number =
            if let Error::Refused(code) = &error { Some(code.number).filter(|_| !code.is_vague()) } else { None };
        match (&error, number) {
            (Error::Tls(_), _) => offers.clear(),
            // The version, or a client id that a broker of another version misreads.
            (_, Some(0x84 | 0x85)) => offers.retain(|other| other.0 != protocol),
            // Retain, or the QoS.
            (_, Some(0x9a | 0x9b)) => offers.retain(|other| other.0 == protocol),
            // Perhaps just the will's topic.
            (_, Some(0x87 | 0x90)) => offers.retain(|other| *other == (protocol, None)),
            (_, Some(_)) => offers.clear(),
            // One hang-up may be chance, and would cost the whole connection its protocol.
            _ if will == wills[0] && !offers.is_empty() && repeated.replace(offer) != Some(offer) => {
                offers.push_front(offer)
            }
            (Error::NoAnswer | Error::NotMqtt(_), _) => offers.retain(|other| other.0 != protocol),
            _ => {}
        }
        if offers.is_empty() {
            return Err(error);
        }
    }
}

async fn open(options: &Options) -> Result<(Socket, Wire), Error> {
    let (host, port) = options.broker.address.host_and_port();
    let (tcp, time_to_connect) = net::connect(host, port, options.retry_every)
        .await
        .map_err(|error| if error.kind() == io::ErrorKind::TimedOut { Error::NoAnswer } else { error.into() })?;
    let wire = Wire::of(&tcp, time_to_connect)?;
    Ok((await_answer(transport::wrap(tcp, &wire, &options.broker), options).await?, wire))
}

/// This early, a hang-up or a strange answer most likely means a port that speaks something else.
async fn await_answer<T>(step: impl Future<Output = Result<T, Error>>, options: &Options) -> Result<T, Error> {
    // Under TLS 1.3 a client certificate is judged after the handshake, and the alert is often lost in the hang-up.
    let or_else =
        if options.broker.tls.is_some() { ", and that it accepts our client certificate (cert_file)" } else { "" };
    timeout(ANSWER_TIMEOUT, step).await.map_err(|_| Error::NoAnswer)?.map_err(|error| match error {
        Error::Malformed(detail) => Error::NotMqtt(detail),
        error if error.may_be_objection() => Error::Ungreeted(or_else),
        error => error,
    })
}
