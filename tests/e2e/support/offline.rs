//! The commands that need no broker.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, WINDROW};

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub output: String,
    pub log: String,
}

/// Runs `windrow` with `arguments`, a file that holds `config`, and `input` on standard input.
pub fn run_offline(arguments: &[&str], config: &str, input: &str) -> Finished {
    let folder = TempDir::new().unwrap();
    let [file, stdin, stdout] = ["windrow.toml", "stdin", "stdout"].map(|name| folder.path().join(name));
    fs::write(&file, config).unwrap();
    fs::write(&stdin, input).unwrap();
    let mut command = Command::new(WINDROW);
    command.args(arguments).arg("-c").arg(file);
    let mut process = Process::spawn(command.stdin(File::open(stdin).unwrap()).stdout(File::create(&stdout).unwrap()));
    let status = process.wait_for_exit().code();
    Finished { status, output: fs::read_to_string(stdout).unwrap(), log: process.log() }
}

/// The results and the log of `windrow replay --capture`, which must succeed.
pub fn replay_capture(config: &str, capture: impl Iterator<Item = Value>) -> (Vec<Value>, String) {
    let input: String = capture.map(|entry| format!("{entry}\n")).collect();
    let Finished { status, output, log } = run_offline(&["replay", "--capture"], config, &input);
    assert_eq!(status, Some(0), "{log}");
    (output.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), log)
}
