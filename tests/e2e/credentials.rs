//! Passwords, tokens and keys in the config: faults are found offline, and no secret is ever shown.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{
    Authority, Mosquitto, PASSWORD, SecureBroker, Service, USER, WINDROW, login, on_both_protocols, over_schemes,
};

over_schemes! {
    no_log_check_or_status_shows_a_password_or_a_query: ws wss,
}

on_both_protocols! {
    logs_in_and_never_logs_the_password,
}

fn logs_in_and_never_logs_the_password(protocol: &str) {
    let folder = TempDir::new().unwrap();
    let [users, secret] = ["users", "secret"].map(|name| folder.path().join(name).display().to_string());
    let made = Command::new("mosquitto_passwd").args(["-c", "-b", &users, USER, PASSWORD]).status();
    assert!(made.expect("mosquitto_passwd is on PATH").success());
    // As an editor leaves it, with a line break that is no part of the password.
    fs::write(&secret, format!("{PASSWORD}\n")).unwrap();
    let broker = Mosquitto::start(&format!("allow_anonymous false\npassword_file {users}"));

    for (setting, outcome) in [
        (format!("password = '{PASSWORD}'"), "listening to"),
        (format!("password_file = '{secret}'"), "listening to"),
        (format!("password = '{PASSWORD}-mistyped'"), "cannot connect"),
    ] {
        let mut service = Service::start(broker.address, protocol, &format!("username = '{USER}'\n{setting}"));
        service.process.wait_for_log(outcome);
        assert!(service.process.terminate().success());
        assert_eq!(service.process.times_logged(PASSWORD), 0);
    }
}

fn no_log_check_or_status_shows_a_password_or_a_query(scheme: &'static str) {
    const TOKEN: &str = "damson-9";
    let (mut broker, authority) = SecureBroker::trusted(scheme);
    let address = broker.address.to_string();
    let settings = broker.settings(&authority).replace(&address, &format!("{address}/mqtt?token={TOKEN}"));
    let mut service = Service::start_as(&format!("{settings}\n{}", login()));
    service.wait_until_listening();
    broker.mosquitto.process.kill();
    service.process.wait_for_log("cannot connect");
    let (_, report) = outcome(&mut service.command("status"));
    let (_, json) = outcome(service.command("status").arg("--json"));
    service.reload();
    service.stop();
    let (status, description) = check_file(&service.config_file());
    assert_eq!(status, Some(0), "{description}");
    for text in [service.process.log(), description, report, json] {
        assert!(text.contains(&address) && !text.contains(TOKEN) && !text.contains(PASSWORD), "{text}");
    }
}

/// The exit status of `windrow check`, and all that it prints.
fn check_file(config: &Path) -> (Option<i32>, String) {
    outcome(Command::new(WINDROW).args(["check", "-c"]).arg(config))
}

fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn check(config: &str) -> (Option<i32>, String) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("windrow.toml");
    fs::write(&file, config).unwrap();
    check_file(&file)
}

#[test]
#[ignore = "needs openssl"]
fn unusable_tls_settings_are_config_errors_that_show_no_key() {
    let authority = Authority::named("site");
    let (client, other) = (authority.client(USER), authority.client(USER));
    let encrypted = authority.client(USER).with_encrypted_key();
    let (certificate, key) = (client.certificate(), client.key());
    let folder = TempDir::new().unwrap();
    let [text, cut_short, missing] = ["text", "cut-short", "missing"].map(|name| folder.path().join(name));
    let key_text = fs::read_to_string(&key).unwrap();
    let key_line = key_text.lines().nth(1).unwrap();
    fs::write(&text, key_line).unwrap();
    fs::write(&cut_short, &key_text[..key_text.len() - 40]).unwrap();

    let file = |setting: &str, path: &Path| format!("{setting} = '{}'\n", path.display());
    let pair = |certificate: &Path, key: &Path| file("cert_file", certificate) + &file("key_file", key);
    for (scheme, settings, blamed) in [
        ("mqtts", pair(&certificate, &other.key()), "key_file"),
        ("mqtts", pair(&certificate, &text), "key_file"),
        ("mqtts", pair(&certificate, &cut_short), "key_file"),
        ("mqtts", pair(&certificate, &missing), "key_file"),
        ("mqtts", pair(&key, &certificate), "_file"),
        ("mqtts", pair(&text, &key), "cert_file"),
        ("mqtts", encrypted.settings(), "key_file"),
        ("mqtts", file("cert_file", &certificate), "key_file"),
        ("mqtts", file("key_file", &key), "cert_file"),
        ("mqtts", format!("{}key_file = '''{key_text}'''", file("cert_file", &certificate)), "key_file"),
        ("mqtts", format!("key_file = {key_text:?}"), "key_file"),
        ("mqtts", format!("cert_file = {key_text:?}"), "cert_file"),
        ("wss", format!("ca_file = {key_text:?}"), "ca_file"),
        ("wss", file("ca_file", &text), "ca_file"),
        ("wss", file("ca_file", &key), "ca_file"),
        ("wss", file("ca_file", &missing), "ca_file"),
        ("mqtt", format!("key_file = {key_text:?}"), "key_file"),
        ("mqtt", format!("key = {key_text:?}"), "key"),
        ("mqtt", format!("keep_alive = {key_text:?}"), "keep_alive"),
        ("mqtt", authority.setting(), "ca_file"),
        ("mqtt", client.settings(), "_file"),
        ("mqtt", "alpn = 'mqtt'".into(), "alpn"),
        ("ws", authority.setting(), "ca_file"),
    ] {
        for table in ["mqtt", "uplink"] {
            let config = format!("[{table}]\nurl = '{scheme}://broker.example'\n{settings}");
            let (status, error) = check(&config);
            assert_eq!(status, Some(78), "{config}\n{error}");
            assert!(error.contains(blamed) && !error.contains(&key_line[..20]), "{config}\n{error}");
            assert!(!error.contains(&key_line[44..]), "{config}\n{error}");
        }
    }
}

#[test]
fn no_config_error_shows_a_password_or_a_query() {
    for settings in [
        "url = 'wss://gateway:SECRET@broker.example'",
        "url = 'wss://broker.example:99999/mqtt?token=SECRET'",
        "url = 'mqtts://broker.example?token=SECRET'",
        "url = 'https://broker.example/mqtt?token=SECRET'",
        "url = 'wss://broker.example/mqtt?token=SECRET",
        "url = ['wss://broker.example/mqtt?token=SECRET']",
        "uri = 'wss://broker.example/mqtt?token=SECRET'",
        "password = 'SECRET'",
        "username = 'gateway'\npassword = SECRET",
        "username = 'gateway'\npasword = 'SECRET'",
    ] {
        for table in ["mqtt", "uplink"] {
            let (status, error) = check(&format!("[{table}]\n{settings}"));
            assert!(status == Some(78) && !error.contains("SECRET"), "{settings}\n{error}");
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn the_configs_for_the_clouds_pass_check() {
    let authority = Authority::named("cloud");
    let client = authority.rsa_client(USER).with_traditional_key();
    for name in ["aws-iot-core.toml", "azure-event-grid.toml"] {
        let folder = TempDir::new().unwrap();
        let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/cloud").join(name);
        for (from, to) in [
            (shipped, name),
            (authority.file(), "AmazonRootCA1.pem"),
            (client.certificate(), "gateway.crt"),
            (client.key(), "gateway.key"),
        ] {
            fs::copy(from, folder.path().join(to)).unwrap();
        }
        let mut check = Command::new(WINDROW);
        // This stands in for the system's CAs, which the machine may lack.
        check.env("SSL_CERT_FILE", authority.file());
        let (status, description) = outcome(check.args(["check", "-c"]).arg(folder.path().join(name)));
        assert!(status == Some(0) && description.contains("mqtts://"), "{name}: {description}");
    }
}
