//! The store on a disk that the tests can fill, crash and damage.

mod crashes;
mod damage;
mod destinations;
mod failing_disk;
mod formats;
mod holding;
mod restarts;
mod upheavals;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;
use tempfile::TempDir;

use self::failing_disk::FailingDisk;
use super::{OpenError, Queue, Store, Waiting};
use crate::{
    config::Config,
    engine::tests::EIGHT,
    model::{
        message::{Input, Message, Payload},
        time::{Millis, Now},
    },
};

/// A gateway: a state folder, a config, a clock, and the results that its broker has seen.
struct Gateway {
    folder: TempDir,
    config: String,
    disk: Arc<FailingDisk>,
    now: Now,
    /// Sequence number, topic and payload.
    published: Vec<(u64, String, String)>,
}

fn message(payload: &str) -> Message<'_> {
    Message::live(Some("sensors/a"), Payload::Bytes(payload.as_bytes()))
}

impl Gateway {
    fn new(config: &str) -> Self {
        // SQLite's own syncs cost nothing in memory.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        Gateway { folder, config: config.into(), disk: Arc::default(), now: Now::steady(EIGHT), published: Vec::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn journal(&self) -> PathBuf {
        self.files()
            .into_iter()
            .map(|(path, _)| path)
            .rfind(|path| path.to_string_lossy().contains("journal-"))
            .unwrap()
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect();
        files.sort();
        files
    }

    fn parsed(&self) -> Config {
        let mut config = Config::parse(&self.config, Path::new("test.toml")).unwrap();
        config.storage.state_dir = self.folder.path().into();
        config
    }

    fn open(&self) -> Result<Store, OpenError> {
        Store::open(&self.parsed(), self.disk.clone(), self.now)
    }

    /// Dropping the store is a kill.
    fn start(&self) -> Store {
        let mut store = self.open().unwrap();
        store.handle(self.now, Input::Listening { resumed: true }, &mut |_, _| ());
        store
    }

    fn send(&self, store: &mut Store, name: &str, value: u32) {
        let payload = format!(r#"{{"name":"{name}","value":{value}}}"#);
        store.receive(self.now, message(&payload), None, false, &mut |_, _| ());
        store.commit(self.now);
    }

    fn wait(&mut self, store: &mut Store, time: Millis) {
        self.now = Now::steady(self.now.wall + time);
        if store.engine().is_due(self.now) {
            store.handle(self.now, Input::Timeout, &mut |_, _| ());
        }
        store.commit(self.now);
    }

    fn sync(&self, store: &mut Store, for_results: bool) {
        if let Some(job) = store.begin_sync(self.now, for_results) {
            store.end_sync(job.run(), self.now);
        }
    }

    /// Publishes up to `most` of the waiting results. Returns the sequence number of the last.
    fn publish(&mut self, store: &mut Store, most: usize) -> Option<u64> {
        let mut last = None;
        let mut queue = store.queue("mqtt");
        for _ in 0..most {
            let Some(waiting) = next_result(&mut queue, &mut last.map_or(0, |last| last + 1), self.now) else { break };
            let payload = String::from_utf8(waiting.result.payload.into()).unwrap();
            self.published.push((waiting.sequence, waiting.result.topic.into(), payload));
            last = Some(waiting.sequence);
        }
        last
    }

    /// Delivers all that is waiting.
    fn deliver(&mut self, store: &mut Store) -> Vec<Value> {
        let before = self.published.len();
        self.sync(store, true);
        if let Some(last) = self.publish(store, usize::MAX) {
            store.queue("mqtt").pass_to(last + 1);
        }
        store.commit(self.now);
        self.published[before..].iter().map(|(_, _, payload)| serde_json::from_str(payload).unwrap()).collect()
    }

    /// Delivers all that is waiting, and gives each result's name and count, with `?` if it is partial.
    fn counts(&mut self, store: &mut Store) -> Vec<String> {
        let mark = |result: &Value| if result["partial"] == true { "?" } else { "" };
        self.deliver(store)
            .iter()
            .map(|r| format!("{} {}{}", r["name"].as_str().unwrap(), r["count"], mark(r)))
            .collect()
    }
}

fn next_result<'q>(queue: &'q mut Queue<'_>, cursor: &mut u64, now: Now) -> Option<Waiting<'q>> {
    queue.seek(cursor);
    queue.result(*cursor, now)
}
