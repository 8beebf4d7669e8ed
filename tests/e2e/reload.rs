//! SIGHUP: the service follows the file, and keeps all that an edit leaves alone.

use std::sync::mpsc;
use std::{fs, thread};

use rumqttc::QoS;
use tempfile::NamedTempFile;

use crate::support::{
    Authority, BY_TENS, CLIENT_ID, EACH_SAMPLE, EACH_SECOND, FakeClock, HOUR, LOG_PACKETS, MARKER, Mosquitto, PASSWORD,
    Received, Relay, SecureBroker, Service, Site, Subscriber, USER, counts, noisy_sample, on_both_protocols,
    one_per_window, outline, sample, wait_until, without_repeats,
};

on_both_protocols! {
    an_unchanged_aggregate_misses_nothing_while_another_is_edited,
    an_unchanged_aggregate_goes_on_while_another_widens_and_narrows_the_subscription,
    reloads_that_reconnect_count_each_sample_once,
    subscriptions_follow_the_file,
    a_kill_right_after_a_reload_is_exact,
}

/// At QoS 0, the broker would keep nothing for a service that reconnects.
fn an_unchanged_aggregate_misses_nothing_while_another_is_edited(protocol: &str) {
    let mut variants = ["sample_count = 7", "sample_count = 8"];
    let other =
        format!("[[aggregate]]\nname = 'other'\npublish = 'other/{{name}}'\nsample_mode = 'count'\n{}", variants[0]);
    let mut site = Site::start("", protocol, &format!("{EACH_SECOND}\nsubscribe = 'sensors/+'\n{other}"));
    // The window in which the service started is partial.
    site.results_so_far();

    let others = Subscriber::connect(site.broker.address, "other/#");
    let Site { service, sensors, results: arriving, .. } = &mut site;
    let mut results = Vec::new();
    let sent = thread::scope(|scope| {
        let (running, stopped) = mpsc::channel::<()>();
        let traffic = scope.spawn(move || {
            let mut sent = 0;
            while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
                (0..9).for_each(|_| sensors.publish_with("sensors/a", QoS::AtMostOnce, false, sample("a", 1)));
                sensors.publish("sensors/a", sample("a", 1));
                sensors.flush();
                // Ten samples fill a batch. Waiting for it keeps the traffic to what the service can take.
                others.next();
                others.take_arrived();
                sent += 10;
            }
            sent
        });
        wait_until("three windows", || {
            service.edit_and_reload(variants[0], variants[1]);
            variants.reverse();
            results.extend(arriving.take_arrived());
            results.len() >= 3
        });
        drop(running);
        traffic.join().unwrap()
    });
    results.extend(site.results_so_far());
    let results = one_per_window(results);
    assert_eq!(counts(&results), [("a", sent)]);
    assert!(!results.iter().any(Received::is_partial), "{results:?}");
}

/// `sensors/#` covers `sensors/+`, so one takes the other's place on the broker.
fn an_unchanged_aggregate_goes_on_while_another_widens_and_narrows_the_subscription(protocol: &str) {
    let other = "[[aggregate]]\nname = 'other'\npublish = 'other/{name}'\nsubscribe = 'meters/#'";
    let mut site = Site::start("", protocol, &format!("{MARKER}\n{BY_TENS}\nsubscribe = 'sensors/+'\n{other}"));
    site.send("a", 0..3);
    site.service.edit_and_listen("meters/#", "sensors/#");
    site.send("a", 3..6);
    site.service.edit_and_listen("sensors/#", "meters/#");
    site.send("a", 6..10);
    let results = site.catch_up();
    assert_eq!(results[0].number("average"), 4.5);
    assert_eq!(outline(results), ["aggregates/a 10"]);
}

/// As a renewed certificate does. Each round has samples and results on their way through the reload.
fn reloads_that_reconnect_count_each_sample_once(protocol: &str) {
    const ROUNDS: i64 = 8;
    const SAMPLES: i64 = 505;
    let mut site = Site::start("", protocol, &format!("keep_alive = '60s'\n{MARKER}\n{BY_TENS}"));
    for round in 0..ROUNDS {
        for value in round * SAMPLES..(round + 1) * SAMPLES {
            site.sensors.publish("sensors/a", sample("a", value));
        }
        site.service.edit_and_listen(&format!("'6{round}s'"), &format!("'6{}s'", round + 1));
    }
    assert_tens(&without_repeats(site.catch_up()), ROUNDS * SAMPLES);
    assert_eq!(site.service.process.times_logged("the session goes on"), ROUNDS as usize);
}

/// Shows that `results` are whole batches of ten, of the values from 0 up to `samples`.
#[track_caller]
fn assert_tens(results: &[Received], samples: i64) {
    let batches: Vec<_> = results.iter().map(|it| (it.number("min") as i64, it.count(), it.is_partial())).collect();
    assert_eq!(batches, Vec::from_iter((0..samples).step_by(10).map(|first| (first, 10, false))));
}

#[test]
#[ignore = "needs mosquitto"]
fn limits_follow_the_file_but_the_state_stays_where_it_is() {
    let mut site = Site::start("", "5", &format!("[service]\nmax_payload = '1 KiB'\n{EACH_SAMPLE}"));
    let count_large = |site: &mut Site| {
        site.sensors.publish("sensors/a", noisy_sample("a", 1, 500_000));
        site.results_so_far().len()
    };
    assert_eq!(count_large(&mut site), 0);
    site.service.edit_and_reload("'1 KiB'", "'1 MiB'\nstate_dir = 'elsewhere'");
    assert_eq!(count_large(&mut site), 1);
    assert_eq!(site.service.process.times_logged("connected to"), 1);
    site.service.process.wait_for_log("state_dir takes effect only at a restart");
    site.service.stop();
    assert!(!site.service.config_file().with_file_name("elsewhere").exists());
}

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_reload_cuts_short_only_the_aggregates_that_it_touches() {
    let mut clock = FakeClock::start();
    let window = |name: &str, length: &str| format!("[[aggregate]]\nname = '{name}'\nsample_interval = '{length}'");
    let (removed, added) = (window("removed", "1h"), window("added", "1h"));
    let settings = [MARKER, &removed, BY_TENS, &window("kept", "1h"), &window("changed", "2h")].join("\n");
    let mut site = Site::start_under(clock.launcher(), &settings);
    site.send("a", 0..3);
    site.catch_up();
    site.service.edit_config(&removed, "");
    site.service.edit_and_reload("'2h'", &format!("'3h'\n{added}"));
    assert_eq!(outline(site.catch_up()), ["aggregates/changed/a 3 partial", "aggregates/removed/a 3 partial"]);

    site.send("a", 3..10);
    assert_eq!(outline(site.catch_up()), ["aggregates/a 10"]);
    // A step makes every window partial.
    clock.step(3 * HOUR);
    assert_eq!(
        outline(site.catch_up()),
        ["aggregates/added/a 7 partial", "aggregates/changed/a 7 partial", "aggregates/kept/a 10 partial"]
    );
}

fn subscriptions_follow_the_file(protocol: &str) {
    let mut site = Site::start(LOG_PACKETS, protocol, &format!("{EACH_SAMPLE}\nsubscribe = ['sensors/#', 'old/#']"));
    site.service.edit_and_listen("old/#", "new/#");
    for name in ["old", "new"] {
        site.sensors.publish(&format!("{name}/topic"), sample(name, 1));
    }
    assert_eq!(counts(&site.results_so_far()), [("new", 1)]);
    let log = site.broker.process.log();
    let mut deliveries = log.lines().filter(|line| line.contains(&format!("Sending PUBLISH to {CLIENT_ID}")));
    assert!(!deliveries.any(|line| line.contains("old/topic")), "the old filter is still in the session");
}

#[test]
#[ignore = "needs mosquitto"]
fn an_open_batch_moves_with_the_service_to_another_broker() {
    let mut site = Site::start("", "5", &format!("{MARKER}\n{BY_TENS}"));
    site.send("a", 0..4);
    site.catch_up();
    let next = Mosquitto::start("");
    site.service.edit_and_listen(&site.broker.address.to_string(), &next.address.to_string());
    site.broker.process.wait_for_log(&format!("Client {CLIENT_ID} disconnected"));

    let mut site = Site::around(site.service, next);
    site.send("a", 4..10);
    // The new broker had no session, so it kept nothing that came before the subscription.
    assert_eq!(outline(site.catch_up()), ["aggregates/a 10 partial"]);
}

#[test]
#[ignore = "needs mosquitto"]
fn results_follow_an_uplink_that_is_added_changed_and_removed() {
    const NO_UPLINK: &str = "# no uplink";
    let mut site = Site::start("", "5", &format!("{NO_UPLINK}\n{EACH_SAMPLE}"));
    let [first, second] = [(); 2].map(|()| Mosquitto::start(""));
    let uplink = |broker: &Mosquitto| format!("[uplink]\nurl = 'mqtt://{}'", broker.address);
    let mut current = NO_UPLINK.to_owned();
    for (table, address) in
        [(uplink(&first), first.address), (uplink(&second), second.address), (NO_UPLINK.into(), site.broker.address)]
    {
        site.service.edit_and_reload(&current, &table);
        current = table;
        site.results = Subscriber::connect(address, "aggregates/#");
        site.send("a", 0..10);
        assert_eq!(counts(&without_repeats(site.results_so_far())), [("a", 10)], "with {current}");
        // What is not acknowledged would go to the next one too.
        wait_until("an empty outbox", || site.service.status()["outbox"]["results"] == 0);
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn results_that_wait_for_a_dead_uplink_go_to_the_one_that_replaces_it() {
    let uplink = Mosquitto::start("");
    let dead = Relay::to(uplink.address).address;
    let mut site = Site::start(LOG_PACKETS, "5", &format!("[uplink]\nurl = 'mqtt://{dead}'\n{EACH_SAMPLE}"));
    site.results = Subscriber::connect(uplink.address, "aggregates/#");
    site.send("a", 0..100);
    wait_until("the samples to be taken", || site.broker.acknowledged_by(CLIENT_ID) >= 100);
    site.service.edit_and_reload(&dead.to_string(), &uplink.address.to_string());
    assert_eq!(counts(&site.results_so_far()), [("a", 100)]);
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn replaced_ca_and_password_files_are_read_again() {
    let (authority, trusted) = (Authority::named("site"), Authority::named("other"));
    let broker = SecureBroker::start("mqtts", &authority.server(), None);
    let password = NamedTempFile::new().unwrap();
    fs::write(&password, "outdated").unwrap();
    let login = format!("username = '{USER}'\npassword_file = '{}'", password.path().display());
    let mut service = Service::start_as(&format!("{}\n{login}", broker.settings(&trusted)));
    service.process.wait_for_log("unknown CA");

    fs::copy(authority.file(), trusted.file()).unwrap();
    service.reload();
    service.process.wait_for_log("not authorized");

    fs::write(&password, PASSWORD).unwrap();
    service.reload();
    broker.wait_for_login(USER);
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn a_renewed_client_certificate_is_used_once_its_key_is_there_too() {
    let authority = Authority::named("site");
    let broker = SecureBroker::start("mqtts", &authority.server(), Some(&authority));
    let (client, renewed) = (authority.client("first"), authority.client("renewed"));
    let settings = format!("{}\n{}\n{EACH_SAMPLE}", broker.settings(&authority), client.settings());
    let mut service = Service::start_as(&settings);
    service.wait_until_listening();
    service.reload();

    fs::copy(renewed.certificate(), client.certificate()).unwrap();
    assert!(service.hang_up().contains("not reloaded"));
    fs::copy(renewed.key(), client.key()).unwrap();
    service.reload();
    broker.wait_for_login("renewed");
    assert_eq!(broker.mosquitto.process.times_logged("u'first'"), 1, "it reconnected for files that had not changed");
    Site::around(service, broker.mosquitto).assert_works();
}

#[test]
#[ignore = "needs mosquitto"]
fn a_broken_or_missing_file_is_reported_and_changes_nothing() {
    let mut site = Site::start("", "5", &format!("{MARKER}\n{BY_TENS}"));
    site.send("a", 0..4);
    let file = site.service.config_file();
    let sound = fs::read(&file).unwrap();
    site.service.edit_config("sample_count = 10", "sample_cuont = 5");
    let answer = site.service.hang_up();
    assert!(answer.contains("not reloaded") && answer.contains("sample_cuont"), "{answer}");
    fs::remove_file(&file).unwrap();
    assert!(site.service.hang_up().contains("not reloaded"));

    site.send("a", 4..14);
    assert_eq!(outline(site.catch_up()), ["aggregates/a 10"]);
    fs::write(&file, sound).unwrap();
    site.service.reload();
    site.send("a", 14..20);
    assert_eq!(outline(site.catch_up()), ["aggregates/a 10"]);
    site.service.assert_stayed_connected();
}

/// Each round has samples on their way through both the reload and the kill.
fn a_kill_right_after_a_reload_is_exact(protocol: &str) {
    const ROUNDS: i64 = 8;
    const SAMPLES: i64 = 505;
    let edited = "[[aggregate]]\nname = 'edited'\nsample_mode = 'count'\nsample_count = 9000";
    let mut site = Site::start("", protocol, &format!("{MARKER}\n{BY_TENS}\n{edited}"));
    for round in 0..ROUNDS {
        for value in round * SAMPLES..(round + 1) * SAMPLES {
            site.sensors.publish("sensors/a", sample("a", value));
        }
        site.service.edit_config(&format!("count = 900{round}"), &format!("count = 900{}", round + 1));
        // Every other kill does not wait for the reload to end.
        if round % 2 == 0 {
            site.service.reload();
        } else {
            site.service.process.signal("HUP");
        }
        site.service.process.kill();
        site.service.start_again();
    }
    let mut results = site.catch_up();
    site.service.edit_and_reload(&format!("count = 900{ROUNDS}"), "count = 5");
    results.extend(site.catch_up());

    let (kept, edited): (Vec<_>, Vec<_>) =
        without_repeats(results).into_iter().partition(|it| it.topic == "aggregates/a");
    assert_tens(&kept, ROUNDS * SAMPLES);
    assert_eq!(counts(&edited), [("a", (ROUNDS * SAMPLES) as u64)]);
    assert_eq!(edited.len(), 1, "the batch goes on through every edit");
}
