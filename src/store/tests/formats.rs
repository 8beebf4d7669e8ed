//! State that any release stored must open, whole, in every later one.
//!
//! Each folder in `tests/state/` is what a killed process left, with the config that it ran and the results that it
//! went on to give. They are never edited. To add one for a new kind of state, put its `windrow.toml` in a new folder
//! and run `NEW_SAMPLE=tests/state/NAME cargo test formats`. Where today's rules refuse the config, `mended.toml` is
//! what its user would make of it.

use std::{fs, path::Path};

use super::{Gateway, message};
use crate::{
    engine::tests::EIGHT,
    model::{
        message::{Message, Payload},
        time::{HOUR, Now, SECOND},
    },
    store::{
        OpenError, Store,
        packing::{pack, unpack},
        version::FORMAT_VERSION,
    },
};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/state");
const KILLED_AT: u16 = 90;
/// The metric "m" has alias 1 and is an Int8; then alias 1 reads -2.
const BIRTH: &[u8] = b"\x12\x09\x0a\x01m\x10\x01\x20\x01\x50\x00";
const DATA: &[u8] = b"\x12\x05\x10\x01\x50\xfe\x01";

/// One message a second, each with its number as packet id.
fn feed(gateway: &mut Gateway, store: &mut Store, numbers: std::ops::Range<u16>) {
    for number in numbers {
        let (group, value, time) = (number % 5, f64::from(number * 37 % 101) / 4.0, gateway.now.wall - 2 * SECOND);
        let payload = format!(r#"{{"id":{},"name":"g{group}","value":{value},"t":{time}}}"#, number % 17);
        store.receive(gateway.now, message(&payload), Some(number), true, &mut |_, _| ());
        let (topic, payload) = if number == 0 { ("spBv1.0/g/NBIRTH/n", BIRTH) } else { ("spBv1.0/g/NDATA/n", DATA) };
        let report = Message::live(Some(topic), Payload::Bytes(payload));
        store.receive(gateway.now, report, Some(1000 + number), true, &mut |_, _| ());
        let list = format!("[{value},{number},1,2,3]");
        store.receive(gateway.now, Message { topic: Some("lists"), ..message(&list) }, None, false, &mut |_, _| ());
        // Each is sent twice, the second time after the kill for some.
        for end in [0, 10].map(|back| gateway.now.wall - back * SECOND) {
            let state = format!(
                r#"{{"version":1,"producer":"p","start":{},"end":{end},"statistics":{{"total":[2,3,0,1]}}}}"#,
                end - SECOND
            );
            let payload = format!(r#"{{"name":"m","merge_state":{state}}}"#);
            store.receive(
                gateway.now,
                Message { topic: Some("parts"), ..message(&payload) },
                None,
                false,
                &mut |_, _| (),
            );
        }
        gateway.wait(store, SECOND);
    }
}

/// A gateway that has just been killed, with the sample's state.
fn holding(sample: &Path) -> Gateway {
    let config = fs::read_to_string(sample.join("mended.toml")).or(fs::read_to_string(sample.join("windrow.toml")));
    let mut gateway = Gateway::new(&config.unwrap());
    for file in fs::read_dir(sample.join("state")).unwrap().flatten() {
        fs::copy(file.path(), gateway.folder.path().join(file.file_name())).unwrap();
    }
    gateway.now = Now::steady(EIGHT + i64::from(KILLED_AT - 1) * SECOND);
    gateway
}

fn go_on(mut gateway: Gateway) -> String {
    let mut store = gateway.start();
    // The first of these is a redelivery.
    feed(&mut gateway, &mut store, KILLED_AT - 1..KILLED_AT + 30);
    gateway.wait(&mut store, HOUR);
    gateway.deliver(&mut store);
    assert!(!gateway.path("damaged").exists());
    gateway.published.iter().map(|(sequence, topic, payload)| format!("{sequence} {topic} {payload}\n")).collect()
}

/// Leaves open windows, waiting results and redeliveries both in the checkpoint and in the journal.
fn record(sample: &Path) {
    let mut gateway = Gateway::new(&fs::read_to_string(sample.join("windrow.toml")).unwrap());
    let mut store = gateway.start();
    feed(&mut gateway, &mut store, 0..55);
    gateway.deliver(&mut store);
    feed(&mut gateway, &mut store, 55..KILLED_AT - 7);
    store.close(gateway.now);
    let mut store = gateway.start();
    feed(&mut gateway, &mut store, KILLED_AT - 7..KILLED_AT);
    fs::create_dir(sample.join("state")).unwrap();
    for (path, bytes) in gateway.files() {
        fs::write(sample.join("state").join(path.file_name().unwrap()), bytes).unwrap();
    }
    fs::write(sample.join("results.txt"), go_on(holding(sample))).unwrap();
}

#[test]
fn every_stored_sample_opens_and_goes_on_as_it_did() {
    if let Ok(sample) = std::env::var("NEW_SAMPLE") {
        record(Path::new(&sample));
    }
    let samples: Vec<_> = fs::read_dir(SAMPLES).unwrap().flatten().collect();
    assert!(
        samples.iter().any(|sample| sample.file_name().to_string_lossy().starts_with(&format!("{FORMAT_VERSION}-")))
    );
    for sample in samples.iter().map(fs::DirEntry::path) {
        let expected = fs::read_to_string(sample.join("results.txt")).unwrap();
        let results = go_on(holding(&sample));
        let difference = results.lines().zip(expected.lines()).find(|(result, expected)| result != expected);
        assert!(results == expected, "{} gives other results: {difference:#?}", sample.display());
    }
}

#[test]
fn a_zone_that_tzdata_has_dropped_since_format_4_costs_nothing() {
    let sample = Path::new(SAMPLES).join("4-held-values");
    let gateway = holding(&sample);
    let database = rusqlite::Connection::open(gateway.path("state.db")).unwrap();
    let first_part = "section = 'head' AND part = 0";
    let packed: Vec<u8> =
        database.query_row(&format!("SELECT data FROM checkpoint WHERE {first_part}"), [], |row| row.get(0)).unwrap();
    let mut head = unpack(&packed).unwrap();
    let name = head.windows(9).position(|text| text == b"Kathmandu").unwrap();
    head[name] = b'X';
    database.execute(&format!("UPDATE checkpoint SET data = ? WHERE {first_part}"), [pack(&head)]).unwrap();
    drop(database);
    assert!(go_on(gateway) == fs::read_to_string(sample.join("results.txt")).unwrap());
}

#[test]
fn state_from_a_newer_version_is_refused_and_left_untouched() {
    let gateway = Gateway::new("");
    gateway.send(&mut gateway.start(), "a", 1);
    let database = rusqlite::Connection::open(gateway.path("state.db")).unwrap();
    database.pragma_update(None, "user_version", FORMAT_VERSION + 1).unwrap();
    let files = gateway.files();
    assert!(matches!(gateway.open(), Err(OpenError::Newer(_, version)) if version == FORMAT_VERSION + 1));
    assert!(gateway.files() == files);
}
