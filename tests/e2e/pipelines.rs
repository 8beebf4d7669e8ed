//! Holds `pipeline` to the answers that MongoDB 8.3.7 gave, which are in `tests/cases/mongodb.jsonl`.
//!
//! A line has a `name`, `docs` and a `pipeline`. Then come the rows to `expect`, and whether they are `ordered`; or
//! MongoDB's error, under `fails` if the documents caused it and under `refused` if the pipeline did.
//! `tools/compare_mongodb.py` prints such lines.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Finished, run_offline};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    docs: Vec<Value>,
    pipeline: Value,
    expect: Option<Vec<Value>>,
    #[serde(default)]
    ordered: bool,
    fails: Option<String>,
    refused: Option<String>,
}

#[test]
fn every_pipeline_gives_the_answer_that_mongodb_gave() {
    let cases = include_str!("../cases/mongodb.jsonl").lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    let failures: Vec<_> = cases.filter_map(|case| Some(format!("{}\n    {}", case.name, case.run().err()?))).collect();
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_failure_costs_only_the_message_or_row_that_met_it() {
    let pipeline = json!([
        { "$group": { "_id": "$k", "v": { "$sum": { "$divide": [6, "$v"] } } } },
        { "$set": { "v": { "$divide": [1, "$v"] } } },
    ]);
    let messages = [("a", 3), ("a", 0), ("b", 1), ("b", -1)].map(|(k, v)| json!({ "k": k, "v": v }));
    let output = replay(&pipeline, &messages);
    assert_eq!(rows(&output), [json!({ "_id": "a", "v": 0.5 })]);
    assert!(output.log.contains("2 rejected as \"pipeline failed\""), "{output:?}");
}

impl Case {
    fn run(&self) -> Result<(), String> {
        let output = replay(&self.pipeline, &self.docs);
        let log = &output.log;
        let spelt = |rows: Vec<Value>| canonical(&rows.into(), self.ordered);
        let got = match output.status {
            Some(78) => "a refusal".into(),
            Some(0) if log.contains("pipeline failed") => "a failure".into(),
            Some(0) => spelt(rows(&output)),
            other => format!("status {other:?}"),
        };
        let want = match (&self.expect, &self.fails, &self.refused) {
            (Some(rows), None, None) => spelt(rows.clone()),
            (None, Some(_), None) => "a failure".into(),
            (None, None, Some(_)) => "a refusal".into(),
            _ => return Err("a case has one of `expect`, `fails` and `refused`".into()),
        };
        if got == want { Ok(()) } else { Err(format!("gives {got}\n    and not {want}\n    {log}")) }
    }
}

fn replay(pipeline: &Value, messages: &[Value]) -> Finished {
    let input: String = messages.iter().map(|message| format!("{message}\n")).collect();
    run_offline(&["replay"], &format!("[[aggregate]]\nextended_json = true\npipeline = '''{pipeline}'''"), &input)
}

/// The results without their timestamps.
fn rows(finished: &Finished) -> Vec<Value> {
    let row = |line: &str| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        row.as_object_mut().unwrap().shift_remove("timestamp").expect("a result has a timestamp");
        row
    };
    finished.output.lines().map(row).collect()
}

/// The order of keys counts, and so does every digit, but 1.0 is 1. A list named `set` has no order.
fn canonical(value: &Value, is_ordered: bool) -> String {
    match value {
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{key:?}:{}", canonical(value, key != "set")));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| canonical(item, true)).collect();
            if !is_ordered {
                items.sort();
            }
            format!("[{}]", items.join(","))
        }
        _ => match value.as_f64().filter(|double| value.is_f64() && double.fract() == 0.0) {
            // Adding zero takes the sign from -0.
            Some(whole) => format!("{:.0}", whole + 0.0),
            None => value.to_string(),
        },
    }
}
