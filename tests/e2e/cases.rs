//! `windrow test`, and through it each file in `tests/cases`, so that a new test needs no code.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Finished, run_offline};

const CONFIG: &str = "[[aggregate]]\nkeep_properties = ['id']";
const INPUT: &str = r#"@08:00:01 | sensors/a | {"name":"t","value":1,"id":9007199254740993}
@08:00:02 | sensors/a | {"name":"u","value":2}"#;
const FIRST: &str = r#"aggregates/t | {"name":"t","id":9007199254740993,"min":1,"max":1,"average":1,"count":1,"timestamp":"@08:00:30"}"#;
const SECOND: &str = r#"aggregates/u | {"name":"u","min":2,"max":2,"average":2,"count":1,"timestamp":"@08:00:30"}"#;

fn with_file(arguments: &[&str], config: &str, text: &str) -> Finished {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("file");
    fs::write(&file, text).unwrap();
    run_offline(&[arguments, &[file.to_str().unwrap()]].concat(), config, "")
}

#[test]
fn every_case_gives_its_output_or_its_error() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths =
        fs::read_dir(root.join("tests/cases")).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let paths: Vec<_> = paths.filter(|path| path.ends_with(".toml")).collect();
    let arguments: Vec<_> = ["test"].into_iter().chain(paths.iter().map(String::as_str)).collect();
    let Finished { status, output, .. } = run_offline(&arguments, "", "");
    assert_eq!(status, Some(0), "{output}");
    let cases: usize = paths.iter().map(|path| fs::read_to_string(path).unwrap().matches("[[case]]\n").count()).sum();
    assert_eq!(output, format!("{cases} cases passed, 0 failed\n"));
}

#[test]
fn a_case_fails_on_any_difference_and_says_which() {
    let right =
        format!("[[case]]\nname = 'two'\ninput = \'\'\'{INPUT}\'\'\'\noutput = \'\'\'\n{FIRST}\n{SECOND}\n\'\'\'\n#");
    assert_eq!(with_file(&["test"], CONFIG, &right).status, Some(0));
    for (old, new, words) in [
        ("\n#", "\nrejects = [2]", "input 2 should be rejected"),
        (r#""value":2"#, r#""value":"x""#, "input 2 is rejected: "),
        ("aggregates/t", "(retained) aggregates/t", "retained: expected true, got false"),
        ("aggregates/t", "other", r#"the topic: expected "other", got "aggregates/t""#),
        ("993,", "994,", "id: expected 9007199254740994, got 9007199254740993"),
        (
            r#""min":2,"#,
            r#""min":2.000001,"#,
            "output 2, on aggregates/u, differs:\n    min: expected 2.000001, got 2.0",
        ),
        (r#""min":1,"#, "", "min: expected nothing, got 1.0"),
        (":30\"}\naggregates/u", ":30.001\"}\naggregates/u", r#"timestamp: expected "2026-03-10T08:00:30.001Z""#),
        (FIRST, "", "not expected: aggregates/t | "),
        (FIRST, &format!("{FIRST}\n{FIRST}"), "output 2 is missing: aggregates/t | "),
        (&format!("{FIRST}\n{SECOND}"), &format!("{SECOND}\n{FIRST}"), "their order differs from output 1 on"),
        ("sensors/a", "sensor/a", "note: no aggregate subscribes"),
        ("@08:00:02 |", "08:00 |", "input 2: its arrival is no time"),
        ("output =", "ouptut =", "line 5: unknown key \"ouptut\"\n    fix: did you mean output?"),
        ("\n#", "\nvariables = { SITE = 'a' }", "the config has no variable \"SITE\""),
        (&right, "[[case]]\nerror = 'x'", "the config is valid"),
        (&right, "[[case]]\nconfig = 'x = 1'\nerror = ['x', 'line 2']", "this lacks \"line 2\""),
        (&right, "[[case]]\nwarning = 'x'", "has no warning"),
        (&right, "[[case]]\nconfig = 'aggregate.sample_count = 5'\nwarning = []", "should have no warning"),
        (&right, "", "it has no [[case]]"),
    ] {
        let Finished { status, output, .. } = with_file(&["test"], CONFIG, &right.replace(old, new));
        assert!(status == Some(1) && output.contains(words), "{new:?} for {old:?} gives {output}");
    }
}

#[test]
fn a_recorded_case_passes_whatever_its_payloads_hold_and_fails_under_another_config() {
    let payloads = [
        "{\n\"value\": 1\n}",
        r#"{"value":2,"id":"\'\'\' \"\"\" @08:00:00 \\"}"#,
        "",
        "base64:AA==",
        " 3",
        r#"{"value":4,"name":"x|y"}"#,
    ];
    let line = |(at, payload)| {
        let time = format!("2026-03-10T09:00:0{at}.000000Z+0100");
        format!("{}\n", json!({ "tst": time, "topic": "sensors/a|b", "retain": u8::from(at == 4), "payload": payload }))
    };
    let capture: String = payloads.into_iter().enumerate().map(line).collect();
    let config = format!("{CONFIG}\nmergeable = true");
    let case = with_file(&["test", "--record"], &config, &capture).output;
    assert!(case.contains("2026-03-10T08:00:02.000Z | sensors/a|b |\n") && case.contains("rejects = [4]"), "{case}");
    assert_eq!(with_file(&["test"], &config, &case).output, "1 case passed, 0 failed\n");
    assert!(
        with_file(&["test"], &format!("{config}\nmatch = 'value > 1'"), &case)
            .output
            .contains("count: expected 2, got 1")
    );
    assert!(with_file(&["test", "--record"], CONFIG, "{\"value\":1}").log.contains("line 1: "));
}
