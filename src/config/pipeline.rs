//! `pipeline`: reads MongoDB's stages, and splits them into what runs at each message and what runs at the close.

use super::{condition, error::Fault, expression, projection, setting::Setting, shell};
use crate::{
    expr::Operator,
    model::{json::Json, path::Path, text::Quoted},
    plan::{
        Calculation, Dialect, Expression, Field, Grouping, Operand, Order, Pipeline, Projected, Projecting, Projection,
        Sort, Stage, Statistic,
    },
    statistics::{
        end::{FIRST, LAST},
        list::{PUSH, TOP},
        range::{MAX, MIN},
        set::ADD_TO_SET,
        spread::{STDDEV, STDDEV_OF_POPULATION},
        total::{AVERAGE, COUNT, SUM},
    },
};

const MAX_STAGES: usize = 64;
const STAGES: &str = "$match $unwind $sort $group $project $addFields $set $limit $count";
const ACCUMULATORS: [(&str, Statistic); 11] = [
    ("$sum", SUM),
    ("$avg", AVERAGE),
    ("$min", MIN),
    ("$max", MAX),
    ("$first", FIRST),
    ("$last", LAST),
    ("$push", PUSH),
    ("$addToSet", ADD_TO_SET),
    ("$count", COUNT),
    ("$stdDevSamp", STDDEV),
    ("$stdDevPop", STDDEV_OF_POPULATION),
];

pub struct Compiled {
    pub on_arrival: Pipeline,
    pub calculation: Calculation,
    pub at_close: Vec<Stage>,
    /// Whether `max_values` has anything to limit.
    pub has_lists: bool,
}

pub struct Limits {
    pub max_values: u64,
    pub max_rows: u64,
    pub is_continuous: bool,
}

pub fn read(setting: Setting<'_>, limits: &Limits) -> Result<Compiled, Fault> {
    let json = shell::read(setting.text()?)
        .map_err(|problem| setting.fault(&problem, "write a list of stages, such as [{$match: {status: \"PAID\"}}]"))?;
    let written = if let Json::Array(stages) = &json { stages } else { std::slice::from_ref(&json) };
    let fault = |problem: String| setting.fault(&problem, "rewrite the pipeline with what is supported");
    if written.len() > MAX_STAGES {
        return Err(fault(format!("it has more than {MAX_STAGES} stages")));
    }
    let (mut stages, mut names) = (Vec::new(), Vec::new());
    for (index, written) in written.iter().enumerate() {
        let at = |problem: String| fault(format!("stage {}: {problem}", index + 1));
        let Some([(name, specification)]) = written.entries() else {
            return Err(at("it must be an object with one key".into()));
        };
        stages.extend(stage(name, specification, limits.max_values).map_err(at)?);
        names.push(name.as_ref());
    }
    if limits.is_continuous {
        check_continuous(&names).map_err(fault)?;
    }
    Ok(split(stages, limits.max_rows))
}

/// Each record must be able to enter and leave its group alone, and each row must belong to one group.
fn check_continuous(names: &[&str]) -> Result<(), String> {
    let [before, after] = names.split(|name| *name == "$group").collect::<Vec<_>>()[..] else {
        return Err("in continuous mode it must have one $group".into());
    };
    let find = |names: &[&str], refused: [&str; 2], side: &str| {
        let name = names.iter().find(|name| refused.contains(name))?;
        Some(format!("in continuous mode {name} is not supported {side} $group"))
    };
    find(before, ["$limit", "$count"], "before").or(find(after, ["$unwind", "$count"], "after")).map_or(Ok(()), Err)
}

fn stage(name: &str, specification: &Json<'static>, max_values: u64) -> Result<Vec<Stage>, String> {
    let stage = match name {
        "$match" => condition::compile(specification, Dialect::Mongo).map(Stage::Match),
        "$unwind" => unwind(specification),
        "$sort" => sort(specification),
        "$group" => group(specification, max_values),
        "$project" => projection::project(specification),
        "$addFields" | "$set" => projection::add_fields(specification),
        "$limit" => {
            let limit =
                specification.as_f64().filter(|limit| (1.0..i64::MAX as f64).contains(limit) && limit.fract() == 0.0);
            limit.map(|limit| Stage::Limit(limit as u64)).ok_or("it needs a whole number from 1".into())
        }
        "$count" => return count(specification, max_values).map_err(|problem| format!("in $count, {problem}")),
        _ => return Err(format!("the stage {} is not supported; there are {STAGES}", Quoted(name))),
    };
    stage.map(|stage| vec![stage]).map_err(|problem| format!("in {name}, {problem}"))
}

fn unwind(specification: &Json<'static>) -> Result<Stage, String> {
    let (mut path, mut keep_empty, mut index_as) = (specification.as_str(), false, None);
    for (option, value) in specification.entries().unwrap_or_default() {
        match (option.as_ref(), value) {
            ("path", Json::Text(text)) => path = Some(text),
            ("preserveNullAndEmptyArrays", Json::Bool(flag)) => keep_empty = *flag,
            ("includeArrayIndex", Json::Text(name)) => index_as = Some(expression::keys(name)?),
            _ => return Err(format!("{} is not an option, or has the wrong type", Quoted(option))),
        }
    }
    let path = path.and_then(|path| path.strip_prefix('$')).ok_or("it needs a path that starts with $")?;
    Ok(Stage::Unwind { keys: expression::keys(path)?, keep_empty, index_as })
}

fn sort(specification: &Json<'static>) -> Result<Stage, String> {
    let entries = specification.entries().filter(|entries| !entries.is_empty()).ok_or("it needs at least one field")?;
    let mut sort = Sort { paths: Vec::new(), descending: Vec::new(), dialect: Dialect::Mongo };
    for (path, direction) in entries {
        let sign = direction.as_f64().filter(|sign| sign.abs().trunc() == 1.0);
        sort.descending
            .push(sign.ok_or_else(|| format!("{} must be 1 or -1, not {}", Quoted(path), direction.excerpt()))? < 0.0);
        sort.paths.push(Path::new(expression::keys(path)?.join(".")));
    }
    Ok(Stage::Sort(sort))
}

fn group(specification: &Json<'static>, max_values: u64) -> Result<Stage, String> {
    let key = group_key(specification.member("_id").ok_or("it needs an _id")?)?;
    let mut fields = Vec::new();
    for (name, accumulator) in specification.entries().unwrap_or_default().iter().filter(|(name, _)| name != "_id") {
        let Some([(function, argument)]) = accumulator.entries() else {
            return Err(format!("{} needs one accumulator, such as {{$sum: 1}}", Quoted(name)));
        };
        let Some(&(_, statistic)) = ACCUMULATORS.iter().find(|(known, _)| known == function) else {
            let known = ACCUMULATORS.map(|(name, _)| name).join(" ");
            return Err(format!("the accumulator {} is not supported; there are {known}", Quoted(function)));
        };
        let operand = match (statistic == COUNT, argument) {
            (true, Json::Object(options)) if options.is_empty() => Operand::Message,
            (true, _) => return Err("$count takes {}".into()),
            (_, Json::Array(_)) => return Err(format!("{function} takes one argument, not a list")),
            _ => Operand::Expression(expression::compile(argument)?),
        };
        fields.push(Field::new(vec![expression::plain_key(name)?], statistic, operand, Order::Arrival));
    }
    Ok(Stage::Group(Grouping { key, calculation: Calculation::new(fields, Dialect::Mongo, max_values) }))
}

fn group_key(id: &Json<'static>) -> Result<Expression, String> {
    let mut key = expression::compile(id)?;
    let Expression::Object(fields) = &mut key else { return Ok(key) };
    if let Some((name, _)) = id.entries().unwrap_or_default().iter().find(|(_, value)| projection::is_flag(value)) {
        return Err(format!("{} in _id needs a path such as {}", Quoted(name), Quoted(&format!("${name}"))));
    }
    // MongoDB groups by a lone field's value, in which missing is null. Among several, a missing one is left out.
    if let [(_, only)] = &mut fields[..] {
        *only = Expression::Apply(Operator::IfNull, vec![only.clone(), Expression::Constant(Json::Null)]);
    }
    Ok(key)
}

fn count(specification: &Json<'static>, max_values: u64) -> Result<Vec<Stage>, String> {
    let Json::Text(name) = specification else { return Err("it needs a name".into()) };
    if name == "_id" {
        return Err("the name cannot be _id".into());
    }
    let field = Field::new(vec![expression::plain_key(name)?], COUNT, Operand::Message, Order::Arrival);
    let calculation = Calculation::new(vec![field], Dialect::Mongo, max_values);
    Ok(vec![
        Stage::Group(Grouping { key: Expression::Constant(Json::Null), calculation }),
        Stage::Project(Projecting::Exclude, Projection(vec![("_id".into(), Projected::Named)])),
    ])
}

/// Stages stream up to the first `$group`, or the first `$limit` that needs sorted input. Sorting is left to the
/// accumulators, so no document is held unless it may be in a result.
fn split(mut stages: Vec<Stage>, max_rows: u64) -> Compiled {
    let has_list = |grouping: &Grouping| grouping.calculation.fields.iter().any(|field| field.statistic.is_list());
    let has_lists = stages.iter().any(|stage| matches!(stage, Stage::Group(grouping) if has_list(grouping)));
    let mut descending = Vec::new();
    let gathers = |stage: &Stage| {
        if let Stage::Sort(sort) = stage {
            descending.splice(0..0, sort.descending.iter().copied());
        }
        matches!(stage, Stage::Group(_)) || matches!(stage, Stage::Limit(_)) && !descending.is_empty()
    };
    let mut at_close = stages.split_off(stages.iter().position(gathers).unwrap_or(stages.len()));
    let order = if descending.is_empty() { Order::Arrival } else { Order::Sorted(descending) };
    let documents = |statistic| {
        let field = Field::new(vec![String::new()], statistic, Operand::Message, Order::Arrival);
        Calculation::new(vec![field], Dialect::Mongo, max_rows)
    };
    let (key, mut calculation) = match (!at_close.is_empty()).then(|| at_close.remove(0)) {
        Some(Stage::Group(Grouping { key, calculation })) => (Some(key), calculation),
        Some(Stage::Limit(limit)) if limit <= max_rows => (None, documents(TOP.with(limit as f64))),
        _ => (None, documents(PUSH)),
    };
    calculation
        .fields
        .iter_mut()
        .filter(|field| field.statistic.takes_order())
        .for_each(|field| field.order = order.clone());
    Compiled { on_arrival: Pipeline { stages, key }, calculation, at_close, has_lists }
}
