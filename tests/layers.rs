//! Holds the source to the import rules in `docs/how-it-works/architecture.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

const MAY_IMPORT: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("statistics", &["model"]),
    ("expr", &["model"]),
    ("plan", &["model", "statistics", "expr"]),
    ("snapshot", &["model", "statistics", "expr", "plan"]),
    ("config", &["model", "statistics", "expr", "plan"]),
    ("engine", &["model", "statistics", "expr", "plan", "snapshot"]),
    ("store", &["model", "plan", "snapshot", "config", "engine"]),
    ("net", &["model"]),
    ("mqtt", &["model", "config", "net"]),
    ("post", &["model", "plan", "config", "net"]),
    ("monitor", &["model", "net"]),
    ("history", &["model", "plan", "config"]),
    ("web", &["model", "statistics", "plan", "config", "net", "monitor", "history"]),
    ("discover", &["model", "plan", "config", "engine"]),
    ("service", &["model", "plan", "config", "engine", "store", "net", "mqtt", "post", "monitor", "history", "web"]),
    (
        "cli",
        &[
            "model", "plan", "config", "engine", "store", "net", "mqtt", "post", "monitor", "history", "web",
            "discover", "service",
        ],
    ),
];

/// The path and the code, without comments and tests, of each file in a module.
fn sources(path: &Path) -> Vec<(String, String)> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if path.ends_with("assets") && path.is_dir() {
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
    for (path, code) in ["model", "expr", "statistics", "plan", "snapshot", "engine"].into_iter().flat_map(module) {
        for word in
            ["tokio", "async ", "fs::", "net::", "env::", "thread::", "SystemTime", "Instant", "::now(", "tracing"]
        {
            assert!(!code.contains(word), "{path} uses {word}");
        }
    }
}

/// Each path that the `use` lines of `code` name, with their braces multiplied out.
fn used_paths(code: &str) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for line in code.split("use ").skip(1).filter_map(|rest| rest.split_once(';')) {
        let (mut path, mut starts) = (Vec::new(), vec![0]);
        for piece in format!("{},", line.0).split_inclusive(['{', '}', ',']) {
            let (words, mark) = piece.split_at(piece.len() - 1);
            path.extend(words.split("::").map(str::trim).filter(|word| !word.is_empty()).map(String::from));
            if mark == "{" {
                starts.push(path.len());
                continue;
            }
            let start = *starts.last().unwrap_or(&0);
            paths.extend((path.len() > start).then(|| path.clone()));
            starts.truncate(starts.len().saturating_sub(usize::from(mark == "}")));
            path.truncate(*starts.last().unwrap_or(&0));
        }
    }
    paths
}

/// The modules that a file of `src` stands in, outermost first.
fn place(file: &str) -> Vec<String> {
    let inside = file.rsplit_once("/src/").unwrap().1.trim_end_matches(".rs").trim_end_matches("/mod");
    inside.split('/').map(String::from).collect()
}

#[test]
fn no_two_parts_of_a_module_import_each_other() {
    let files: Vec<_> =
        MAY_IMPORT.iter().flat_map(|(name, _)| module(name)).map(|(file, code)| (place(&file), code)).collect();
    // What a module passes on from one of its parts counts as that part.
    let mut homes = BTreeMap::new();
    for (place, code) in &files {
        for path in used_paths(code).into_iter().filter(|path| path[0] == "self" && path.len() > 2) {
            homes.insert([place, &path[path.len() - 1..]].concat(), path[1].clone());
        }
    }
    let mut imports: BTreeSet<(Vec<String>, String, String)> = BTreeSet::new();
    for (place, code) in &files {
        for path in used_paths(code).into_iter().filter(|path| path[0] == "super" || path[0] == "crate") {
            let path = [if path[0] == "super" { &place[..place.len() - 1] } else { &[] }, &path[1..]].concat();
            let depth = place.iter().zip(&path).take_while(|(own, other)| own == other).count();
            if let (Some(from), Some(to)) = (place.get(depth), path.get(depth)) {
                let to = homes.get(&path[..=depth]).unwrap_or(to);
                imports.extend((from != to).then(|| (place[..depth].to_vec(), from.clone(), to.clone())));
            }
        }
    }
    assert!(imports.contains(&(vec!["store".into()], "checkpoint".into(), "outbox".into())));
    // A part that imports nothing is in no circle, and nor is one that imports only such parts.
    while let Some(harmless) =
        imports.iter().find(|(module, _, to)| !imports.iter().any(|it| (&it.0, &it.1) == (module, to)))
    {
        imports.remove(&harmless.clone());
    }
    assert!(imports.is_empty(), "{imports:?}");
}
