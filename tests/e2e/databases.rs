//! Every result reaches a real InfluxDB and a real VictoriaMetrics, through their outages and our kills.
//!
//! For 100 kills: `WINDROW_INTERRUPTIONS=100 cargo test --test e2e databases -- --ignored --nocapture`

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::http::ask;
use crate::support::{EACH_SAMPLE, Process, Site, free_address, now_millis, size_from_env, wait_until};

const PER_ROUND: i64 = 200;
const NAMES: [&str; 10] = ["a", "a b", "a,b=c", "\"a\"", "a\\", "a%5C", "a\\\\", "a\nb", "a\\nb", "é\\,"];

fn influxdb(address: SocketAddr, folder: &Path) -> Process {
    let mut command = Command::new("influxd");
    command
        .args(["-config", "/dev/null"])
        .env("INFLUXDB_REPORTING_DISABLED", "true")
        .env("INFLUXDB_MONITOR_STORE_ENABLED", "false");
    command
        .env("INFLUXDB_HTTP_BIND_ADDRESS", address.to_string())
        .env("INFLUXDB_BIND_ADDRESS", free_address().to_string());
    for (variable, name) in [("META_DIR", "meta"), ("DATA_DIR", "data"), ("DATA_WAL_DIR", "wal")] {
        command.env(format!("INFLUXDB_{variable}"), folder.join(name));
    }
    let process = Process::spawn(&mut command);
    wait_until("InfluxDB", || ask(address, "POST", "/query?q=CREATE+DATABASE+d").is_some());
    process
}

fn victoria_metrics(address: SocketAddr, folder: &Path) -> Process {
    let arguments = [format!("-httpListenAddr={address}"), format!("-storageDataPath={}", folder.join("vm").display())];
    let process = Process::spawn(Command::new("victoria-metrics").args(arguments));
    wait_until("VictoriaMetrics", || ask(address, "GET", "/health").is_some());
    process
}

/// The values in each series.
fn assert_whole(series: Vec<BTreeSet<i64>>, results: i64) {
    let of_name = |name| (0..results).filter(|value| value % NAMES.len() as i64 == name).collect();
    assert!(BTreeSet::from_iter(series) == (0..NAMES.len() as i64).map(of_name).collect());
}

#[test]
#[ignore = "needs mosquitto, influxdb and victoria-metrics"]
fn every_result_is_stored_and_the_local_broker_is_served_throughout() {
    let (folder, addresses) = (tempfile::tempdir().unwrap(), [free_address(), free_address()]);
    let start = |at: usize| [influxdb, victoria_metrics][at](addresses[at], folder.path());
    let mut databases = [Some(start(0)), Some(start(1))];
    let https = addresses
        .map(|address| format!("[[http]]\nname = '{address}'\nurl = 'http://{address}/write?db=d'\n"))
        .concat();
    let mut site = Site::start("", "5", &format!("{https}{EACH_SAMPLE}\ntime_property = 't'\nstatistics = 'max'"));
    let (kills, mut random) = (size_from_env("WINDROW_INTERRUPTIONS", 12) as i64, fastrand::Rng::with_seed(1));
    let (began, mut local) = (now_millis() - 3_600_000, BTreeSet::new());
    for round in 0..kills {
        // Each is away for a quarter of the time.
        for (at, database) in databases.iter_mut().enumerate() {
            match (round * 4 / kills == 2 * at as i64, database.take()) {
                (true, running) => assert!(running.is_none_or(|mut process| process.terminate().success())),
                (false, running) => *database = running.or_else(|| Some(start(at))),
            }
        }
        for value in round * PER_ROUND..(round + 1) * PER_ROUND {
            let name = NAMES[value as usize % NAMES.len()];
            site.sensors.publish("sensors/a", json!({ "name": name, "t": began + value, "value": value }).to_string());
        }
        site.sensors.flush();
        thread::sleep(Duration::from_millis(random.u64(..40)));
        site.service.process.kill();
        site.service.start_again();
        while local.len() < ((round + 1) * PER_ROUND) as usize {
            local.insert(site.results.next().number("max") as i64);
        }
    }
    wait_until("an empty outbox", || site.service.status()["outbox"]["results"] == 0);

    let numbers = |values: &Value, pick: fn(&Value) -> &Value| {
        values.as_array().unwrap().iter().map(|it| pick(it).as_f64().unwrap() as i64).collect()
    };
    let answer = ask(addresses[0], "GET", "/query?db=d&q=SELECT+max+FROM+%22default%22+GROUP+BY+*").unwrap();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let series = answer["results"][0]["series"].as_array().unwrap().iter();
    assert_whole(series.map(|series| numbers(&series["values"], |row| &row[1])).collect(), kills * PER_ROUND);
    // It shows nothing that is still in its buffers.
    databases[1].take().unwrap().terminate();
    let _running = start(1);
    let lines = ask(addresses[1], "GET", "/api/v1/export?match=default_max").unwrap();
    let series =
        lines.lines().map(|line| numbers(&serde_json::from_str::<Value>(line).unwrap()["values"], |value| value));
    assert_whole(series.collect(), kills * PER_ROUND);
}
