//! Brokers, clients and the service under test. Each has its own loopback port and folder, so tests run side by side.

mod certificates;
mod client;
mod clock;
pub mod http;
mod mosquitto;
mod offline;
mod process;
mod relay;
mod samples;
mod secure_broker;
mod service;
mod site;
mod tmpfs;
mod wait;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

pub use certificates::{Authority, Identity};
pub use client::{Publisher, Received, Subscriber};
pub use clock::{DAY, FakeClock, HOUR, now_millis};
pub use mosquitto::{LOG_PACKETS, Mosquitto};
pub use offline::{Finished, replay_capture, run_offline};
pub use process::Process;
pub use relay::Relay;
pub use samples::{
    assert_exact_statistics, counts, noisy_sample, one_per_window, outline, results_so_far, sample, send_steadily,
    without_repeats,
};
pub(crate) use secure_broker::over_schemes;
pub use secure_broker::{PASSWORD, SecureBroker, USER, login};
pub use service::{CLIENT_ID, Service, WINDROW};
pub(crate) use site::on_both_protocols;
pub use site::{BY_TENS, EACH_SAMPLE, EACH_SECOND, MARKER, Site};
pub use tmpfs::Tmpfs;
pub use wait::{PATIENCE, accept, wait_until};

/// A loopback address on which nothing listens.
pub fn free_address() -> SocketAddr {
    // The system may offer a port again before its first taker has bound it.
    static GIVEN: std::sync::Mutex<Vec<SocketAddr>> = std::sync::Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap();
    let offer = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let address = std::iter::repeat_with(offer).find(|address| !given.contains(address)).unwrap();
    given.push(address);
    address
}

/// A size of a test, which an environment variable may change for a soak or a measurement.
pub fn size_from_env(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}
