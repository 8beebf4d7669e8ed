//! A disk that is full or read-only.

use crate::support::{
    BY_TENS, FakeClock, HOUR, MARKER, Received, Site, Tmpfs, counts, noisy_sample, one_per_window, wait_until,
    without_repeats,
};

#[test]
#[ignore = "needs mosquitto and unshare"]
fn goes_on_when_the_disk_fills_and_stores_again_when_there_is_room() {
    let Some(disk) = Tmpfs::mount() else { return };
    let mut site = site_holding_three_samples(&disk);
    fill_until_noticed(&disk, &mut site);
    assert_goes_on_and_recovers(site, || disk.make_room());
}

#[test]
#[ignore = "needs mosquitto and unshare"]
fn starts_on_a_full_disk_and_stores_again_when_there_is_room() {
    let Some(disk) = Tmpfs::mount() else { return };
    let mut site = site_holding_three_samples(&disk);
    site.service.stop();
    disk.fill();
    site.service.start_again();
    fill_until_noticed(&disk, &mut site);
    assert_goes_on_and_recovers(site, || disk.make_room());
}

#[test]
#[ignore = "needs mosquitto and unshare"]
fn starts_on_a_read_only_disk_and_stores_again_when_it_is_writable() {
    let Some(disk) = Tmpfs::mount() else { return };
    let mut site = site_holding_three_samples(&disk);
    site.service.stop();
    disk.remount("ro");
    site.service.start_again();
    assert_goes_on_and_recovers(site, || disk.remount("rw"));
}

#[test]
#[ignore = "needs mosquitto, libfaketime and unshare"]
fn a_kill_while_the_disk_is_full_gives_no_window_a_second_result() {
    for has_room_at_restart in [false, true] {
        let Some(disk) = Tmpfs::mount() else { return };
        let mut clock = FakeClock::start();
        let settings = format!("{MARKER}\n[[aggregate]]\nsample_interval = '1h'");
        let mut site = Site::start_under([disk.launcher(), clock.launcher()].concat(), &settings);
        site.send("a", 0..3);
        site.catch_up();
        fill_until_noticed(&disk, &mut site);

        // The disk knows of three samples in this window, and the reader of five.
        site.send("a", 3..5);
        site.catch_up();
        clock.step(HOUR);
        let mut results = site.catch_up();
        site.service.process.kill();
        if has_room_at_restart {
            disk.make_room();
        }
        site.service.start_again();
        results.extend(site.catch_up());
        assert_eq!(counts(&one_per_window(results))[0], ("a", 5));
    }
}

#[test]
#[ignore = "needs mosquitto and unshare"]
fn a_kill_while_the_disk_is_full_counts_no_stored_sample_in_a_second_batch() {
    let Some(disk) = Tmpfs::mount() else { return };
    let mut site = site_holding_three_samples(&disk);
    fill_until_noticed(&disk, &mut site);
    site.send("a", 3..10);
    let mut results = site.catch_up();
    site.service.process.kill();
    disk.make_room();
    site.service.start_again();
    site.send("a", 10..20);
    results.extend(site.catch_up());
    assert_eq!(first_values(results), [0, 10]);
}

/// The first value in each batch of the group `a`.
fn first_values(mut results: Vec<Received>) -> Vec<i64> {
    results.retain(|result| result.name() == "a");
    without_repeats(results).iter().map(|result| result.number("min") as i64).collect()
}

fn site_holding_three_samples(disk: &Tmpfs) -> Site {
    let mut site = Site::start_under(disk.launcher(), &format!("{MARKER}\n{BY_TENS}"));
    site.send("a", 0..3);
    site.catch_up();
    site
}

/// The service may have room left inside its files, and may free some.
fn fill_until_noticed(disk: &Tmpfs, site: &mut Site) {
    let mut sent = 0;
    wait_until("the service to notice the full disk", || {
        disk.fill();
        for _ in 0..10 {
            site.sensors.publish("sensors/ballast", noisy_sample("ballast", sent, 10_000));
            sent += 1;
        }
        site.catch_up();
        site.service.process.times_logged("cannot store") > 0
    });
}

fn assert_goes_on_and_recovers(mut site: Site, mend: impl FnOnce()) {
    site.send("a", 3..1_005);
    let mut results = site.catch_up();
    assert_eq!(counts(&results), [("a", 1_000)]);
    site.service.process.wait_for_log("cannot store");
    assert!(site.service.process.times_logged("cannot store") < 10, "the failures flood the log");

    let recoveries = site.service.process.times_logged("storing again");
    mend();
    wait_until("the service to store again", || site.service.process.times_logged("storing again") > recoveries);
    // Five samples have been in memory only.
    site.service.process.kill();
    site.service.start_again();
    site.send("a", 1_005..1_010);
    results.extend(site.catch_up());
    assert_eq!(first_values(results), Vec::from_iter((0..1_010).step_by(10)));
}
