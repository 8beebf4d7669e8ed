//! Holds the source to the import rules in `docs/architecture.md`.

use std::{fs, path::Path};

const MAY_IMPORT: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("plan", &["model"]),
    ("config", &["model", "plan"]),
    ("engine", &["model", "plan"]),
    ("store", &["model", "plan", "config", "engine"]),
    ("mqtt", &["model", "config"]),
    ("monitor", &["model"]),
    ("discover", &["model", "plan", "config", "engine"]),
    ("service", &["model", "plan", "config", "engine", "store", "mqtt", "monitor"]),
    ("cli", &["model", "plan", "config", "engine", "store", "mqtt", "monitor", "discover", "service"]),
];

/// The path and the code, without comments and tests, of each file in a module.
fn sources(path: &Path) -> Vec<(String, String)> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path.with_extension("rs")).unwrap();
    let code =
        text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
    vec![(path.display().to_string(), code.collect::<Vec<_>>().join("\n"))]
}

fn module(name: &str) -> Vec<(String, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

/// The first word after each `crate::`, and of each item in a `crate::{…}`.
fn imports(code: &str) -> Vec<String> {
    let word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric()).collect::<String>();
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        found.push(word(rest));
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => found.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|word| !word.is_empty());
    found
}

#[test]
fn no_module_imports_a_later_one() {
    assert_eq!(imports("use crate::{a::{x, y}, b}; crate::c::z()"), ["a", "b", "c"]);
    for (name, allowed) in MAY_IMPORT {
        for (path, code) in module(name) {
            for import in imports(&code) {
                assert!(import == *name || allowed.contains(&import.as_str()), "{path} imports {import}");
            }
            assert!(*name == "mqtt" || !code.contains("rumqttc"), "{path} uses rumqttc");
        }
    }
}

#[test]
fn the_engine_touches_nothing_outside_itself() {
    for (path, code) in ["model", "plan", "engine"].into_iter().flat_map(module) {
        for word in
            ["tokio", "async ", "fs::", "net::", "env::", "thread::", "SystemTime", "Instant", "::now(", "tracing"]
        {
            assert!(!code.contains(word), "{path} uses {word}");
        }
    }
}
