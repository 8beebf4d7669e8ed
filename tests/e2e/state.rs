//! What is kept across a restart: open windows, edited configs, the broker's session, and damaged files.

use std::fs;
use std::path::Path;

use crate::support::{
    BY_TENS, CLIENT_ID, EACH_SAMPLE, FakeClock, HOUR, LOG_PACKETS, MARKER, Site, counts, on_both_protocols, outline,
    sample, without_repeats,
};

on_both_protocols! {
    removed_and_narrowed_filters_leave_the_session,
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_stop_stores_the_open_window_and_a_start_continues_it() {
    let mut clock = FakeClock::start();
    let settings = format!("{MARKER}\n[[aggregate]]\nsample_interval = '1h'\nignore_empty_measurements = false");
    let mut site = Site::start_under(clock.launcher(), &settings);
    site.send("a", [1, 2, 3]);
    site.catch_up();
    site.service.stop();
    site.service.start_again();
    site.send("a", [4, 5]);
    assert_eq!(counts(&site.catch_up()), []);

    // The windows that lie wholly inside the downtime give nothing.
    site.service.stop();
    clock.step(5 * HOUR);
    site.service.start_again();
    let results = site.catch_up();
    let [result] = &results[..] else { panic!("one result was expected: {results:?}") };
    assert_eq!(["min", "max", "average", "count"].map(|field| result.number(field)), [1.0, 5.0, 3.0, 5.0]);
    assert_eq!((result.time(), result.is_partial()), (FakeClock::NOON + HOUR, true));
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn after_a_stop_an_edit_cuts_short_only_the_windows_that_it_redefines() {
    edit_after(|site| site.service.stop());
}

/// What a kill leaves must be read under the config that it was written under.
#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn after_a_kill_an_edit_cuts_short_only_the_windows_that_it_redefines() {
    edit_after(|site| site.service.process.kill());
}

fn edit_after(interrupt: fn(&mut Site)) {
    let mut clock = FakeClock::start();
    let removed = "[[aggregate]]\nname = 'removed'\nsample_interval = '1h'";
    let settings = format!(
        "{MARKER}\n{removed}\n{BY_TENS}\nname = 'kept-batch'\n\
         [[aggregate]]\nname = 'kept-window'\nsample_interval = '1h'\n\
         [[aggregate]]\nname = 'changed-window'\nsample_interval = '2h'\n\
         [[aggregate]]\nname = 'changed-batch'\nsample_mode = 'count'\nsample_count = 99"
    );
    let mut site = Site::start_under(clock.launcher(), &settings);
    site.send("a", 0..3);
    site.catch_up();
    interrupt(&mut site);
    site.service.edit_config(removed, "");
    site.service.edit_config("'2h'", "'3h'");
    site.service.edit_config("sample_count = 99", "sample_count = 7");
    site.service.start_again();
    assert_eq!(outline(site.catch_up()), ["aggregates/changed-window/a 3 partial", "aggregates/removed/a 3 partial"]);

    site.send("a", 3..10);
    assert_eq!(outline(site.catch_up()), ["aggregates/changed-batch/a 7", "aggregates/kept-batch/a 10"]);
    clock.step(3 * HOUR);
    assert_eq!(
        outline(site.catch_up()),
        ["aggregates/changed-window/a 7 partial", "aggregates/kept-window/a 10 partial"]
    );
}

fn removed_and_narrowed_filters_leave_the_session(protocol: &str) {
    let filters = "['sensors/#', 'meters/#']";
    let mut site = Site::start(LOG_PACKETS, protocol, &format!("{EACH_SAMPLE}\nsubscribe = {filters}"));
    site.service.process.kill();
    site.service.edit_config(filters, "'sensors/+'");
    site.send("waiting", 0..100);
    site.service.start_again();
    assert_eq!(counts(&site.results_so_far()), [("waiting", 100)]);

    site.sensors.publish("meters/unwanted", sample("removed", 1));
    site.sensors.publish("sensors/deep/unwanted", sample("narrowed", 1));
    site.assert_works();
    let (log, delivery) = (site.broker.process.log(), format!("Sending PUBLISH to {CLIENT_ID}"));
    let deliveries = |topic| log.lines().filter(|line| line.contains(&delivery) && line.contains(topic)).count();
    assert_eq!([deliveries("/unwanted"), deliveries("sensors/probe")], [0, 1]);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_second_process_on_the_same_state_is_refused() {
    let mut site = Site::start("", "5", &format!("{MARKER}\n{BY_TENS}"));
    site.send("a", 0..4);
    site.catch_up();
    let mut second = site.service.spawn();
    assert_eq!(second.wait_for_exit().code(), Some(1));
    assert!(second.log().contains(site.service.state_dir().to_str().unwrap()), "{}", second.log());
    site.service.assert_stayed_connected();

    site.service.process.kill();
    site.service.start_again();
    site.send("a", 4..10);
    assert_eq!(counts(&site.catch_up()), [("a", 10)]);
}

#[test]
#[ignore = "needs mosquitto"]
fn starts_and_works_with_junk_in_every_state_file() {
    let mut site = Site::start("", "5", &format!("{MARKER}\n{BY_TENS}"));
    let interruptions: [fn(&mut Site); 2] = [|site| site.service.stop(), |site| site.service.process.kill()];
    for interrupt in interruptions {
        site.send("lost", 0..5);
        site.catch_up();
        interrupt(&mut site);
        overwrite_with_junk(&site.service.state_dir(), &mut fastrand::Rng::with_seed(1));
        site.service.start_again();
        site.service.process.wait_for_log("damaged");

        // The new state is sound, and is kept.
        site.send("a", 0..4);
        let mut results = site.catch_up();
        site.service.process.kill();
        site.service.start_again();
        site.send("a", 4..10);
        results.extend(site.catch_up());
        assert_eq!(counts(&without_repeats(results)), [("a", 10)]);
        assert_eq!(site.service.process.times_logged("damaged"), 0);
    }
}

fn overwrite_with_junk(path: &Path, random: &mut fastrand::Rng) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| overwrite_with_junk(&entry.unwrap().path(), random));
    } else if path.is_file() {
        let length = path.metadata().unwrap().len().max(100);
        fs::write(path, Vec::from_iter((0..length).map(|_| random.u8(..)))).unwrap();
    }
}
