//! A query's test of one path, as `match` tables and `$match` have it.

use super::{
    scope::Scope,
    tree::{Comparison, Test},
};
use crate::model::{
    json::Json,
    numbers::Numbers,
    order::{Dialect, compare, rank},
    path::Path,
};

/// In the sensor dialect, numeric text compares as a number against one, and a key may hold dots.
pub fn holds(path: &Path, test: &Test, scope: &Scope<'_, '_>) -> bool {
    let numbers = (scope.dialect == Dialect::Sensor).then_some(&scope.conventions.numbers);
    let mut passes = |found: Option<&Json<'_>>, is_element: bool| {
        let elements = found.and_then(Json::items).filter(|_| !is_element && !matches!(test, Test::Size(_)));
        passes(test, found, numbers) || elements.unwrap_or_default().iter().any(|it| passes(test, Some(it), numbers))
    };
    match numbers.and_then(|_| scope.get(path)) {
        Some(found) => passes(Some(found), false),
        None => any_at(scope.root, path.as_str(), &mut passes),
    }
}

/// Whether `path` leads to anything, in either dialect.
pub fn reaches(path: &Path, document: &Json<'_>) -> bool {
    path.get(document).is_some() || any_at(document, path.as_str(), &mut |found, _| found.is_some())
}

/// A MongoDB path's first key, and the rest of it.
pub fn first_step(path: &str) -> (&str, Option<&str>) {
    path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)))
}

/// Is given `None` where the path leads to nothing, and whether a number has picked what it is given from an array.
type Check<'c> = &'c mut dyn FnMut(Option<&Json<'_>>, bool) -> bool;

/// A path goes through each object in an array, and also to the element that a number in it names.
fn any_at(json: &Json<'_>, path: &str, check: Check<'_>) -> bool {
    let (key, rest) = first_step(path);
    if let Json::Array(items) = json {
        return items.iter().enumerate().any(|(index, item)| {
            matches!(item, Json::Object(_)) && any_at(item, path, check)
                || key == index.to_string()
                    && match rest {
                        Some(rest) => matches!(item, Json::Object(_) | Json::Array(_)) && any_at(item, rest, check),
                        None => check(Some(item), true),
                    }
        });
    }
    match (json.member(key), rest) {
        (Some(found), Some(rest)) => any_at(found, rest, check),
        (found, _) => check(found, false),
    }
}

fn passes(test: &Test, found: Option<&Json<'_>>, numbers: Option<&Numbers>) -> bool {
    let compares = |comparison: Comparison, operand: &Json<'_>| {
        let as_number =
            numbers.filter(|_| matches!(operand, Json::Number(_))).and_then(|numbers| numbers.spelt(found?.as_str()?));
        let found = as_number.as_ref().or(found).unwrap_or(&Json::Null);
        rank(found) == rank(operand) && comparison.holds(compare(found, operand))
    };
    match test {
        Test::Compare(comparison, operand) => compares(*comparison, operand),
        Test::OneOf(choices) => choices.iter().any(|choice| compares(Comparison::Equal, choice)),
        Test::Matches(pattern) => found.and_then(Json::as_str).is_some_and(|text| pattern.0.is_match(text)),
        Test::Exists => found.is_some(),
        Test::Size(size) => found.and_then(Json::items).is_some_and(|items| items.len() as u64 == *size),
    }
}
