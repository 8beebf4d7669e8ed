//! Each common reason why a broker will not have us is named in the log.

use std::fs;

use tempfile::TempDir;

use crate::support::{
    Authority, DAY, EACH_SAMPLE, FakeClock, Identity, Mosquitto, PASSWORD, SecureBroker, Service, Site, USER, login,
    on_both_protocols, over_schemes,
};

over_schemes! {
    a_wrong_password_is_named: mqtt mqtts ws wss,
    each_fault_of_the_brokers_certificate_is_named: mqtts wss,
    a_missing_or_foreign_client_certificate_is_named: mqtts wss,
    a_url_without_the_listeners_scheme_is_named: mqtts ws wss,
}

on_both_protocols! {
    a_refused_subscription_is_named,
}

/// Shows that `settings` do not connect, as `[mqtt]` or as `[uplink]`, and that the log's reason holds all of `words`.
#[track_caller]
fn assert_refused(settings: &str, words: &[&str]) {
    let local = Mosquitto::start("");
    for mut service in
        [Service::start_as(settings), Service::start(local.address, "5", &format!("[uplink]\n{settings}"))]
    {
        let line = service.process.wait_for_log("cannot connect");
        assert!(words.iter().all(|word| line.contains(word)), "{words:?} are not all in: {line}");
        service.stop();
        assert_eq!(service.process.times_logged(PASSWORD), 0);
    }
}

/// mosquitto gives the same answer to a wrong password as to any other refused login.
fn a_wrong_password_is_named(scheme: &'static str) {
    let (broker, authority) = SecureBroker::trusted(scheme);
    for protocol in ["auto", "3.1.1"] {
        let login = login().replace(PASSWORD, &format!("{PASSWORD}-mistyped"));
        let settings = format!("{}\nprotocol = '{protocol}'\n{login}", broker.settings(&authority));
        assert_refused(&settings, &["not authorized", "password"]);
    }
}

fn each_fault_of_the_brokers_certificate_is_named(scheme: &'static str) {
    let (authority, own) = (Authority::named("site"), Authority::for_loopback());
    let faults: [(&Identity, &Authority, &[&str]); 8] = [
        (&Authority::named("other").server(), &authority, &["unknown CA"]),
        // A CA that was made anew under its old name.
        (&Authority::named("site").server(), &authority, &["unknown CA"]),
        (&authority.issue("localhost", &["subjectAltName=DNS:broker.example"]), &authority, &["wrong name"]),
        (&authority.server_from_day(-100), &authority, &["expired", "clock"]),
        (&authority.server_from_day(100), &authority, &["not yet valid", "clock"]),
        (&authority.version_1("127.0.0.1"), &authority, &["X.509 v1"]),
        (&authority.issue("127.0.0.1", &["basicConstraints=CA:FALSE"]), &authority, &["no subjectAltName"]),
        (&own.identity, &own, &["is a CA certificate"]),
    ];
    for (identity, trusted, words) in faults {
        let broker = SecureBroker::start(scheme, identity, None);
        assert_refused(&format!("{}\n{}", broker.settings(trusted), login()), words);
    }
}

fn a_missing_or_foreign_client_certificate_is_named(scheme: &'static str) {
    let authority = Authority::named("site");
    let broker = SecureBroker::start(scheme, &authority.server(), Some(&authority));
    let foreign = Authority::named("other").client(USER);
    for client in [String::new(), foreign.settings()] {
        assert_refused(&format!("{}\n{client}", broker.settings(&authority)), &["client certificate"]);
    }
}

/// Both ways round: plain MQTT to the listener, and its scheme to a plain one.
fn a_url_without_the_listeners_scheme_is_named(scheme: &'static str) {
    let (broker, authority) = SecureBroker::trusted(scheme);
    assert_refused(&format!("url = 'mqtt://{}'", broker.address), &["scheme"]);
    let (own, plain) = (broker.address.to_string(), broker.mosquitto.address.to_string());
    let words = if scheme == "ws" { "scheme" } else { "does not speak TLS" };
    assert_refused(&broker.settings(&authority).replace(&own, &plain), &[words]);
}

#[test]
#[ignore = "needs mosquitto, openssl and libfaketime"]
fn a_wrong_clock_is_named_and_the_service_connects_once_it_is_set() {
    let (broker, authority) = SecureBroker::trusted("mqtts");
    let mut clock = FakeClock::start();
    clock.set_ahead(-365 * DAY);
    let service = Service::start_with(clock.launcher(), &format!("{}\n{EACH_SAMPLE}", broker.settings(&authority)));
    assert!(service.process.wait_for_log("not yet valid").contains("clock"));
    clock.set_ahead(365 * DAY);
    assert!(service.process.wait_for_log("expired").contains("clock"));
    clock.set_ahead(0);
    service.wait_until_listening();
    Site::around(service, broker.mosquitto).assert_works();
}

/// An `acl_file` grants every subscription and then withholds the messages, so this takes mosquitto's plugin.
fn a_refused_subscription_is_named(protocol: &str) {
    let mut plugins =
        fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path().join("mosquitto_dynamic_security.so"));
    let plugin = plugins.find(|path| path.exists()).expect("Debian's mosquitto is installed");
    let folder = TempDir::new().unwrap();
    let rules = folder.path().join("rules.json");
    fs::write(&rules, r#"{"defaultACLAccess": {"subscribe": false}}"#).unwrap();
    let broker = Mosquitto::start(&format!("plugin {}\nplugin_opt_config_file {}", plugin.display(), rules.display()));
    let service = Service::start(broker.address, protocol, "");
    assert!(service.process.wait_for_log("refused the subscription").contains("sensors/#"));
    assert_eq!(service.process.times_logged("listening to"), 0);
}
