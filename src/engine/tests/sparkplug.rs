//! What is remembered of Sparkplug's births, and what its deaths end.

use prost::Message;

use super::{Bench, EIGHT};
use crate::{
    engine::intake::decode::sparkplug::wire::{Metric, Payload, Value},
    model::{
        outcome::Reason,
        time::{HOUR, MINUTE},
    },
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

fn metric(name: &str, value: u64) -> Metric {
    Metric { name: name.into(), datatype: 8, value: Some(Value::Long(value)), ..Metric::default() }
}

fn send(bench: &mut Bench, topic: &str, metrics: Vec<Metric>) {
    let payload = Payload { metrics, timestamp: Some(bench.now.wall as u64), uuid: None };
    bench.send_on(&format!("spBv1.0/g/{topic}"), &payload.encode_to_vec());
}

fn power(settings: &str) -> Bench {
    let common = "subscribe = 'spBv1.0/#'\nformat = 'sparkplug'\nsample_interval = '1h'\nstatistics = 'integral'";
    Bench::new(&format!("{common}\n{settings}"), EIGHT)
}

#[test]
fn a_death_ends_the_holds_of_its_node_and_devices_if_it_is_of_their_session() {
    for own_time in ["", "time_property = 'time'", "match = { value = { gt = 0 } }"] {
        let mut bench = power(own_time);
        for node in ["n", "n2"] {
            let birth = vec![metric("bdSeq", 7), metric("Node Control/Rebirth", 0), metric("kW", 60)];
            send(&mut bench, &format!("NBIRTH/{node}"), birth);
            send(&mut bench, &format!("DBIRTH/{node}/d"), vec![metric("kW", 60)]);
        }
        send(&mut bench, "NDATA/unborn", vec![metric("kW", 60)]);
        for (topic, session) in [("NDEATH/n", 6), ("NDEATH/n", 7), ("DDEATH/n2/d", 0), ("NDEATH/unborn", 1)] {
            bench.wait(MINUTE);
            send(&mut bench, topic, vec![metric("bdSeq", session)]);
        }
        bench.wait(HOUR + 5 * MINUTE);
        let expected =
            ["g/n/d/kW 2.0 true", "g/n/kW 2.0 true", "g/n2/d/kW 3.0 true", "g/n2/kW 60.0 -", "g/unborn/kW 4.0 true"];
        assert_eq!(bench.take(&["name", "integral", "stale"]), expected, "{own_time}");
    }
}

#[test]
fn a_null_ends_a_hold_and_a_historical_metric_needs_its_own_time() {
    let mut bench = power("");
    send(&mut bench, "NDATA/n", vec![metric("kW", 60)]);
    bench.wait(MINUTE);
    send(&mut bench, "NDATA/n", vec![Metric { is_historical: true, ..metric("kW", 9000) }]);
    bench.wait(MINUTE);
    send(&mut bench, "NDATA/n", vec![Metric { is_null: true, ..metric("kW", 0) }]);
    bench.wait(3 * HOUR);
    assert_eq!(bench.out.rejections(), [Reason::Historical]);
    assert_eq!(bench.take(&["integral", "stale"]), ["2.0 true"]);
}
