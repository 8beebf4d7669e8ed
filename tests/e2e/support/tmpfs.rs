//! A small disk that really fills up, mounted in a namespace of its own so that it needs no privilege.

use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Process;

const MOUNT: &str = r#"mount -t tmpfs -o size=16m tmpfs "$0""#;

pub struct Tmpfs {
    /// Keeps the namespace, and so the files, while the service is down.
    keeper: Process,
    mount_point: TempDir,
}

impl Tmpfs {
    /// `None`, with the reason printed, where the machine does not allow it.
    pub fn mount() -> Option<Self> {
        let mount_point = TempDir::new().unwrap();
        let unshare = |script: &str| {
            let mut command = Command::new("unshare");
            command.args(["-Urm", "sh", "-c", script]).arg(mount_point.path());
            command
        };
        // Only a child's output gets past the test runner's capture.
        if !unshare(MOUNT).status().is_ok_and(|status| status.success()) {
            let reason = "skipped: this machine does not allow a tmpfs under `unshare -Urm`";
            Command::new("echo").arg(reason).status().unwrap();
            return None;
        }
        let script = format!(r#"{MOUNT} && mkdir "$0/state" && echo mounted >&2 && exec cat"#);
        let keeper = Process::spawn(unshare(&script).stdin(Stdio::piped()));
        keeper.wait_for_log("mounted");
        Some(Self { keeper, mount_point })
    }

    /// Puts the service's state on this disk. Variables may follow.
    pub fn launcher(&self) -> Vec<String> {
        let (keeper, state) = (self.keeper.id().to_string(), self.mount_point.path().join("state"));
        let state = format!("STATE_DIRECTORY={}", state.display());
        ["nsenter", "-t", &keeper, "-U", "-m", "--preserve-credentials", "env", &state].map(String::from).into()
    }

    pub fn fill(&self) {
        self.run(r#"cat /dev/zero 2>&1 >>"$0/filler" | grep -q 'No space'"#);
    }

    pub fn make_room(&self) {
        self.run(r#"rm "$0/filler""#);
    }

    /// The kernel refuses `ro` while a file is open for writing.
    pub fn remount(&self, mode: &str) {
        self.run(&format!(r#"mount -o remount,bind,{mode} "$0""#));
    }

    fn run(&self, script: &str) {
        let mut command = Command::new("env");
        command.args(self.launcher()).args(["LC_ALL=C", "sh", "-c", script]).arg(self.mount_point.path());
        assert!(command.status().unwrap().success(), "{script} failed");
    }
}
