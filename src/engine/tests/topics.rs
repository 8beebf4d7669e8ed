//! The topics of results, and results that come round again.

use super::{Bench, EIGHT};
use crate::model::time::SECOND;

#[test]
fn an_aggregate_passes_over_its_own_result_but_not_a_sensor_on_the_same_topic() {
    let mut bench = Bench::new("subscribe = 'data/+/+'\npublish = 'data/{name}'", EIGHT);
    bench.send_on("data/a/b", br#"{"name":"x/y","value":1}"#);
    bench.wait(30 * SECOND);
    let (topic, payload) = bench.out.results.remove(0);
    assert_eq!(topic, "data/x/y");
    bench.send_on(&topic, payload.as_bytes());
    bench.send_on(&topic, br#"{"name":"x/y","value":7}"#);
    bench.wait(30 * SECOND);
    assert_eq!(bench.take(&["count", "min"]), ["1 7.0"]);
}

#[test]
fn a_placeholder_reads_kept_properties_and_fields_under_the_target() {
    let mut bench = Bench::new("target_property = 's'\npublish = 'o/{name}/{meta.site}/{count}/{s.max}/{gone}'", EIGHT);
    bench.send(r#"{"name":7,"value":2.5,"meta":{"site":"N+1"},"s":"in the way"}"#);
    assert_eq!(bench.finish().results[0].0, "o/7/N_1/1/2.5/default");
}
