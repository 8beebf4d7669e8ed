//! The default client ids, which name our sessions on the brokers.

use std::{fs, os::unix::ffi::OsStrExt, path::Path};

use twox_hash::XxHash3_64;

/// The same for one machine, `state_dir` and `role`, and different for any other. At 23 letters and digits, every
/// broker takes it. The rule must never change, or an upgrade would leave a session and its messages behind.
pub fn client_id(state_dir: &Path, role: &str) -> String {
    let read = |file| fs::read(file).ok().filter(|bytes| !bytes.trim_ascii().is_empty());
    let machine = ["/etc/machine-id", "/proc/sys/kernel/hostname"].into_iter().find_map(read).unwrap_or_default();
    derive(machine.trim_ascii(), &fs::canonicalize(state_dir).unwrap_or_else(|_| state_dir.into()), role)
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
