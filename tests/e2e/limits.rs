//! What the service costs a small gateway: memory under bad input, and writes to its card.
//!
//! With `--release` and `--nocapture` these tests measure. `WINDROW_SECONDS`, `WINDROW_PAYLOAD_BYTES` (30, or 41 and
//! up) and `WINDROW_GROUPS` (up to 1,000) vary the load whose writes are counted.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{EACH_SECOND, Site, counts, noisy_sample, on_both_protocols, sample, size_from_env, wait_until};

on_both_protocols! {
    known_groups_count_on_in_bounded_memory_whatever_else_comes,
}

fn known_groups_count_on_in_bounded_memory_whatever_else_comes(protocol: &str) {
    let mut site = Site::start("", protocol, &format!("[service]\nmax_memory = '16 MiB'\n{EACH_SECOND}"));
    site.send("known", [1]);
    assert_eq!(counts(&site.results_so_far()), [("known", 1)]);

    let large = noisy_sample("large", 1, 3_000_000);
    let deep = format!(r#"{{"name":"deep","value":1,"in":{}{}}}"#, "[".repeat(500_000), "]".repeat(500_000));
    for payload in [large, deep] {
        (0..40).for_each(|_| site.sensors.publish("sensors/bad", payload.as_str()));
        site.send("known", [1]);
        assert_eq!(counts(&site.results_so_far()), [("known", 1)]);
    }

    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..44_000).map(|_| random.alphanumeric()).collect();
    for start in 0..40_000 {
        site.sensors.publish("sensors/new", format!(r#"{{"name":"{}","value":1}}"#, &noise[start..start + 4_000]));
        if start % 100 == 99 {
            site.sensors.publish("sensors/known", sample("known", 1));
        }
    }
    let results = site.results_so_far();
    assert!(counts(&results).contains(&("known", 400)), "the known group lost samples");

    let process = &site.service.process;
    for reason in ["max_payload", "deep", "max_memory"] {
        process.wait_for_log(reason);
    }
    site.service.assert_stayed_connected();
    let peak_mib = process.kernel_figure("status", "VmHWM") as f64 / 1024.0;
    println!("MQTT {protocol}: the peak was {peak_mib:.1} MiB");
    assert!(peak_mib < 80.0);
}

/// The bytes that the service has passed to `write`, and those that it has made the kernel send to the disk.
fn bytes_written(site: &Site) -> [u64; 2] {
    ["wchar", "write_bytes"].map(|key| site.service.process.kernel_figure("io", key))
}

#[test]
#[ignore = "needs mosquitto"]
fn nothing_is_written_when_idle() {
    let mut site = Site::start("", "5", &format!("keep_alive = '2s'\n[service]\nsync_interval = '1s'\n{EACH_SECOND}"));
    site.assert_works();
    let writes_within = |seconds| {
        let before = bytes_written(&site);
        sleep(Duration::from_secs(seconds));
        bytes_written(&site) != before
    };
    wait_until("the last result to be noted as delivered", || !writes_within(3));
    assert!(!writes_within(8));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_hundred_messages_a_second_write_at_most_one_and_a_half_times_their_size() {
    // Any 30 s hold the end of one window.
    let seconds = size_from_env("WINDROW_SECONDS", 30);
    let payload_bytes = size_from_env("WINDROW_PAYLOAD_BYTES", 100) as usize;
    let groups = size_from_env("WINDROW_GROUPS", 10);
    let mut site = Site::start("", "auto", "");
    let mut random = fastrand::Rng::with_seed(1);
    let (before, began, mut sent_bytes) = (bytes_written(&site), Instant::now(), 0);
    for number in 0..seconds * 100 {
        sleep(Duration::from_millis(number * 10).saturating_sub(began.elapsed()));
        let name = format!("s{:03}", number % groups);
        let mut payload = format!(r#"{{"name":"{name}","value":{:.3}}}"#, 10.0 + 80.0 * random.f64());
        if let Some(room) = payload_bytes.checked_sub(payload.len() + r#","noise":"""#.len()) {
            let noise: String = (0..room).map(|_| random.alphanumeric()).collect();
            payload.insert_str(payload.len() - 1, &format!(r#","noise":"{noise}""#));
        }
        sent_bytes += payload.len();
        site.sensors.publish(&format!("sensors/{name}"), payload);
    }
    site.sensors.flush();
    site.results.next();
    let after = bytes_written(&site);
    let [passed, stored] = [0, 1].map(|index| (after[index] - before[index]) as f64 / sent_bytes as f64);
    println!("{sent_bytes} bytes in {groups} groups: wchar is {passed:.2} times that, write_bytes {stored:.2}");
    assert!(passed > 0.0 && passed <= 1.5);
    // It is 0 on a file system that keeps no count, where the line above is all that can be known.
    assert!(stored <= 1.5);
}
