//! `windrow run`, with a config file and a state folder of its own.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use tempfile::TempDir;

use super::Process;

pub const WINDROW: &str = env!("CARGO_BIN_EXE_windrow");

/// Fixed, so that the service can be found in a broker's log.
pub const CLIENT_ID: &str = "under-test";

const CONFIG: &str = "windrow.toml";
const STATE: &str = "state";

pub struct Service {
    pub process: Process,
    folder: TempDir,
}

impl Service {
    /// Starts the service and waits until it has subscribed. `settings` go on from inside `[mqtt]`.
    #[track_caller]
    pub fn listening(broker: SocketAddr, protocol: &str, settings: &str) -> Self {
        let service = Self::start(broker, protocol, settings);
        service.wait_until_listening();
        service
    }

    /// Starts the service and waits for nothing.
    pub fn start(broker: SocketAddr, protocol: &str, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = format!(
            "[mqtt]\nurl = 'mqtt://{broker}'\nprotocol = '{protocol}'\nclient_id = '{CLIENT_ID}'\n{settings}\n"
        );
        fs::write(folder.path().join(CONFIG), config).unwrap();
        fs::create_dir(folder.path().join(STATE)).unwrap();
        Self { process: spawn(&folder), folder }
    }

    /// Starts a stopped service on the same state, with an empty log, and waits until it has subscribed.
    #[track_caller]
    pub fn start_again(&mut self) {
        self.process = spawn(&self.folder);
        self.wait_until_listening();
    }

    pub fn edit_config(&self, old: &str, new: &str) {
        let path = self.folder.path().join(CONFIG);
        let config = fs::read_to_string(&path).unwrap();
        assert!(config.contains(old), "{old:?} is not in the config");
        fs::write(path, config.replace(old, new)).unwrap();
    }

    #[track_caller]
    pub fn wait_until_listening(&self) {
        self.process.wait_for_log("listening to");
    }

    #[track_caller]
    pub fn assert_stayed_connected(&self) {
        assert_eq!(self.process.times_logged("connection lost"), 0, "the service lost its connection");
    }
}

fn spawn(folder: &TempDir) -> Process {
    let folder = folder.path();
    Process::spawn(
        Command::new(WINDROW).args(["run", "-c"]).arg(folder.join(CONFIG)).env("STATE_DIRECTORY", folder.join(STATE)),
    )
}
