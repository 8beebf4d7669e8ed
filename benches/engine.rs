//! The engine's time for one message, with its share of the closes, in each format and mode.

// The library keeps these private, so they are compiled here again.
#![allow(unused)]
#[path = "../src/config/mod.rs"]
mod config;
#[path = "../src/engine/mod.rs"]
mod engine;
#[path = "../src/expr/mod.rs"]
mod expr;
#[path = "../src/model/mod.rs"]
mod model;
#[path = "../src/plan/mod.rs"]
mod plan;
#[path = "../src/snapshot/mod.rs"]
mod snapshot;
#[path = "../src/statistics/mod.rs"]
mod statistics;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use divan::Bencher;
use serde_json::{Value, json};

use self::{
    config::Config,
    engine::{Engine, Sink},
    model::{
        message::{Finding, Input, Message, Payload},
        outcome::{Ignored, Outcome},
        time::{Now, Timestamp},
    },
};

const GROUPS: u64 = 1000;
/// 2026-03-10T08:15:00Z. A message comes each millisecond from then on.
const START: Timestamp = 1_773_130_500_000;
/// A whole default window.
const MESSAGES_PER_SAMPLE: u32 = 30_000;

fn main() {
    divan::Divan::default().sample_size(MESSAGES_PER_SAMPLE).sample_count(5).config_with_args().main();
}

struct Run {
    engine: Engine,
    time: Timestamp,
    results: LastResult,
}

#[derive(Default)]
struct LastResult(Vec<u8>);

impl Sink for LastResult {
    fn result(&mut self, result: Finding<'_>) {
        result.render(&mut self.0);
    }

    fn outcome(&mut self, _: usize, outcome: Outcome) {
        let counts = matches!(outcome, Outcome::Accepted | Outcome::SetAside(_));
        assert!(counts, "{outcome:?}: a rejection is cheaper than the work that is to be measured");
    }
}

impl Run {
    fn new(settings: &str) -> Self {
        let text = format!("[service]\nmax_memory = '2 GiB'\n[[aggregate]]\n{settings}");
        let config = Config::parse(&text, "bench".as_ref()).unwrap_or_else(|error| panic!("{error}"));
        Run { engine: Engine::for_replay(&config.plan, 1), time: START, results: LastResult::default() }
    }

    fn send(&mut self, topic: &str, payload: &[u8]) {
        let message = Message::live(Some(topic), Payload::Bytes(payload));
        self.engine.handle(Now::steady(self.time), Input::Message(message), &mut self.results);
        self.time += 1;
    }

    /// `message` makes the topic and payload of each number, outside the time that is measured.
    fn measure(mut self, bencher: Bencher, mut message: impl FnMut(u64) -> (String, Vec<u8>)) {
        let next = std::cell::RefCell::new((0..).map(&mut message));
        let next = || next.borrow_mut().next().expect("numbers do not end");
        bencher.with_inputs(next).bench_local_refs(|(topic, payload)| self.send(topic, payload));
    }
}

fn value(number: u64) -> f64 {
    (number * 7919 % 3001) as f64 / 100.0
}

fn on_own_topic(number: u64, payload: Value) -> (String, Vec<u8>) {
    (format!("sensors/s{}", number % GROUPS), payload.to_string().into())
}

/// About 100 bytes.
fn reading(number: u64) -> (String, Vec<u8>) {
    let (name, time) = (format!("s{}", number % GROUPS), START + number as Timestamp);
    let payload =
        json!({"name": name, "value": value(number), "time": time, "unit": "C", "room": "boiler house, east"});
    on_own_topic(number, payload)
}

macro_rules! of_readings {
    ($($name:ident: $settings:literal,)*) => {$(
        #[divan::bench]
        fn $name(bencher: Bencher) {
            Run::new($settings).measure(bencher, reading);
        }
    )*};
}

of_readings! {
    time_windows: "",
    sample_time: "time_property = 'time'",
    count_batches: "sample_mode = 'count'\nsample_count = 30",
    sliding_windows: "sample_interval = '1h'\nemit_every = '30s'",
    percentiles: "statistics = ['median', 'p95', 'stddev']",
    time_weighted: "statistics = ['time_weighted_average', 'increase']",
    wildcard_values: "value_property = '*'",
    pipeline: "pipeline = '[{$match: {unit: \"C\"}}, {$group: {_id: \"$name\", mean: {$avg: \"$value\"}}}]'",
}

#[divan::bench]
fn bare_number_and_capture(bencher: Bencher) {
    Run::new("subscribe = 'sensors/{name}'").measure(bencher, |number| on_own_topic(number, value(number).into()));
}

/// Each of the others reads a topic of its own.
#[divan::bench(args = [5, 500])]
fn among_aggregates(bencher: Bencher, aggregates: u32) {
    let others =
        (1..aggregates).map(|number| format!("[[aggregate]]\nname = 'a{number}'\nsubscribe = 'site/{number}/#'\n"));
    Run::new(&others.collect::<String>()).measure(bencher, reading);
}

#[divan::bench]
fn senml(bencher: Bencher) {
    let pack = |number| json!([{"bn": format!("s{}:", number % GROUPS), "n": "milk", "u": "Cel", "v": value(number)}]);
    Run::new("format = 'senml'").measure(bencher, |number| on_own_topic(number, pack(number)));
}

/// The crusher of `docs/how-to/devices.md`, with two metrics. Its times stand still, so the mode is count.
#[divan::bench]
fn sparkplug(bencher: Bencher) {
    let [birth, data] = [
        "CKCPwbbNMxIaCghPaWwvVGVtcBABGKCPwbbNMyAJZQAAdkISEwoEVGlsdBACGKCPwbbNMyACUAMYAQ==",
        "CMCrwrbNMxIOEAEYwKvCts0zZQAAekISDRACGMCrwrbNM1D7/wMYAg==",
    ]
    .map(|text| BASE64_STANDARD.decode(text).expect("it is base64"));
    let mut run = Run::new("format = 'sparkplug'\nsubscribe = 'spBv1.0/#'\nsample_mode = 'count'\nsample_count = 30");
    (0..GROUPS).for_each(|device| run.send(&format!("spBv1.0/quarry/DBIRTH/edge/d{device}"), &birth));
    run.measure(bencher, |number| (format!("spBv1.0/quarry/DDATA/edge/d{}", number % GROUPS), data.clone()));
}

/// Each message is the result of another window of one producer.
#[divan::bench]
fn mergeable(bencher: Bencher) {
    let mut producer = Run::new("mergeable = true\nsample_interval = '1s'");
    let result = |number| {
        let (topic, payload) = reading(number);
        producer.send(&topic, &payload);
        producer.time += 999;
        producer.engine.handle(Now::steady(producer.time), Input::Timeout, &mut producer.results);
        (topic, producer.results.0.clone())
    };
    Run::new("format = 'mergeable'\nsample_interval = '10h'\nmax_ahead = 'off'").measure(bencher, result);
}

/// Updates of random records, of which there are so many in so many groups. Most groups change in each interval.
#[divan::bench(args = [(100_000, 1000), (1_000_000, 10_000), (1_000_000, 1000)])]
fn continuous(bencher: Bencher, (records, groups): (u64, u64)) {
    let order = |id: u64, number| json!({"id": id, "name": format!("u{}", id % groups), "amount": value(number)});
    let mut run = Run::new(
        "sample_mode = 'continuous'\nsample_interval = '1s'\nrecord_key = 'id'\n\
         calculate = { total = { sum = 'amount' }, orders = { count = '*' }, largest = { max = 'amount' } }",
    );
    for id in 0..records {
        run.time = START;
        run.send("sensors/orders", order(id, id).to_string().as_bytes());
    }
    let mut random = fastrand::Rng::with_seed(1);
    run.measure(bencher, |number| on_own_topic(number, order(random.u64(..records), number)));
}
