//! Has the linker put together the code of each feature that a plain config does not use.
//!
//! Linux maps a binary in runs of 64 KiB or more, so code that never runs takes memory wherever it lies among code that
//! does.

use std::{env, fs, path::Path};

/// Paths of crates and modules. A function goes with the first that its symbol names.
const OCCASIONAL: &str = "
    rustls webpki ring rustls_pki_types tokio_rustls tungstenite hyper http httparse windrow::post windrow::web
    windrow::history windrow::monitor::metrics miniz_oxide flate2 csv
    windrow::discover windrow::cli::watch windrow::cli::replay windrow::cli::asking windrow::cli::status
    windrow::cli::export windrow::cli::workbench ratatui ratatui_core ratatui_widgets crossterm kasuari indicatif console
    std::backtrace_rs gimli addr2line rustc_demangle
    regex regex_syntax regex_automata json5 tz prost libm windrow::expr
    windrow::engine::window::continuous windrow::engine::window::episode windrow::engine::window::count
    windrow::engine::query windrow::engine::outgoing::entity windrow::engine::intake::decode::sparkplug
    windrow::store::migration windrow::statistics::Accumulator::decode rmp_serde::decode serde_json::value serde_core::de
    core::slice::sort alloc::collections::btree::remove core::fmt::Debug";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    // Other linkers than the usual ones take no script.
    let has_other_linker = ["mold", "gold", "wild"].iter().any(|it| variable("CARGO_ENCODED_RUSTFLAGS").contains(it));
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || has_other_linker {
        return;
    }
    let rule = |path: &str| {
        // A symbol spells its own path in one way, and the types in it in another.
        let own: String = path.split("::").map(|name| format!("{}{name}", name.len())).collect();
        format!("*(.text.*_ZN{own}* .text.*${}*)\n", path.replace("::", ".."))
    };
    let rules: String = OCCASIONAL.split_whitespace().map(rule).collect();
    let script = Path::new(&variable("OUT_DIR")).join("layout.ld");
    fs::write(&script, format!("SECTIONS {{ .text.occasional : {{\n{rules}}} }} INSERT AFTER .text;\n"))
        .expect("cargo has made the folder");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
}
