//! What must hold for every statistic in the list, so that a new one is tested by being listed.

use super::{Accumulator, Entry, Feeding, Rules, Statistic, Stretch, Takes, all};
use crate::model::json::Json;

fn rules(statistic: Statistic) -> Rules {
    Rules { variant: statistic.variant(), max_values: 100, ..Rules::PLAIN }
}

fn fed(statistic: Statistic, is_plain: bool, samples: std::ops::Range<i32>) -> Accumulator {
    let mut accumulator = Accumulator::serving(statistic, is_plain);
    for index in samples {
        let value = f64::from(index * 37 % 11) / 4.0;
        if statistic.feeding == Feeding::Holds {
            accumulator.hold(Stretch { value, length: 1000, ran_out: false });
        }
        let entry = Entry { value: &Json::float(value), order: &Json::whole(index), room: u64::MAX };
        accumulator.add(entry, &rules(statistic));
    }
    accumulator
}

#[track_caller]
fn assert_alike(statistic: Statistic, found: &Accumulator, expected: &Accumulator) {
    let [found, expected] = [found, expected].map(|accumulator| accumulator.read(statistic, &rules(statistic)));
    let is_near = found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9 * b.abs().max(1.0));
    assert!(expected != Json::Null && (is_near || found == expected), "{}: {found} for {expected}", statistic.name);
}

#[test]
fn merging_and_storing_change_nothing() {
    for (statistic, is_plain) in all().flat_map(|statistic| [(statistic, true), (statistic, false)]) {
        let (mut merged, mut bytes) = (fed(statistic, is_plain, 0..7), Vec::new());
        fed(statistic, is_plain, 7..20).encode(&mut bytes);
        let later = Accumulator::of_kind(merged.kind()).unwrap().decode(&mut &bytes[..]).unwrap();
        merged.merge(&later, &rules(statistic));
        assert_alike(statistic, &merged, &fed(statistic, is_plain, 0..20));
    }
}

#[test]
fn a_statistic_of_single_samples_can_be_shared_with_any_kind_that_serves_it() {
    let needs_calculate = |statistic: &Statistic| statistic.is_list() || statistic.takes == Takes::WeightedNumbers;
    for statistic in all().filter(|statistic| !statistic.needs_sequence() && !needs_calculate(statistic)) {
        for (from, to) in [(true, true), (true, false), (false, true)] {
            let read = Accumulator::serving(statistic, to).read_shared(&fed(statistic, from, 0..20).share());
            assert_alike(statistic, &read.expect(statistic.name), &fed(statistic, to, 0..20));
        }
    }
}

#[test]
fn the_usual_accumulators_stay_small() {
    assert!(size_of::<Accumulator>() <= 32);
}
