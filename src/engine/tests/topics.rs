//! Routing, the topics of results, and results that come round again.

use proptest::prelude::*;

use super::{Bench, EIGHT, plan, seeded};
use crate::{engine::router::Router, model::time::SECOND};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_router_finds_the_aggregates_that_trying_each_would(
        filters in prop::collection::vec("([ab+]|\\$s)(/[ab+]?){0,2}(/#)?|#", 1..8),
        topics in prop::collection::vec("([ab]|\\$s)(/[ab]?){0,3}|b/b/b/b", 20),
    ) {
        let table = |(number, filter)| format!("[[aggregate]]\nname = 'n{number}'\nsubscribe = '{filter}'\nexclude = ['b/b/b/b', 'aggregates/#']\n");
        let plan = plan(&filters.iter().enumerate().map(table).collect::<String>());
        let mut router = Router::new(&plan);
        for topic in &topics {
            let expected: Vec<_> = (0..filters.len()).filter(|&index| plan.aggregates[index].route.takes(topic)).collect();
            prop_assert_eq!(router.takers(Some(topic)).to_vec(), expected, "{}", topic);
        }
    }
}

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
fn a_result_on_its_way_is_passed_over_when_an_edit_widens_the_filter_to_it() {
    let mut bench = Bench::new("", EIGHT);
    bench.sample("a", 1.0);
    bench.wait(30 * SECOND);
    let (topic, payload) = bench.out.results.remove(0);
    bench.edit("subscribe = '+/a'");
    bench.send_on(&topic, payload.as_bytes());
    bench.wait(30 * SECOND);
    assert_eq!(bench.out.results, []);
}

#[test]
fn a_placeholder_reads_kept_properties_and_fields_under_the_target() {
    let mut bench = Bench::new("target_property = 's'\npublish = 'o/{name}/{meta.site}/{count}/{s.max}/{gone}'", EIGHT);
    bench.send(r#"{"name":7,"value":2.5,"meta":{"site":"N+1"},"s":"in the way"}"#);
    assert_eq!(bench.finish().results[0].0, "o/7/N_1/1/2.5/default");
}
