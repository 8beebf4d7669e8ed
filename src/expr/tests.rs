//! Compares the parser and evaluator with a second evaluator, which follows the manual and shares no code with them.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Conventions, Scope, formula};
use crate::model::json::Json;

#[derive(Clone, Debug)]
enum Term {
    Literal(Value),
    Path(&'static str),
    Prefix(&'static str, Box<Term>),
    Infix(&'static str, Box<Term>, Box<Term>),
    In(Box<Term>, Vec<Value>),
    Call(&'static str, Vec<Term>),
}

const PATHS: [&str; 4] = ["a", "b", "c.d", "missing"];
/// Loosest first. `not` is between the second and the third.
const LEVELS: [&[&str]; 5] = [&["or"], &["and"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
const CALLS: [(&str, usize); 14] = [
    ("if", 3),
    ("coalesce", 3),
    ("min", 2),
    ("max", 3),
    ("abs", 1),
    ("round", 1),
    ("floor", 1),
    ("ceil", 1),
    ("sqrt", 1),
    ("pow", 2),
    ("ln", 1),
    ("log10", 1),
    ("atan2", 2),
    ("exp", 1),
];

fn scalar() -> impl Strategy<Value = Value> {
    let texts = prop::sample::select(&["RUN", "it's", "", "2.5", "-3", "ON", "off", "a\\b"][..]);
    prop_oneof![
        4 => (0..12i64).prop_map(Value::from),
        3 => (1..80).prop_map(|eighths| json!(f64::from(eighths) / 8.0)),
        2 => texts.prop_map(Value::from),
        1 => any::<bool>().prop_map(Value::from),
        1 => Just(Value::Null),
    ]
}

fn term() -> impl Strategy<Value = Term> {
    let leaf = prop_oneof![scalar().prop_map(Term::Literal), prop::sample::select(&PATHS[..]).prop_map(Term::Path)];
    leaf.prop_recursive(4, 24, 3, |inner| {
        let boxed = || inner.clone().prop_map(Box::new);
        let call = (prop::sample::select(&CALLS[..]), prop::collection::vec(inner.clone(), 3));
        prop_oneof![
            1 => (prop::sample::select(&["-", "not"][..]), boxed()).prop_map(|(sign, term)| Term::Prefix(sign, term)),
            6 => (prop::sample::select(LEVELS.concat()), boxed(), boxed()).prop_map(|(sign, a, b)| Term::Infix(sign, a, b)),
            1 => (boxed(), prop::collection::vec(scalar(), 1..4)).prop_map(|(term, list)| Term::In(term, list)),
            3 => call.prop_map(|((name, count), terms)| Term::Call(name, terms[..count].to_vec())),
        ]
    })
}

fn literal(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), |text| format!("'{}'", text.replace('\'', "''")))
}

/// With parentheses only where the manual's order of operators needs them.
fn spell(term: &Term, at_least: usize) -> String {
    let list = |items: Vec<String>| items.join(", ");
    let (level, text) = match term {
        Term::Literal(value) => (20, literal(value)),
        Term::Path(path) => (20, path.to_string()),
        Term::Call(name, terms) => (20, format!("{name}({})", list(terms.iter().map(|it| spell(it, 0)).collect()))),
        Term::Prefix("not", term) => (3, format!("not {}", spell(term, 3))),
        Term::Prefix(_, term) => (10, format!("- {}", spell(term, 10))),
        Term::In(term, values) => {
            (4, format!("{} in [{}]", spell(term, 5), list(values.iter().map(literal).collect())))
        }
        Term::Infix(sign, left, right) => {
            let level = 2 * LEVELS.iter().position(|signs| signs.contains(sign)).unwrap();
            // Comparisons do not chain.
            (level, format!("{} {sign} {}", spell(left, level + usize::from(level == 4)), spell(right, level + 1)))
        }
    };
    if level < at_least { format!("({text})") } else { text }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(flag) => Some(f64::from(u8::from(*flag))),
        Value::String(text) if text == "ON" => Some(1.0),
        Value::String(text) if text == "off" => Some(0.0),
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    }
}

fn is_true(value: &Value) -> bool {
    number(value).is_some_and(|number| number != 0.0)
}

fn are_equal(left: &Value, right: &Value) -> bool {
    number(left).zip(number(right)).map_or(left == right, |(left, right)| left == right)
}

fn evaluate(term: &Term, message: &Value) -> Value {
    let of = |term| evaluate(term, message);
    // `json!` makes null of what is not finite. Adding 0 takes the sign from a zero.
    let arithmetic = |values: &[Value], work: &dyn Fn(&[f64]) -> f64| {
        json!(values.iter().map(number).collect::<Option<Vec<_>>>().map(|numbers| work(&numbers) + 0.0))
    };
    match term {
        Term::Literal(value) => value.clone(),
        Term::Path(path) => path.split('.').fold(message, |value, key| &value[key]).clone(),
        Term::Prefix("not", term) => json!(!is_true(&of(term))),
        Term::Prefix(_, term) => arithmetic(&[of(term)], &|x| -x[0]),
        Term::In(term, values) => json!(values.iter().any(|value| are_equal(&of(term), value))),
        Term::Infix(sign, left, right) => {
            let [left, right] = &[of(left), of(right)];
            let order = match (number(left).zip(number(right)), left.as_str().zip(right.as_str())) {
                (Some((left, right)), _) => left.partial_cmp(&right),
                (_, texts) => texts.map(|(left, right)| left.cmp(right)),
            };
            match *sign {
                "or" => json!(is_true(left) || is_true(right)),
                "and" => json!(is_true(left) && is_true(right)),
                "==" => json!(are_equal(left, right)),
                "!=" => json!(!are_equal(left, right)),
                "<" => json!(order.is_some_and(|order| order.is_lt())),
                "<=" => json!(order.is_some_and(|order| order.is_le())),
                ">" => json!(order.is_some_and(|order| order.is_gt())),
                ">=" => json!(order.is_some_and(|order| order.is_ge())),
                sign => arithmetic(&[left.clone(), right.clone()], &|x| match sign {
                    "+" => x[0] + x[1],
                    "-" => x[0] - x[1],
                    "*" => x[0] * x[1],
                    "/" => x[0] / x[1],
                    _ => x[0] % x[1],
                }),
            }
        }
        Term::Call(name, terms) => {
            let values: Vec<_> = terms.iter().map(of).collect();
            match *name {
                "if" => values[if is_true(&values[0]) { 1 } else { 2 }].clone(),
                "coalesce" => values.into_iter().find(|value| !value.is_null()).unwrap_or_default(),
                name => arithmetic(&values, &|x| match name {
                    "min" => x[0].min(x[1]),
                    "max" => x[0].max(x[1]).max(x[2]),
                    "abs" => x[0].abs(),
                    "round" => x[0].round(),
                    "floor" => x[0].floor(),
                    "ceil" => x[0].ceil(),
                    "sqrt" => x[0].sqrt(),
                    // The same library, since a last bit that differs would tip a comparison.
                    "pow" => libm::pow(x[0], x[1]),
                    "ln" => libm::log(x[0]),
                    "log10" => libm::log10(x[0]),
                    "atan2" => libm::atan2(x[0], x[1]),
                    _ => libm::exp(x[0]),
                }),
            }
        }
    }
}

fn run(text: &str, message: &Value) -> Value {
    let (expression, message) = (formula::parse(text, true).map_err(|slip| slip.problem).unwrap(), message.to_string());
    let message = Json::parse(&message).unwrap();
    serde_json::from_str(&expression.value(&Scope::new(&message, Conventions::plain(), 0)).to_string()).unwrap()
}

fn as_floats(value: Value) -> Value {
    value.as_f64().map_or(value, Value::from)
}

proptest! {
    #![proptest_config(crate::engine::tests::seeded(5000))]

    #[test]
    fn a_formula_gives_what_the_manual_says(term in term(), a in scalar(), b in -20..20i64, d in scalar()) {
        let (text, message) = (spell(&term, 0), json!({ "a": a, "b": b, "c": { "d": d } }));
        let expected = as_floats(evaluate(&term, &message));
        prop_assert_eq!(as_floats(run(&text, &message)), expected.clone(), "{}", text);
        let shown = formula::parse(&text, true).ok().unwrap().to_string();
        prop_assert_eq!(as_floats(run(&shown, &message)), expected, "{} is shown as {}", text, shown);
    }
}

#[test]
fn functions_of_texts_bits_and_times() {
    let message = json!({ "t": "T=-21.5C", "s:0": 5, "at": "2026-03-10T08:30:00+01:00" });
    let expected = [
        ("number(t)", json!(-21.5)),
        ("number('none')", json!(null)),
        ("hex('0xFF') + hex('1a')", json!(281)),
        ("extract(t, '([A-Z])$')", json!("C")),
        ("lower(concat('A', `s:0`, 2.50))", json!("a52.5")),
        ("concat(bit(`s:0`, 0), bit(`s:0`, 1), bit(-1, 63))", json!("101")),
        ("round(2.675, 1)", json!(2.7)),
        ("round(1250, -2)", json!(1300)),
        ("time(at)", json!(1_773_127_800)),
        ("hour(time(at)) * 10 + weekday(time(at))", json!(72)),
        ("format_time(time(at), '%d.%m. %H:%M')", json!("10.03. 07:30")),
        ("cos(0) + sin(0)", json!(1)),
    ];
    for (text, value) in expected {
        assert_eq!(run(text, &message), value, "{text}");
    }
}

#[test]
fn a_slip_is_placed_and_a_limit_is_refused() {
    let (long, deep) = ("1 + ".repeat(250) + "1", "(".repeat(33) + "1" + &")".repeat(33));
    let slips = [("a = 1", 2), ("a && b", 2), ("2 * (a + 1", 4), ("1 + rond(a)", 4), ("a == 'RUN", 5), ("a b", 2)];
    for (text, at) in slips {
        assert_eq!(formula::parse(text, false).err().map(|slip| slip.at), Some(at), "{text}");
    }
    for text in [&long, &deep, "elapsed()", "extract(a, '(a{1000}){1000}')", "extract(a, b)", "min(1)"] {
        assert!(formula::parse(text, false).is_err(), "{text}");
    }
}
