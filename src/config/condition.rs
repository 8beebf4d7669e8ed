//! `match`, `delete_when` and `$match`: one reader, over JSON.

use super::{
    error::Fault,
    expression,
    formula::{self, Over},
    pattern,
    setting::Setting,
    shell::REGEX,
};
use crate::model::spelling::closest;
use crate::{
    expr::{Comparison, Expression, Test},
    model::{json::Json, path::Path, text::Quoted},
    plan::Dialect,
};

const OPERATORS: [&str; 13] =
    ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$regex", "$options", "$exists", "$size", "$not"];
const FIX: &str =
    "write conditions such as { status = \"PAID\", amount = { gt = 0 }, \"device.id\" = { regex = \"^t\" } }";

pub fn read(setting: Setting<'_>) -> Result<Expression, Fault> {
    if setting.is_text() {
        return formula::read(setting, Over::Messages);
    }
    let entries = setting.entries(FIX)?;
    if entries.is_empty() {
        return Err(setting.fault("it has no condition", FIX));
    }
    let compile = |entry: Setting<'_>| {
        clause(entry.key, &entry.json()?, Dialect::Sensor)
            .map_err(|problem| entry.fault(&format!("in {}, {problem}", setting.key), FIX))
    };
    entries.into_iter().map(compile).collect::<Result<_, _>>().map(Expression::All)
}

pub fn compile(query: &Json<'static>, dialect: Dialect) -> Result<Expression, String> {
    let Json::Object(entries) = query else {
        return Err(format!("conditions must be an object, not {}", query.excerpt()));
    };
    entries.iter().map(|(key, value)| clause(key, value, dialect)).collect::<Result<_, _>>().map(Expression::All)
}

/// In the TOML, the `$` and letter case of an operator are free.
pub fn as_operator(key: &str, dialect: Dialect) -> String {
    if dialect == Dialect::Sensor {
        format!("${}", key.strip_prefix('$').unwrap_or(key).to_lowercase())
    } else {
        key.into()
    }
}

fn clause(key: &str, value: &Json<'static>, dialect: Dialect) -> Result<Expression, String> {
    let branches = || match value {
        Json::Array(items) if !items.is_empty() => items.iter().map(|item| compile(item, dialect)).collect(),
        Json::Object(_) if dialect == Dialect::Sensor => Ok(vec![compile(value, dialect)?]),
        _ => Err(format!("{key} needs a list of conditions")),
    };
    match as_operator(key, dialect).as_str() {
        "$and" => return branches().map(Expression::All),
        "$or" => return branches().map(Expression::Any),
        // Without its `$`, it is a property.
        "$nor" if key.starts_with('$') => return branches().map(|any| Expression::Not(Box::new(Expression::Any(any)))),
        "$expr" if dialect == Dialect::Mongo => return expression::compile(value),
        _ if key.starts_with('$') => {
            let further = if dialect == Dialect::Mongo { ", and $expr" } else { "" };
            return Err(format!("{} is not supported here; there are $and, $or and $nor{further}", Quoted(key)));
        }
        _ => {}
    }
    let path = Path::new(key);
    let equality = || Ok(Expression::At(path.clone(), Test::Compare(Comparison::Equal, value.clone())));
    tests(&path, value, dialect).unwrap_or_else(equality)
}

/// `None` if `value` is neither operators nor a regular expression.
fn tests(path: &Path, value: &Json<'static>, dialect: Dialect) -> Option<Result<Expression, String>> {
    if value.member(REGEX).is_some() {
        return Some(matching(path, value, None));
    }
    let tests: Vec<_> =
        value.entries()?.iter().map(|(key, operand)| (key.as_ref(), as_operator(key, dialect), operand)).collect();
    tests.first().filter(|(_, operator, _)| operator.starts_with('$'))?;
    let named = |wanted: &str| tests.iter().find(|(_, operator, _)| operator == wanted).map(|(.., operand)| *operand);
    if named("$options").is_some() && named("$regex").is_none() {
        return Some(Err("$options needs a $regex".into()));
    }
    let compile = |(written, operator, operand): &(&str, String, &Json<'static>)| {
        test(path, operator, operand, named("$options"), dialect)?
            .ok_or_else(|| unknown(path.as_str(), written, dialect))
    };
    let tests = tests.iter().filter(|(_, operator, _)| operator != "$options");
    Some(tests.map(compile).collect::<Result<_, _>>().map(Expression::All))
}

/// `None` for an unknown operator.
fn test(
    path: &Path,
    operator: &str,
    operand: &Json<'static>,
    options: Option<&Json<'_>>,
    dialect: Dialect,
) -> Result<Option<Expression>, String> {
    let at = |test| Expression::At(path.clone(), test);
    let (condition, is_negated) = match (operator, Comparison::named(operator)) {
        (_, Some(Comparison::Unequal)) => (at(Test::Compare(Comparison::Equal, plain(operand)?)), true),
        (_, Some(comparison)) => (at(Test::Compare(comparison, plain(operand)?)), false),
        ("$in" | "$nin", _) => (one_of(path, operator, operand, dialect)?, operator == "$nin"),
        ("$regex", _) => (matching(path, operand, options)?, false),
        ("$not", _) => (tests(path, operand, dialect).ok_or("$not needs operators, or a regular expression")??, true),
        ("$size", _) => {
            let size = operand.as_f64().filter(|size| size.fract() == 0.0 && (0.0..=i32::MAX.into()).contains(size));
            (at(Test::Size(size.ok_or("$size needs a whole number from 0")? as u64)), false)
        }
        ("$exists", _) if dialect == Dialect::Sensor && !matches!(operand, Json::Bool(_) | Json::Number(_)) => {
            return Err("exists needs true or false".into());
        }
        ("$exists", _) => (at(Test::Exists), !operand.is_truthy()),
        _ => return Ok(None),
    };
    Ok(Some(if is_negated { Expression::Not(Box::new(condition)) } else { condition }))
}

/// `regex` is its text, or the shell's value.
fn matching(path: &Path, regex: &Json<'_>, options: Option<&Json<'_>>) -> Result<Expression, String> {
    let part = |key| regex.nested([REGEX, key]);
    if regex.member(REGEX).is_some() && (regex.breadth() > 1 || part("pattern").and(part("options")).is_none()) {
        return Err(format!("{REGEX} needs pattern and options, and nothing beside it"));
    }
    let own_options = part("options").filter(|options| options.as_str() != Some(""));
    if own_options.and(options).is_some_and(|options| options.as_str() != Some("")) {
        return Err("a regular expression has options, and so has $options".into());
    }
    let pattern = pattern::compile(part("pattern").unwrap_or(regex), own_options.or(options))?;
    Ok(Expression::At(path.clone(), Test::Matches(pattern)))
}

fn one_of(path: &Path, operator: &str, operand: &Json<'static>, dialect: Dialect) -> Result<Expression, String> {
    let single = (dialect == Dialect::Sensor).then(|| std::slice::from_ref(operand));
    let choices = operand.items().or(single).ok_or_else(|| format!("{operator} needs a list"))?;
    let (regexes, values): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| choice.member(REGEX).is_some());
    let values = Expression::At(path.clone(), Test::OneOf(values.into_iter().map(plain).collect::<Result<_, _>>()?));
    if regexes.is_empty() {
        return Ok(values);
    }
    let all = [Ok(values)].into_iter().chain(regexes.into_iter().map(|regex| matching(path, regex, None)));
    all.collect::<Result<_, _>>().map(Expression::Any)
}

/// An operator, or a form of Extended JSON that is not known, would be compared as an object and never match.
fn plain(operand: &Json<'static>) -> Result<Json<'static>, String> {
    match operand.entries() {
        Some([(key, _), ..]) if key.starts_with('$') => {
            Err(format!("{} is not supported as a value; write plain JSON", Quoted(key)))
        }
        _ => Ok(operand.clone()),
    }
}

fn unknown(path: &str, written: &str, dialect: Dialect) -> String {
    let advice = match closest(&as_operator(written, dialect), OPERATORS.into_iter()) {
        Some(likely) => format!("did you mean {likely}?"),
        None => format!("there are {}", OPERATORS.join(" ")),
    };
    let is_nested = dialect == Dialect::Sensor && !written.starts_with('$');
    let nested = if is_nested {
        format!(" (for a nested property write {})", Quoted(&format!("{path}.{written}")))
    } else {
        String::new()
    };
    format!("{} is not a supported operator{nested}; {advice}", Quoted(written))
}
