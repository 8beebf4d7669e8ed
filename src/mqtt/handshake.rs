//! From an address to an accepted connection.

use std::time::{Duration, Instant};

use tokio::{net::TcpStream, time::timeout};

use super::{
    Connection, Error, Options,
    inlet::Wire,
    transport::{self, Socket},
};
use crate::config::Protocol;

/// A broker that has taken the socket answers as soon as it can, so patience here delays nothing.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn connect(options: Options) -> Result<Connection, Error> {
    let socket = open(&options).await?;
    let attempt = greet(socket, options.broker.protocol.unwrap_or(Protocol::V5), &options).await;
    // An old broker refuses 5, hangs up, or says nothing.
    let may_be_old = |error: &Error| match error {
        Error::Refused(code) => code.may_mean_old_broker(),
        other => !matches!(other, Error::Tls(_)),
    };
    if options.broker.protocol.is_none() && attempt.as_ref().is_err_and(may_be_old) {
        return greet(open(&options).await?, Protocol::V311, &options).await;
    }
    attempt
}

async fn open(options: &Options) -> Result<(Socket, Wire), Error> {
    let (tcp, time_to_connect) = open_tcp(options).await?;
    let wire = Wire::of(&tcp, time_to_connect)?;
    Ok((await_answer(transport::wrap(tcp, &options.broker), options).await?, wire))
}

async fn open_tcp(options: &Options) -> Result<(TcpStream, Duration), Error> {
    let no_answer = |_| Error::NoAnswer;
    let lookup = tokio::net::lookup_host(options.broker.address.host_and_port());
    let addresses: Vec<_> = timeout(ANSWER_TIMEOUT, lookup).await.map_err(no_answer)??.collect();
    let mut outcome = Err(Error::NoAnswer);
    for address in &addresses {
        // One dead address must not use up the time of the others.
        let share = options.retry_every / addresses.len().min(3) as u32;
        let began = Instant::now();
        let attempt = timeout(share, TcpStream::connect(address)).await.map_err(no_answer);
        outcome = attempt.and_then(|socket| Ok((socket?, began.elapsed())));
        if let Ok((socket, _)) = &outcome {
            socket.set_nodelay(true)?;
            break;
        }
    }
    outcome
}

async fn greet((socket, wire): (Socket, Wire), protocol: Protocol, options: &Options) -> Result<Connection, Error> {
    await_answer(Connection::establish(socket, wire, protocol, options), options).await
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
