//! The stream of bytes to a broker: TCP, with TLS and a WebSocket on top where the address asks for them.

use std::{
    io,
    mem::MaybeUninit,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use rustix::{
    io::Errno,
    net::{RecvFlags, recv},
};
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, client::ClientRequestBuilder, protocol::WebSocketConfig},
};

use super::{Error, inlet::Wire};
use crate::{config::Broker, net::Socket};

pub async fn wrap(tcp: TcpStream, wire: &Wire, broker: &Broker) -> Result<Socket, Error> {
    let mut socket: Socket = Box::new(Tcp { stream: tcp, is_read_directly: wire.is_read_directly.clone() });
    if let Some(tls) = &broker.tls {
        let name = ServerName::try_from(broker.address.host_and_port().0.to_owned()).map_err(io::Error::other)?;
        let connecting = TlsConnector::from(tls.client.clone()).connect(name, socket);
        socket = Box::new(connecting.await.map_err(Error::of_tls_handshake)?);
    }
    let Some(url) = broker.address.websocket_url() else { return Ok(socket) };
    let request = ClientRequestBuilder::new(url.parse().map_err(io::Error::other)?).with_sub_protocol("mqtt");
    // A broker may put a whole packet in one frame. Refusing it would only bring it again at the next connection.
    let limits =
        WebSocketConfig::default().max_message_size(None).max_frame_size(Some(257 << 20)).read_buffer_size(16 << 10);
    match tokio_tungstenite::client_async_with_config(request, socket, Some(limits)).await {
        Ok((frames, _)) => Ok(Box::new(WebSocket { frames, unread: Bytes::new() })),
        Err(tungstenite::Error::Io(error)) => Err(error.into()),
        Err(tungstenite::Error::Http(answer)) => Err(Error::WebSocket(format!("it answered {}", answer.status()))),
        Err(_) => Err(Error::WebSocket("its answer is not that of an MQTT WebSocket".into())),
    }
}

/// Reads until the kernel has no more. Tokio's own read takes a short one for the end, but emptying the socket makes TCP
/// acknowledge, and a broker on this machine then has what Nagle's algorithm held back here at once.
struct Tcp {
    stream: TcpStream,
    is_read_directly: Arc<AtomicBool>,
}

impl Tcp {
    /// It leaves no waker behind.
    fn read_directly(&self, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // Safe code cannot tell `out` that the kernel has written to it.
        let mut room = [MaybeUninit::uninit(); 4096];
        let length = room.len().min(out.remaining());
        match recv(&self.stream, &mut room[..length], RecvFlags::empty()) {
            Err(Errno::AGAIN) => Poll::Pending,
            outcome => Poll::Ready(outcome.map(|((bytes, _), _)| out.put_slice(bytes)).map_err(io::Error::from)),
        }
    }
}

impl AsyncRead for Tcp {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.is_read_directly.load(Relaxed) {
            return self.read_directly(out);
        }
        loop {
            ready!(self.stream.poll_read_ready(context))?;
            match self.stream.try_read_buf(out) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome.map(drop)),
            }
        }
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// Binary frames as one stream, since MQTT's packets need not line up with them.
struct WebSocket {
    frames: WebSocketStream<Socket>,
    unread: Bytes,
}

fn to_io(error: tungstenite::Error) -> io::Error {
    match error {
        tungstenite::Error::Io(error) => error,
        other => io::Error::new(io::ErrorKind::ConnectionReset, other),
    }
}

impl AsyncRead for WebSocket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let filled = out.filled().len();
        // A broker sends a frame for each packet, and a batch of them should still be one read.
        while out.remaining() > 0 {
            if self.unread.is_empty() {
                let has_read = out.filled().len() > filled;
                match self.frames.poll_next_unpin(context) {
                    Poll::Ready(Some(Ok(Message::Binary(bytes)))) => self.unread = bytes,
                    Poll::Ready(Some(Ok(_))) => {}
                    Poll::Pending if !has_read => return Poll::Pending,
                    Poll::Ready(Some(Err(error))) if !has_read => return Poll::Ready(Err(to_io(error))),
                    _ => break,
                }
            }
            let length = self.unread.len().min(out.remaining());
            out.put_slice(&self.unread.split_to(length));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WebSocket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.frames.poll_ready_unpin(context)).map_err(to_io)?;
        self.frames.start_send_unpin(Message::Binary(Bytes::copy_from_slice(bytes))).map_err(to_io)?;
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.frames.poll_flush_unpin(context).map_err(to_io)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.frames.poll_close_unpin(context).map_err(to_io)
    }
}
