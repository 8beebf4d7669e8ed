//! A mosquitto of the test's own.

use std::net::SocketAddr;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use super::{Process, free_address};

/// Without `user`, mosquitto started by root becomes a user who cannot read the test's files. Without
/// `max_queued_messages`, it drops messages silently whenever a subscriber is 1,000 behind; and with 0, "no
/// limit", 2.0.11 hangs up on a client whose message it refuses.
const SETTINGS: &str = "user root\nallow_anonymous true\nmax_queued_messages 1000000\nset_tcp_nodelay true";

pub const LOG_PACKETS: &str = "log_type all";

pub struct Mosquitto {
    pub address: SocketAddr,
    pub process: Process,
    folder: TempDir,
}

impl Mosquitto {
    /// `settings` are further lines of mosquitto.conf, which win over the usual ones.
    pub fn start(settings: &str) -> Self {
        Self::start_at(free_address(), settings)
    }

    pub fn start_at(address: SocketAddr, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = format!("listener {} {}\n{SETTINGS}\n{settings}\n", address.port(), address.ip());
        fs::write(folder.path().join("mosquitto.conf"), config).unwrap();
        Self { address, process: spawn(&folder), folder }
    }

    /// Prints the reason to skip a test, if this build has none.
    pub fn has_websockets() -> bool {
        const MISSING: &str = "Websockets support not available";
        let folder = TempDir::new().unwrap();
        // The reading of the config stops at its first fault, so nothing ever listens.
        fs::write(folder.path().join("mosquitto.conf"), "listener 1\nprotocol websockets\nfault\n").unwrap();
        let mut process = launch(&folder);
        process.wait_for_exit();
        let has_them = !process.log().contains(MISSING);
        if !has_them {
            // Only a child's output gets past the test runner's capture.
            Command::new("echo").arg("skipped: this mosquitto is built without WebSockets").status().unwrap();
        }
        has_them
    }

    /// How many messages a client has acknowledged. It needs [`LOG_PACKETS`].
    pub fn acknowledged_by(&self, client_id: &str) -> usize {
        self.process.times_logged(&format!("Received PUBACK from {client_id} "))
    }

    /// Sessions are lost, unless the settings turn persistence on.
    pub fn restart(&mut self) {
        self.process.terminate();
        self.process = spawn(&self.folder);
    }
}

fn launch(folder: &TempDir) -> Process {
    let program = env::var_os("MOSQUITTO").unwrap_or_else(|| "mosquitto".into());
    Process::spawn(Command::new(program).args(["-c", "mosquitto.conf"]).current_dir(folder))
}

fn spawn(folder: &TempDir) -> Process {
    let process = launch(folder);
    process.wait_for_log(" running");
    process
}
