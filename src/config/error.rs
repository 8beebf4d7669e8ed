//! What is wrong with a config, and where.

use std::{io, path::Path};

use toml::{Spanned, de::DeTable};

use crate::model::text::{excerpt, without_bom};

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
            _ => (format!("cannot read it: {error}"), "give the path of a TOML file that this user may read"),
        };
        ConfigError { place: file.display().to_string(), line: None, problem, fix: fix.into() }
    }
}

/// The text of one of a config's files.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// 0 is the main one, and the included ones follow.
    pub file: usize,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub fn main(text: &'a str) -> Self {
        Source { file: 0, text: without_bom(text) }
    }

    pub fn parse(self) -> Result<Spanned<DeTable<'a>>, Fault> {
        DeTable::parse(self.text).map_err(|error| Fault::syntax(&error, self))
    }

    pub fn fault(self, offset: usize, problem: String, fix: &str) -> Fault {
        Fault { file: self.file, offset, problem, fix: fix.into() }
    }

    /// The file's name, and the line.
    pub fn place(self, name: &Path, offset: usize) -> (String, usize) {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        (format!("{}, line {line}", name.display()), line)
    }
}

/// A [`ConfigError`] that knows its offset, but not yet its file's name and its line.
#[derive(Debug)]
pub struct Fault {
    pub file: usize,
    pub offset: usize,
    pub problem: String,
    pub fix: String,
}

impl Fault {
    fn syntax(error: &toml::de::Error, source: Source<'_>) -> Self {
        let text = source.text;
        let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default().trim();
        let may_hold_secret = line.contains(['@', '?'])
            || ["pas", "token", "auth", "key", "header", "secret"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
            || text[..offset]
                .rsplit_once("\n[")
                .is_some_and(|(_, table)| ["http.headers", "variables"].iter().any(|it| table.starts_with(it)))
            || text.starts_with("[variables]") && !text[..offset].contains("\n[");
        let shown = if may_hold_secret { line.split(['=', ':', ' ']).next().unwrap_or_default() } else { line };
        let fix = match line {
            _ if line.contains(['“', '”', '‘', '’']) => "use straight quotes, \" or '",
            _ if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) => {
                "retype the line: it holds a no-break space"
            }
            _ if line.contains('\0') => "save the file as UTF-8, not as UTF-16",
            _ if line.contains('\r') => "save the file with LF or CRLF line ends, not with CR alone",
            _ if line.starts_with("```") => {
                "leave out the lines of backticks, which belong to the page that it was copied from"
            }
            _ if error.message().contains("duplicate") && line.starts_with('[') => {
                "write each table once; only [[aggregate]] and [[http]], in double brackets, may be repeated"
            }
            _ if error.message().contains("duplicate") => "give each setting once in its table",
            _ if line.contains('\\') => "put text that holds backslashes in single quotes",
            _ => "write one key = value on each line, with text in quotes, as in sample_interval = \"30s\"",
        };
        source.fault(offset, format!("{}: not valid TOML: {}", excerpt(shown), error.message()), fix)
    }

    pub fn locate(self, name: &Path, source: Source<'_>) -> ConfigError {
        let (place, line) = source.place(name, self.offset);
        ConfigError { place, line: Some(line), problem: self.problem, fix: self.fix }
    }
}
