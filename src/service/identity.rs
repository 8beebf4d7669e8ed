//! The default client ids, which name our sessions on the brokers.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use twox_hash::XxHash3_64;

/// The same for one machine, `state_dir` and `role`, and different for any other. At 23 letters and digits, every
/// broker takes it. The rule must never change, or an upgrade would leave a session and its messages behind.
pub fn client_id(state_dir: &Path, role: &str) -> String {
    let mut files = id_file().into_iter().chain(["/etc/machine-id", "/proc/sys/kernel/hostname"].map(PathBuf::from));
    let machine = files.find_map(|file| read(&file)).unwrap_or_default();
    derive(machine.trim_ascii(), &fs::canonicalize(state_dir).unwrap_or_else(|_| state_dir.into()), role)
}

/// Gives the file that stands for the machine a random id, if it is named and has none. A container has no other
/// that lasts.
pub fn provide() -> Result<(), (PathBuf, io::Error)> {
    let Some(path) = id_file().filter(|path| read(path).is_none()) else { return Ok(()) };
    let write = || {
        let mut file = File::create(&path)?;
        writeln!(file, "{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?)?;
        file.sync_all()
    };
    write().map_err(|error| (path, error))
}

fn id_file() -> Option<PathBuf> {
    env::var_os("WINDROW_ID_FILE").filter(|name| !name.is_empty()).map(PathBuf::from)
}

fn read(file: &Path) -> Option<Vec<u8>> {
    fs::read(file).ok().filter(|bytes| !bytes.trim_ascii().is_empty())
}

fn derive(machine: &[u8], state_dir: &Path, role: &str) -> String {
    let seed = [machine, state_dir.as_os_str().as_bytes(), role.as_bytes()].join(&0);
    format!("windrow{:016x}", XxHash3_64::oneshot(&seed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_stays_as_released() {
        assert_eq!(derive(b"machine", Path::new("/var/lib/windrow"), "mqtt"), "windrowed2cde4d400f2735");
    }
}
