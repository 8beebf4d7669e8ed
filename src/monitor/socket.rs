//! The Unix socket in `state_dir`. Whoever connects gets the status as JSON, and can ask for nothing else.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, net::UnixStream},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    net::UnixListener,
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::{Asker, PATIENCE, Status};

const FILE: &str = "status.sock";
/// For the service's user and group, since a status quotes payloads.
const MODE: u32 = 0o660;
/// After a failed accept, such as for want of file descriptors.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct StatusSocket {
    path: PathBuf,
    server: JoinHandle<()>,
}

impl StatusSocket {
    /// The caller holds the lock on `state_dir`, so a socket that is there is a dead one.
    pub fn bind(state_dir: &Path, asker: Asker) -> io::Result<Self> {
        let path = state_dir.join(FILE);
        let _ = fs::remove_file(&path);
        let listener = by_short_path(state_dir, UnixListener::bind)?;
        fs::set_permissions(&path, Permissions::from_mode(MODE))?;
        Ok(StatusSocket { path, server: tokio::spawn(serve(listener, asker)) })
    }
}

impl Drop for StatusSocket {
    fn drop(&mut self) {
        self.server.abort();
        let _ = fs::remove_file(&self.path);
    }
}

async fn serve(listener: UnixListener, asker: Asker) {
    loop {
        let Ok((mut client, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let answer = async { client.write_all(&serde_json::to_vec(&asker.ask().await?).ok()?).await.ok() };
        let _ = timeout(PATIENCE, answer).await;
    }
}

/// Asks the service that uses `state_dir`.
pub fn ask(state_dir: &Path) -> io::Result<Status> {
    let (mut service, mut answer) = (by_short_path(state_dir, UnixStream::connect)?, Vec::new());
    service.set_read_timeout(Some(PATIENCE))?;
    service.read_to_end(&mut answer)?;
    Ok(serde_json::from_slice(&answer)?)
}

/// A socket's path may have only 107 bytes.
fn by_short_path<T>(state_dir: &Path, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(state_dir)?;
    open(format!("/proc/self/fd/{}/{FILE}", folder.as_raw_fd()))
}
