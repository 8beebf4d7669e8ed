//! The man page, the shell completions and the config's JSON Schema. They are committed, so that packaging need not run
//! a binary of another architecture. `REGENERATE=1 cargo test generated` writes them anew.

mod schema;

use std::{env, fs, path::Path};

use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use super::Cli;

const FILES: &str = "/etc/windrow/windrow.toml    The config, unless -c names another
/var/lib/windrow             The state of the packaged service
/usr/share/doc/windrow       The manual, with every setting";

#[test]
fn no_generated_file_is_stale() {
    let mut files = vec![
        ("packaging/generated/windrow.1".to_owned(), man_page()),
        ("config/windrow.schema.json".to_owned(), format!("{:#}\n", schema::of_config())),
    ];
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "windrow", &mut script);
        files.push((format!("packaging/generated/{}", shell.file_name("windrow")), String::from_utf8(script).unwrap()));
    }
    for (name, text) in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
        if env::var_os("REGENERATE").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == text, "{name} is stale: run REGENERATE=1 cargo test generated");
    }
}

/// One page, with a section for each command.
fn man_page() -> String {
    let mut cli = Cli::command().disable_help_subcommand(true).term_width(0);
    cli.build();
    let (man, mut page) = (Man::new(cli.clone()), Vec::new());
    man.render_title(&mut page).unwrap();
    man.render_name_section(&mut page).unwrap();
    man.render_synopsis_section(&mut page).unwrap();
    let mut text = String::from_utf8(page).unwrap();
    text += &section("DESCRIPTION", &cli.get_after_help().unwrap().to_string());
    for command in cli.get_subcommands_mut() {
        let title = format!("WINDROW {}", command.get_name().to_uppercase());
        text += &section(&title, &command.render_help().to_string());
    }
    text + &section("FILES", FILES)
}

fn section(title: &str, lines: &str) -> String {
    let mut roff = Roff::new();
    roff.control("SH", [title]).control("nf", []).text([roman(lines.trim_end())]).control("fi", []).to_roff()
}
