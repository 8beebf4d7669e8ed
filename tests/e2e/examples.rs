//! Replays the examples on the pages in `docs`, so that none can go stale.
//!
//! An example is a block marked `text input` and then one marked `text output`. Its config is the nearest thing above
//! it that is a `toml` block or a link to a file in `config/examples`.
//!
//! An input line is `arrival | topic | payload`, with a time of day on 2026-03-10 in UTC; `base64:` marks a binary
//! payload. An output line is `topic | payload`, byte for byte. An indented line goes on from the one before.
//! Nothing may be rejected.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::replay_capture;

const EXAMPLES: &str = "config/examples";

struct Example {
    /// The page and heading.
    place: String,
    config: String,
    input: Vec<String>,
    output: Vec<String>,
}

#[test]
fn every_example_in_the_docs_gives_the_results_shown() {
    for example in examples() {
        let (results, log) = replay_capture(&example.config, example.input.iter().map(|line| captured(line)));
        // A config for a kind of device lists more values than a few messages have.
        let is_expected = |line: &str| line.contains("set aside") || line.contains("which value_property names");
        assert!(log.lines().all(is_expected), "{}: {log}", example.place);
        let lines: Vec<_> = results.iter().map(shown).collect();
        assert!(lines == example.output, "{} gives:\n{}", example.place, lines.join("\n"));
    }
}

#[test]
fn every_example_config_is_shown_in_the_docs() {
    let shown: BTreeSet<_> = examples().into_iter().map(|example| example.config).collect();
    for path in files_in(EXAMPLES, "toml") {
        assert!(shown.contains(&fs::read_to_string(&path).unwrap()), "no page shows {}", path.display());
    }
}

#[test]
fn every_link_leads_to_a_file_and_heading_and_the_index_has_every_page() {
    let link = regex::Regex::new(r"\]\(([^)#\s]*)#?([^)\s]*)\)").unwrap();
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let (pages, mut indexed) = (files_in("docs", "md"), BTreeSet::from([in_project("docs/README.md")]));
    for page in pages.iter().chain(&["README.md", "CHANGELOG.md"].map(in_project)) {
        let text = fs::read_to_string(page).unwrap();
        for (whole, [file, heading]) in
            link.captures_iter(&text).map(|it| it.extract()).filter(|it| !it.0.contains("://"))
        {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let lines = fs::read_to_string(&target).unwrap_or_default();
            let has_heading = lines.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading), "{}: {whole}", page.display());
            indexed.extend(page.ends_with("docs/README.md").then_some(target));
        }
    }
    assert_eq!(Vec::from_iter(pages.difference(&indexed)), Vec::<&PathBuf>::new());
}

fn captured(line: &str) -> Value {
    let [time, topic, payload] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
        panic!("not `arrival | topic | payload`: {line}")
    };
    let (key, payload) = payload.strip_prefix("base64:").map_or(("payload", payload), |text| ("payload_base64", text));
    json!({ "tst": format!("2026-03-10T{time}Z"), "topic": topic, "retain": 0, key: payload })
}

fn shown(result: &Value) -> String {
    let retained = if result["retain"] == true { "(retained) " } else { "" };
    format!("{retained}{} | {}", result["topic"].as_str().unwrap(), result["payload"])
}

fn examples() -> Vec<Example> {
    let readme = Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md");
    files_in("docs", "md").iter().chain([&readme]).flat_map(|page| examples_on(page)).collect()
}

fn examples_on(page: &Path) -> Vec<Example> {
    let text = fs::read_to_string(page).unwrap();
    let (mut examples, mut place, mut config, mut input) = (Vec::new(), String::new(), None, None);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some(kind) = line.strip_prefix("```") else {
            if line.starts_with('#') {
                place = format!("{}, {line}", page.display());
            }
            config = linked_config(line).or(config);
            continue;
        };
        let block = lines.by_ref().take_while(|line| *line != "```").collect::<Vec<_>>().join("\n");
        match kind {
            "toml" => config = Some(block),
            "text input" => assert!(input.replace(unfolded(&block)).is_none(), "{place}: an input has no output"),
            "text output" => examples.push(Example {
                config: config.clone().unwrap_or_else(|| panic!("{place}: an output has no config")),
                input: input.take().unwrap_or_else(|| panic!("{place}: an output has no input")),
                output: unfolded(&block),
                place: place.clone(),
            }),
            _ => {}
        }
    }
    assert!(input.is_none(), "{place}: an input has no output");
    examples
}

fn linked_config(line: &str) -> Option<String> {
    let (file, _) = line.split_once(&format!("](../../{EXAMPLES}/"))?.1.split_once(')')?;
    let path = in_project(EXAMPLES).join(file);
    file.ends_with(".toml").then(|| fs::read_to_string(path).unwrap_or_else(|error| panic!("{file}: {error}")))
}

fn unfolded(block: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in block.lines() {
        match lines.last_mut().filter(|_| line.starts_with(' ')) {
            Some(last) if last.ends_with('|') => *last += &format!(" {}", line.trim_start()),
            Some(last) => *last += line.trim_start(),
            None => lines.push(line.to_owned()),
        }
    }
    lines
}

fn files_in(folder: &str, extension: &str) -> BTreeSet<PathBuf> {
    let paths = fs::read_dir(in_project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let within =
        |path: PathBuf| if path.is_dir() { files_in(path.to_str().unwrap(), extension) } else { [path].into() };
    paths.flat_map(within).filter(|path| path.extension() == Some(extension.as_ref())).collect()
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
