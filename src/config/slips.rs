//! Conditions and lists that are valid, and would silently match nothing or multiply what they find.

use super::{condition::as_operator, error::Fault, setting::Setting, table::Table};
use crate::{
    expr::{Comparison, Expression, Test},
    model::{json::Json, numbers::Numbers, path::Path, text::Quoted},
    plan::{Aggregate, Dialect, Mode, Stage, Unwind},
};

/// Of `match` and `delete_when`, where only one thing can have been meant.
pub fn refuse(table: &Table<'_>) -> Result<(), Fault> {
    ["match", "delete_when"].iter().filter_map(|key| table.get(key)).try_for_each(refuse_in)
}

fn refuse_in(conditions: Setting<'_>) -> Result<(), Fault> {
    for clause in conditions.entries("").unwrap_or_default() {
        if ["$and", "$or", "$nor"].contains(&as_operator(clause.key, Dialect::Sensor).as_str()) {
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
    let mut conditions: Vec<_> = [("match", aggregate.filter.as_ref()), ("delete_when", deleting)]
        .into_iter()
        .filter_map(|(key, condition)| Some((key, condition?, true)))
        .collect();
    let mut may_have_dates = aggregate.reading.decoding.is_extended;
    for stage in aggregate.pipeline.iter().flat_map(|pipeline| pipeline.stages.iter().chain(&aggregate.output.stages)) {
        may_have_dates |= matches!(stage, Stage::Project(..)) || aggregate.output.stages.contains(stage);
        if let Stage::Match(condition) = stage {
            conditions.push(("pipeline", condition, may_have_dates));
        }
    }
    for (key, condition, may_have_dates) in conditions {
        condition.walk(&mut |part| {
            let Expression::At(path, test) = part else { return };
            let doubt = doubt(path, test, key == "pipeline", may_have_dates);
            found.extend(doubt.map(|(problem, fix)| table.fault(key, &problem, &fix)));
        });
    }
    found.extend(product(&aggregate.reading.unwind).map(|[a, b]| {
        let problem = format!("each element of {a} is paired with each of {b}, which multiplies their sums");
        table.fault("unwind", &problem, &format!("to take one array after the other, write unwind = [[{a}, {b}]]"))
    }));
    found
}

fn doubt(path: &Path, test: &Test, is_pipeline: bool, may_have_dates: bool) -> Option<(String, String)> {
    let (operands, is_ordered) = match test {
        Test::Compare(comparison, operand) => (std::slice::from_ref(operand), is_by_order(comparison)),
        Test::OneOf(choices) => (&choices[..], false),
        _ => return None,
    };
    let path = Quoted(path.as_str());
    operands.iter().find_map(|operand| match operand {
        Json::Text(text) if property_in(text).is_some_and(|name| name.contains(char::is_lowercase)) => Some((
            format!("{path} is compared with the text {}, and not with that property", Quoted(text)),
            format!("to compare two properties, use {}", if is_pipeline { "$expr" } else { "a formula" }),
        )),
        Json::Text(text) if is_ordered && !is_pipeline && Numbers::default().spelt(text).is_some() => Some((
            format!("{path} is compared with the text {}, which no number matches", Quoted(text)),
            "leave out the quotes".into(),
        )),
        Json::Date(_) if !may_have_dates => Some((
            format!("{path} is compared with a date, and no message has one"),
            "set extended_json = true if they have {\"$date\": …}; if they have text, use $toDate in $expr".into(),
        )),
        _ => None,
    })
}

fn is_by_order(comparison: &Comparison) -> bool {
    !matches!(comparison, Comparison::Equal | Comparison::Unequal)
}

/// The name in a text such as `$limit`.
fn property_in(text: &str) -> Option<&str> {
    let is_name = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
    text.strip_prefix('$').filter(|name| name.starts_with(char::is_alphabetic)).filter(is_name)
}

/// Two arrays that are unwound within each other's messages, and of which neither lies in the other.
fn product(steps: &[Unwind]) -> Option<[Quoted<'_>; 2]> {
    let rounds: Vec<_> = Unwind::rounds(steps).collect();
    rounds.windows(2).find_map(|pair| {
        let ([outer], [inner]) = (pair[0], pair[1]) else { return None };
        let (outer, inner) = (outer.path.as_ref()?, inner.path.as_ref()?);
        let is_in_sibling =
            |path: &Path| rounds.iter().filter(|it| it.len() > 1).any(|it| it.iter().any(|it| it.reaches(path)));
        (!outer.overlaps(inner) && !is_in_sibling(inner)).then_some([Quoted(outer.as_str()), Quoted(inner.as_str())])
    })
}
