//! `windrow run`, with a config file and a state folder of its own.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Process, wait_until};

pub const WINDROW: &str = env!("CARGO_BIN_EXE_windrow");

/// Fixed, so that the service can be found in a broker's log.
pub const CLIENT_ID: &str = "under-test";

const CONFIG: &str = "windrow.toml";
const STATE: &str = "state";

pub struct Service {
    pub process: Process,
    folder: TempDir,
    launcher: Vec<String>,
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
        Self::start_under(Vec::new(), broker, protocol, settings)
    }

    /// `launcher` is variables to set, or a command that ends by executing its arguments, as `env` takes them.
    pub fn start_under(launcher: Vec<String>, broker: SocketAddr, protocol: &str, settings: &str) -> Self {
        Self::start_with(launcher, &format!("url = 'mqtt://{broker}'\nprotocol = '{protocol}'\n{settings}"))
    }

    /// Like [`Self::start`], but `settings` name the broker.
    pub fn start_as(settings: &str) -> Self {
        Self::start_with(Vec::new(), settings)
    }

    /// Like [`Self::start_under`], but `settings` name the broker.
    pub fn start_with(launcher: Vec<String>, settings: &str) -> Self {
        Self::start_on(launcher, &format!("[mqtt]\nclient_id = '{CLIENT_ID}'\n{settings}\n"))
    }

    /// `config` is the whole file.
    pub fn start_on(launcher: Vec<String>, config: &str) -> Self {
        // `/tmp` may be in memory, where the kernel counts no writes.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(folder.path().join(CONFIG), config).unwrap();
        fs::create_dir(folder.path().join(STATE)).unwrap();
        Self { process: spawn(&launcher, folder.path()), folder, launcher }
    }

    /// Another process with the same config and state.
    pub fn spawn(&self) -> Process {
        spawn(&self.launcher, self.folder.path())
    }

    pub fn state_dir(&self) -> PathBuf {
        self.folder.path().join(STATE)
    }

    /// Starts a stopped service on the same state, with an empty log, and waits until it has subscribed.
    #[track_caller]
    pub fn start_again(&mut self) {
        self.process = self.spawn();
        self.wait_until_listening();
    }

    #[track_caller]
    pub fn stop(&mut self) {
        assert!(self.process.terminate().success());
    }

    /// Sends SIGHUP, and returns the line of the log that says what came of it.
    #[track_caller]
    pub fn hang_up(&mut self) -> String {
        let earlier = self.process.times_logged("reloaded");
        self.process.signal("HUP");
        wait_until("an answer to SIGHUP", || self.process.times_logged("reloaded") > earlier);
        self.process.log().lines().filter(|line| line.contains("reloaded")).nth(earlier).unwrap().to_owned()
    }

    #[track_caller]
    pub fn reload(&mut self) {
        let answer = self.hang_up();
        assert!(!answer.contains("not reloaded"), "{answer}");
    }

    #[track_caller]
    pub fn edit_and_reload(&mut self, old: &str, new: &str) {
        self.edit_config(old, new);
        self.reload();
    }

    /// For an edit after which the service has to subscribe.
    #[track_caller]
    pub fn edit_and_listen(&mut self, old: &str, new: &str) {
        let earlier = self.process.times_logged("listening to");
        self.edit_and_reload(old, new);
        wait_until("the new subscriptions", || self.process.times_logged("listening to") > earlier);
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join(CONFIG)
    }

    pub fn edit_config(&self, old: &str, new: &str) {
        let path = self.config_file();
        let config = fs::read_to_string(&path).unwrap();
        assert!(config.contains(old), "{old:?} is not in the config");
        fs::write(path, config.replace(old, new)).unwrap();
    }

    #[track_caller]
    pub fn wait_until_listening(&self) {
        self.process.wait_for_log("listening to");
    }

    /// Another of Windrow's commands, with the same config and state folder.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(WINDROW);
        command.args([name, "-c"]).arg(self.folder.path().join(CONFIG)).env("STATE_DIRECTORY", self.state_dir());
        command
    }

    /// What `windrow status --json` prints.
    pub fn status(&self) -> serde_json::Value {
        serde_json::from_slice(&self.command("status").arg("--json").output().unwrap().stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_stayed_connected(&self) {
        assert_eq!(self.process.times_logged("connection lost"), 0, "the service lost its connection");
    }
}

fn spawn(launcher: &[String], folder: &Path) -> Process {
    let mut command = Command::new(if launcher.is_empty() { WINDROW } else { "env" });
    if !launcher.is_empty() {
        command.args(launcher).arg(WINDROW);
    }
    Process::spawn(command.args(["run", "-c"]).arg(folder.join(CONFIG)).env("STATE_DIRECTORY", folder.join(STATE)))
}
