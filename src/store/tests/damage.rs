//! Damage is set aside, and what is sound is kept.

use std::fs;

use fastrand::Rng;

use super::Gateway;
use crate::model::time::SECOND;

const TWO: &str = "[[aggregate]]\nname = 'a'\n[[aggregate]]\nname = 'b'\nsource_property = ''";

impl Gateway {
    fn set_aside(&self) -> usize {
        fs::read_dir(self.path("damaged")).map_or(0, Iterator::count)
    }

    /// Starts, and gives the results of the open window.
    fn recovered(&mut self) -> Vec<String> {
        let mut store = self.start();
        self.wait(&mut store, 30 * SECOND);
        self.counts(&mut store)
    }

    fn sql(&self, statement: &str) {
        assert!(rusqlite::Connection::open(self.path("state.db")).unwrap().execute(statement, []).unwrap() > 0);
    }
}

fn killed_after(samples: u32) -> Gateway {
    let gateway = Gateway::new("");
    let mut store = gateway.start();
    (0..samples).for_each(|value| gateway.send(&mut store, "s", value));
    gateway
}

#[test]
fn a_journal_torn_at_any_byte_is_no_damage() {
    let length = fs::read(killed_after(14).journal()).unwrap().len();
    let mut counted = Vec::new();
    for cut in (0..=length).step_by(3).chain([length]) {
        let mut gateway = killed_after(14);
        let mut bytes = fs::read(gateway.journal()).unwrap();
        bytes.truncate(cut);
        bytes.resize(cut + cut % 2 * 100, 0);
        fs::write(gateway.journal(), bytes).unwrap();
        counted.extend(gateway.recovered());
        assert_eq!(gateway.set_aside(), 0, "cut at {cut}");
    }
    counted.dedup();
    assert_eq!(counted, (1..=14).map(|count| format!("s {count}")).collect::<Vec<_>>());
}

#[test]
fn damage_inside_the_journal_costs_one_frame_and_marks_the_window() {
    let mut gateway = killed_after(200);
    let mut bytes = fs::read(gateway.journal()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    fs::write(gateway.journal(), bytes).unwrap();
    gateway.now.wall += 1;
    let result = gateway.recovered().remove(0);
    assert!((185..200).any(|count| result == format!("s {count}?")), "{result}");
    assert_eq!(gateway.set_aside(), 1);
}

#[test]
fn one_damaged_aggregate_leaves_the_other_and_the_outbox() {
    let mut gateway = Gateway::new(TWO);
    let mut store = gateway.start();
    gateway.send(&mut store, "s", 1);
    gateway.wait(&mut store, 30 * SECOND);
    (0..2).for_each(|_| gateway.send(&mut store, "s", 1));
    store.close(gateway.now);
    gateway.sql("UPDATE checkpoint SET data = zeroblob(length(data)) WHERE section = 'aggregate a'");
    assert_eq!(gateway.recovered(), ["s 1", "default 1", "default 2"]);
    assert_eq!(gateway.set_aside(), 1);
}

#[test]
fn a_damaged_batch_of_results_is_counted_and_passed_over() {
    let mut gateway = Gateway::new("[[aggregate]]\nsample_mode = 'count'\nsample_count = 1");
    let mut store = gateway.start();
    (0..50).for_each(|value| gateway.send(&mut store, "s", value));
    store.close(gateway.now);
    gateway
        .sql("UPDATE outbox SET data = x'00' WHERE first = (SELECT first FROM outbox ORDER BY first LIMIT 1 OFFSET 3)");
    let mut store = gateway.start();
    let (delivered, damaged) = (gateway.deliver(&mut store).len() as u64, store.queue("mqtt").counts().damaged);
    assert!((1..5).contains(&damaged));
    assert_eq!((delivered + damaged, gateway.set_aside()), (50, 1));
}

#[test]
fn a_journal_without_its_checkpoint_gives_the_open_window_and_repeats_nothing_delivered() {
    let mut gateway = Gateway::new("");
    let mut store = gateway.start();
    gateway.send(&mut store, "old", 1);
    gateway.wait(&mut store, 30 * SECOND);
    gateway.deliver(&mut store);
    gateway.send(&mut store, "new", 1);
    drop(store);
    fs::write(gateway.path("state.db"), "junk").unwrap();
    assert_eq!(gateway.recovered(), ["new 1"]);
}

#[test]
fn whatever_is_overwritten_it_starts_counts_and_stores() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let mut gateway = Gateway::new(TWO);
        let mut store = gateway.start();
        for value in 0..120 {
            gateway.send(&mut store, &format!("g{}", value % 30), value);
            gateway.wait(&mut store, SECOND);
        }
        drop(store);
        for (path, mut bytes) in gateway.files() {
            // Short of the header's version, which would read as a newer format.
            let start = if seed % 10 == 0 { 0 } else { random.usize(100.min(bytes.len())..=bytes.len()) };
            let end = if seed % 10 == 0 { bytes.len() } else { bytes.len().min(start + random.usize(1..5000)) };
            random.fill(&mut bytes[start..end]);
            fs::write(path, bytes).unwrap();
        }
        let mut store = gateway.start();
        gateway.deliver(&mut store);
        gateway.wait(&mut store, 5 * SECOND);
        gateway.send(&mut store, "fresh", 1);
        drop(store);
        assert!(gateway.recovered().iter().any(|result| result.starts_with("fresh 1")), "seed {seed}");
        assert!(seed % 10 != 0 || gateway.set_aside() == 2, "seed {seed}");
    }
}
