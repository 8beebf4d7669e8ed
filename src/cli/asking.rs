//! Finds the running service, and asks it for its status.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::ConfigFile;
use crate::{
    config::{Config, DEFAULT_FILE},
    monitor::{Status, socket},
};

const PACKAGED_STATE_DIR: &str = "/var/lib/windrow";

/// Where the service of this config may be. The packaged one gets its folder from systemd, and not from the file.
pub fn state_dirs(file: &ConfigFile, config: &Config) -> Vec<PathBuf> {
    let packaged = (file.path() == Some(Path::new(DEFAULT_FILE))).then(|| PACKAGED_STATE_DIR.into());
    let mut folders: Vec<_> = [config.storage.state_dir.clone()].into_iter().chain(packaged).collect();
    folders.dedup();
    folders
}

/// The status of the first service that runs in one of `state_dirs`.
pub fn ask(state_dirs: &[PathBuf]) -> Result<Status, String> {
    for folder in state_dirs {
        let problem = match socket::ask(folder) {
            Ok(status) => return Ok(status),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => continue,
                ErrorKind::PermissionDenied => "permission denied; use sudo, or join the service's group".into(),
                ErrorKind::WouldBlock | ErrorKind::TimedOut => "it does not answer".into(),
                ErrorKind::InvalidData => "it seems to be of another version; restart it".into(),
                _ => error.to_string(),
            },
        };
        return Err(format!("cannot ask the service in {}: {problem}", folder.display()));
    }
    let folders: Vec<_> = state_dirs.iter().map(|folder| folder.display().to_string()).collect();
    Err(format!(
        "the service is not running with its state in {}; start it, or give -c its config",
        folders.join(" or ")
    ))
}
