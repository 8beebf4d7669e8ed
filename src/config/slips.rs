//! Conditions and lists that are valid, and would silently match nothing or multiply what they find.

use std::slice::from_ref;

use super::{condition::as_operator, error::Fault, setting::Setting, table::Table};
use crate::{
    expr::{Comparison, Expression, Operator, Test},
    model::{json::Json, numbers::Numbers, path::Path, text::Quoted},
    plan::{Aggregate, Dialect, Mode, Stage, Unwind},
};

const CONDITIONS: [&str; 4] = ["match", "delete_when", "start_when", "end_when"];

/// Where only one thing can have been meant.
pub fn refuse(table: &Table<'_>) -> Result<(), Fault> {
    CONDITIONS.iter().filter_map(|key| table.get(key)).try_for_each(refuse_in)
}

fn refuse_in(conditions: Setting<'_>) -> Result<(), Fault> {
    for clause in conditions.entries("").unwrap_or_default() {
        if clause.key == "$nor" || ["$and", "$or"].contains(&as_operator(clause.key, Dialect::Sensor).as_str()) {
            clause.list(refuse_in)?;
        } else {
            refuse_tests(clause.key, clause)?;
        }
    }
    Ok(())
}

fn refuse_tests(path: &str, tests: Setting<'_>) -> Result<(), Fault> {
    for test in tests.entries("").unwrap_or_default() {
        let (operator, text) = (as_operator(test.key, Dialect::Sensor), test.text().unwrap_or_default());
        let parts: Vec<_> = text.split([',', ';', '|']).map(|part| Quoted(part.trim()).to_string()).collect();
        if ["$in", "$nin"].contains(&operator.as_str()) && parts.len() > 1 {
            let fix = format!("write {} = [{}], or put the one text in brackets", test.key, parts.join(", "));
            return Err(test.fault("it is one text, and not a list", &fix));
        }
        if let Some((comparison, other)) = Comparison::named(&operator).filter(is_by_order).zip(property_in(text)) {
            let fix = format!("write the whole condition as a formula, such as \"{path} {comparison} {other}\"");
            return Err(test.fault("it is text here, and not another property", &fix));
        }
        refuse_tests(path, test)?;
    }
    Ok(())
}

pub fn warnings(aggregate: &Aggregate, table: &Table<'_>) -> Vec<Fault> {
    let mut found = Vec::new();
    let deleting = if let Mode::Continuous(mode) = &aggregate.mode { mode.delete_when.as_ref() } else { None };
    let (starting, ending) = aggregate.episodes().map(|it| (it.start_when.as_ref(), it.end_when.as_ref())).unzip();
    let own = CONDITIONS.into_iter().zip([aggregate.filter.as_ref(), deleting, starting.flatten(), ending.flatten()]);
    let stages = aggregate.pipeline.iter().flat_map(|pipeline| pipeline.stages.iter().chain(&aggregate.output.stages));
    let matches = stages.map(|stage| ("pipeline", if let Stage::Match(it) = stage { Some(it) } else { None }));
    let makes_dates = |pipeline: Setting<'_>| pipeline.text().ok().is_none_or(|text| text.contains("$toDate"));
    let may_have_dates = aggregate.reading.decoding.is_extended || table.get("pipeline").is_none_or(makes_dates);
    for (key, condition) in own.chain(matches).chain([("publish_when", aggregate.output.publish_when.as_ref())]) {
        let mut look = |part| {
            let doubt = doubt(part, key == "pipeline", may_have_dates);
            found.extend(doubt.map(|(problem, fix)| table.fault(key, &problem, fix)));
        };
        condition.iter().for_each(|condition| condition.walk(&mut look));
    }
    found.extend(product(&aggregate.reading.unwind).map(|[a, b]| {
        let problem = format!("each element of {a} is paired with each of {b}, which multiplies their sums");
        table.fault("unwind", &problem, &format!("to take one array after the other, write unwind = [[{a}, {b}]]"))
    }));
    found
}

/// What `part` compares with constants, and how. There is no comparison where it looks in a list.
fn compared(part: &Expression) -> Option<(Path, Option<Comparison>, &[Json<'static>])> {
    match part {
        Expression::At(path, Test::Compare(how, operand)) => Some((path.clone(), Some(*how), from_ref(operand))),
        Expression::At(path, Test::OneOf(choices)) => Some((path.clone(), None, choices)),
        Expression::Apply(Operator::Compare(how), sides) => match &sides[..] {
            [side @ (Expression::Path(_) | Expression::Field(_)), Expression::Constant(operand)] => {
                Some((side.paths().pop()?, Some(*how), from_ref(operand)))
            }
            _ => None,
        },
        _ => None,
    }
}

fn doubt(part: &Expression, is_pipeline: bool, may_have_dates: bool) -> Option<(String, &'static str)> {
    if let Expression::At(path, Test::Matches(pattern)) = part {
        let text = pattern.0.as_str();
        let has_slashes = text.starts_with("/^") || text.starts_with('/') && text.ends_with("/i");
        let problem = format!("the slashes of {} are looked for in {}", Quoted(text), Quoted(path.as_str()));
        return has_slashes.then_some((problem, "leave them out, and begin with (?i) to ignore case"));
    }
    let (path, how, operands) = compared(part)?;
    let is_in_table = !is_pipeline && matches!(part, Expression::At(..));
    let is_ordered = is_in_table && how.as_ref().is_some_and(is_by_order);
    let is_number = |text: &str| Numbers::default().spelt(text).is_some();
    let names_property = |text| {
        property_in(text).is_some_and(|name| name.contains(char::is_lowercase))
            || is_ordered && text.chars().filter(char::is_ascii_lowercase).count() > 2
    };
    let (what, fix) = operands.iter().find_map(|operand| match operand {
        Json::Text(text) if names_property(text) => Some((
            format!("the text {}, and not with that property", Quoted(text)),
            if is_pipeline { "to compare two properties, use $expr" } else { "write a formula, such as \"a > b\"" },
        )),
        Json::Text(text) if is_ordered && is_number(text) => {
            Some((format!("the text {}, which no number matches", Quoted(text)), "leave out the quotes"))
        }
        Json::Text(text)
            if is_in_table && text.strip_prefix(['<', '>']).is_some_and(|it| is_number(it.trim_matches('='))) =>
        {
            Some((format!("the text {}, which no number matches", Quoted(text)), "write { gt = 5 } for \">5\""))
        }
        Json::Array(_) if is_in_table && how.is_some() => {
            Some(("the list as a whole".into(), "for any one of its values, write { in = […] }"))
        }
        Json::Date(_) if !may_have_dates => Some((
            "a date, and no message has one".into(),
            "set extended_json = true if they have {\"$date\": …}; if they have text, use $toDate in $expr",
        )),
        _ => None,
    })?;
    Some((format!("{} is compared with {what}", Quoted(path.as_str())), fix))
}

fn is_by_order(comparison: &Comparison) -> bool {
    !matches!(comparison, Comparison::Equal | Comparison::Unequal)
}

/// The name in a text such as `$limit`.
fn property_in(text: &str) -> Option<&str> {
    let is_name = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
    text.strip_prefix('$').filter(|name| name.trim_start_matches('_').starts_with(char::is_alphabetic)).filter(is_name)
}

/// Two arrays that are unwound within each other's messages, and of which neither lies in the other.
fn product(steps: &[Unwind]) -> Option<[Quoted<'_>; 2]> {
    let rounds: Vec<_> = Unwind::rounds(steps).collect();
    let branch = |siblings: &[Unwind], path| siblings.iter().position(|step| step.reaches(path));
    let never_meet = |a, b| rounds.iter().any(|it| branch(it, a).zip(branch(it, b)).is_some_and(|(a, b)| a != b));
    for (at, earlier) in rounds.iter().enumerate() {
        for inner in rounds[at + 1..].iter().copied().flatten().filter_map(|step| step.path.as_ref()) {
            let outer: Option<Vec<_>> = earlier.iter().map(|step| step.path.as_ref()).collect();
            if let Some(outer) = outer.filter(|all| all.iter().all(|it| !it.overlaps(inner) && !never_meet(it, inner)))
            {
                return Some([Quoted(outer[0].as_str()), Quoted(inner.as_str())]);
            }
        }
    }
    None
}
