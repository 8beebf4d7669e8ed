//! `[history]` and `windrow export`. The soak is that of `kills`, with `history::each_result`.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::support::{EACH_SAMPLE, Site, Tmpfs, WINDROW, counts, sample, size_from_env, wait_until};

fn settings() -> String {
    format!("[history]\n{EACH_SAMPLE}")
}

/// What `windrow export` prints of the group `a`.
#[track_caller]
fn export(mut command: Command, format: &str) -> String {
    let output = command.args(["--name", "a", "--format", format]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Sorted, since a backlog may be stamped out of order after a kill.
#[track_caller]
fn exported_values(command: Command) -> Vec<i64> {
    let value = |line| serde_json::from_str::<Value>(line).unwrap()["max"].as_f64().unwrap() as i64;
    let mut values: Vec<_> = export(command, "jsonl").lines().map(value).collect();
    values.sort_unstable();
    values
}

fn wait_until_stored(site: &Site) {
    wait_until("the results to reach the history", || site.service.status()["destinations"][1]["waiting"] == 0);
}

#[test]
#[ignore = "needs mosquitto"]
fn each_result_is_exported_exactly_once_through_kills() {
    // Enough for the service to write without waiting for its minute.
    const PER_ROUND: i64 = 2_500;
    let mut site = Site::start("max_queued_messages 0", "5", &settings());
    let (rounds, mut random) = (size_from_env("WINDROW_INTERRUPTIONS", 10) as i64, fastrand::Rng::with_seed(1));
    for round in 0..rounds {
        let (sensors, service, results) = (&mut site.sensors, &mut site.service, &site.results);
        thread::scope(|scope| {
            scope.spawn(|| {
                for value in round * PER_ROUND..(round + 1) * PER_ROUND {
                    sensors.publish("sensors/a", sample("a", value));
                }
                sensors.flush();
            });
            // Near the result that brings on a write.
            let mark = round * PER_ROUND + random.i64(1_500..PER_ROUND);
            results.take_through(|result| result.number("max") >= mark as f64);
            thread::sleep(Duration::from_secs_f64(256_f64.powf(random.f64()) / 1000.0));
            if round % 5 == 4 {
                service.stop()
            } else {
                service.process.kill()
            }
            assert_eq!(service.process.times_logged("damaged"), 0, "a kill is no damage");
            service.start_again();
        });
    }
    site.results_so_far();
    wait_until_stored(&site);
    let values = exported_values(site.service.command("export"));
    assert_eq!(values.len() as i64, rounds * PER_ROUND);
    assert_eq!(values.into_iter().zip(0..).find(|(value, due)| value != due), None);
}

#[test]
#[ignore = "needs mosquitto"]
fn the_export_is_the_same_while_the_service_runs_and_after_it_has_stopped() {
    let mut site = Site::start("", "5", &settings());
    site.send("a", 0..300);
    site.results_so_far();
    let both = |site: &Site| ["csv", "jsonl"].map(|format| export(site.service.command("export"), format));
    let running = both(&site);
    assert_eq!(running.each_ref().map(|text| text.lines().count()), [301, 300]);
    site.service.stop();
    assert_eq!(both(&site), running);

    // A stop writes what nobody has asked for yet.
    site.service.start_again();
    site.send("a", 300..310);
    site.results_so_far();
    site.service.stop();
    assert_eq!(exported_values(site.service.command("export")), Vec::from_iter(0..310));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_damaged_history_is_set_aside_and_aggregation_goes_on() {
    let mut site = Site::start("", "5", &settings());
    site.send("a", 0..3);
    site.results_so_far();
    wait_until_stored(&site);
    site.service.stop();
    let rubbish = "no database".repeat(1_000);
    fs::write(site.service.state_dir().join("history.db"), &rubbish).unwrap();
    assert_eq!(site.service.command("export").output().unwrap().status.code(), Some(1));

    site.service.start_again();
    site.send("a", 3..6);
    assert_eq!(counts(&site.results_so_far()), [("a", 3)]);
    wait_until_stored(&site);
    assert_eq!(exported_values(site.service.command("export")), [3, 4, 5]);
    assert_eq!(fs::read_to_string(site.service.state_dir().join("damaged-history.db")).unwrap(), rubbish);
}

#[test]
#[ignore = "needs mosquitto and unshare"]
fn aggregation_goes_on_with_a_full_disk_and_history_catches_up() {
    let Some(disk) = Tmpfs::mount() else { return };
    let mut site = Site::start_under(disk.launcher(), &settings());
    let config = site.service.config_file();
    let on_disk = |name| {
        let mut command = Command::new("env");
        command.args(disk.launcher()).args([WINDROW, name, "-c"]).arg(&config);
        command
    };
    let history = || {
        let status: Value = serde_json::from_slice(&on_disk("status").arg("--json").output().unwrap().stdout).unwrap();
        status["destinations"][1].clone()
    };
    site.send("a", 0..3);
    site.results_so_far();
    wait_until("the first results to be stored", || history()["waiting"] == 0);

    disk.fill();
    site.send("a", 3..100);
    assert_eq!(counts(&site.results_so_far()), [("a", 97)]);
    wait_until("the status to tell of the disk", || history()["last_error"].to_string().contains("full"));
    site.assert_works();

    disk.make_room();
    wait_until("the history to catch up", || history()["waiting"] == 0);
    assert_eq!(exported_values(on_disk("export")), Vec::from_iter(0..100));
}
