//! An expression as a formula, for `windrow check`. What a formula gave reads back as the same expression.

use std::fmt::{self, Display, Formatter};

use super::{
    formula::{ARITHMETIC, COMPARISONS, is_bare_path, name_of},
    tree::{Arithmetic, Comparison, Expression, Function, Operator, Test},
};
use crate::model::{json::Json, path::Path};

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let part = |part| Part(part, self.tightness());
        let call = |f: &mut Formatter<'_>, name: &str, arguments: &[Expression], literal: Option<&str>| {
            let literal = literal.map(|text| format!(", {}", quoted(text))).unwrap_or_default();
            write!(f, "{name}({}{literal})", joined(arguments, ", "))
        };
        match self {
            Expression::Constant(constant) => f.write_str(&literal(constant)),
            Expression::Path(path) => f.write_str(&spelt(path)),
            Expression::All(parts) | Expression::Any(parts) if parts.len() == 1 => parts[0].fmt(f),
            Expression::All(parts) => f.write_str(&joined(parts.iter().map(part), " and ")),
            Expression::Any(parts) => f.write_str(&joined(parts.iter().map(part), " or ")),
            Expression::Not(inner) => write!(f, "not {}", Part(inner, self.tightness() - 1)),
            Expression::At(path, test) => write!(f, "{} {test}", spelt(path)),
            Expression::Apply(Operator::Compare(comparison), sides) => {
                write!(f, "{} {comparison} {}", part(&sides[0]), part(&sides[1]))
            }
            Expression::Apply(Operator::Cond, arguments) => call(f, "if", arguments, None),
            Expression::Apply(Operator::IfNull, arguments) => call(f, "coalesce", arguments, None),
            Expression::Chain(first, rest) => {
                write!(f, "{}", part(first))?;
                rest.iter()
                    .try_for_each(|(operator, next)| write!(f, " {} {}", symbol(ARITHMETIC, operator), part(next)))
            }
            Expression::Call(Function::Negate, operand) => write!(f, "-{}", Part(&operand[0], self.tightness() - 1)),
            Expression::Call(Function::In, all) => write!(f, "{} in [{}]", part(&all[0]), joined(&all[1..], ", ")),
            Expression::Call(Function::Extract(regex), text) => call(f, "extract", text, Some(regex.0.as_str())),
            Expression::Call(Function::FormatTime(pattern), time) => {
                call(f, "format_time", time, Some(pattern.as_str()))
            }
            Expression::Call(function, arguments) => call(f, name_of(function), arguments, None),
            // Only pipelines have these, and `check` does not spell them out.
            Expression::Field(_) | Expression::Object(_) | Expression::Array(_) | Expression::Apply(..) => {
                f.write_str("…")
            }
        }
    }
}

impl Expression {
    /// How closely its outermost operator binds.
    fn tightness(&self) -> u8 {
        match self {
            Expression::All(parts) | Expression::Any(parts) if parts.len() == 1 => parts[0].tightness(),
            Expression::Any(_) => 1,
            Expression::All(_) => 2,
            Expression::Not(_) => 3,
            Expression::At(..) | Expression::Apply(Operator::Compare(_), _) | Expression::Call(Function::In, _) => 4,
            Expression::Chain(_, rest) if matches!(rest[0].0, Arithmetic::Add | Arithmetic::Subtract) => 5,
            Expression::Chain(..) => 6,
            Expression::Call(Function::Negate, _) => 7,
            _ => 8,
        }
    }
}

/// An operand of an operator that is so tight.
struct Part<'a>(&'a Expression, u8);

impl Display for Part<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.0.tightness() > self.1 { self.0.fmt(f) } else { write!(f, "({})", self.0) }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(symbol(COMPARISONS, self))
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Test::Compare(comparison, operand) => write!(f, "{comparison} {}", literal(operand)),
            Test::OneOf(choices) => write!(f, "in [{}]", joined(choices.iter().map(literal), ", ")),
            Test::Matches(regex) => write!(f, "matches {}", quoted(regex.0.as_str())),
            Test::Exists => f.write_str("exists"),
            Test::Size(size) => write!(f, "has {size} elements"),
        }
    }
}

fn symbol<T: PartialEq>(symbols: &[(&'static str, T)], operator: &T) -> &'static str {
    symbols.iter().find(|(_, other)| other == operator).map_or("", |(symbol, _)| symbol)
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn literal(value: &Json<'_>) -> String {
    value.as_str().map_or_else(|| value.to_string(), quoted)
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn spelt(path: &Path) -> String {
    if is_bare_path(path.as_str()) { path.as_str().into() } else { format!("`{}`", path.as_str().replace('`', "``")) }
}
