//! One outbox with a place for each destination, through kills, overflow and edits of the destinations.

use super::{Gateway, next_result, restarts::EACH_SAMPLE};
use crate::store::Store;

fn http(name: &str, port: u16) -> String {
    format!("[[http]]\nname = '{name}'\nurl = 'http://localhost:{port}/?token=hidden'\n")
}

/// Delivers all that waits for it, and returns the values.
fn drain(gateway: &Gateway, store: &mut Store, name: &str) -> Vec<u64> {
    gateway.sync(store, true);
    let (mut queue, mut cursor, mut values) = (store.queue(name), 0, Vec::new());
    while let Some(waiting) = next_result(&mut queue, &mut cursor, gateway.now) {
        values.push(
            serde_json::from_slice::<serde_json::Value>(waiting.result.payload).unwrap()["value"].as_u64().unwrap(),
        );
        queue.settle(cursor, true);
    }
    queue.pass_to(cursor);
    assert_eq!(queue.waiting(), 0);
    store.commit(gateway.now);
    values
}

fn edit(gateway: &mut Gateway, store: &mut Store, config: String) {
    gateway.config = config;
    store.reconfigure(&gateway.parsed(), gateway.now);
}

#[test]
fn only_the_one_that_lags_loses_anything() {
    let gateway = Gateway::new(&format!("[service]\nmax_outbox = '32 KiB'\n{}{EACH_SAMPLE}", http("slow", 1)));
    let mut store = gateway.start();
    for value in 0..1000 {
        gateway.send(&mut store, "a", value);
        assert_eq!(drain(&gateway, &mut store, "mqtt"), [u64::from(value)]);
    }
    let (lost, waiting) = (store.queue("slow").counts().overflowed, store.queue("slow").waiting());
    assert!(lost + waiting == 1000 && (200..300).contains(&waiting), "{lost}, {waiting}");
    assert_eq!(store.queue("mqtt").counts().overflowed, 0);
    drop(store);
    let mut store = gateway.start();
    assert_eq!(drain(&gateway, &mut store, "mqtt"), [0; 0]);
    assert_eq!(drain(&gateway, &mut store, "slow"), Vec::from_iter(lost..1000));
    assert_eq!(store.outbox_bytes(), 0);
    assert!(gateway.files().iter().all(|(_, bytes)| bytes.windows(6).all(|it| it != b"hidden")));
}

#[test]
fn what_waits_outlasts_a_renaming_and_a_removal() {
    let mut gateway = Gateway::new(&format!("{}{EACH_SAMPLE}", http("old", 1)));
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    edit(&mut gateway, &mut store, format!("{}{}{EACH_SAMPLE}", http("added", 2), http("new", 1)));
    gateway.send(&mut store, "a", 2);
    assert_eq!(drain(&gateway, &mut store, "added"), [2]);
    edit(&mut gateway, &mut store, EACH_SAMPLE.into());
    (3..100).for_each(|value| gateway.send(&mut store, "a", value));
    assert_eq!(drain(&gateway, &mut store, "mqtt").len(), 99);
    assert!(store.outbox_bytes() < 400, "what nobody waits for is given up");
    drop(store);
    let mut store = gateway.start();
    assert_eq!(Vec::from_iter(store.counts().map(|(name, _)| name)), ["mqtt", "new"]);
    edit(&mut gateway, &mut store, format!("{}{EACH_SAMPLE}", http("new", 3)));
    gateway.send(&mut store, "a", 100);
    assert_eq!(drain(&gateway, &mut store, "new"), [1, 2, 100]);
}

#[test]
fn what_waits_for_the_usual_broker_follows_it() {
    let uplink = "[uplink]\nurl = 'mqtt://elsewhere'\n";
    let mut gateway = Gateway::new(EACH_SAMPLE);
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    edit(&mut gateway, &mut store, format!("{uplink}{EACH_SAMPLE}"));
    gateway.send(&mut store, "a", 2);
    assert_eq!([store.queue("mqtt").waiting(), store.queue("uplink").waiting()], [0, 2]);
    edit(&mut gateway, &mut store, EACH_SAMPLE.into());
    edit(&mut gateway, &mut store, format!("{uplink}{EACH_SAMPLE}\nto = ['mqtt', 'uplink']"));
    gateway.send(&mut store, "a", 3);
    assert_eq!([drain(&gateway, &mut store, "mqtt"), drain(&gateway, &mut store, "uplink")], [vec![1, 2, 3], vec![3]]);
}

#[test]
fn progress_goes_to_brokers_only_and_the_start_of_an_episode_to_all() {
    let episodes = "[[aggregate]]\nsample_mode = 'episode'\nstart_when = 'value > 0'\nprogress_every = '1s'";
    let mut gateway = Gateway::new(&format!("{}{episodes}", http("db", 1)));
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    gateway.wait(&mut store, 2500);
    gateway.send(&mut store, "a", 0);
    assert_eq!([store.queue("mqtt").waiting(), store.queue("db").waiting()], [4, 2]);
}
