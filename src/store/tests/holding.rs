//! A seeded simulation: topics that the broker refuses for a while, with kills and an outbox that overflows.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Gateway, next_result, restarts::EACH_SAMPLE};
use crate::store::Store;

const RESULTS: u32 = 600;

struct Line {
    forbidden: BTreeSet<String>,
    cursor: u64,
    /// The sequence numbers that the broker has taken, each with its topic.
    taken: Vec<(u64, String)>,
}

impl Line {
    fn exchange(&mut self, gateway: &Gateway, store: &mut Store, most: usize) {
        gateway.sync(store, true);
        let (mut in_flight, mut queue) = (Vec::new(), store.queue("mqtt"));
        while in_flight.len() < most
            && let Some(waiting) = next_result(&mut queue, &mut self.cursor, gateway.now)
        {
            in_flight.push((waiting.sequence, waiting.result.topic.to_owned()));
            self.cursor = waiting.sequence + 1;
        }
        for (sequence, topic) in in_flight {
            if self.forbidden.contains(&topic) {
                assert!(queue.hold(sequence));
            } else {
                queue.settle(sequence, true);
                self.taken.push((sequence, topic));
            }
        }
        queue.pass_to(self.cursor);
        let topics: Vec<_> = queue.held_topics().map(|(topic, _)| topic.to_owned()).collect();
        if let Some(topic) = topics.into_iter().find(|topic| !queue.is_sweeping() && !self.forbidden.contains(topic))
            && let Some(sequence) = queue.first_held(&topic)
        {
            queue.mend(sequence, &topic, true);
            self.cursor = 0;
            self.taken.push((sequence, topic));
        }
        store.commit(gateway.now);
    }
}

#[test]
fn each_result_is_delivered_in_its_topics_order_or_counted_as_dropped() {
    for seed in 0..16 {
        let (has_kills, size) = (seed % 2 == 0, if seed % 4 == 1 { "16 KiB" } else { "1 MiB" });
        let gateway = Gateway::new(&format!("[service]\nmax_outbox = '{size}'\n{EACH_SAMPLE}"));
        let (mut store, mut random) = (gateway.start(), Rng::with_seed(seed));
        let (mut line, mut dropped) = (Line { forbidden: BTreeSet::new(), cursor: 0, taken: Vec::new() }, 0);
        for value in 0..RESULTS {
            gateway.send(&mut store, &random.u8(..5).to_string(), value);
            match random.u8(..100) {
                0..3 => drop(line.forbidden.insert(format!("aggregates/{}", random.u8(..5)))),
                3 => drop(line.forbidden.pop_last()),
                4 if has_kills => {
                    drop(store);
                    (store, line.cursor) = (gateway.start(), 0);
                }
                5..30 => line.exchange(&gateway, &mut store, random.usize(1..10)),
                _ => {}
            }
            let counts = *store.queue("mqtt").counts();
            dropped = counts.overflowed;
            assert!(
                has_kills || counts.delivered + dropped + store.queue("mqtt").waiting() == u64::from(value) + 1,
                "{seed}"
            );
        }
        line.forbidden.clear();
        (0..10).for_each(|_| line.exchange(&gateway, &mut store, usize::MAX));
        assert_eq!(
            (store.queue("mqtt").waiting(), store.outbox_bytes(), dropped > 0),
            (0, 0, size == "16 KiB"),
            "{seed}"
        );
        let mut seen = BTreeSet::new();
        line.taken.retain(|(sequence, _)| seen.insert(*sequence) || !has_kills);
        assert_eq!(line.taken.len() as u64 + dropped, u64::from(RESULTS), "{seed}");
        line.taken.sort_by(|a, b| a.1.cmp(&b.1));
        assert!(line.taken.is_sorted_by_key(|(sequence, topic)| (topic, sequence)), "{seed}");
    }
}
