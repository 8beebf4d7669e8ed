//! Episodes against a reference that looks ahead in the whole stream, and has no timers.

use proptest::{option, prelude::*};
use serde_json::{Value, json};

use super::{Bench, EIGHT, plan, seeded, time_of};

const GRACE: i64 = 5;

/// Times are seconds.
#[derive(Clone, Debug)]
struct Rules {
    above: Option<i64>,
    below: Option<i64>,
    start_after: i64,
    end_after: i64,
    by_batch: bool,
    max_gap: Option<i64>,
}

#[derive(Clone, Debug)]
struct Sample {
    time: i64,
    value: Option<i64>,
    batch: Option<Option<i64>>,
    meter: i64,
}

impl Rules {
    fn config(&self, own_time: bool) -> String {
        let lines = [
            self.above.map(|bound| format!("start_when = 'value > {bound}'")),
            self.below.map(|bound| format!("end_when = 'value < {bound}'")),
            Some(format!("start_after = '{}s'", self.start_after)),
            self.above.or(self.below).map(|_| format!("end_after = '{}s'", self.end_after)),
            self.by_batch.then(|| "end_on_change = 'batch'".into()),
            self.max_gap.map(|gap| format!("max_gap = '{gap}s'")),
            own_time.then(|| format!("time_property = 't'\ngrace = '{GRACE}s'")),
        ];
        lines.into_iter().flatten().fold(
            "[[aggregate]]\nsample_mode = 'episode'\nmax_hold = 'off'\ndecimals = 12\n\
             calculate = { n = { count = 'value' }, area = { integral = 'value' }, used = { increase = 'meter' } }"
                .into(),
            |all, line| format!("{all}\n{line}"),
        )
    }
}

/// Its end or "open", start, timestamp, count, area in value-seconds, and use.
type Line = (String, i64, i64, usize, i64, i64);

fn reference(rules: &Rules, all: &[Sample]) -> Vec<Line> {
    let value = |at: usize| all[..=at].iter().rev().find_map(|sample| sample.value);
    let batch = |before: usize| all[..before].iter().rev().find_map(|sample| sample.batch).flatten();
    let is_above = |at| rules.above.is_none_or(|bound| value(at).is_some_and(|value| value > bound));
    let ends = |at| rules.below.map_or(!is_above(at), |bound| value(at).is_some_and(|value| value < bound));
    let starts = |at| is_above(at) && !ends(at);
    let time = |at: usize| all.get(at).map_or(i64::MAX / 2, |sample| sample.time);
    let is_after_gap = |at: usize| rules.max_gap.is_some_and(|gap| time(at) - time(at - 1) >= gap);
    let (mut lines, mut from) = (Vec::new(), 0);
    while let Some(first) = (from..all.len()).find(|&at| starts(at)) {
        let breaks = |&at: &usize| is_after_gap(at) || rules.by_batch && batch(at + 1) != batch(at);
        let next = (first + 1..all.len()).find(breaks).unwrap_or(all.len());
        let broken_at = rules.max_gap.filter(|_| is_after_gap(next)).map_or(time(next), |gap| time(next - 1) + gap);
        let during = |at: usize, wait: i64| (at + 1..next).filter(move |&later| time(later) < time(at) + wait);
        let lasts =
            |at, wait, holds: &dyn Fn(usize) -> bool| time(at) + wait <= broken_at && during(at, wait).all(holds);
        if !lasts(first, rules.start_after, &starts) {
            from = during(first, rules.start_after).find(|&at| !starts(at)).unwrap_or(next);
            continue;
        }
        let mut line = |what: &str, until: i64, without: usize, last_reading: usize| {
            let held = |at: usize| value(at).unwrap_or(0) * (time(at + 1).min(until) - time(at));
            let count = all[first..without].iter().filter(|sample| sample.value.is_some()).count();
            let used = all[last_reading].meter - all[first].meter;
            lines.push((what.into(), time(first), until, count, (first..without).map(held).sum(), used));
        };
        let last_unsure = during(first, rules.start_after).next_back().unwrap_or(first);
        line("open", time(first) + rules.start_after, last_unsure + 1, last_unsure);
        from = next;
        match (last_unsure + 1..next).find(|&at| ends(at) && lasts(at, rules.end_after, &ends)) {
            Some(end) => {
                line("condition", time(end), end, end);
                from = end;
            }
            None if is_after_gap(next) => line("gap", time(next - 1), next, next - 1),
            None if next < all.len() => line("change", time(next), next, next),
            None => {}
        }
    }
    lines
}

fn line(result: &Value) -> Line {
    let [start, end] = ["start", "timestamp"].map(|field| (time_of(result, field) - EIGHT) / 1000);
    assert_eq!(result["seconds"].as_f64(), Some((end - start) as f64));
    assert_eq!((result["open"] == true, result.get("partial")), (result.get("ended_by").is_none(), None));
    let number = |field: &str, scale: f64| (result[field].as_f64().unwrap_or(0.0) * scale).round() as i64;
    let what = result["ended_by"].as_str().unwrap_or("open").into();
    (what, start, end, number("n", 1.0) as usize, number("area", 3600.0), number("used", 1.0))
}

fn rules() -> impl Strategy<Value = Rules> {
    let wait = || prop_oneof![Just(0), 1..9_i64];
    (option::of(3..6_i64), option::of(1..4_i64), wait(), wait(), any::<bool>(), option::of(3..12_i64)).prop_map(
        |(above, below, start_after, end_after, by_batch, max_gap)| Rules {
            above,
            below,
            start_after,
            end_after,
            by_batch: by_batch || above.or(below).or(max_gap).is_none(),
            max_gap,
        },
    )
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn episodes_are_those_of_the_whole_stream(
        rules in rules(),
        own_time: bool,
        steps in prop::collection::vec(
            (0..2_usize, 0..6_i64, option::weighted(0.85, 0..9_i64), option::weighted(0.2, option::of(0..2_i64)), 0..GRACE, 0..12),
            0..60,
        ),
    ) {
        let (mut groups, mut arrivals, mut time) = ([Vec::new(), Vec::new()], Vec::new(), 60);
        for (group, pause, value, batch, delay, luck) in steps {
            // Samples of one time have no order but their arrival.
            time += pause + i64::from(own_time);
            let sample = Sample { time, value, batch, meter: 1000 + time };
            let mut message = json!({ "name": group, "t": EIGHT + 1000 * time, "meter": sample.meter });
            value.into_iter().for_each(|value| message["value"] = value.into());
            batch.into_iter().for_each(|batch| message["batch"] = batch.into());
            arrivals.push((time + if own_time { delay } else { 0 }, message.to_string(), luck == 0));
            groups[group].push(sample);
        }
        arrivals.sort_by_key(|(time, ..)| *time);
        let config = rules.config(own_time);
        let mut bench = Bench::with_config(&config, EIGHT);
        for (time, message, is_stored) in arrivals {
            bench.wait(EIGHT + 1000 * time - bench.now.wall);
            bench.send(&message);
            if is_stored {
                bench.store_and_restore(&plan(&config));
            }
        }
        bench.wait(60_000);
        prop_assert_eq!(bench.out.rejections(), []);
        let results = bench.finish().payloads();
        for (group, samples) in groups.iter().enumerate() {
            let lines: Vec<_> = results.iter().filter(|result| result["name"] == *group.to_string()).map(line).collect();
            prop_assert_eq!(lines, reference(&rules, samples), "{:?}", samples);
        }
    }
}
