//! Brokers, clients and the service under test. Each has its own loopback port and folder, so tests run side by side.

mod client;
mod mosquitto;
mod process;
mod samples;
mod service;
mod wait;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

pub use client::{Publisher, Received, Subscriber};
pub use mosquitto::Mosquitto;
pub use process::Process;
pub use samples::{assert_exact_statistics, counts, results_so_far, sample};
pub use service::{CLIENT_ID, Service, WINDROW};
pub use wait::{PATIENCE, wait_until};

/// A loopback address on which nothing listens.
pub fn free_address() -> SocketAddr {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap()
}
