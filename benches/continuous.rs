//! Does an update in continuous mode cost more when there are more records? `cargo bench --bench continuous`
//!
//! Each run replays a capture that loads the records and then updates random ones, 1,000 in each 1 s interval, so
//! that most groups are worked out and published every time. The time to load alone is subtracted.

use std::{
    error::Error,
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const CONFIG: &str = r#"
[service]
max_memory = "2 GiB"

[[aggregate]]
sample_mode = "continuous"
sample_interval = "1s"
record_key = "id"
calculate = { total = { sum = "amount" }, orders = { count = "*" }, largest = { max = "amount" } }
"#;
const UPDATES: u64 = 1_000_000;
const REPEATS: usize = 3;

fn write_capture(path: &Path, records: u64, groups: u64, updates: u64) -> Result<(), Box<dyn Error>> {
    let (mut out, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    for line in 0..records + updates {
        let id = if line < records { line } else { random.u64(..records) };
        let second = line.checked_sub(records).map_or(0, |update| 1 + update / 1000);
        let time = format!("2026-03-10T08:{:02}:{:02}Z", second / 60, second % 60);
        let payload = format!(r#"{{\"id\":{id},\"name\":\"u{}\",\"amount\":{}.5}}"#, id % groups, random.u32(..1000));
        writeln!(out, r#"{{"tst":"{time}","topic":"sensors/o","retain":0,"payload":"{payload}"}}"#)?;
    }
    Ok(out.flush()?)
}

/// The fastest of a few runs.
fn replay(folder: &Path, records: u64, groups: u64, updates: u64) -> Result<Duration, Box<dyn Error>> {
    write_capture(&folder.join("capture"), records, groups, updates)?;
    let mut fastest = Duration::MAX;
    for _ in 0..REPEATS {
        let began = Instant::now();
        let mut command = Command::new(env!("CARGO_BIN_EXE_windrow"));
        let run = command
            .args(["replay", "--capture", "-c", "config", "capture"])
            .current_dir(folder)
            .stdout(Stdio::null())
            .output()?;
        if !run.status.success() || !run.stderr.is_empty() {
            return Err(String::from_utf8_lossy(&run.stderr).into());
        }
        fastest = fastest.min(began.elapsed());
    }
    Ok(fastest)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("config"), CONFIG)?;
    println!("| records | groups | µs per update | ratio |\n|---|---|---|---|");
    let mut first = None;
    for (records, groups) in [(100_000, 1000), (1_000_000, 10_000), (1_000_000, 1000)] {
        let updating =
            replay(folder.path(), records, groups, UPDATES)?.saturating_sub(replay(folder.path(), records, groups, 0)?);
        let micros = updating.as_secs_f64() * 1e6 / UPDATES as f64;
        println!("| {records} | {groups} | {micros:.1} | {:.2} |", micros / *first.get_or_insert(micros));
    }
    Ok(())
}
