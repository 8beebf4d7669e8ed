//! `[service]`: stored state, and the limits of the process as a whole.

use std::{
    env,
    path::{Path, PathBuf},
};

use bytesize::{GIB, KIB, MIB};

use super::{error::Fault, table::Table};
use crate::{
    model::time::{DAY, Millis, SECOND},
    plan::{Aggregate, Plan},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    pub state_dir: PathBuf,
    pub sync_interval: Millis,
    pub max_outbox_bytes: u64,
}

pub fn read_storage(table: &Table<'_>, folder: &Path) -> Result<Storage, Fault> {
    let state_dir = table.read("state_dir", |setting| {
        setting.parsed("give the path of a folder", |text| match text {
            "" => Err("it is empty"),
            _ if text.starts_with('~') => Err("only a shell knows what ~ stands for"),
            _ if text.contains(char::is_control) => Err("it holds a control character"),
            _ => Ok(folder.join(text)),
        })
    })?;
    Ok(Storage {
        state_dir: state_dir.unwrap_or_else(default_state_dir),
        sync_interval: table.read("sync_interval", |interval| interval.duration(0..=DAY))?.unwrap_or(5 * SECOND),
        max_outbox_bytes: table.read("max_outbox", |size| size.size(KIB..=1024 * GIB))?.unwrap_or(256 * MIB),
    })
}

pub fn read_plan(table: &Table<'_>, aggregates: Vec<Aggregate>) -> Result<Plan, Fault> {
    Ok(Plan {
        aggregates,
        max_payload_bytes: table.read("max_payload", |size| size.size(1..=256 * MIB))?.unwrap_or(MIB),
        max_memory_bytes: table.read("max_memory", |size| size.size(16 * KIB..=1024 * GIB))?.unwrap_or(128 * MIB),
    })
}

fn default_state_dir() -> PathBuf {
    // systemd gives a list.
    let first = |name| env::split_paths(&env::var_os(name)?).next().filter(|path| !path.as_os_str().is_empty());
    let users = || first("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    first("STATE_DIRECTORY").unwrap_or_else(|| users().unwrap_or_else(|| "/var/lib".into()).join("windrow"))
}
