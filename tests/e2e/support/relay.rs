//! The line to a broker. It is down until told otherwise, and counts the messages in flight on it.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread;

const PUBLISH: u8 = 3;
const PUBACK: u8 = 4;

/// Its thread ends with the tests.
pub struct Relay {
    pub address: SocketAddr,
    line: Arc<Line>,
}

#[derive(Default)]
struct Line {
    is_up: AtomicBool,
    most_in_flight: AtomicI64,
}

impl Relay {
    pub fn to(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), line: Arc::default() };
        let line = relay.line.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| line.is_up.load(SeqCst)) {
                let line = line.clone();
                thread::spawn(move || TcpStream::connect(broker).map(|broker| line.carry(&client, &broker)));
            }
        });
        relay
    }

    pub fn bring_up(&self) {
        self.line.is_up.store(true, SeqCst);
    }

    /// The most messages that a client has had unacknowledged at once.
    pub fn most_in_flight(&self) -> i64 {
        self.line.most_in_flight.load(SeqCst)
    }
}

impl Line {
    fn carry(&self, client: &TcpStream, broker: &TcpStream) {
        let in_flight = AtomicI64::new(0);
        let forward = |from: &TcpStream, mut to: &TcpStream, counted: u8, change: i64| {
            let _ = to.set_nodelay(true);
            let mut from = BufReader::new(from);
            while let Ok(packet) = read_packet(&mut from) {
                if packet[0] >> 4 == counted {
                    self.most_in_flight.fetch_max(in_flight.fetch_add(change, SeqCst) + change, SeqCst);
                }
                if to.write_all(&packet).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Write);
        };
        thread::scope(|scope| {
            scope.spawn(|| forward(client, broker, PUBLISH, 1));
            forward(broker, client, PUBACK, -1);
        });
    }
}

fn read_packet(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut packet = Vec::new();
    // The type, and then the length in groups of seven bits, lowest first.
    while packet.len() < 2 || packet[packet.len() - 1] >= 0x80 {
        let mut byte = [0];
        from.read_exact(&mut byte)?;
        packet.extend(byte);
    }
    let header = packet.len();
    let length = packet[1..].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    packet.resize(header + length, 0);
    from.read_exact(&mut packet[header..])?;
    Ok(packet)
}
