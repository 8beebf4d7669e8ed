//! What is remembered of Sparkplug's births.

use prost::Message;

use super::{Bench, EIGHT};
use crate::{
    engine::intake::decode::sparkplug::wire::{Metric, Payload, Value},
    model::{outcome::Reason, time::MINUTE},
};

fn report(metrics: &[(&str, u64)]) -> Vec<u8> {
    let metric = |&(name, alias): &(&str, u64)| Metric {
        name: name.into(),
        alias: Some(alias),
        value: Some(Value::Int(1)),
        ..Metric::default()
    };
    Payload { metrics: metrics.iter().map(metric).collect(), timestamp: Some(0), uuid: None }.encode_to_vec()
}

#[test]
fn aliases_outlast_an_edit_but_not_the_next_birth_of_their_node() {
    let config = |interval: &str| {
        format!("[[aggregate]]\nsubscribe = 'spBv1.0/#'\nformat = 'sparkplug'\nsample_interval = '{interval}'")
    };
    let mut bench = Bench::with_config(&config("1h"), EIGHT);
    for scope in ["n/d", "n2/d"] {
        bench.send_on(&format!("spBv1.0/g/DBIRTH/{scope}"), &report(&[("m", 1)]));
    }
    bench.engine.adopt(&super::plan(&config("1m")), &mut bench.out);
    bench.out.results.clear();
    for _ in 0..2 {
        for scope in ["n/d", "n2/d"] {
            bench.send_on(&format!("spBv1.0/g/DDATA/{scope}"), &report(&[("", 1)]));
        }
        bench.send_on("spBv1.0/g/NBIRTH/n", &report(&[]));
    }
    bench.wait(MINUTE);
    assert_eq!(bench.take(&["name", "count"]), ["g/n/d/m 1", "g/n2/d/m 2"]);
    assert_eq!(bench.out.rejections(), [Reason::NoBirth]);
}

#[test]
fn aliases_stay_inside_max_memory() {
    let mut bench = Bench::with_config(
        "[service]\nmax_memory = '16 KiB'\n[[aggregate]]\nsubscribe = 'spBv1.0/#'\nformat = 'sparkplug'",
        EIGHT,
    );
    (0..100).for_each(|node| bench.send_on(&format!("spBv1.0/g/NBIRTH/n{node}"), &report(&[("m", 1)])));
    assert!(bench.out.rejections().contains(&Reason::OutOfMemory));
    assert!(bench.engine.aggregates[0].weight() <= 16 * 1024);
}
