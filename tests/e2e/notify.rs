//! What the service tells systemd through `NOTIFY_SOCKET`.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::{EACH_SECOND, Mosquitto, PATIENCE, Relay, Service};

const WATCHDOG: Duration = Duration::from_millis(200);
const SOCKET: &str = "notify";

/// The service under a stand-in for systemd.
struct Supervised {
    service: Service,
    notices: Receiver<String>,
    folder: TempDir,
}

impl Supervised {
    fn start(broker: SocketAddr, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(SOCKET);
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let (sender, notices) = mpsc::channel();
        // A socket that nobody reads fills up after a few notices.
        thread::spawn(move || {
            let mut datagram = [0; 4096];
            while let Ok(length) = socket.recv(&mut datagram) {
                for line in String::from_utf8_lossy(&datagram[..length]).lines() {
                    let _ = sender.send(line.to_owned());
                }
            }
        });
        let variables =
            vec![format!("NOTIFY_SOCKET={}", path.display()), format!("WATCHDOG_USEC={}", WATCHDOG.as_micros())];
        let service = Service::start_under(variables, broker, "5", settings);
        Self { service, notices, folder }
    }

    /// Puts a notice of the test's own behind all that the service has sent.
    fn mark(&self) {
        UnixDatagram::unbound().unwrap().send_to(b"MARK", self.folder.path().join(SOCKET)).unwrap();
    }

    /// The next notice that begins with `start`. Others are passed over.
    #[track_caller]
    fn next(&self, start: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        let receive = || self.notices.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
        let found = std::iter::from_fn(receive).find(|notice| notice.starts_with(start));
        found.unwrap_or_else(|| panic!("gave up waiting for {start}"))
    }
}

/// It takes connections, and never answers.
fn silent_broker() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

#[test]
fn systemd_hears_of_the_start_without_a_broker_then_of_life_and_of_the_stop() {
    let broker = silent_broker();
    let mut supervised = Supervised::start(broker.local_addr().unwrap(), EACH_SECOND);
    assert!(supervised.next("STATUS=").starts_with("STATUS=connecting to mqtt://127.0.0.1:"));
    supervised.next("READY=1");
    for _ in 0..5 {
        supervised.next("WATCHDOG=1");
    }
    supervised.service.stop();
    supervised.next("STOPPING=1");
}

#[test]
fn a_good_and_a_bad_reload_both_end_in_readiness() {
    let broker = silent_broker();
    let mut supervised = Supervised::start(broker.local_addr().unwrap(), EACH_SECOND);
    supervised.next("READY=1");
    for (old, new, is_bad) in [("'1s'", "'2s'", false), ("'2s'", "'soon'", true)] {
        supervised.service.edit_config(old, new);
        assert_eq!(supervised.service.hang_up().contains("not reloaded"), is_bad);
        for notice in ["RELOADING=1", "MONOTONIC_USEC=", "READY=1", "WATCHDOG=1"] {
            supervised.next(notice);
        }
    }
}

/// A config that is a pipe holds up the loop that reads it.
#[test]
fn the_watchdog_goes_unfed_while_the_event_loop_hangs() {
    let broker = silent_broker();
    let mut supervised = Supervised::start(broker.local_addr().unwrap(), EACH_SECOND);
    supervised.next("WATCHDOG=1");
    let file = supervised.service.config_file();
    let config = fs::read(&file).unwrap();
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    supervised.service.process.signal("HUP");

    // This returns once the service has opened the other end.
    let mut pipe = File::create(&file).unwrap();
    supervised.mark();
    thread::sleep(2 * WATCHDOG);
    supervised.mark();
    supervised.next("MARK");
    assert_eq!(supervised.next(""), "MARK");

    pipe.write_all(&config).unwrap();
    drop(pipe);
    supervised.next("WATCHDOG=1");
}

#[test]
#[ignore = "needs mosquitto"]
fn the_status_line_follows_both_brokers() {
    let (mut source, uplink) = (Mosquitto::start(""), Mosquitto::start(""));
    let line = Relay::to(uplink.address);
    let (near, far) = (format!("mqtt://{}", source.address), format!("mqtt://{}", line.address));
    let supervised = Supervised::start(source.address, &format!("[uplink]\nurl = '{far}'"));
    supervised.next(&format!("STATUS=connected to {near}; uplink cannot connect to {far}: the broker hung up"));
    line.bring_up();
    supervised.next(&format!("STATUS=connected to {near}; uplink connected to {far}"));
    source.process.kill();
    assert!(supervised.next(&format!("STATUS=cannot connect to {near}: ")).ends_with(&format!("connected to {far}")));
}
