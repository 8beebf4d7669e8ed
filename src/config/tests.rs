use std::{
    fs,
    io::Cursor,
    path::{Path, PathBuf},
};

use super::{Config, Loading, Needs};
use crate::{
    plan::Aggregate,
    snapshot::{Loader, Stored},
};

const DEFAULT_FILE: &str = include_str!("../../config/windrow.toml");

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("w.toml")).unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
}

fn error(text: &str) -> String {
    Config::parse(text, Path::new("w.toml")).expect_err(text).to_string()
}

/// In `folder`, and in the folders of the manual's parts.
fn files(folder: &str, extension: &str) -> Vec<String> {
    let paths =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let texts = |path: PathBuf| match path.extension() {
        None if folder == "docs" => files(path.to_str().unwrap(), extension),
        found => Vec::from_iter(found.filter(|it| *it == extension).map(|_| fs::read_to_string(&path).unwrap())),
    };
    paths.flat_map(texts).collect()
}

/// Each config on the pages, as `check --no-secrets` reads it beside the files of the fleet's example.
fn shown_configs() -> Vec<Config> {
    let (pages, file) = ([files(".", "md"), files("docs", "md")].concat(), Path::new("config/fleet/w.toml"));
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1)).filter_map(|it| it.split("```").next());
    let read = |text: &str| {
        let config = Config::parse_within(text, file, Loading { needs: Needs::Nothing, ..Loading::OFFLINE });
        config.unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
    };
    blocks.filter(|block| !block.starts_with("[[case]]")).map(read).collect()
}

#[test]
fn an_error_gives_file_line_value_and_fix() {
    let expected = "w.toml, line 3: sample_interval = 30: a bare number is milliseconds, and this is out of range\n  \
                    fix: write a duration from \"1s\" to \"24h\", such as \"30s\"";
    assert_eq!(error("# a comment\r\n[[aggregate]]\r\nsample_interval = 30\r\n"), expected);
}

#[test]
fn each_slip_gets_its_own_advice() {
    for (text, advice) in [
        ("sample_count = 5", "move it below [[aggregate]]"),
        ("[agregate]", "did you mean aggregate?"),
        ("[[aggregate]]\ninterval = '1s'", "did you mean sample_interval?"),
        ("[[aggregate]]\nsample_mode = 'cont'", "did you mean \"count\"?"),
        ("[[aggregate]]\nsample_interval = 30s", "text in quotes"),
        ("[[aggregate]]\nsample_interval = “30s”", "straight quotes"),
        ("[[aggregate]]\rname = 'a'\r", "not with CR alone"),
        ("```toml\n[[aggregate]]\n```", "lines of backticks"),
        ("[[aggregate]]\nforget_after = '5M'", "minutes or months"),
        ("[[aggregate]]\ntimezone = 'Europe/Stokholm'", "did you mean \"Europe/Stockholm\"?"),
        ("[[aggregate]]\ntimezone = 'UTC+2'", "an offset such as"),
        ("[[aggregate]]\ntimezone = '+25:00'", "not an offset"),
        ("[[aggregate]]\nqos = 2", "choose from \"0\", \"1\""),
        ("[[aggregate]]\nretain = 'yes'", "true or false"),
        ("[[aggregate]]\nkeep_properties = 'false'", "without quotes"),
        ("[[aggregate]]\nsubscribe = ['a',\n'a/#/b']", "line 3: subscribe = 'a/#/b'"),
        ("[[aggregate]]\nsubscribe = []", "at least one"),
        ("[[aggregate]]\nexclude = '#'", "leaves nothing"),
        ("[[aggregate]]\npublish = 'a/{name'", "no partner"),
        ("[[aggregate]]\npublish = 'a/#'", "cannot hold"),
        ("[[aggregate]]\ntarget_property = 'a.'", "part of the path is empty"),
        ("[[aggregate]]\nsample_mode = 'count'\nprogress_every = '1s'", "in count mode"),
        ("[[aggregate]]\n[[aggregate]]", "line 2: name (not set)"),
        ("[mqtt]\nurl = 'localhost'", "mqtt://HOST"),
        ("[mqtt]\nurl = 'mqtt://h:99999'", "port"),
        ("[mqtt]\npassword = 'x'", "without username"),
        ("[uplink]\nmax_rate = 1", "needs the address"),
        ("[mqtt]\nmax_rate = 1\n[uplink]\nurl = 'mqtt://u'", "results go to [uplink]"),
        ("[[aggregate]]\nsubscribe = '#'\n[uplink]\nurl = 'mqtt://localhost'", "come round"),
        ("[[aggregate]]\nsubscribe = 'a/x{id}'", "whole level"),
        ("[[aggregate]]\nsubscribe = '{a#}/b'", "last level"),
        ("[[aggregate]]\nvalue_property = 'a.*.b'", "whole last part"),
        ("[[aggregate]]\nvalue_map = { open = 'yes' }", "open = 'yes': value_map needs a number"),
        ("[[aggregate]]\ngrace = '1s'", "without time_property"),
        ("[[aggregate]]\nkeep_empty_arrays = true", "without unwind"),
        ("[[aggregate]]\ntime_property = 't'\ntime_format = '%H:%M'", "whole date"),
        ("[[aggregate]]\nformat = 'sparkplug'", "no Sparkplug births"),
        (
            "[[aggregate]]\nformat = 'sparkplug'\nsubscribe = ['spBv1.0/+/DDATA/#', 'spBv1.0/a/DBIRTH/#']",
            "not its births",
        ),
        ("[[aggregate]]\nformat = 'sparkplug'\nsubscribe = 'spBv1.0/#'\nexclude = '+/+/NBIRTH/+'", "not its births"),
        ("[[aggregate]]\n[aggregate.match]\na = 1\nb = { gtt = 1 }", "line 4: b: in match, \"gtt\""),
        ("[[aggregate]]\nmatch = { device.id = 1 }", "write \"device.id\""),
        ("[[aggregate]]\nmatch = { a = { regex = '(' } }", "unclosed group"),
        ("[[aggregate]]\ncalculate = { a = { summ = 'x' } }", "did you mean sum?"),
        ("[[aggregate]]\ncalculate = { a = { sum = '$x' } }", "remove the $"),
        ("[[aggregate]]\ncalculate = { a = { sum = 'x' }, 'a.b' = { sum = 'x' } }", "another field there"),
        ("[[aggregate]]\ncalculate = { a = { sum = 'x', order_by = 'y' } }", "remove order_by"),
        ("[[aggregate]]\ncalculate = { a = { sum = 'x' } }\nstatistics = 'min'", "beside calculate"),
        ("[[aggregate]]\nmax_values = 5", "without push"),
        ("[[aggregate]]\nkeep_properties = false\nsort = '-total'", "no result has the property"),
        ("[[aggregate]]\nnest = [{ into = 'a' }, { into = 'b', max_lines = 1 }]", "outermost"),
        ("[[aggregate]]\nrecord_key = 'id'", "unless sample_mode"),
        ("[[aggregate]]\nsample_mode = 'count'\nlimit = 1", "in count mode"),
        ("[[aggregate]]\npipeline = '[]'\nunwind = 'a'", "beside a pipeline"),
        ("[[aggregate]]\npipeline = '[{$group: {_id: {$hour: 1}}}]'", "stage 1: in $group, the expression \"$hour\""),
        ("[[aggregate]]\npipeline = '[]'\nsample_mode = 'continuous'\nrecord_key = 'id'", "one $group"),
        ("[[aggregate]]\nstatistics = 'p101'", "p0 to p100"),
        ("[[aggregate]]\nstatistics = 'mean'", "did you mean average?"),
        ("[[aggregate]]\nemit_every = '7s'", "divides it"),
        ("[[aggregate]]\nmax_hold = '1h'", "a statistic of held values"),
        ("[[aggregate]]\nsubscribe = ['$share/w/a/#', 'a/b']", "outside its group"),
        ("[service]\nmax_payload = 'big'", "16 MiB"),
    ] {
        assert!(error(text).contains(advice), "{}", error(text));
    }
}

#[test]
fn no_error_repeats_a_password() {
    for line in ["password = hunter2", "password = ['hunter2']", "pasword = 'hunter2'", "url = 'mqtt://me:hunter2@h'"] {
        assert!(!error(&format!("[mqtt]\nusername = 'me'\n{line}")).contains("hunter2"), "{line}");
    }
    assert!(!format!("{:?}", parse("[mqtt]\nusername = 'me'\npassword = 'hunter2'")).contains("hunter2"));
}

#[test]
fn a_loop_through_another_aggregate_is_refused_and_a_chain_is_not() {
    let chain = "[[aggregate]]\nname = 'a'\n[[aggregate]]\nname = 'b'\nsubscribe = 'aggregates/a/#'\n";
    parse(chain);
    assert!(error(&format!("{chain}publish = 'sensors/{{name}}'")).contains("by way of another"));
    parse("[[aggregate]]\nsubscribe = '#'\nexclude = 'aggregates/#'");
    parse("[[aggregate]]\nsubscribe = '+/status'");
    parse("[uplink]\nurl = 'mqtt://central'\n[[aggregate]]\nsubscribe = '#'");
}

#[test]
fn spelling_does_not_change_the_plan() {
    let plain = parse("[[aggregate]]\nsample_interval = '90s'\ntimezone = 'Europe/Oslo'");
    let odd = "\u{feff}[aggregate]\r\nsample_mode = 'TIME'\r\nsample_interval = 90_000\r\ntimezone = 'europe/oslo'\r\n\
               subscribe = ['sensors/#']";
    assert_eq!(parse(odd).plan, plain.plan);
}

#[test]
fn the_default_file_shows_the_defaults() {
    let (file, built_in) = (parse(DEFAULT_FILE), parse(""));
    assert!(file.warnings.is_empty());
    assert_eq!((file.plan, file.mqtt, file.storage), (built_in.plan, built_in.mqtt, built_in.storage));
}

#[test]
fn the_default_file_turned_into_a_meter_keeps_its_baseline_as_long_as_any() {
    let lines = DEFAULT_FILE.lines().filter(|line| !line.starts_with("sample_") && !line.starts_with("statistics"));
    let meter = "period = 'day'\nstatistics = 'increase'";
    let edited = lines.chain([meter]).collect::<Vec<_>>().join("\n");
    assert_eq!(parse(&edited).plan, parse(&format!("[[aggregate]]\n{meter}")).plan);
}

#[test]
fn every_setting_is_in_the_reference() {
    let reference = include_str!("../../docs/reference/configuration.md");
    for key in super::keys::SECTIONS.iter().flat_map(|(_, keys)| *keys) {
        assert!(reference.contains(&format!("| `{key}` |")), "{key}");
    }
}

#[test]
fn every_config_in_the_docs_is_valid_and_gets_no_warning() {
    let configs = shown_configs();
    assert!(configs.len() > 30);
    configs.iter().for_each(|config| assert!(config.warnings.is_empty(), "{:?}", config.warnings));
}

#[test]
fn every_plan_in_the_docs_and_every_zone_comes_back_as_it_was_stored() {
    let zones = ["Europe/Dublin", "Australia/Lord_Howe", "Africa/Casablanca", "America/Nuuk", "Asia/Tokyo", "-02:30"];
    let zones = zones.map(|zone| format!("[[aggregate]]\ntimezone = '{zone}'"));
    let others = files("config/examples", "toml").into_iter().chain(zones).map(|text| parse(&text));
    for config in shown_configs().into_iter().chain(others) {
        for aggregate in config.plan.aggregates {
            let stored: &mut dyn Loader = &mut Cursor::new(rmp_serde::to_vec_named(&aggregate.store()).unwrap());
            assert_eq!(Aggregate::restore(stored.take_as_json().unwrap()).unwrap(), aggregate);
        }
    }
}
