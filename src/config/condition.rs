//! `match`, `delete_when` and `$match`: one reader, over JSON.

use super::{
    error::Fault,
    formula::{self, Over},
    pattern,
    setting::Setting,
};
use crate::model::spelling::closest;
use crate::{
    expr::{Comparison, Expression, Test},
    model::{json::Json, path::Path, text::Quoted},
    plan::Dialect,
};

const OPERATORS: [&str; 11] =
    ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$regex", "$options", "$exists"];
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
fn as_operator(key: &str, dialect: Dialect) -> String {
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
        _ if key.starts_with('$') => {
            return Err(format!("{} is not supported here; there are $and and $or", Quoted(key)));
        }
        _ => {}
    }
    let path = Path::new(key);
    match value {
        Json::Object(tests) if tests.first().is_some_and(|(key, _)| as_operator(key, dialect).starts_with('$')) => {
            let tests: Vec<_> =
                tests.iter().map(|(key, operand)| (key.as_ref(), as_operator(key, dialect), operand)).collect();
            let named =
                |wanted: &str| tests.iter().find(|(_, operator, _)| operator == wanted).map(|(.., operand)| *operand);
            if named("$options").is_some() && named("$regex").is_none() {
                return Err("$options needs a $regex".into());
            }
            let tests = tests.iter().filter(|(_, operator, _)| operator != "$options");
            let compile = |(written, operator, operand): &(&str, String, &Json<'static>)| {
                test(&path, operator, operand, named("$options"), dialect)?
                    .ok_or_else(|| unknown(key, written, dialect))
            };
            tests.map(compile).collect::<Result<_, _>>().map(Expression::All)
        }
        value => Ok(Expression::At(path, Test::Compare(Comparison::Equal, value.clone()))),
    }
}

/// `None` for an unknown operator.
fn test(
    path: &Path,
    operator: &str,
    operand: &Json<'static>,
    options: Option<&Json<'_>>,
    dialect: Dialect,
) -> Result<Option<Expression>, String> {
    let (test, is_negated) = match (operator, Comparison::named(operator)) {
        (_, Some(Comparison::Unequal)) => (Test::Compare(Comparison::Equal, plain(operand)?), true),
        (_, Some(comparison)) => (Test::Compare(comparison, plain(operand)?), false),
        ("$in" | "$nin", _) => (Test::OneOf(choices(operator, operand, dialect)?), operator == "$nin"),
        ("$regex", _) => (Test::Matches(pattern::compile(operand, options)?), false),
        ("$exists", _) if dialect == Dialect::Sensor && !matches!(operand, Json::Bool(_) | Json::Number(_)) => {
            return Err("exists needs true or false".into());
        }
        ("$exists", _) => (Test::Exists, !operand.is_truthy()),
        _ => return Ok(None),
    };
    let condition = Expression::At(path.clone(), test);
    Ok(Some(if is_negated { Expression::Not(Box::new(condition)) } else { condition }))
}

fn choices(operator: &str, operand: &Json<'static>, dialect: Dialect) -> Result<Vec<Json<'static>>, String> {
    match operand {
        Json::Array(items) => items.iter().map(plain).collect(),
        single if dialect == Dialect::Sensor => Ok(vec![plain(single)?]),
        _ => Err(format!("{operator} needs a list")),
    }
}

/// Extended JSON, such as `{$date: …}`, would be compared as an object and never match.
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
