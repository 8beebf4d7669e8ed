//! Has the linker put together the code of each feature that a plain config leaves unused. Linux maps a binary in runs of
//! 64 KiB or more, so code that never runs takes memory wherever it lies among code that does.

use std::{env, fs, path::Path};

/// Parts of symbols that every run needs, although they may name one of the paths below.
const USUAL: &str = "drop_in_place raw_vec 3fmt7Display 4fips 4http3uri toml..de json..parse MapAccess StringVisitor";
/// Paths of crates and modules. A function goes with the first that its symbol names.
const OCCASIONAL: &str = "
    windrow::statistics::Accumulator::decode rmp_serde::decode serde_json::value serde_core::de
    core::slice::sort::stable windrow::store::migration windrow::config::pipeline windrow::config::tls
    regex regex_syntax regex_automata json5 tz prost libm windrow::expr
    windrow::engine::window::continuous windrow::engine::window::episode windrow::engine::window::count
    windrow::engine::query windrow::engine::result::nest windrow::engine::outgoing::entity
    windrow::engine::intake::decode::sparkplug
    windrow::post windrow::web windrow::history windrow::monitor::metrics miniz_oxide flate2 csv
    rustls webpki ring rustls_pki_types tokio_rustls tungstenite hyper http httparse
    windrow::discover windrow::cli::watch windrow::cli::replay windrow::cli::asking windrow::cli::status
    windrow::cli::export windrow::cli::workbench windrow::cli::test clap_builder::output::help_template
    ratatui ratatui_core ratatui_widgets crossterm kasuari indicatif console
    std::sys::process backtrace_rs gimli addr2line rustc_demangle core::fmt::Debug";
/// Its C and assembly have no paths.
const RING: &str = "*libring-*:*(.text .text.*)";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    // Other linkers than the usual ones take no script.
    let has_other_linker = ["mold", "gold", "wild"].iter().any(|it| variable("CARGO_ENCODED_RUSTFLAGS").contains(it));
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || has_other_linker {
        return;
    }
    let rule = |path: &str| {
        // A symbol spells its own path in one way, and the types in it in another. The standard library's have a third.
        let own: String = path.split("::").map(|name| format!("{}{name}", name.len())).collect();
        format!("*(.text.*_ZN{own}* .text.*${}* .text.*_R*[a-z_]{own}*)\n", path.replace("::", ".."))
    };
    let usual: String = USUAL.split_whitespace().map(|part| format!("*(.text.*{part}*)\n")).collect();
    let occasional: String = OCCASIONAL.split_whitespace().map(rule).chain([RING.into()]).collect();
    // Before the other code, it adjoins the tables for unwinding, which are not read either.
    let mut layout = format!(
        "SECTIONS {{ .text.usual : {{\n{usual}}} }} INSERT AFTER .text;\n\
         SECTIONS {{ .text.occasional : {{\n{occasional} }} }} INSERT BEFORE .text;\n"
    );
    // A panic aborts, and a stripped binary has no names for a backtrace. Other builds keep these for a debugger.
    if env::var_os("CARGO_CFG_PACKAGING").is_some() {
        layout += "SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;\n";
    }
    let script = Path::new(&variable("OUT_DIR")).join("layout.ld");
    fs::write(&script, layout).expect("cargo has made the folder");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
}
