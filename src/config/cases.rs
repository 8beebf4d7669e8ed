//! The files of `windrow test`.

use std::{fs, path::Path};

use super::{
    error::{ConfigError, Fault, Source},
    setting::Setting,
    table::Table,
};

const KEYS: &[&str] = &["name", "config", "variables", "input", "data", "output", "rejects", "error", "warning"];

pub struct Case {
    /// Its file and line.
    pub place: String,
    pub name: String,
    pub config: Option<String>,
    pub variables: Vec<(String, String)>,
    pub expectation: Expectation,
}

pub enum Expectation {
    /// The words with which the config is refused.
    Error(Vec<String>),
    /// The words of its warnings. With none, it has no warning.
    Warning(Vec<String>),
    Results {
        input: CaseInput,
        output: String,
        rejects: Vec<u64>,
    },
}

pub enum CaseInput {
    Rows(String),
    /// The name of a file with one payload on each line.
    Data(String),
}

pub fn load_cases(file: &Path) -> Result<Vec<Case>, ConfigError> {
    let text = fs::read_to_string(file).map_err(|error| ConfigError::unreadable(file, &error))?;
    let source = Source::main(&text);
    let read_all = || {
        let document = source.parse()?;
        if !document.get_ref().contains_key("case") {
            return Err(source.fault(
                0,
                "it has no [[case]]".into(),
                "name a file of cases, and give a config with -c",
            ));
        }
        let root = Table::new(source, 0, document.get_ref(), &["case"])?;
        root.tables("case", KEYS)?.iter().map(|table| read(table, source.place(file, table.offset()).0)).collect()
    };
    read_all().map_err(|fault: Fault| fault.locate(file, source))
}

fn read(table: &Table<'_>, place: String) -> Result<Case, Fault> {
    let owned = |setting: Setting<'_>| setting.text().map(String::from);
    let (text, words) = (|key| table.read(key, owned), |key| table.read(key, |words| words.list(owned)));
    let expectation = if let Some(words) = words("error")? {
        table.refuse(&["warning", "input", "data", "output", "rejects"], "beside error")?;
        Expectation::Error(words)
    } else if let Some(words) = words("warning")? {
        table.refuse(&["input", "data", "output", "rejects"], "beside warning")?;
        Expectation::Warning(words)
    } else {
        let lacking = |key| table.fault(key, "a case needs input and output, or else error or warning", "add it");
        let input = match text("input")? {
            Some(rows) => table.refuse(&["data"], "beside input").map(|()| CaseInput::Rows(rows))?,
            None => CaseInput::Data(text("data")?.ok_or_else(|| lacking("input"))?),
        };
        let rejects = table.read("rejects", |lines| lines.list(|line| line.whole(1..=u32::MAX.into())))?;
        let output = text("output")?.ok_or_else(|| lacking("output"))?;
        Expectation::Results { input, output, rejects: rejects.unwrap_or_default() }
    };
    let variable = |entry: Setting<'_>| {
        let value = entry.json()?.scalar_text().map(String::from);
        Ok((entry.key.into(), value.ok_or_else(|| entry.fault("it is no text or number", "give one value"))?))
    };
    let variables = table.read("variables", |all| all.entries("write variables = { SITE = \"oslo\" }"))?;
    let variables = variables.unwrap_or_default().into_iter().map(variable).collect::<Result<_, Fault>>()?;
    Ok(Case { place, name: text("name")?.unwrap_or_default(), config: text("config")?, variables, expectation })
}
