//! What all that speaks over the network shares.

mod names;
pub mod server;
pub mod side;
pub mod tls_advice;

use std::{
    io,
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub type Socket = Box<dyn Stream>;

/// With the time that the connection took to make. Beside the lookup, all of it takes about `patience` at most.
pub async fn connect(host: &str, port: u16, patience: Duration) -> io::Result<(TcpStream, Duration)> {
    let addresses = timeout(LOOKUP_TIMEOUT, names::resolve(host.into(), port)).await??;
    let mut outcome = Err(io::ErrorKind::TimedOut.into());
    for address in &addresses {
        // One dead address must not use up the time of the others.
        let (share, began) = (patience / addresses.len().min(3) as u32, Instant::now());
        let attempt = timeout(share, TcpStream::connect(address)).await.map_err(io::Error::from);
        outcome = attempt.and_then(|socket| Ok((socket?, began.elapsed())));
        if let Ok((socket, _)) = &outcome {
            socket.set_nodelay(true)?;
            break;
        }
    }
    outcome
}
