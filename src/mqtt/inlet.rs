//! A connection's input: read in batches, with a pause between them while it is busy.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use rustix::io::ioctl_fionread;
use tokio::{
    io::AsyncReadExt,
    net::TcpStream,
    task::{coop, yield_now},
};

use super::{
    Error,
    cadence::{Batch, Cadence, LONGEST_STEP},
    encode::RECEIVE_MAXIMUM,
};
use crate::{config::Protocol, net::Socket};

const READ_BYTES: usize = 64 * 1024;
/// The most that is counted on where the protocol cannot tell: mosquitto's default.
const WINDOW_ON_3_1_1: u32 = 20;

/// What is known of the TCP connection under a [`Socket`].
pub struct Wire {
    descriptor: OwnedFd,
    /// `None` for a broker on this machine.
    round_trip: Option<Duration>,
    /// While this is set, a read asks the kernel even if the runtime has seen nothing arrive.
    pub is_read_directly: Arc<AtomicBool>,
}

impl Wire {
    pub fn of(tcp: &TcpStream, time_to_connect: Duration) -> io::Result<Self> {
        let is_local = tcp.peer_addr()?.ip().is_loopback();
        Ok(Wire {
            descriptor: tcp.as_fd().try_clone_to_owned()?,
            round_trip: (!is_local).then_some(time_to_connect),
            is_read_directly: Arc::default(),
        })
    }
}

pub struct Inlet {
    pub received: BytesMut,
    wire: Wire,
    pub cadence: Cadence,
    /// The latest read and its time, until the cadence is told of it.
    batch: Option<(Batch, Instant)>,
    /// It came behind the bytes of the latest read, which are to be handled first.
    failure: Option<Error>,
}

impl Inlet {
    pub fn new(wire: Wire, protocol: Protocol) -> Self {
        let window = if protocol == Protocol::V5 { RECEIVE_MAXIMUM.into() } else { WINDOW_ON_3_1_1 };
        let cadence = Cadence::new(window, READ_BYTES as u32, wire.round_trip, Instant::now());
        Inlet { received: BytesMut::new(), wire, cadence, batch: None, failure: None }
    }

    /// A message of the latest read, or an answer for a result.
    pub fn count(&mut self, is_to_acknowledge: bool) {
        if let Some((batch, _)) = &mut self.batch {
            batch.messages += 1;
            batch.to_acknowledge += u32::from(is_to_acknowledge);
        }
    }

    /// Call it before each read. A socket that is never read empty never waits, which would keep signals and
    /// other tasks from their turn.
    pub async fn make_way(&mut self) {
        let Some((batch, at)) = self.batch.take() else { return };
        self.cadence.has_read(batch, at);
        if batch.was_cut_short {
            yield_now().await;
        }
    }

    pub fn wakes_cold_within(&mut self, time: Duration) -> bool {
        if let Some((batch, at)) = self.batch.take_if(|(batch, _)| !batch.was_cut_short) {
            self.cadence.has_read(batch, at);
        }
        self.batch.is_none() && self.cadence.wakes_cold_by(Instant::now() + time)
    }

    /// It blocks the thread, because a runtime that waits is woken by each packet, whether or not anyone reads it.
    pub fn pause(&mut self, at_most: Duration) {
        if at_most.is_zero() || self.failure.is_some() {
            return;
        }
        let now = Instant::now();
        if let Some(end) = self.cadence.take_pause(now) {
            let (mut left, mut unread) = (at_most.min(end - now), 0);
            let mut step = self.cadence.first_step(left);
            loop {
                thread::sleep(step);
                left -= step;
                step = left.min(LONGEST_STEP);
                if step.is_zero() {
                    break;
                }
                let before = std::mem::replace(&mut unread, ioctl_fionread(&self.wire.descriptor).unwrap_or_default());
                if !self.cadence.allows_step(before, unread) {
                    break;
                }
            }
            // Nagle's algorithm, which mosquitto leaves on, holds messages back until TCP acknowledges the last.
            // This makes it do so as soon as the socket is read empty.
            let _ = rustix::net::sockopt::set_tcp_quickack(&self.wire.descriptor, true);
        }
    }

    /// As [`Inlet::poll_read`], without the runtime. Returns whether anything was there.
    pub fn read_directly(&mut self, socket: &mut Socket) -> Result<bool, Error> {
        self.wire.is_read_directly.store(true, Relaxed);
        let read = self.poll_read(socket, &mut Context::from_waker(Waker::noop()));
        self.wire.is_read_directly.store(false, Relaxed);
        Ok(read?.is_ready())
    }

    /// Reads all that is there, as far as it has room.
    pub fn poll_read(&mut self, socket: &mut Socket, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.received.reserve(READ_BYTES);
        let (held, mut is_drained) = (self.received.len(), false);
        while self.failure.is_none() && !is_drained && self.received.len() < held + READ_BYTES {
            match pin!(socket.read_buf(&mut self.received)).poll(context) {
                Poll::Ready(Ok(0)) => self.failure = Some(Error::Closed),
                Poll::Ready(Ok(_)) => {}
                Poll::Ready(Err(error)) => self.failure = Some(error.into()),
                Poll::Pending => is_drained = true,
            }
        }
        let bytes = (self.received.len() - held) as u32;
        if bytes == 0 {
            return self.failure.take().map_or(Poll::Pending, |error| Poll::Ready(Err(error)));
        }
        // The runtime also ends a read when it wants a turn of its own.
        let was_cut_short = !is_drained || !coop::has_budget_remaining();
        self.batch = Some((Batch { bytes, was_cut_short, ..Batch::default() }, Instant::now()));
        Poll::Ready(Ok(()))
    }
}
