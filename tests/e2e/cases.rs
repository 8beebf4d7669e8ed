//! Runs each `[[case]]` of each file in `tests/cases`, so a new test needs no code.
//!
//! A case has a `name` and a `config`. Then either `error` lists words that `windrow check` must print as it refuses
//! the config, or `warning` those that it must print as it passes it (with none, it must be silent), or
//! `windrow replay --capture` must turn `input` into `output` and report the lines in `rejects`.
//!
//! An input line is `arrival time | topic | payload`, and an output line is `topic | payload`. `@08:00:30` is short for
//! `2026-03-10T08:00:30.000Z`. `(retained) ` before a topic sets that flag, and `base64:` marks a binary payload.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Number, Value, json};

use crate::support::{Finished, run_offline};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    config: String,
    input: Option<String>,
    output: Option<String>,
    #[serde(default)]
    rejects: BTreeSet<u64>,
    error: Option<Vec<String>>,
    warning: Option<Vec<String>>,
}

#[test]
fn every_case_gives_its_output_or_its_error() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let paths: BTreeSet<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let (mut cases, mut failures) = (0, Vec::new());
    for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
        let name = path.file_name().unwrap().display();
        let file: CaseFile =
            toml::from_str(&fs::read_to_string(path).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
        cases += file.case.len();
        for case in file.case {
            if let Err(fault) = case.run() {
                failures.push(format!("{name}: {}\n    {fault}", case.name));
            }
        }
    }
    assert!(cases > 0, "there are no cases");
    assert!(failures.is_empty(), "{} of {cases} cases fail:\n{}", failures.len(), failures.join("\n"));
}

impl Case {
    fn run(&self) -> Result<(), String> {
        match (&self.error, &self.warning, &self.input, &self.output) {
            (Some(words), None, None, None) => self.check(words, 78),
            (None, Some(words), None, None) => self.check(words, 0),
            (None, None, Some(input), Some(output)) => self.replay(input, output),
            _ => Err("a case has either `error`, or `warning`, or `input` and `output`".into()),
        }
    }

    fn check(&self, words: &[String], status: i32) -> Result<(), String> {
        let (_, log) = self.windrow(&["check"], "", status)?;
        if words.is_empty() && !log.is_empty() {
            return Err(format!("it is not silent: {log}"));
        }
        let missing: Vec<_> = words.iter().filter(|word| !log.contains(*word)).collect();
        if missing.is_empty() { Ok(()) } else { Err(format!("the message lacks {missing:?}: {log}")) }
    }

    fn replay(&self, input: &str, output: &str) -> Result<(), String> {
        let capture: String = rows(input).map(|row| format!("{}\n", captured(&row))).collect();
        let (results, log) = self.windrow(&["replay", "--capture"], &capture, 0)?;
        let got = results.lines().map(parse).collect::<Result<Vec<_>, _>>()?;
        let want = rows(output).map(|row| published(&row)).collect::<Result<Vec<_>, _>>()?;
        let agreeing = got.iter().zip(&want).take_while(|(got, want)| same(got, want)).count();
        if agreeing < got.len().max(want.len()) {
            let show = |results: &[Value]| results.get(agreeing).map_or("nothing".into(), Value::to_string);
            return Err(format!("result {} is {}\n    and not {}", agreeing + 1, show(&got), show(&want)));
        }
        let rejected = rejected_lines(&log);
        if rejected == self.rejects { Ok(()) } else { Err(format!("rejects {rejected:?}, not {:?}", self.rejects)) }
    }

    /// Standard output and standard error of a command that must exit with `status`.
    fn windrow(&self, arguments: &[&str], input: &str, status: i32) -> Result<(String, String), String> {
        let Finished { status: found, output, log } = run_offline(arguments, &self.config, input);
        if found == Some(status) { Ok((output, log)) } else { Err(format!("status {found:?}, not {status}: {log}")) }
    }
}

fn rows(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(expand_times)
}

fn expand_times(row: &str) -> String {
    let mut pieces = row.split('@');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        expanded += &if let Some((time, rest)) = split_shape(piece, "00:00:00.000") {
            format!("2026-03-10T{time}Z{rest}")
        } else if let Some((time, rest)) = split_shape(piece, "00:00:00") {
            format!("2026-03-10T{time}.000Z{rest}")
        } else {
            format!("@{piece}")
        };
    }
    expanded
}

/// Splits off the start of `text` if it looks like `shape`, in which 0 is any digit.
fn split_shape<'a>(text: &'a str, shape: &str) -> Option<(&'a str, &'a str)> {
    let blank = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
    text.split_at_checked(shape.len()).filter(|(start, _)| start.bytes().map(blank).eq(shape.bytes()))
}

/// An input row as `mosquitto_sub -F %j` prints it.
fn captured(row: &str) -> Value {
    let [time, topic, payload] = columns(row);
    let time = match split_shape(time, "0000-00-00T00:00:00.000") {
        Some((time, "Z")) => format!("{time}000Z+0000"),
        _ => time.to_owned(),
    };
    let (topic, retain) = topic_and_retain(topic);
    let mut entry = json!({ "tst": time, "topic": topic, "qos": 0, "retain": u8::from(retain) });
    if let Some(encoded) = payload.strip_prefix("base64:") {
        entry["payload_base64"] = encoded.into();
    } else {
        entry["payloadlen"] = payload.len().into();
        entry["payload"] = (!payload.is_empty()).then_some(payload).into();
    }
    entry
}

/// An output row as `windrow replay --capture` prints it.
fn published(row: &str) -> Result<Value, String> {
    let [topic, payload] = columns(row);
    let (topic, retain) = topic_and_retain(topic);
    Ok(json!({ "topic": topic, "retain": retain, "payload": parse(payload)? }))
}

fn columns<const N: usize>(row: &str) -> [&str; N] {
    let columns: Vec<_> = row.splitn(N, '|').map(str::trim).collect();
    columns.try_into().unwrap_or_else(|_| panic!("this row needs {N} columns: {row}"))
}

fn topic_and_retain(column: &str) -> (&str, bool) {
    column.strip_prefix("(retained) ").map_or((column, false), |topic| (topic, true))
}

fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("{error} in {text}"))
}

fn rejected_lines(log: &str) -> BTreeSet<u64> {
    log.split("line ").skip(1).filter_map(|rest| rest.split_once(':')?.0.parse().ok()).collect()
}

/// Equality, but for the order of keys and the last digits of a float.
fn same(got: &Value, want: &Value) -> bool {
    match (got, want) {
        (Value::Object(got), Value::Object(want)) => {
            got.len() == want.len() && want.iter().all(|(key, want)| got.get(key).is_some_and(|got| same(got, want)))
        }
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len() && got.iter().zip(want).all(|(got, want)| same(got, want))
        }
        (Value::Number(got), Value::Number(want)) => same_number(got, want),
        _ => got == want,
    }
}

fn same_number(got: &Number, want: &Number) -> bool {
    let [got_float, want_float] = [got, want].map(|number| number.as_f64().unwrap());
    match want.as_i128() {
        // Such an integer is there to show that it has not been rounded to a float.
        Some(exact) if exact.abs() > 1 << 53 => got.as_i128().unwrap_or(got_float as i128) == exact,
        _ => (got_float - want_float).abs() <= 1e-12 * got_float.abs().max(want_float.abs()).max(1.0),
    }
}

#[test]
fn a_case_fails_on_any_difference() {
    let run = |output: &str, rejects: &[u64]| {
        let case = Case {
            warning: None,
            name: String::new(),
            config: "[[aggregate]]\nkeep_properties = ['id']".into(),
            input: Some(r#"@08:00:01 | sensors/a | {"name":"t","value":1,"id":9007199254740993}"#.into()),
            output: Some(output.into()),
            rejects: rejects.iter().copied().collect(),
            error: None,
        };
        case.run()
    };
    let right = r#"aggregates/t | {"name":"t","id":9007199254740993,"min":1,"max":1,"average":1,"count":1,"timestamp":"@08:00:30"}"#;
    assert_eq!(run(right, &[]), Ok(()));
    assert!(run(right, &[1]).is_err());
    for (old, new) in [
        ("aggregates", "(retained) aggregates"),
        ("993", "994"),
        (r#""min":1,"#, r#""min":1.000001,"#),
        (r#""min":1,"#, ""),
        (":30", ":30.001"),
        (right, ""),
        (right, &format!("{right}\n{right}")),
    ] {
        assert!(run(&right.replace(old, new), &[]).is_err(), "{new:?} passes for {old:?}");
    }
}
