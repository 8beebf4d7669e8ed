//! The default client id, which names our session on the broker.

use std::{fs, os::unix::ffi::OsStrExt, path::Path};

use twox_hash::XxHash3_64;

/// The same for one machine and `state_dir`, and different for any other. At 23 letters and digits, every broker takes
/// it. The rule must never change, or an upgrade would leave a session and its messages behind.
pub fn client_id(state_dir: &Path) -> String {
    let read = |file| fs::read(file).ok().filter(|bytes| !bytes.trim_ascii().is_empty());
    let machine = ["/etc/machine-id", "/proc/sys/kernel/hostname"].into_iter().find_map(read).unwrap_or_default();
    let seed = [machine.trim_ascii(), b"\0", state_dir.as_os_str().as_bytes()].concat();
    format!("windrow{:016x}", XxHash3_64::oneshot(&seed))
}
