//! A second thread for HTTP, since the first one pauses between reads, and must not wait for anything else.

use std::{future::pending, io, sync::Mutex, thread};

use tokio::runtime::{Builder, Handle};

/// It is started at the first call, so a config with no HTTP has none.
pub fn runtime() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = STARTED.lock().expect("a panic aborts");
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(started.insert(handle).clone())
}
