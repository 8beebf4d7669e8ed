//! What a case has given, against what it expects, in words.

use super::{rows::Published, trial::Found};
use crate::{
    model::{
        json::Json,
        order::compare_numbers,
        text::{counted, excerpt},
    },
    plan::own,
};

/// Of a case's differences, and of one result's.
const MOST_SHOWN: usize = 10;
/// A result's counterpart is looked for among so many.
const SEARCHED: usize = 1000;

pub fn judge(found: &Found, expected: &[Published], rejects: &[u64]) -> Result<(), String> {
    let mut faults = of_results(&found.results, expected);
    for (line, rejection) in found.rejections.iter().filter(|(line, _)| !rejects.contains(line)) {
        faults.push(format!("input {line} is rejected: {rejection}"));
    }
    let accepted = rejects.iter().filter(|line| !found.rejections.contains_key(line));
    faults.extend(accepted.map(|line| format!("input {line} should be rejected, and is not")));
    if faults.is_empty() {
        return Ok(());
    }
    let hints = found.hints.iter().map(|hint| format!("note: {hint}"));
    Err(shortened(faults).chain(hints).collect::<Vec<_>>().join("\n"))
}

fn shortened(lines: Vec<String>) -> impl Iterator<Item = String> {
    let more = lines.len().checked_sub(MOST_SHOWN).filter(|more| *more > 0);
    lines
        .into_iter()
        .take(MOST_SHOWN)
        .chain(more.map(|more| format!("and {}", counted(more as u64, "further difference"))))
}

fn of_results(found: &[Published], expected: &[Published]) -> Vec<String> {
    let (mut faults, mut left) = (Vec::new(), Vec::from_iter(found));
    let mut first_misplaced = None;
    for (want, number) in expected.iter().zip(1..) {
        let near = || left.iter().take(SEARCHED);
        let (has_topic, has_time) = (
            |got: &Published| want.topic.is_none() || got.topic == want.topic,
            |got: &Published| time(got) == time(want),
        );
        let is_spoken_for = |got: &Published| expected[number..].iter().take(SEARCHED).any(|later| is_same(got, later));
        let counterpart = near()
            .position(|got| is_same(got, want))
            .or_else(|| near().position(|got| has_topic(got) && has_time(got) && !is_spoken_for(got)))
            .or_else(|| left.first().filter(|got| (has_topic(got) || has_time(got)) && !is_spoken_for(got)).map(|_| 0));
        let Some(at) = counterpart else {
            faults.push(format!("output {number} is missing: {want}"));
            continue;
        };
        first_misplaced = first_misplaced.or((at > 0).then_some(number));
        let differences = differences(left.remove(at), want);
        if !differences.is_empty() {
            let topic = want.topic.as_ref().map(|topic| format!(", on {},", excerpt(topic))).unwrap_or_default();
            let lines = shortened(differences).map(|line| format!("\n  {line}"));
            faults.push(format!("output {number}{topic} differs:{}", String::from_iter(lines)));
        }
    }
    faults.extend(left.iter().map(|got| format!("not expected: {got}")));
    if let (Some(number), true) = (first_misplaced, faults.is_empty()) {
        faults.push(format!("the results are right, but their order differs from output {number} on"));
    }
    faults
}

fn time(result: &Published) -> Option<&Json<'static>> {
    result.payload.member(own::TIMESTAMP)
}

fn is_same(got: &Published, want: &Published) -> bool {
    want.topic.as_ref().is_none_or(|_| got.topic == want.topic) && differences(got, want).is_empty()
}

fn differences(got: &Published, want: &Published) -> Vec<String> {
    let mut lines = Vec::new();
    if want.topic.is_some() {
        let [got_topic, want_topic] = [got, want].map(|it| it.topic.as_deref().map(Json::text));
        compare("the topic", got_topic.as_ref(), want_topic.as_ref(), &mut lines);
        compare("retained", Some(&Json::Bool(got.retained)), Some(&Json::Bool(want.retained)), &mut lines);
    }
    compare("", Some(&got.payload), Some(&want.payload), &mut lines);
    lines
}

/// The order of keys does not count.
fn compare(path: &str, got: Option<&Json<'_>>, want: Option<&Json<'_>>, lines: &mut Vec<String>) {
    let below = |key: &str| if path.is_empty() { excerpt(key) } else { format!("{path}.{}", excerpt(key)) };
    match (got, want) {
        (Some(got @ Json::Object(own)), Some(want @ Json::Object(wanted))) => {
            let keys = wanted.iter().chain(own.iter().filter(|(key, _)| want.member(key).is_none()));
            keys.for_each(|(key, _)| compare(&below(key), got.member(key), want.member(key), lines));
        }
        (Some(Json::Array(got)), Some(Json::Array(want))) => (0..got.len().max(want.len()))
            .for_each(|at| compare(&below(&at.to_string()), got.get(at), want.get(at), lines)),
        (Some(Json::Number(got)), Some(Json::Number(want))) if is_near(got, want) => {}
        _ if got == want => {}
        _ => {
            let [got, want] = [got, want].map(|value| value.map_or("nothing".into(), Json::excerpt));
            lines.push(format!("{path}: expected {want}, got {got}"));
        }
    }
}

/// The last digits of a double may differ, and none of an integer that is too long for one.
fn is_near(got: &serde_json::Number, want: &serde_json::Number) -> bool {
    let [a, b] = [got, want].map(|number| number.as_f64().unwrap_or_default());
    let is_exact = want.as_i128().is_some_and(|whole| whole.abs() > 1 << 53) || !got.is_f64() && !want.is_f64();
    // What should have cancelled out has no size of its own to go by.
    let size = if b == 0.0 { 1.0 } else { a.abs().max(b.abs()) };
    if is_exact { compare_numbers(got, want).is_eq() } else { (a - b).abs() <= (1e-12 * size).min(0.25) }
}
