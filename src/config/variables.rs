//! `[variables]`, and `${NAME}` in the texts of a file that has been parsed.

use std::{collections::BTreeMap, env, ops::Range};

use toml::de::{DeTable, DeValue};

use super::{
    error::{Fault, Source},
    setting::Setting,
    shell,
    table::Table,
};
use crate::model::{
    spelling::{closest, did_you_mean},
    text::excerpt,
};

const FIX: &str = "write SITE = \"oslo\", or TOKEN = { required = true }";
const TOPICS_AND_URLS: [&str; 8] =
    ["url", "subscribe", "exclude", "publish", "status_topic", "reject_topic", "batch_topic", "prefix"];
const FORMULAS: [&str; 5] = ["match", "publish_when", "start_when", "end_when", "delete_when"];

/// For what a command needs the required variables. Elsewhere the name of one that has no value stands in for it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Needs {
    #[default]
    Everything,
    Results,
    StateFolder,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    File,
    Environment,
    Absent,
}

#[derive(Default)]
pub struct Variables {
    declared: Vec<Variable>,
    needs: Needs,
}

struct Variable {
    name: String,
    origin: Origin,
    value: String,
    /// Its default is a number or a flag.
    is_typed: bool,
}

/// What filling in has come across.
#[derive(Default)]
pub struct Notes {
    /// The values that have a stand-in: their file, their place in it, and the variable.
    stand_ins: Vec<(usize, Range<usize>, String)>,
    /// The values from the environment that results depend on.
    pub in_results: BTreeMap<String, String>,
    pub warnings: Vec<Fault>,
}

impl Variables {
    /// `given` goes before the environment, which is `None` where it may not be read.
    pub fn read(root: &Table<'_>, needs: Needs, given: Option<&[(String, String)]>) -> Result<Self, Fault> {
        let mut declared = Vec::new();
        for entry in root.read("variables", |table| table.entries(FIX))?.unwrap_or_default() {
            let (name, fault) = (entry.key, |problem: &str, fix: &str| entry.fault_within(0, problem, fix));
            if name_length(name) != name.len() || name.is_empty() {
                return Err(fault("a variable's name has only letters, digits and _, and no digit first", FIX));
            }
            let default = default(entry).ok_or_else(|| fault("it is neither a value nor required", FIX))?;
            if default.as_ref().is_some_and(|default| default.contains("${")) {
                return Err(fault("a default cannot use another variable", "write both where they are needed"));
            }
            let outside = match given.map(|given| given.iter().find(|(other, _)| other == name)) {
                None => None,
                Some(Some((_, value))) => Some(value.clone()),
                Some(None) => env::var_os(name)
                    .map(|value| value.into_string())
                    .transpose()
                    .map_err(|_| fault("its value in the environment is not UTF-8", "set it again, in UTF-8"))?,
            };
            let (origin, value) = match (outside.filter(|value| !value.is_empty() || default.is_some()), default) {
                (Some(value), _) => (Origin::Environment, value),
                (None, Some(value)) => (Origin::File, value),
                (None, None) if needs != Needs::Everything => (Origin::Absent, name.into()),
                (None, None) => {
                    let fix = format!("set {name} in the environment; to check without it, use check --no-secrets");
                    return Err(fault("it is required, and the environment has no value for it", &fix));
                }
            };
            let is_typed = !entry.is_text() && entry.entries("").is_err();
            declared.push(Variable { name: name.into(), origin, value, is_typed });
        }
        Ok(Variables { declared, needs })
    }

    pub fn origins(&self) -> Vec<(String, Origin)> {
        self.declared.iter().map(|it| (it.name.clone(), it.origin)).collect()
    }

    /// `keys` lead to `table`.
    pub fn fill<'v>(
        &'v self,
        source: Source<'_>,
        table: &mut DeTable<'v>,
        keys: &[&str],
        notes: &mut Notes,
    ) -> Result<(), Fault> {
        for (key, value) in table.iter_mut().filter(|(key, _)| !keys.is_empty() || key.get_ref() != "variables") {
            let keys = [keys, &[key.get_ref()]].concat();
            let mut values = vec![value];
            while let Some(value) = values.pop() {
                let span = value.span();
                match value.get_mut() {
                    DeValue::Table(table) => self.fill(source, table, &keys, notes)?,
                    DeValue::Array(items) => values.extend(items.iter_mut().rev()),
                    other => {
                        let Some(text) = other.as_str().filter(|text| text.contains('$')) else { continue };
                        notes.warnings.extend(self.without_braces(text, &keys).map(|name| {
                            let problem = format!("{}: ${name} is not replaced", keys[1]);
                            source.fault(span.start, problem, &format!("write ${{{name}}}"))
                        }));
                        let filled = self.filled(text, &keys, (source, span), notes)?;
                        *other = self.operand(text, &keys).unwrap_or(DeValue::String(filled.into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn named(&self, name: &str) -> Option<&Variable> {
        self.declared.iter().find(|it| it.name == name)
    }

    /// In a table of conditions, a number or flag that stands alone between the quotes stays one.
    fn operand(&self, text: &str, keys: &[&str]) -> Option<DeValue<'_>> {
        let is_operand =
            matches!(keys, ["aggregate", key, .., last] if FORMULAS.contains(key) && !last.ends_with("regex"));
        let variable =
            self.named(text.strip_prefix("${")?.strip_suffix('}')?).filter(|it| it.is_typed && is_operand)?;
        let value = DeValue::parse(variable.value.trim()).ok()?.into_inner();
        matches!(value, DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_)).then_some(value)
    }

    /// A variable that a topic or URL names as a shell would.
    fn without_braces<'t>(&self, text: &'t str, keys: &[&str]) -> Option<&'t str> {
        let mut names = text.split('$').skip(1).map(|rest| &rest[..name_length(rest)]);
        names.find(|name| is_topic_or_url(keys) && self.named(name).is_some())
    }

    /// A value is not searched for further names.
    fn filled(
        &self,
        mut rest: &str,
        keys: &[&str],
        (source, span): (Source<'_>, Range<usize>),
        notes: &mut Notes,
    ) -> Result<String, Fault> {
        let (mut text, key) = (String::new(), keys[keys.len() - 1]);
        let fault = |problem: &str, fix: &str| source.fault(span.start, format!("{}: {problem}", excerpt(key)), fix);
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            let (name, tail) = after.split_at(name_length(after));
            let tail = tail.strip_prefix('}').filter(|_| !name.is_empty());
            let (Some(tail), Some(Variable { origin, value, .. })) = (tail, self.named(name)) else {
                // A password may be just that, and no part of it may be shown.
                let shown = if key == "password" { "NAME" } else { name };
                let likely = closest(name, self.declared.iter().map(|it| it.name.as_str()));
                let likely = did_you_mean(likely.map(|own| format!("${{{own}}}")));
                let fix = format!(
                    "{likely}declare it under [variables], as {shown} = \"…\" or {shown} = {{ required = true }}"
                );
                let undeclared = match tail {
                    Some(_) => fault(&format!("${{{shown}}} is not declared, so it is not replaced"), &fix),
                    None => fault(
                        "what follows ${ is no name of a variable",
                        "write ${NAME}, and its default under [variables]",
                    ),
                };
                if is_topic_or_url(keys) {
                    return Err(undeclared);
                }
                notes.warnings.extend((tail.is_some() || self.named(name).is_some()).then_some(undeclared));
                (text, rest) = (text + "${", after);
                continue;
            };
            if *origin == Origin::Absent {
                if self.needs.covers(keys) {
                    return Err(fault(
                        &format!("it needs {name}, which has no value"),
                        &format!("set {name} in the environment"),
                    ));
                }
                notes.stand_ins.push((source.file, span.clone(), name.into()));
                text += &stand_in(name, keys, &text);
            } else {
                text += &escaped(value, keys, &text);
            }
            if *origin == Origin::Environment && Needs::Results.covers(keys) {
                notes.in_results.insert(name.into(), value.clone());
            }
            rest = tail;
        }
        Ok(text + rest)
    }
}

impl Notes {
    /// Says so, if `fault` is about a stand-in.
    pub fn explain(&self, fault: Fault) -> Fault {
        match self.stand_ins.iter().find(|(file, span, _)| *file == fault.file && span.contains(&fault.offset)) {
            Some((.., name)) => {
                Fault { fix: format!("set {name} in the environment, as this needs its value"), ..fault }
            }
            None => fault,
        }
    }
}

impl Needs {
    fn covers(self, keys: &[&str]) -> bool {
        match self {
            Needs::Everything => true,
            Needs::Results => matches!(keys, ["aggregate" | "include", ..] | ["service", "labels", ..]),
            Needs::StateFolder => keys == ["service", "state_dir"],
            Needs::Nothing => false,
        }
    }
}

fn is_topic_or_url(keys: &[&str]) -> bool {
    matches!(keys, [_, key] if TOPICS_AND_URLS.contains(key))
}

/// `Some(None)` if it is required.
fn default(entry: Setting<'_>) -> Option<Option<String>> {
    match entry.entries("").as_deref() {
        Ok([only]) => (only.key == "required" && only.as_flag() == Some(true)).then_some(None),
        _ => entry.json().ok()?.scalar_text().map(|text| Some(text.into())),
    }
}

/// Of the name that `text` begins with.
fn name_length(text: &str) -> usize {
    let length = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len());
    if text.starts_with(|it: char| it.is_ascii_digit()) { 0 } else { length }
}

/// One that leaves an address valid.
fn stand_in(name: &str, keys: &[&str], before: &str) -> String {
    match keys {
        [table, "url"] if before.is_empty() => format!("{}://{name}", if *table == "http" { "https" } else { "mqtts" }),
        [_, "url"] if before.ends_with(':') => "1".into(),
        _ => name.into(),
    }
}

/// So that it stays inside the quotes, or the parameter of a URL, in which it stands.
fn escaped(value: &str, keys: &[&str], before: &str) -> String {
    let is_formula = match keys {
        ["aggregate", "derive" | "derive_result", ..] | ["aggregate", "calculate", .., "while"] => true,
        ["aggregate", key] => FORMULAS.contains(key),
        _ => false,
    };
    let step = |open: Option<char>, next: char| match open {
        None => Some(next).filter(|_| "'\"`".contains(next)),
        Some(quote) => open.filter(|_| next != quote),
    };
    match (keys, before.chars().fold(None, step)) {
        (_, Some(quote)) if is_formula => value.replace(quote, &format!("{quote}{quote}")),
        (["aggregate", "pipeline"], _) if shell::ends_in_text(before) => shell::escaped(value),
        ([_, "url"], _) if before.rsplit_once(['?', '&']).is_some_and(|(_, parameter)| parameter.contains('=')) => {
            form_urlencoded::byte_serialize(value.as_bytes()).collect()
        }
        _ => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::{Config, Loading};

    #[test]
    fn a_value_stays_one_parameter_of_a_url() {
        let text = "[variables]\nT = 'a&b=c+#'\nQ = 'db=x&rp=y'\n[[http]]\nurl = 'http://nas/write?${Q}&p=${T}'";
        let config = Config::parse_within(text, Path::new("a"), Loading::default()).unwrap();
        assert_eq!(config.https[0].url.0.query(), Some("db=x&rp=y&p=a%26b%3Dc%2B%23"));
    }

    #[test]
    fn a_foreign_config_reads_no_environment_and_no_file() {
        let text = "[variables]\nPATH = 'own'\n[[aggregate]]\nname = '${PATH}'";
        assert_eq!(Config::parse_foreign(text).unwrap().plan.aggregates[0].name, "own");
        assert!(Config::parse_foreign("include = 'Cargo.toml'").unwrap_err().problem.contains("no file is read"));
    }
}
