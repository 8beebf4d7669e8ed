//! Whether a document meets a condition.

use super::first_step;
use crate::{
    model::{
        json::Json,
        numbers::Numbers,
        order::{compare, rank},
    },
    plan::{Comparison, Condition, Test},
};

/// With `numbers`, numeric text compares as a number against one, and a key may hold dots. Without, the rules are
/// MongoDB's alone.
pub fn holds(condition: &Condition, document: &Json<'_>, numbers: Option<&Numbers>) -> bool {
    match condition {
        Condition::All(all) => all.iter().all(|condition| holds(condition, document, numbers)),
        Condition::Any(any) => any.iter().any(|condition| holds(condition, document, numbers)),
        Condition::Not(condition) => !holds(condition, document, numbers),
        Condition::At(path, test) => {
            let mut passes = |found: Option<&Json<'_>>| passes(test, found, numbers);
            match numbers.and_then(|_| path.get(document)) {
                Some(found) => whole_or_element(found, &mut passes),
                None => any_at(document, path.as_str(), &mut passes),
            }
        }
    }
}

/// Is given `None` where the path leads to nothing.
type Check<'c> = &'c mut dyn FnMut(Option<&Json<'_>>) -> bool;

/// A path goes through each object in an array, and also to the element that a number in it names.
fn any_at(json: &Json<'_>, path: &str, check: Check<'_>) -> bool {
    let (key, rest) = first_step(path);
    if let Json::Array(items) = json {
        return items.iter().enumerate().any(|(index, item)| {
            matches!(item, Json::Object(_)) && any_at(item, path, check)
                || key == index.to_string()
                    && match rest {
                        Some(rest) => matches!(item, Json::Object(_) | Json::Array(_)) && any_at(item, rest, check),
                        None => check(Some(item)),
                    }
        });
    }
    match (json.member(key), rest) {
        (None, _) => check(None),
        (Some(found), None) => whole_or_element(found, check),
        (Some(found), Some(rest)) => any_at(found, rest, check),
    }
}

fn whole_or_element(found: &Json<'_>, check: Check<'_>) -> bool {
    check(Some(found)) || matches!(found, Json::Array(items) if items.iter().any(|item| check(Some(item))))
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
    }
}
