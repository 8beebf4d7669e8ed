//! What is wrong with a config, and where.

use std::{io, path::Path};

use crate::model::text::excerpt;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}\n  fix: {fix}")]
pub struct ConfigError {
    place: String,
    pub line: Option<usize>,
    pub problem: String,
    pub fix: String,
}

impl ConfigError {
    pub fn in_one_line(&self) -> String {
        // Further lines are the picture of a formula.
        format!("{}: {}; fix: {}", self.place, self.problem.lines().next().unwrap_or_default(), self.fix)
    }

    pub(super) fn unreadable(file: &Path, error: &io::Error) -> Self {
        let (problem, fix) = match error.kind() {
            io::ErrorKind::InvalidData => ("it is not UTF-8 text".into(), "save it as UTF-8, not as UTF-16 or ANSI"),
            _ => (format!("cannot read it: {error}"), "give -c the path of a TOML file that this user may read"),
        };
        ConfigError { place: file.display().to_string(), line: None, problem, fix: fix.into() }
    }
}

/// A [`ConfigError`] that knows its offset, but not yet its file and line.
#[derive(Debug)]
pub struct Fault {
    pub offset: usize,
    pub problem: String,
    pub fix: String,
}

impl Fault {
    pub fn syntax(error: &toml::de::Error, text: &str) -> Self {
        let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default().trim();
        let may_hold_secret = line.contains(['@', '?'])
            || ["pas", "token", "auth", "key", "header", "secret"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
            || text[..offset].rsplit_once("\n[").is_some_and(|(_, table)| table.starts_with("http.headers"));
        let shown = if may_hold_secret { line.split(['=', ':', ' ']).next().unwrap_or_default() } else { line };
        let fix = match line {
            _ if line.contains(['“', '”', '‘', '’']) => "use straight quotes, \" or '",
            _ if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) => {
                "retype the line: it holds a no-break space"
            }
            _ if line.contains('\0') => "save the file as UTF-8, not as UTF-16",
            _ if error.message().contains("duplicate") && line.starts_with('[') => {
                "write each table once; only [[aggregate]] and [[http]], in double brackets, may be repeated"
            }
            _ if error.message().contains("duplicate") => "give each setting once in its table",
            _ if line.contains('\\') => "put text that holds backslashes in single quotes",
            _ => "write one key = value on each line, with text in quotes, as in sample_interval = \"30s\"",
        };
        Fault { offset, problem: format!("{}: not valid TOML: {}", excerpt(shown), error.message()), fix: fix.into() }
    }

    pub fn locate(self, file: &Path, text: &str) -> ConfigError {
        let line = text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count() + 1;
        ConfigError {
            place: format!("{}, line {line}", file.display()),
            line: Some(line),
            problem: self.problem,
            fix: self.fix,
        }
    }
}
