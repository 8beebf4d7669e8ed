//! Stops, edits, limits and a full disk.

use super::{Gateway, message};
use crate::{
    model::{
        outcome::Outcome,
        time::{MINUTE, Now, SECOND},
    },
    store::{OpenError, Store},
};

pub const EACH_SAMPLE: &str = "[[aggregate]]\nsample_mode = 'count'\nsample_count = 1";

#[test]
fn a_stop_stores_the_open_window_without_publishing_it() {
    let mut gateway = Gateway::new("");
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    assert!(store.close(gateway.now));
    gateway.now.wall += SECOND;
    let mut store = gateway.start();
    assert!(gateway.counts(&mut store).is_empty());
    gateway.send(&mut store, "a", 1);
    gateway.wait(&mut store, 30 * SECOND);
    assert_eq!(gateway.counts(&mut store), ["a 2?"]);
}

#[test]
fn after_an_edit_only_removed_aggregates_publish_what_they_held() {
    let aggregate = |name: &str, settings: &str| {
        format!("[[aggregate]]\nname = '{name}'\nsource_property = '{name}'\n{settings}\n")
    };
    let batches = |size: u8| aggregate("changed", &format!("sample_mode = 'count'\nsample_count = {size}"));
    let mut gateway =
        Gateway::new(&[aggregate("removed", ""), batches(5), aggregate("same", "sample_interval = '1m'")].concat());
    let payload = r#"{"removed":"removed","changed":"changed","same":"same","value":1}"#;
    let send = |gateway: &Gateway, store: &mut Store| {
        store.receive(gateway.now, message(payload), None, false, &mut |_, _| ());
        store.commit(gateway.now);
    };
    send(&gateway, &mut gateway.start());
    gateway.config = [aggregate("same", "sample_interval = 60000 # respelt"), batches(2)].concat();
    let mut store = gateway.start();
    assert_eq!(gateway.counts(&mut store), ["removed 1?"]);
    (0..2).for_each(|_| send(&gateway, &mut store));
    gateway.wait(&mut store, MINUTE);
    assert_eq!(gateway.counts(&mut store), ["changed 2", "same 3"]);
}

#[test]
fn filters_of_earlier_configs_are_remembered_until_the_broker_has_dropped_them() {
    let mut gateway = Gateway::new("");
    for (filter, stale) in
        [("a/#", vec![]), ("b/#", vec!["a/#"]), ("c/#", vec!["a/#", "b/#"]), ("a/#", vec!["b/#", "c/#"])]
    {
        gateway.config = format!("[[aggregate]]\nsubscribe = '{filter}'");
        assert_eq!(gateway.start().stale_filters(), stale);
    }
}

#[test]
fn only_a_repeat_of_a_recent_message_in_the_same_session_is_skipped() {
    let gateway = Gateway::new("");
    let mut store = gateway.start();
    let accepts = |gateway: &Gateway, store: &mut Store, payload: &str, id: u16, repeated: bool| {
        let mut seen = false;
        store.receive(gateway.now, message(payload), Some(id), repeated, &mut |_, _| seen = true);
        store.commit(gateway.now);
        seen
    };
    assert!(accepts(&gateway, &mut store, "1", 1, false));
    drop(store);
    store = gateway.start();
    let tries = [("1", 1, true), ("1", 2, true), ("2", 1, true), ("1", 1, false)];
    assert_eq!(
        tries.map(|(p, id, repeated)| accepts(&gateway, &mut store, p, id, repeated)),
        [false, true, true, true]
    );
    assert!(!store.begin_session() && store.begin_session());
    assert!(accepts(&gateway, &mut store, "1", 1, true));
    for id in 0..60_000 {
        let unrouted = crate::model::message::Message { topic: Some("other"), ..message("1") };
        store.receive(gateway.now, unrouted, Some(id), false, &mut |_, _| ());
    }
    assert!(accepts(&gateway, &mut store, "1", 1, true));
}

#[test]
fn a_result_waits_for_a_sync_and_other_input_for_sync_interval() {
    let mut gateway = Gateway::new(EACH_SAMPLE);
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    assert!(store.queue("mqtt").result(0, gateway.now).is_none());
    assert!((4 * SECOND..=5 * SECOND).contains(&(store.deadline().unwrap() - gateway.now.monotonic)));
    assert_eq!(gateway.counts(&mut store), ["a 1"]);
    let files = gateway.files();
    gateway.wait(&mut store, 60 * MINUTE);
    gateway.sync(&mut store, true);
    assert_eq!((store.deadline(), gateway.disk.state().syncs), (None, 1), "an idle store does nothing");
    assert!(gateway.files() == files);
}

#[test]
fn a_full_outbox_drops_its_oldest_and_counts_them() {
    let mut gateway = Gateway::new(&format!("[service]\nmax_outbox = '32 KiB'\n{EACH_SAMPLE}"));
    let mut store = gateway.start();
    (0..1000).for_each(|value| gateway.send(&mut store, "a", value));
    let for_room = store.queue("mqtt").counts().overflowed;
    drop(store);
    let values: Vec<_> =
        gateway.deliver(&mut gateway.start()).iter().map(|result| result["value"].as_u64().unwrap()).collect();
    assert!((200..300).contains(&values.len()), "{}", values.len());
    assert_eq!(values, (for_room..1000).collect::<Vec<_>>());
}

#[test]
fn a_full_disk_stops_nothing_and_is_used_again_when_there_is_room() {
    let mut gateway = Gateway::new("");
    let mut store = gateway.start();
    gateway.send(&mut store, "a", 1);
    gateway.disk.state().full = true;
    gateway.send(&mut store, "a", 1);
    gateway.wait(&mut store, 30 * SECOND);
    assert_eq!(gateway.counts(&mut store), ["a 2"]);
    gateway.send(&mut store, "b", 1);
    gateway.disk.state().full = false;
    gateway.wait(&mut store, 5 * SECOND);
    gateway.send(&mut store, "b", 1);
    drop(store);
    let mut store = gateway.start();
    gateway.wait(&mut store, 30 * SECOND);
    assert_eq!(gateway.counts(&mut store), ["b 2?"]);
}

#[test]
fn what_was_published_from_memory_gets_no_second_result_from_stale_state() {
    for settings in ["", "sample_mode = 'count'\nsample_count = 2", "time_property = 'value'\ngrace = '0s'"] {
        let mut gateway = Gateway::new(&format!("[[aggregate]]\n{settings}"));
        let mut store = gateway.start();
        let send = |gateway: &Gateway, store: &mut Store| gateway.send(store, "a", (gateway.now.wall / SECOND) as u32);
        gateway.wait(&mut store, 5 * SECOND);
        send(&gateway, &mut store);
        gateway.disk.state().full = true;
        send(&gateway, &mut store);
        gateway.wait(&mut store, 30 * SECOND);
        assert_eq!(gateway.counts(&mut store), ["a 2"]);
        assert!(!store.close(gateway.now));
        let mut store = gateway.start();
        send(&gateway, &mut store);
        gateway.wait(&mut store, 5 * SECOND);
        assert!(gateway.counts(&mut store).is_empty(), "{settings}");
    }
}

#[test]
fn a_second_process_is_refused() {
    let gateway = Gateway::new("");
    let _first = gateway.start();
    assert!(matches!(gateway.open(), Err(OpenError::InUse(_))));
}

#[test]
fn work_that_is_put_off_gives_the_same_results_and_outcomes_and_survives_a_kill() {
    let run = |puts_off: bool, is_killed: bool| {
        let mut gateway = Gateway::new("[[aggregate]]\nstatistics = ['count', 'integral']\nmax_hold = '1m'");
        let (mut store, mut rejected) = (gateway.start(), Vec::new());
        let mut note = |outcome, now: Now| rejected.extend(matches!(outcome, Outcome::Rejected(_)).then_some(now.wall));
        if puts_off {
            store.put_off_work();
        }
        for (payload, packet_id) in ["1", "x", "2", "4"].into_iter().zip(1..) {
            let now = Now::steady(gateway.now.wall + 9 * SECOND);
            store.receive(now, message(payload), Some(packet_id), false, &mut |_, outcome| note(outcome, now));
            store.write_journal(now);
            gateway.now = now;
        }
        assert_eq!(store.results_made() == 0, puts_off);
        if is_killed {
            drop(store);
            store = gateway.start();
        }
        store.work_off(|_, outcome, _, now| note(outcome, now));
        gateway.wait(&mut store, 24 * SECOND);
        (gateway.deliver(&mut store), rejected)
    };
    let (results, rejected) = run(false, false);
    assert_eq!((results.len(), rejected.len()), (2, 1));
    assert_eq!(run(true, false), (results, rejected));
    assert_eq!(run(true, true).0, run(false, true).0);
}

#[test]
fn a_repeat_of_the_first_message_of_a_session_counts_once_and_leaves_a_doubt() {
    for (first_id, counts) in [(1, "a 1?"), (2, "a 1")] {
        let mut gateway = Gateway::new("[[aggregate]]\ntime_property = 't'");
        let mut store = gateway.start();
        store.begin_session();
        gateway.wait(&mut store, MINUTE);
        let payload = format!(r#"{{"name":"a","value":1,"t":{}}}"#, gateway.now.wall);
        for has_dup in [false, true] {
            store.receive(gateway.now, message(&payload), Some(first_id), has_dup, &mut |_, _| ());
            store.commit(gateway.now);
            drop(store);
            store = gateway.start();
        }
        (0..10).for_each(|_| gateway.wait(&mut store, MINUTE));
        assert_eq!(gateway.counts(&mut store), [counts]);
    }
}
