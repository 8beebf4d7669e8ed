//! Each folder in `tests/history/` is a file that a release wrote, with its export. They are never edited. To add one
//! for a new format, run `NEW_HISTORY=tests/history/N cargo test every_stored_history`.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Chart, Error, FILE, Format, Question, Reader, Reduction, Selection, Writer, database::FORMAT_VERSION};
use crate::{
    config::History,
    model::{
        self,
        form::Form,
        item::Item,
        time::{DAY, MINUTE, Timestamp},
    },
};

const BEGINNING: Timestamp = 20_000 * DAY;
const FOR_EVER: History = History { keep: None, max_bytes: 1 << 30 };
const WINDOWS: &[&str] = &["sum", "note", "timestamp", "partial", "revision"];
const EPISODES: &[&str] = &["start", "timestamp", "seconds", "open", "ended_by"];

struct Site {
    folder: TempDir,
    writer: Writer,
    waiting: Vec<Item>,
    sequence: u64,
}

impl Site {
    fn new(settings: History) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Site { writer: Writer::new(folder.path(), settings, 7), folder, waiting: Vec::new(), sequence: 0 }
    }

    fn restart(&mut self) {
        self.writer = Writer::new(self.folder.path(), self.writer.settings.clone(), 7);
    }

    /// Returns it as an export has it.
    fn give(&mut self, aggregate: &str, time: Timestamp, mut result: Value) -> Value {
        let fields = if aggregate == "alarm" { EPISODES } else { WINDOWS }.iter().map(|&key| key.into()).collect();
        let form =
            Form { aggregate: aggregate.into(), target: Vec::new(), tags: vec!["name".into()], fields, labels: 0 };
        result["timestamp"] = time.into();
        let (payload, form) = (result.to_string().into_bytes(), Some(Arc::new(form)));
        self.waiting.push(Item { sequence: self.sequence, topic: "t".into(), payload, whole: Vec::new(), time, form });
        self.sequence += 1;
        result["aggregate"] = aggregate.into();
        result
    }

    fn write(&mut self, wall: Timestamp) {
        self.writer.write(&std::mem::take(&mut self.waiting), wall).unwrap();
    }

    /// A result of one group for each of `minutes`.
    fn live(&mut self, minutes: std::ops::Range<i64>, sum: impl Fn(i64) -> Value) {
        for minute in minutes.clone() {
            self.give("power", at(minute), json!({ "name": "a", "sum": sum(minute) }));
            if minute % 50 == 0 || minute == minutes.end - 1 {
                self.write(at(minute));
            }
        }
    }

    fn results(&self) -> Vec<Value> {
        export(self.folder.path(), Format::JsonLines).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn minutes(&self) -> Vec<i64> {
        self.results().iter().map(|result| (result["timestamp"].as_i64().unwrap() - BEGINNING) / MINUTE).collect()
    }

    fn chart(&self, from: Timestamp, to: Timestamp, reduction: Reduction) -> Chart {
        let (reader, mut series) = (Reader::open(self.folder.path()).unwrap(), 0);
        reader.visit_series(None, &mut |found| series = found.id).unwrap();
        let paths = ["sum"; 3].map(model::path::Path::new);
        reader.chart(&Question { series, paths, reduction, from, to, points: 100, step: Some(MINUTE) }).unwrap()
    }
}

fn at(minute: i64) -> Timestamp {
    BEGINNING + minute * MINUTE
}

fn export(folder: &Path, format: Format) -> String {
    let (all, mut out) =
        (Selection { aggregate: None, name: None, ids: Vec::new(), from: 0, to: i64::MAX }, Vec::new());
    assert_eq!(Reader::open(folder).unwrap().export(&all, format, &mut out).unwrap(), 0);
    String::from_utf8(out).unwrap()
}

/// Windows, revisions and episodes, with restarts after which results come again. Returns what must be left.
fn eventful(site: &mut Site, seed: u64, minutes: i64) -> Vec<Value> {
    let (mut random, mut left, mut began) = (fastrand::Rng::with_seed(seed), BTreeMap::new(), None);
    for minute in 0..minutes {
        for name in ["a", "b", "c"] {
            let result = json!({ "name": name, "sum": random.u8(..) });
            left.insert((minute, "power", name), site.give("power", at(minute), result));
            if random.u8(..10) == 0 {
                let earlier = random.i64(0..=minute);
                let result = json!({ "name": name, "sum": random.u8(..), "revision": minute + 1 });
                left.insert((earlier, "power", name), site.give("power", at(earlier), result));
            }
        }
        match began {
            None if random.u8(..5) == 0 => {
                let result = json!({ "name": "a", "start": at(minute), "open": true });
                left.insert((minute, "alarm", "a"), site.give("alarm", at(minute), result));
                began = Some(minute);
            }
            Some(start) if random.u8(..20) == 0 => {
                let result = json!({ "name": "a", "start": at(start), "open": false, "ended_by": "condition" });
                left.remove(&(start, "alarm", "a"));
                left.insert((minute, "alarm", "a"), site.give("alarm", at(minute), result));
                began = None;
            }
            _ => {}
        }
        match random.u8(..30) {
            0 => site.write(at(minute)),
            1 => {
                site.writer.write(&site.waiting, at(minute)).unwrap();
                site.restart();
            }
            _ => {}
        }
    }
    site.write(at(minutes));
    left.into_values().collect()
}

#[test]
fn each_result_is_there_once_in_order_as_it_was_last_revised() {
    for seed in 0..5 {
        let mut site = Site::new(FOR_EVER);
        let (expected, found) = (eventful(&mut site, seed, 600), site.results());
        assert_eq!(found.iter().zip(&expected).find(|(found, expected)| found != expected), None, "seed {seed}");
        assert_eq!(found.len(), expected.len());
    }
}

#[test]
fn an_edit_of_a_label_does_not_divide_a_group() {
    let mut site = Site::new(FOR_EVER);
    for (minute, name, label) in [(0, "a", "old"), (1, "a", "new"), (1, "b", "new")] {
        site.give("power", at(minute), json!({ "name": name, "site": label, "sum": 1 }));
        let form = Arc::make_mut(site.waiting.last_mut().unwrap().form.as_mut().unwrap());
        (form.tags, form.labels) = (vec!["name".into(), "site".into()], 1);
    }
    site.write(at(1));
    let mut groups = 0;
    Reader::open(site.folder.path()).unwrap().visit_series(None, &mut |_| groups += 1).unwrap();
    assert_eq!(groups, 2);
    assert_eq!(site.results().iter().map(|result| &result["site"]).collect::<Vec<_>>(), ["old", "new", "new"]);
}

#[test]
fn every_stored_history_opens_whole_and_takes_more() {
    if let Ok(sample) = std::env::var("NEW_HISTORY").map(std::path::PathBuf::from) {
        let mut site = Site::new(FOR_EVER);
        eventful(&mut site, 1, 90);
        fs::create_dir_all(&sample).unwrap();
        fs::copy(site.folder.path().join(FILE), sample.join(FILE)).unwrap();
        fs::write(sample.join("export.jsonl"), export(site.folder.path(), Format::JsonLines)).unwrap();
    }
    for version in 1..=FORMAT_VERSION {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/history/{version}"));
        let (mut site, expected) = (Site::new(FOR_EVER), fs::read_to_string(sample.join("export.jsonl")).unwrap());
        fs::copy(sample.join(FILE), site.folder.path().join(FILE)).unwrap();
        assert_eq!(export(site.folder.path(), Format::JsonLines), expected);
        site.live(100..400, Value::from);
        assert!(export(site.folder.path(), Format::JsonLines).starts_with(&expected));
        assert_eq!(site.results().len(), expected.lines().count() + 300);
    }
}

#[test]
fn what_is_older_than_keep_goes_and_nothing_else() {
    let mut site = Site::new(History { keep: Some(1000 * MINUTE), ..FOR_EVER });
    site.live(0..3000, Value::from);
    let minutes = site.minutes();
    assert!((1949..=1999).contains(&minutes[0]), "{}", minutes[0]);
    assert_eq!(minutes, Vec::from_iter(minutes[0]..3000));
    site.write(at(5000));
    assert_eq!(Reader::open(site.folder.path()).unwrap().aggregates().unwrap(), []);
}

#[test]
fn a_clock_that_leaps_years_ahead_costs_no_history() {
    let mut site = Site::new(History { keep: Some(30 * DAY), ..FOR_EVER });
    site.live(0..300, Value::from);
    site.restart();
    site.write(at(0) + 4000 * DAY);
    site.live(300..310, Value::from);
    assert_eq!(site.minutes(), Vec::from_iter(0..310));
}

#[test]
fn a_clock_that_stays_ahead_is_believed_after_a_day_whatever_the_restarts() {
    let (mut site, later) = (Site::new(History { keep: Some(30 * DAY), ..FOR_EVER }), 100 * DAY / MINUTE);
    site.live(0..1, Value::from);
    for (minute, kept) in [(later, 2), (later + 1000, 3), (later + 1500, 3)] {
        site.restart();
        site.live(minute..minute + 1, Value::from);
        assert_eq!(site.minutes().len(), kept);
    }
}

#[test]
fn max_size_holds_and_the_oldest_go_first() {
    let mut site = Site::new(History { max_bytes: 128 * 1024, ..FOR_EVER });
    for first in (0..12_000).step_by(1000) {
        site.live(first..first + 1000, |minute| fastrand::Rng::with_seed(minute as u64).f64().into());
        assert!(fs::metadata(site.folder.path().join(FILE)).unwrap().len() <= 128 * 1024);
    }
    let minutes = site.minutes();
    assert!((1..11_000).contains(&minutes[0]), "{}", minutes[0]);
    assert_eq!(minutes, Vec::from_iter(minutes[0]..12_000));
}

#[test]
fn a_damaged_file_is_put_aside_and_a_newer_one_left_alone() {
    let mut site = Site::new(FOR_EVER);
    let path = site.folder.path().join(FILE);
    fs::write(&path, [0x55; 5000]).unwrap();
    site.live(0..3, Value::from);
    assert_eq!(site.minutes(), [0, 1, 2]);
    assert_eq!(fs::read(site.folder.path().join("damaged-history.db")).unwrap(), [0x55; 5000]);

    site.restart();
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMAT_VERSION + 1).unwrap();
    let before = fs::read(&path).unwrap();
    assert!(matches!(site.writer.write(&[], at(3)), Err(Error::Newer(_))));
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_chart_of_any_range_adds_up_to_its_results_and_keeps_their_extremes() {
    let (mut site, sum) = (Site::new(FOR_EVER), |minute| if minute == 1234 { 5000 } else { minute % 97 });
    site.live(0..5000, |minute| sum(minute).into());
    for (from, to) in [(-1, 4999), (333, 4321), (1200, 1260), (1000, 1700)] {
        let chart = site.chart(at(from), at(to), Reduction::Sum);
        assert_eq!(chart.value.iter().flatten().sum::<f64>(), (from + 1..=to).map(sum).sum::<i64>() as f64);
        assert_eq!(chart.high.iter().flatten().copied().reduce(f64::max), Some(5000.0));
        assert!(chart.time.len() <= 100 && chart.time.last() == Some(&at(to)));
    }
}

#[test]
fn a_chart_has_the_episodes_that_overlap_its_range() {
    let mut site = Site::new(FOR_EVER);
    site.give("alarm", at(10), json!({ "name": "a", "start": at(10), "open": true }));
    site.give("alarm", at(50), json!({ "name": "a", "start": at(10), "open": false, "ended_by": "condition" }));
    site.give("alarm", at(70), json!({ "name": "a", "start": at(70), "open": true }));
    site.write(at(70));
    let spans = |from, to| {
        Vec::from_iter(site.chart(at(from), at(to), Reduction::Mean).episodes.iter().map(|it| (it.start, it.end)))
    };
    assert_eq!(spans(20, 30), [(at(10), Some(at(50)))]);
    assert_eq!(spans(55, 60), []);
    assert_eq!(spans(80, 90), [(at(70), None)]);
}

#[test]
fn in_csv_a_devices_text_stays_text_and_a_negative_number_a_number() {
    let mut site = Site::new(FOR_EVER);
    site.give("power", 1, json!({ "name": "=1+1", "sum": -2.5, "note": "a,\"b\"\n" }));
    site.give("power", 2, json!({ "name": " @x", "sum": null, "note": "-3" }));
    site.write(2);
    let rows = "timestamp,aggregate,name,sum,note\n1,power,'=1+1,-2.5,\"a,\"\"b\"\"\n\"\n2,power,' @x,,'-3\n";
    assert_eq!(export(site.folder.path(), Format::Csv), rows);
}
