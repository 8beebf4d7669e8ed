//! A wall clock that the test sets for the service alone, through libfaketime.

use std::fs;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// By the machine's clock.
pub fn now_millis() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub struct FakeClock {
    folder: TempDir,
    offset_seconds: i64,
}

impl FakeClock {
    /// 2030-06-01T12:00:00Z, in Unix seconds.
    pub const NOON: i64 = 1_906_545_600;

    /// Starts just after [`Self::NOON`], so that no test lasts until an hour's window ends by itself.
    pub fn start() -> Self {
        let mut clock = Self { folder: TempDir::new().unwrap(), offset_seconds: 0 };
        clock.step(Self::NOON + 1 - clock.now());
        clock
    }

    /// In Unix seconds.
    pub fn now(&self) -> i64 {
        now_millis() / 1000 + self.offset_seconds
    }

    /// Sets it that far ahead of the machine's clock.
    pub fn set_ahead(&mut self, seconds: i64) {
        self.step(seconds - self.offset_seconds);
    }

    pub fn step(&mut self, seconds: i64) {
        self.offset_seconds += seconds;
        // The service must never read half a file.
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("{:+}\n", self.offset_seconds)).unwrap();
        fs::rename(draft, self.file()).unwrap();
    }

    pub fn launcher(&self) -> Vec<String> {
        vec![
            format!("LD_PRELOAD={}", library().display()),
            format!("FAKETIME_TIMESTAMP_FILE={}", self.file().display()),
            "FAKETIME_NO_CACHE=1".into(),
            "FAKETIME_DONT_FAKE_MONOTONIC=1".into(),
        ]
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("offset")
    }
}

fn library() -> PathBuf {
    let architectures = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let folders = architectures.chain(["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from));
    let mut candidates = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    candidates.find(|path| path.exists()).expect("libfaketime is installed")
}
