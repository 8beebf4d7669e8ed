//! A seeded simulation: random edits, reloads, kills and steps of the clock in one stream of samples.
//!
//! The fields that no edit touches must equal those of a run with the same clock and no edit or kill. Their totals must
//! be those of the samples, whatever the clock does. `SEED=n cargo test upheavals` repeats one run,
//! and `RUNS=n` makes more of them.

use std::{collections::BTreeMap, path::Path};

use fastrand::Rng;
use serde_json::Value;

use super::{Gateway, message};
use crate::{
    config::Config,
    engine::tests::{Bench, EIGHT, plan},
    model::{
        message::Input,
        time::{DAY, HOUR, MINUTE, Millis, Now, SECOND, Timestamp},
    },
    store::Store,
};

const SAMPLES: usize = 250;
const GROUPS: usize = 3;
/// Under it, all others are gone, and publish what they held.
const LAST_CONFIG: &str = "[[aggregate]]\nname = 'last'\nsubscribe = 'nothing'";

const COUNT: (&str, &str) = ("count", "{ count = 'value' }");
const SUM: (&str, &str) = ("sum", "{ sum = 'value' }");
const MEDIAN: (&str, &str) = ("median", "{ median = 'value' }");
const RISE: (&str, &str) = ("rise", "{ increase = 'meter' }");
const AREA: (&str, &str) = ("area", "{ integral = 'value' }");

/// An aggregate, and what edits may do to it.
struct Kind {
    name: &'static str,
    settings: &'static str,
    /// Edits only rename and move these.
    fields: &'static [(&'static str, &'static str)],
    /// Edits add and remove these.
    extras: &'static [&'static str],
    /// Edits pick one from each list.
    choices: &'static [&'static [&'static str]],
}

const PLAIN: &[&str] = &["{ average = 'value' }", "{ max = 'value' }", "{ min = 'meter' }", "{ sum = 'meter' }"];
const TIMED: &[&str] = &[
    "{ average = 'value' }",
    "{ p90 = 'value' }",
    "{ stddev = 'meter' }",
    "{ time_weighted_average = 'value' }",
    "{ integral = 'meter' }",
    "{ increase = 'value' }",
];
const PROGRESS: &[&str] = &["", "progress_every = '5s'", "progress_every = '10s'"];
const FOR_ALL: [&[&str]; 4] = [
    &["", "retain = true"],
    &["", "keep_properties = false", "keep_properties = 'id'"],
    &["", "subscribe = 'sensors/+'", "subscribe = ['sensors/a', 'other']"],
    &["forget_after = '20d'", "forget_after = '30d'"],
];

const KINDS: [Kind; 9] = [
    Kind {
        name: "windows",
        settings: "sample_interval = '30s'",
        fields: &[COUNT, SUM, MEDIAN, RISE, AREA],
        extras: TIMED,
        choices: &[PROGRESS, &["max_hold = '10m'", "max_hold = '15m'"]],
    },
    Kind {
        name: "own-time",
        settings: "sample_interval = '20s'\ntime_property = 't'\nmax_hold = '10m'",
        fields: &[COUNT, SUM, MEDIAN, RISE, AREA],
        extras: TIMED,
        choices: &[PROGRESS, &["grace = '10s'", "grace = '45s'"]],
    },
    Kind {
        name: "sliding",
        settings: "sample_interval = '30s'\nemit_every = '10s'\nmax_hold = '10m'",
        fields: &[COUNT, SUM, RISE, AREA],
        extras: TIMED,
        choices: &[],
    },
    // Edits add and remove other periods.
    Kind {
        name: "month",
        settings: "max_hold = '10m'",
        fields: &[COUNT, SUM, RISE, AREA],
        extras: TIMED,
        choices: &[
            &["period = 'month'", "period = ['hour', 'month']", "period = ['month', 'day', 'year']"],
            &["publish = 'aggregates/{period}/{name}'"],
            &["", "progress_every = '1m'"],
        ],
    },
    Kind {
        name: "shared",
        settings: "sample_interval = '5s'\ninterpolate = true",
        fields: &[COUNT, SUM, RISE],
        extras: PLAIN,
        choices: &[&["max_hold = '10m'", "max_hold = '15m'"]],
    },
    Kind {
        name: "revised",
        settings: "sample_interval = '20s'\ntime_property = 't'\nwindow_includes = 'end'",
        fields: &[COUNT, SUM, RISE],
        extras: PLAIN,
        choices: &[PROGRESS, &["", "revise_for = '2m'", "revise_for = '1h'"]],
    },
    Kind {
        name: "batches",
        settings: "sample_mode = 'count'\nsample_count = 13",
        fields: &[COUNT, SUM, MEDIAN, RISE],
        extras: PLAIN,
        choices: &[],
    },
    Kind {
        name: "records",
        settings: "sample_mode = 'continuous'\nrecord_key = 'id'",
        fields: &[COUNT, SUM],
        extras: PLAIN,
        choices: &[&["", "sample_interval = '5s'"]],
    },
    // Its edits cut windows short, so only its totals can be compared.
    Kind {
        name: "cut",
        settings: "",
        fields: &[COUNT, SUM, RISE],
        extras: PLAIN,
        choices: &[&[
            "sample_interval = '10s'",
            "sample_interval = '1h'",
            "sample_interval = '1h'\ntimezone = 'Asia/Kathmandu'",
            "sample_interval = '1m'\ntime_property = 't'\nmax_ahead = 'off'",
            "period = 'week'",
            "sample_interval = '10s'\ninterpolate = true",
            "sample_mode = 'count'\nsample_count = 4",
            "sample_mode = 'count'\nsample_count = 50",
        ]],
    },
];

fn random_config(random: &mut Rng) -> String {
    let table = |kind: &Kind| {
        let mut fields: Vec<_> =
            kind.fields.iter().map(|(name, rule)| format!("{name}_{} = {rule}", random.u8(..2))).collect();
        let extras = kind.extras.iter().enumerate().filter(|_| random.bool());
        fields.extend(extras.map(|(number, rule)| format!("extra{number} = {rule}")));
        random.shuffle(&mut fields);
        let choices: Vec<_> =
            kind.choices.iter().chain(&FOR_ALL).map(|list| list[random.usize(..list.len())]).collect();
        let Kind { name, settings, .. } = kind;
        let (choices, fields) = (choices.join("\n"), fields.join("\n"));
        format!("[[aggregate]]\nname = '{name}'\n{settings}\n{choices}\n[aggregate.calculate]\n{fields}\n")
    };
    let mut tables: Vec<_> = KINDS.iter().map(table).collect();
    tables.extend(random.bool().then(|| "[[aggregate]]\nname = 'guest'\n".into()));
    random.shuffle(&mut tables);
    tables.concat()
}

/// The store under all upheavals, beside an engine that has only the clock's.
struct Simulation {
    random: Rng,
    gateway: Gateway,
    store: Option<Store>,
    undisturbed: Bench,
    /// What the devices' clocks show.
    true_time: Timestamp,
    /// By group: the time, value and meter reading of each sample.
    sent: [Vec<(Timestamp, u32, u32)>; GROUPS],
}

impl Simulation {
    fn pass(&mut self, time: Millis) {
        let Now { monotonic, wall } = self.gateway.now;
        self.gateway.now = Now { monotonic: monotonic + time, wall: wall + time };
        self.true_time += time;
        self.undisturbed.wait(time);
        self.wake();
    }

    fn wake(&mut self) {
        let now = self.gateway.now;
        if let Some(store) = self.store.as_mut().filter(|store| store.engine().is_due(now)) {
            store.handle(now, Input::Timeout, &mut |_, _| ());
            store.commit(now);
        }
    }

    fn send(&mut self, group: usize, value: u32) {
        let meter = self.sent[group].last().map_or(1000, |&(_, _, meter)| meter + self.random.u32(5..20));
        let (id, time) = (self.random.u8(..25), self.true_time);
        let payload = format!(r#"{{"name":"g{group}","id":{id},"value":{value},"meter":{meter},"t":{time}}}"#);
        self.sent[group].push((time, value, meter));
        self.undisturbed.send(&payload);
        let store = self.store.as_mut().unwrap();
        store.receive(self.gateway.now, message(&payload), None, false, &mut |_, _| ());
        store.commit(self.gateway.now);
    }

    fn reload(&mut self, text: String) {
        let config = Config::parse(&text, Path::new("test.toml")).unwrap_or_else(|error| panic!("{error}"));
        let store = self.store.as_mut().unwrap();
        store.handle(self.gateway.now, Input::Timeout, &mut |_, _| ());
        store.reconfigure(&config, self.gateway.now);
        self.gateway.config = text;
    }

    fn restart(&mut self) {
        let store = self.store.take().unwrap();
        if self.random.u8(..4) == 0 {
            assert!(store.close(self.gateway.now));
        } else {
            drop(store);
        }
        if self.random.bool() {
            self.gateway.config = random_config(&mut self.random);
        }
        let downtime = self.random.i64(0..3 * SECOND);
        self.pass(downtime);
        self.gateway.now.monotonic = self.random.i64(0..HOUR);
        self.store = Some(self.gateway.start());
    }

    /// Away from the right time, or back to it.
    fn step(&mut self) {
        let size = [3 * SECOND, 25 * SECOND, 7 * MINUTE, 2 * HOUR, 400 * DAY][self.random.usize(..5)];
        let step = match self.true_time - self.gateway.now.wall {
            0 if self.random.bool() => size,
            0 => -size,
            error => error,
        };
        self.gateway.now.wall += step;
        self.undisturbed.step(step);
        self.wake();
    }
}

/// The timestamp and the untouched fields of a final result.
type Fields = (String, BTreeMap<String, Value>);
/// By aggregate and group.
type Results = BTreeMap<(String, String), Vec<Fields>>;

fn untouched<'a>(results: impl Iterator<Item = (&'a String, &'a String)>) -> Results {
    let mut all = Results::new();
    for (topic, payload) in results {
        let result: BTreeMap<String, Value> = serde_json::from_str(payload).unwrap();
        let ["aggregates", aggregate, group] = topic.split('/').collect::<Vec<_>>()[..] else { panic!("{topic}") };
        let fields = result.iter().filter_map(|(name, value)| Some((name.split_once('_')?.0.into(), value.clone())));
        if !result.contains_key("open") {
            let entry = (result["timestamp"].to_string(), fields.collect());
            all.entry((aggregate.into(), group.into())).or_default().push(entry);
        }
    }
    all
}

fn is_close(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9)
}

fn simulate(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let gateway = Gateway::new(&random_config(&mut random));
    let (store, undisturbed) = (Some(gateway.start()), Bench::with_config(&gateway.config, EIGHT));
    let mut run = Simulation { random, gateway, store, undisturbed, true_time: EIGHT, sent: Default::default() };
    for number in 0..SAMPLES {
        let (pause, group, value) = (run.random.i64(1..4 * SECOND), run.random.usize(..GROUPS), run.random.u32(..500));
        run.pass(pause);
        run.send(if number < GROUPS { number } else { group }, value);
        match run.random.u8(..40) {
            0 | 1 => {
                let config = random_config(&mut run.random);
                run.reload(config);
            }
            2 | 3 => run.restart(),
            4 if !seed.is_multiple_of(4) => run.step(),
            _ => {}
        }
    }
    run.pass(1);
    // Nothing that holds after this adds to an area.
    (0..GROUPS).for_each(|group| run.send(group, 0));
    (0..40).for_each(|_| run.pass(MINUTE));
    run.reload(LAST_CONFIG.into());
    run.undisturbed.engine.adopt(&plan(LAST_CONFIG), &mut run.undisturbed.out);
    run.gateway.deliver(run.store.as_mut().unwrap());

    let found = untouched(run.gateway.published.iter().map(|(_, topic, payload)| (topic, payload)));
    let expected = untouched(run.undisturbed.out.results.iter().map(|(topic, payload)| (topic, payload)));
    for (kind, (group, sent)) in KINDS.iter().flat_map(|kind| run.sent.iter().enumerate().map(move |it| (kind, it))) {
        let key = (kind.name.to_owned(), format!("g{group}"));
        let (found, expected) = (&found[&key], &expected[&key]);
        if kind.name == "records" {
            assert_eq!(found.last().unwrap().1, expected.last().unwrap().1, "{key:?}");
            continue;
        }
        if kind.name != "cut" {
            assert_same_windows(found, expected, &key);
        }
        if kind.name != "sliding" {
            assert_totals(found, sent, &key);
        }
    }
}

fn assert_same_windows(found: &[Fields], expected: &[Fields], key: &(String, String)) {
    // For how long windows with nothing in them go on is up to `max_hold`, which edits change.
    let has_content =
        |(_, fields): &&Fields| fields.values().any(|value| value.as_f64().is_some_and(|number| number != 0.0));
    let [found, expected] = [found, expected].map(|all| all.iter().filter(has_content).collect::<Vec<_>>());
    for (found, expected) in found.iter().zip(&expected) {
        let is_same = found.0 == expected.0 && expected.1.iter().all(|(name, value)| is_close(&found.1[name], value));
        assert!(is_same, "{key:?} gave {found:?} for {expected:?}");
    }
    assert_eq!(found.len(), expected.len(), "{key:?}");
}

fn assert_totals(found: &[Fields], sent: &[(Timestamp, u32, u32)], key: &(String, String)) {
    let held = sent.windows(2).map(|pair| f64::from(pair[0].1) * (pair[1].0 - pair[0].0) as f64 / HOUR as f64);
    let totals = [
        ("count", sent.len() as f64),
        ("sum", sent.iter().map(|&(_, value, _)| f64::from(value)).sum()),
        ("rise", f64::from(sent[sent.len() - 1].2 - sent[0].2)),
        ("area", held.sum()),
    ];
    for (name, expected) in totals.into_iter().filter(|(name, _)| found[0].1.contains_key(*name)) {
        let total: f64 = found.iter().filter_map(|(_, fields)| fields[name].as_f64()).sum();
        assert!((total - expected).abs() < 1e-6, "{name} of {key:?} is {total}, not {expected}");
    }
}

#[test]
fn edits_reloads_kills_and_steps_leave_untouched_fields_alone_and_lose_no_sample() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    for seed in setting("SEED").map_or(0..setting("RUNS").unwrap_or(16), |seed| seed..seed + 1) {
        std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("repeat with SEED={seed}"));
    }
}
