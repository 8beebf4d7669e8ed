//! A child process whose log can be waited on. It is killed on drop, and a failing test shows the end of its log.

use std::fs;
use std::process::{Child, Command, ExitStatus};

use tempfile::NamedTempFile;

use super::wait_until;

pub struct Process {
    program: String,
    child: Child,
    // A file, because a pipe that nobody reads would stall the child.
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let program = command.get_program().display().to_string();
        let log = NamedTempFile::new().unwrap();
        let child = command.stderr(log.reopen().unwrap()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {program}: {error}")), program, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The number after `key` in `/proc/PID/{file}`.
    pub fn kernel_figure(&self, file: &str, key: &str) -> u64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap();
        let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// All of standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// How many lines of the log hold `text`.
    pub fn times_logged(&self, text: &str) -> usize {
        self.log().lines().filter(|line| line.contains(text)).count()
    }

    /// The first line of the log that holds `text`, once it is written in full.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        let find = || {
            self.log().split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n')).map(str::to_owned)
        };
        wait_until(&format!("{} to log {text:?}", self.program), || find().is_some());
        find().unwrap()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until(&format!("{} to exit", self.program), || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.wait_for_exit()
    }

    /// `name` is without `SIG`.
    pub fn signal(&mut self, name: &str) {
        // Once a child has been waited for, its id may be another process's.
        if self.child.try_wait().unwrap().is_none() {
            let kill = format!("kill -{name} {}", self.child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
    }

    /// Sends SIGKILL and waits for the exit.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("--- the end of the log of {}", self.program);
            for line in log.lines().skip(log.lines().count().saturating_sub(30)) {
                eprintln!("{line:.400}");
            }
        }
    }
}
