//! Results to HTTP servers that answer by a rule, and in batches over an uplink.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::http::{Server, gunzip};
use crate::support::{EACH_SAMPLE, Mosquitto, Site, Subscriber, free_address, run_offline, sample, wait_until};

fn plain(status: u16) -> (u16, String, String) {
    (status, String::new(), String::new())
}

fn site(server: &Server, settings: &str) -> Site {
    let url = format!("http://{}/write?db=a&p=password1", server.address);
    Site::start("", "5", &format!("[[http]]\nurl = '{url}'\n{settings}\n{EACH_SAMPLE}\nstatistics = ['max', 'count']"))
}

/// The values in the lines that were taken.
fn taken(server: &Server) -> Vec<i64> {
    let value = |line: &str| line.split("max=").nth(1).unwrap().split('.').next().unwrap().parse().unwrap();
    server.requests().iter().filter(|it| it.status == 204).flat_map(|it| it.body.lines()).map(value).collect()
}

fn wait_until_sent(site: &Site, results: u64) -> Value {
    let own = || site.service.status()["destinations"][1].clone();
    wait_until("the results to leave", || {
        own()["delivered"].as_u64().unwrap() + own()["refused"].as_u64().unwrap() == results
    });
    own()
}

#[test]
#[ignore = "needs mosquitto"]
fn results_wait_through_each_answer_that_can_be_mended_and_no_secret_is_shown() {
    let mut answers = [401, 403, 404, 500, 400, 308].into_iter();
    let server = Server::start(move |_| match answers.next() {
        Some(status) => (status, "Location: http://127.0.0.1:1/?t=token123\r\n".into(), "token123 password1".into()),
        None => plain(204),
    });
    let mut site = site(&server, "headers = { Authorization = 'Token token123' }");
    site.send("a", [1]);
    for round in 1..=6 {
        let mut shown = String::new();
        wait_until("the answer to be shown", || {
            shown = site.service.status().to_string();
            shown.contains(&format!("answered {}", server.requests().get(round - 1).map_or(1, |it| it.status)))
        });
        assert!(shown.contains("(secret) (secret)") && !shown.contains("token123"), "{shown}");
        // It tries again at once.
        site.service.reload();
    }
    assert_eq!(wait_until_sent(&site, 1)["refused"], 0);
    assert!(server.requests().iter().all(|it| it.head.contains("authorization: token token123")));
    assert_eq!(site.service.process.times_logged("token123") + site.service.process.times_logged("password1"), 0);
}

#[test]
#[ignore = "needs mosquitto"]
fn retry_after_is_kept_to() {
    let mut is_first = true;
    let server = Server::start(move |_| match std::mem::take(&mut is_first) {
        true => (429, "Retry-After: 2\r\n".into(), String::new()),
        false => plain(204),
    });
    let mut site = site(&server, "");
    site.send("a", [1]);
    wait_until_sent(&site, 1);
    assert!((server.requests()[1].at - server.requests()[0].at).as_millis() >= 1990);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_batch_is_split_until_it_fits_and_only_its_bad_lines_are_lost() {
    let server = Server::start(|body| {
        plain(match body.len() {
            2000.. => 413,
            _ if body.contains("bad") => 400,
            _ => 204,
        })
    });
    let mut site = site(&server, "batch_every = '1s'");
    for value in 0..300 {
        let name =
            [(0, "bad".into()), (77, "bad".into()), (200, "x".repeat(3000))].into_iter().find(|it| it.0 == value);
        site.sensors.publish("sensors/a", sample(name.as_ref().map_or("a", |it| &it.1), value));
    }
    site.sensors.flush();
    assert_eq!(wait_until_sent(&site, 300)["refused"], 3);
    assert_eq!(taken(&server), Vec::from_iter((1..300).filter(|value| ![77, 200].contains(value))));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_server_that_hangs_delays_no_other_destination() {
    let is_hanging = Arc::new(AtomicBool::new(true));
    let server = Server::start({
        let is_hanging = is_hanging.clone();
        move |_| {
            wait_until("the server to go on", || !is_hanging.load(Ordering::Relaxed));
            plain(204)
        }
    });
    let mut site = site(&server, "timeout = '200ms'");
    site.assert_works();
    site.service.process.wait_for_log("no answer within");
    site.assert_works();
    is_hanging.store(false, Ordering::Relaxed);
    wait_until_sent(&site, 4);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_compressed_batch_takes_at_most_20_bytes_a_result_while_the_local_broker_gets_each() {
    let uplink = Mosquitto::start("");
    let batches = Subscriber::connect(uplink.address, "batches");
    let mut site = Site::start(
        "",
        "5",
        &format!(
            "[uplink]\nurl = 'mqtt://{}'\nbatch_every = '2s'\nbatch_topic = 'batches'\ncompress = 'gzip'\n\
         [[aggregate]]\nto = ['mqtt', 'uplink']\nsample_interval = '1m'\ntime_property = 't'\ndecimals = 1\nkeep_properties = false",
            uplink.address
        ),
    );
    // 50 sensors for 15 minutes, with a sample every 10 s.
    let mut random = fastrand::Rng::with_seed(1);
    for (step, sensor) in (0..92).flat_map(|step| (0..50).map(move |sensor| (step, sensor))) {
        let value = f64::from(sensor * 7 % 60) + f64::from(random.u8(..30)) / 10.0;
        site.sensors.publish(
            "sensors/a",
            json!({ "name": format!("room-{sensor}"), "t": 1_767_225_600 + 10 * step, "value": value }).to_string(),
        );
    }
    site.sensors.flush();
    let local: Vec<_> =
        (0..750).map(|_| site.results.next()).map(|it| json!({ "topic": it.topic, "payload": it.payload })).collect();
    let (mut sent, mut bytes) = (Vec::new(), 0);
    while sent.len() < local.len() {
        let batch = batches.next().bytes;
        bytes += batch.len();
        sent.extend(serde_json::from_str::<Vec<Value>>(&gunzip(&batch)).unwrap());
    }
    println!("{:.1} bytes a result", bytes as f64 / sent.len() as f64);
    assert!(sent[..750] == local && bytes <= 20 * sent.len(), "{bytes} bytes for {} results", sent.len());
}

#[test]
#[ignore = "needs mosquitto"]
fn batches_shrink_to_what_the_broker_takes() {
    for protocol in ["5", "3.1.1"] {
        let uplink = Mosquitto::start("max_packet_size 3000");
        let batches = Subscriber::connect(uplink.address, "batches");
        let settings = format!(
            "url = 'mqtt://{}'\nprotocol = '{protocol}'\nbatch_every = '1s'\nbatch_topic = 'batches'",
            uplink.address
        );
        let mut site = Site::start("", "5", &format!("[uplink]\n{settings}\n{EACH_SAMPLE}"));
        site.send("a", 0..50);
        let mut values = Vec::new();
        while values.len() < 50 {
            values.extend(
                batches.next().payload.as_array().unwrap().iter().map(|it| it["payload"]["value"].as_i64().unwrap()),
            );
        }
        assert_eq!(values, Vec::from_iter(0..50));
    }
}

#[test]
fn check_tries_each_destination_and_replay_shows_what_it_gets() {
    let server = Server::start(|_| plain(204));
    let config = format!(
        "[mqtt]\nurl = 'mqtt://{}'\n[[http]]\nname = 'db'\nurl = 'http://{}/write?precision=s'\n[[aggregate]]\n\
         source_property = ['name', 'time']\nlabels = {{ site = 'a b' }}\nomit = 'name'\ntime_property = 't'\n\
         calculate = {{ 'a.n' = {{ count = '*' }}, note = {{ last = 'note' }}, none = {{ max = 'x' }} }}",
        free_address(),
        server.address
    );
    let checked = run_offline(&["check", "--connect"], &config, "");
    assert!(checked.log.contains("FAILS") && checked.log.contains("/write works"), "{}", checked.log);
    assert_eq!((checked.status, server.requests()[0].body.as_str()), (Some(1), ""));
    let message = json!({ "name": "x,y\\", "time": 7, "t": 1_767_225_601, "note": "\"hi\"\n" });
    let line = r#"default,name=x\,y%5C/7,site=a\ b,source_name=x\,y%5C,time_=7 a.n=1,note="\"hi\"%0A" 1767225630"#;
    assert_eq!(run_offline(&["replay", "--to", "db"], &config, &message.to_string()).output.trim_end(), line);
}
