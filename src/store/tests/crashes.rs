//! A seeded simulation: a broker that redelivers, and a machine that is killed or loses power at every kind of write.
//! What is published must equal an uninterrupted run over the messages that were counted.
//!
//! `SEED=n cargo test crashes` repeats one run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use chrono::DateTime;
use fastrand::Rng;
use serde_json::Value;

use super::{Gateway, failing_disk::Operation, message};
use crate::{
    engine::tests::{Bench, EIGHT},
    model::time::{Millis, SECOND, Timestamp},
    store::Store,
};

const MESSAGES: u16 = 400;
const OPERATIONS: [Operation; 5] =
    [Operation::Create, Operation::Append, Operation::Sync, Operation::Remove, Operation::Commit];

/// `trace` publishes each message, which shows which were counted and when. The others hold each kind of state.
const AGGREGATES: &str = include_str!("aggregates.toml");

struct Simulation {
    random: Rng,
    gateway: Gateway,
    /// Each message's payload, and the latest time at which it was sent. Its index is its packet id.
    sent: Vec<(String, Timestamp)>,
    unacknowledged: VecDeque<u16>,
    power_cuts: Vec<Timestamp>,
    crashed_at: BTreeSet<Operation>,
}

impl Simulation {
    fn arm(&mut self) {
        let operation = OPERATIONS[self.random.usize(..OPERATIONS.len())];
        let after = self.random.u32(..if matches!(operation, Operation::Append | Operation::Sync) { 60 } else { 4 });
        self.gateway.disk.state().crash_at = Some((operation, after, self.random.f64()));
    }

    /// Runs one process until it crashes or is stopped. Returns it once all messages are through.
    fn live(&mut self) -> Option<Store> {
        let mut store = self.gateway.start();
        let mut repeats = self.unacknowledged.clone();
        while !repeats.is_empty() || self.sent.len() < usize::from(MESSAGES) {
            self.crashed().is_none().then_some(())?;
            for _ in 0..self.random.u8(1..5) {
                self.receive(&mut store, repeats.pop_front());
            }
            store.commit(self.gateway.now);
            self.crashed().is_none().then_some(())?;
            let through = self.random.usize(..=self.unacknowledged.len() - repeats.len());
            self.unacknowledged.drain(..through);
            self.exchange_results(&mut store)?;
            if self.random.u8(..100) == 0 {
                store.close(self.gateway.now);
                return None;
            }
            self.gateway.wait(&mut store, self.random.i64(0..700));
            self.gateway.sync(&mut store, false);
        }
        self.crashed().is_none().then_some(store)
    }

    fn receive(&mut self, store: &mut Store, repeat: Option<u16>) {
        let now = self.gateway.now;
        let id = repeat.unwrap_or_else(|| {
            let (id, group, value) = (self.sent.len(), self.random.u8(..12), self.random.i32(0..2000));
            let record = self.random.u8(..150);
            let time = now.wall - self.random.i64(0..3 * SECOND);
            let payload = format!(
                r#"{{"id":{id},"record":{record},"name":"g{group}","value":{},"t":{time}}}"#,
                f64::from(value) / 10.0
            );
            self.sent.push((payload, 0));
            self.unacknowledged.push_back(id as u16);
            id as u16
        });
        let (payload, sent_at) = &mut self.sent[usize::from(id)];
        *sent_at = now.wall;
        store.receive(now, message(payload), Some(id), repeat.is_some(), &mut |_, _| ());
    }

    fn exchange_results(&mut self, store: &mut Store) -> Option<()> {
        // The uplink is down for long stretches, so that results pile up and go to the database.
        if self.sent.len() / 80 % 2 == 1 {
            return Some(());
        }
        self.gateway.sync(store, self.random.bool());
        self.crashed().is_none().then_some(())?;
        if let Some(last) = self.gateway.publish(store, self.random.usize(..60)) {
            store.queue("mqtt").pass_to(last.saturating_sub(self.random.u64(..3)) + 1);
        }
        Some(())
    }

    fn crashed(&self) -> Option<Operation> {
        let state = self.gateway.disk.state();
        state.crash_at.filter(|_| state.crashed).map(|(operation, ..)| operation)
    }
}

fn without_partial(payload: &str) -> String {
    payload.replace(r#","partial":true"#, "")
}

fn simulate(seed: u64) -> BTreeSet<Operation> {
    let (sync_interval, with_power_cuts): (Millis, bool) =
        [(0, true), (2 * SECOND, true), (2 * SECOND, false)][seed as usize % 3];
    let config = format!("[service]\nsync_interval = '{sync_interval}ms'\n{AGGREGATES}");
    let mut run = Simulation {
        random: Rng::with_seed(seed),
        gateway: Gateway::new(&config),
        sent: Vec::new(),
        unacknowledged: VecDeque::new(),
        power_cuts: Vec::new(),
        crashed_at: BTreeSet::new(),
    };
    let mut store = loop {
        run.arm();
        if let Some(store) = run.live() {
            break store;
        }
        run.crashed_at.extend(run.crashed());
        if with_power_cuts && run.random.bool() {
            run.gateway.disk.cut_power(&mut run.random);
            run.power_cuts.push(run.gateway.now.wall);
        }
        run.gateway.disk.state().crashed = false;
    };
    run.gateway.disk.state().crash_at = None;
    (0..60).for_each(|_| run.gateway.wait(&mut store, SECOND));
    run.gateway.deliver(&mut store);

    let mut results: BTreeMap<u64, (&str, &str)> = BTreeMap::new();
    for (sequence, topic, payload) in &run.gateway.published {
        assert!(*sequence <= results.len() as u64, "seed {seed}: result {sequence} came out of order");
        let first = *results.entry(*sequence).or_insert((topic, payload));
        assert_eq!(first, (topic.as_str(), payload.as_str()), "seed {seed}: a repeat differs");
    }

    let mut reference = Bench::with_config(&config, EIGHT);
    let mut uncounted: BTreeSet<usize> = (0..run.sent.len()).collect();
    for (_, payload) in results.values().filter(|(topic, _)| *topic == "trace") {
        let trace: Value = serde_json::from_str(payload).unwrap();
        let id = trace["id"].as_u64().unwrap() as usize;
        assert!(uncounted.remove(&id), "seed {seed}: message {id} counted twice");
        let time = DateTime::parse_from_rfc3339(trace["timestamp"].as_str().unwrap()).unwrap().timestamp_millis();
        reference.wait(time - reference.now.wall);
        reference.send(&run.sent[id].0);
    }
    reference.wait(run.gateway.now.wall - reference.now.wall);
    for id in uncounted {
        // The simulation looks at the sync deadline only once per step.
        let excuses = run.sent[id].1..=run.sent[id].1 + sync_interval + 700;
        let is_excused = sync_interval > 0 && run.power_cuts.iter().any(|cut| excuses.contains(cut));
        assert!(is_excused, "seed {seed}: message {id} was lost");
    }
    // A restart may delay one aggregate's result behind another's, so each is compared by itself.
    let by_aggregate = |results: &mut dyn Iterator<Item = (&str, &str)>| {
        let mut results: Vec<_> =
            results.map(|(topic, payload)| (topic.to_owned(), without_partial(payload))).collect();
        results.sort_by(|a, b| a.0.split('/').nth(1).cmp(&b.0.split('/').nth(1)));
        results
    };
    let expected = by_aggregate(&mut reference.out.results.iter().map(|(topic, payload)| (&**topic, &**payload)));
    let found = by_aggregate(&mut results.values().copied());
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "seed {seed}"));
    assert_eq!(found.len(), expected.len(), "seed {seed}");
    run.crashed_at
}

#[test]
fn crashes_at_every_kind_of_write_lose_and_double_nothing() {
    if let Ok(seed) = std::env::var("SEED") {
        return drop(simulate(seed.parse().unwrap()));
    }
    let run = |seed| std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("repeat with SEED={seed}"));
    // By far the longest test, so it takes two cores.
    let other_half = std::thread::spawn(move || Vec::from_iter((30..60).flat_map(run)));
    let mut crashed_at = BTreeSet::from_iter((0..30).flat_map(run));
    crashed_at.extend(other_half.join().unwrap());
    assert_eq!(crashed_at, OPERATIONS.into());
}
