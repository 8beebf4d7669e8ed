//! The job over TLS and WebSockets, with each kind of login.

use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};

use tempfile::NamedTempFile;

use crate::support::{
    Authority, CLIENT_ID, EACH_SAMPLE, EACH_SECOND, LOG_PACKETS, PASSWORD, Publisher, SecureBroker, Service, Site,
    Subscriber, USER, accept, assert_exact_statistics, counts, login, noisy_sample, over_schemes, results_so_far,
    sample, send_steadily, wait_until,
};

over_schemes! {
    statistics_are_exact_after_a_login: mqtts ws wss,
    a_steady_stream_is_read_whole_with_its_rejections: mqtt mqtts ws wss,
    results_reach_an_uplink_after_a_login: mqtts ws wss,
    a_password_file_is_the_login_at_either_broker: mqtt,
    a_large_message_arrives_whole: mqtts ws wss,
    a_large_result_reaches_an_uplink_whole: mqtts ws wss,
    a_burst_of_results_arrives_in_order: mqtts ws wss,
    an_idle_connection_is_kept_and_a_lost_one_is_made_again: mqtts ws wss,
    a_client_certificate_is_the_login_at_either_broker: mqtts wss,
}

/// A site whose service comes in by `broker`'s second listener. `settings` go on from inside `[mqtt]`.
fn site_over(broker: SecureBroker, authority: &Authority, settings: &str) -> Site {
    let service = Service::start_as(&format!("{}\n{settings}", broker.settings(authority)));
    service.wait_until_listening();
    Site::around(service, broker.mosquitto)
}

/// A site with a plain broker, whose results go to `uplink`. `settings` go on from inside `[uplink]`.
fn site_below(uplink: &SecureBroker, authority: &Authority, settings: &str) -> Site {
    let settings = format!("[uplink]\nclient_id = '{CLIENT_ID}'\n{}\n{settings}", uplink.settings(authority));
    let mut site = Site::start("", "5", &settings);
    site.results = Subscriber::connect(uplink.mosquitto.address, "aggregates/#");
    site
}

fn statistics_are_exact_after_a_login(scheme: &'static str) {
    for protocol in ["5", "3.1.1"] {
        let (broker, authority) = SecureBroker::trusted(scheme);
        let service = Service::start_as(&format!(
            "{}\n{}\nprotocol = '{protocol}'\n{EACH_SECOND}",
            broker.settings(&authority),
            login()
        ));
        service.wait_until_listening();
        broker.wait_for_login(USER);
        assert_exact_statistics(broker.mosquitto.address, 2_000);
        service.assert_stayed_connected();
    }
}

fn a_steady_stream_is_read_whole_with_its_rejections(scheme: &'static str) {
    let (broker, authority) = SecureBroker::trusted(scheme);
    let mut site = site_over(broker, &authority, &format!("protocol = '3.1.1'\n{EACH_SECOND}"));
    for round in 0..10 {
        site.sensors.publish("sensors/odd", "{");
        send_steadily(&mut site.sensors, 100 * round..100 * (round + 1));
    }
    assert_eq!(counts(&site.results_so_far()), [("a", 1000)]);
    let rejections = &site.service.status()["aggregates"][0]["rejections"][0];
    assert_eq!((&rejections["count"], &rejections["latest"]["topic"]), (&10.into(), &"sensors/odd".into()));
    site.service.assert_stayed_connected();
}

fn results_reach_an_uplink_after_a_login(scheme: &'static str) {
    let (uplink, authority) = SecureBroker::trusted(scheme);
    let alpn = if scheme == "mqtts" { "alpn = 'mqtt'" } else { "" };
    let mut site = site_below(&uplink, &authority, &format!("{}\n{alpn}\n{EACH_SAMPLE}", login()));
    site.send("a", 0..100);
    assert_eq!(counts(&site.results_so_far()), [("a", 100)]);
    uplink.wait_for_login(USER);
    site.service.assert_stayed_connected();
}

fn a_password_file_is_the_login_at_either_broker(scheme: &'static str) {
    let [(source, authority), (uplink, _)] = [(); 2].map(|()| SecureBroker::trusted(scheme));
    // As `echo` and as Notepad write it.
    let files = [format!("{PASSWORD}\n"), format!("\u{feff}{PASSWORD}\r\n")].map(|text| {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        file
    });
    let table = |broker: &SecureBroker, file: &NamedTempFile| {
        format!("{}\nusername = '{USER}'\npassword_file = '{}'", broker.settings(&authority), file.path().display())
    };
    let _service = Service::start_as(&format!(
        "{}\n[uplink]\nclient_id = '{CLIENT_ID}'\n{}",
        table(&source, &files[0]),
        table(&uplink, &files[1])
    ));
    source.wait_for_login(USER);
    uplink.wait_for_login(USER);
}

const ECHO: &str = "[service]\nmax_payload = '8 MiB'\n[[aggregate]]\nsample_mode = 'count'\nsample_count = 1\n\
                    keep_properties = false\ncalculate = { noise = { last = 'noise' } }";

/// More than a socket takes at once.
const LARGE_BYTES: usize = 4 << 20;

fn a_large_message_arrives_whole(scheme: &'static str) {
    let (broker, authority) = SecureBroker::trusted(scheme);
    // To a WebSocket, an idle mosquitto sends only ten frames of 4 KiB a second.
    assert_echoed(site_over(broker, &authority, ECHO), if scheme == "mqtts" { LARGE_BYTES } else { 20_000 });
}

fn a_large_result_reaches_an_uplink_whole(scheme: &'static str) {
    let (uplink, authority) = SecureBroker::trusted(scheme);
    assert_echoed(site_below(&uplink, &authority, ECHO), LARGE_BYTES);
}

/// Sends a message of `bytes`, and a small one after it, to a service with [`ECHO`].
fn assert_echoed(mut site: Site, bytes: usize) {
    for bytes in [bytes, 10] {
        let message = noisy_sample("a", 1, bytes);
        site.sensors.publish("sensors/a", message.clone());
        let sent: serde_json::Value = serde_json::from_str(&message).unwrap();
        assert!(site.results.next().payload["noise"] == sent["noise"], "{bytes} bytes came back changed");
    }
    site.service.assert_stayed_connected();
}

fn a_burst_of_results_arrives_in_order(scheme: &'static str) {
    const RESULTS: i64 = 2_000;
    let (broker, authority) = SecureBroker::trusted(scheme);
    let mut site = site_over(broker, &authority, EACH_SAMPLE);
    // As a backlog, the samples come as fast as the broker can send them.
    site.service.stop();
    site.send("a", 0..RESULTS);
    site.service.start_again();
    let values: Vec<_> = site.results_so_far().iter().map(|result| result.number("max") as i64).collect();
    assert_eq!(values, Vec::from_iter(0..RESULTS));
    site.service.assert_stayed_connected();
}

fn an_idle_connection_is_kept_and_a_lost_one_is_made_again(scheme: &'static str) {
    let authority = Authority::named("site");
    let identity = authority.server();
    let mut broker = SecureBroker::start_with(scheme, &identity, None, LOG_PACKETS);
    let service = Service::start_as(&format!("{}\nkeep_alive = '2s'\n{EACH_SAMPLE}", broker.settings(&authority)));
    let ping = format!("PINGREQ from {CLIENT_ID}");
    wait_until("two pings", || broker.mosquitto.process.times_logged(&ping) >= 2);
    service.assert_stayed_connected();

    broker.mosquitto.restart();
    wait_until("a second subscription", || service.process.times_logged("listening to") == 2);
    Site::around(service, broker.mosquitto).assert_works();
}

fn a_client_certificate_is_the_login_at_either_broker(scheme: &'static str) {
    let (authority, clients) = (Authority::named("site"), Authority::named("clients"));
    let [source, uplink] = [(); 2].map(|()| SecureBroker::start(scheme, &authority.server(), Some(&clients)));
    let (reader, writer) = (clients.client("reader"), clients.client("writer"));
    let service = Service::start_as(&format!(
        "{}\n{}\n[uplink]\nclient_id = '{CLIENT_ID}'\n{}\n{}\n{EACH_SAMPLE}",
        source.settings(&authority),
        reader.settings(),
        uplink.settings(&authority),
        writer.settings()
    ));
    service.wait_until_listening();
    source.wait_for_login("reader");
    uplink.wait_for_login("writer");
    let results = Subscriber::connect(uplink.mosquitto.address, "aggregates/#");
    let mut sensors = Publisher::connect(source.mosquitto.address);
    sensors.publish("sensors/a", sample("a", 1));
    assert_eq!(counts(&results_so_far(&mut sensors, "sensors/last", &results)), [("a", 1)]);
}

/// AWS IoT Core hands out PKCS #1 keys, and `openssl ecparam` makes SEC 1.
#[test]
#[ignore = "needs mosquitto and openssl"]
fn client_keys_work_in_each_usual_form() {
    let authority = Authority::named("site");
    let identity = authority.server();
    let broker = SecureBroker::start("mqtts", &identity, Some(&authority));
    for (name, client) in [
        ("pkcs8", authority.rsa_client("pkcs8")),
        ("pkcs1", authority.rsa_client("pkcs1").with_traditional_key()),
        ("sec1", authority.client("sec1").with_traditional_key()),
    ] {
        let _service = Service::start_as(&format!("{}\n{}", broker.settings(&authority), client.settings()));
        broker.wait_for_login(name);
    }
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn a_chain_leads_by_host_name_to_any_ca_in_the_file() {
    let (other, root) = (Authority::named("other"), Authority::named("root"));
    let intermediate = root.intermediate();
    let identity = intermediate.issue("broker", &["subjectAltName=DNS:localhost"]);
    intermediate.append_to(&identity.certificate());
    root.append_to(&other.file());
    let broker = SecureBroker::start("mqtts", &identity, None);
    Service::start_as(&format!("url = 'mqtts://localhost:{}'\n{}", broker.address.port(), other.setting()))
        .wait_until_listening();
}

#[test]
#[ignore = "needs mosquitto and openssl"]
fn without_ca_file_the_systems_cas_decide() {
    let (broker, authority) = SecureBroker::trusted("mqtts");
    let start_trusting = |authority: &Authority| {
        let variables = vec![format!("SSL_CERT_FILE={}", authority.file().display())];
        Service::start_with(variables, &format!("url = 'mqtts://{}'", broker.address))
    };
    start_trusting(&authority).wait_until_listening();
    start_trusting(&Authority::named("other")).process.wait_for_log("unknown CA");
}

/// mosquitto ignores ALPN, so this reads the offer, which is the first thing sent and is not encrypted.
#[test]
#[ignore = "needs openssl"]
fn the_handshake_offers_alpn_and_the_host_name_to_either_broker() {
    let authority = Authority::named("site");
    let [source, uplink] = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let settings = |scheme, listener: &TcpListener, alpn| {
        let port = listener.local_addr().unwrap().port();
        format!("url = '{scheme}://localhost:{port}'\n{}\nalpn = {alpn}", authority.setting())
    };
    let _service = Service::start_as(&format!(
        "{}\n[uplink]\n{}",
        settings("wss", &source, "['first', 'second']"),
        settings("mqtts", &uplink, "'x-amzn-mqtt-ca'")
    ));
    // Each name follows its length.
    for (listener, offer) in [(source, "\x05first\x06second"), (uplink, "\x0ex-amzn-mqtt-ca")] {
        let hello = first_tls_record(&listener);
        assert!(hello.contains(offer) && hello.contains("\x09localhost"), "{hello:?}");
    }
}

fn first_tls_record(listener: &TcpListener) -> String {
    let mut stream = accept(listener);
    let mut header = [0; 5];
    stream.read_exact(&mut header).unwrap();
    let mut record = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    stream.read_exact(&mut record).unwrap();
    String::from_utf8_lossy(&record).into_owned()
}
