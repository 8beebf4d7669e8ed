//! The value of an expression. Numbers and tests take ways of their own, on which nothing is copied or allocated.

use std::borrow::Cow;

use serde_json::Number;

use super::{
    matching, mongo,
    scope::Scope,
    tree::{Arithmetic, Comparison, Expression, Function, Operator},
};
use crate::model::{
    json::{Json, simplest_number},
    order::{Dialect, compare, compare_numbers},
    outcome::Rejection,
};

/// `None` is "missing", which to MongoDB is less than null. An error is where MongoDB would fail the query.
type Evaluated<'a> = Result<Option<Json<'a>>, Rejection>;

impl Expression {
    pub fn evaluate<'a>(&'a self, scope: &Scope<'_, 'a>) -> Evaluated<'a> {
        Ok(Some(match self {
            Expression::Constant(constant) => constant.borrowed(),
            Expression::Path(path) => return Ok(scope.get(path).cloned()),
            Expression::Field(keys) => return Ok(mongo::field(scope.root, keys)),
            Expression::Object(fields) => {
                let mut entries = Vec::with_capacity(fields.len());
                for (key, expression) in fields {
                    entries.extend(expression.evaluate(scope)?.map(|value| (key.into(), value)));
                }
                Json::Object(entries)
            }
            Expression::Array(items) => {
                let items = items.iter().map(|item| Ok(item.evaluate(scope)?.unwrap_or_default()));
                Json::Array(items.collect::<Result<_, Rejection>>()?)
            }
            Expression::All(_) | Expression::Any(_) | Expression::Not(_) | Expression::At(..) => {
                Json::Bool(if scope.dialect == Dialect::Mongo { self.test(scope)? } else { self.holds(scope) })
            }
            Expression::Apply(operator, arguments) => return apply(operator, arguments, scope),
            Expression::Chain(..) => self.value(scope),
            Expression::Call(Function::In, _) => Json::Bool(self.holds(scope)),
            Expression::Call(function, _) if function.is_numeric() => self.value(scope),
            Expression::Call(function, arguments) => {
                function.apply(&mut arguments.iter().map(|argument| argument.operand(scope)), scope).unwrap_or_default()
            }
        }))
    }

    /// Whether MongoDB takes it to be true. What follows the deciding part cannot fail.
    pub fn test<'a>(&'a self, scope: &Scope<'_, 'a>) -> Result<bool, Rejection> {
        let has_part = |parts: &'a [Expression], sought: bool| {
            parts.iter().try_fold(false, |is_found, part| Ok(is_found || part.test(scope)? == sought))
        };
        match self {
            Expression::All(all) => has_part(all, false).map(|has_false| !has_false),
            Expression::Any(any) => has_part(any, true),
            Expression::Not(part) => Ok(!part.test(scope)?),
            Expression::At(path, test) => Ok(matching::holds(path, test, scope)),
            _ => Ok(self.evaluate(scope)?.is_some_and(|value| value.is_truthy())),
        }
    }

    /// For a formula, which cannot fail.
    pub fn value<'a>(&'a self, scope: &Scope<'_, 'a>) -> Json<'a> {
        if self.is_numeric() {
            self.result(scope).map_or(Json::Null, Json::Number)
        } else {
            self.evaluate(scope).ok().flatten().unwrap_or_default()
        }
    }

    /// The value of one that [`Expression::is_numeric`].
    #[inline(always)]
    pub fn result<'a>(&'a self, scope: &Scope<'_, 'a>) -> Option<Number> {
        simplest_number(self.worked_out(scope)?)
    }

    /// For a formula or a `match` table, which cannot fail.
    pub fn holds<'a>(&'a self, scope: &Scope<'_, 'a>) -> bool {
        match self {
            Expression::All(all) => all.iter().all(|part| part.holds(scope)),
            Expression::Apply(Operator::Compare(comparison), sides) if scope.dialect == Dialect::Sensor => {
                match (sides[0].at_hand(scope), sides[1].at_hand(scope)) {
                    (Some(Json::Number(left)), Some(Json::Number(right))) => {
                        comparison.holds(compare_numbers(left, right))
                    }
                    (Some(left), Some(right)) => compares(left, *comparison, right, scope),
                    // Such as a constant below 0.
                    (Some(Json::Number(left)), None) if sides[1].is_numeric() => match sides[1].result(scope) {
                        Some(right) => comparison.holds(compare_numbers(left, &right)),
                        None => *comparison == Comparison::Unequal,
                    },
                    _ => self.holds_otherwise(scope),
                }
            }
            _ => self.holds_otherwise(scope),
        }
    }

    #[inline(never)]
    fn holds_otherwise<'a>(&'a self, scope: &Scope<'_, 'a>) -> bool {
        match self {
            Expression::Any(any) => any.iter().any(|part| part.holds(scope)),
            Expression::Not(part) => !part.holds(scope),
            Expression::At(path, test) => matching::holds(path, test, scope),
            Expression::Apply(Operator::Compare(comparison), sides) if scope.dialect == Dialect::Sensor => {
                compares(&sides[0].operand(scope), *comparison, &sides[1].operand(scope), scope)
            }
            Expression::Call(Function::In, all) => {
                let sought = all[0].operand(scope);
                all[1..].iter().any(|choice| compares(&sought, Comparison::Equal, &choice.operand(scope), scope))
            }
            _ => self.number(scope).is_some_and(|number| number != 0.0),
        }
    }

    /// Whether it gives only numbers, or null.
    #[inline]
    pub fn is_numeric(&self) -> bool {
        matches!(self, Expression::Chain(..)) || matches!(self, Expression::Call(function, _) if function.is_numeric())
    }

    /// Always finite.
    #[inline(always)]
    fn number<'a>(&'a self, scope: &Scope<'_, 'a>) -> Option<f64> {
        match self.at_hand(scope) {
            Some(Json::Number(number)) => number.as_f64(),
            _ => self.worked_out(scope),
        }
    }

    fn worked_out<'a>(&'a self, scope: &Scope<'_, 'a>) -> Option<f64> {
        match self {
            Expression::Chain(first, rest) => {
                let mut left = first.number(scope)?;
                for (operator, right) in rest {
                    let right = right.number(scope)?;
                    left = settled(match operator {
                        Arithmetic::Add => left + right,
                        Arithmetic::Subtract => left - right,
                        Arithmetic::Multiply => left * right,
                        Arithmetic::Divide => left / right,
                        Arithmetic::Remainder => left % right,
                    })?;
                }
                Some(left)
            }
            Expression::Call(function, arguments) if function.is_numeric() => settled(function.calculate(
                arguments.len(),
                #[inline(always)]
                |at| arguments[at].number(scope),
                scope,
            )?),
            _ => self.read_as_number(scope),
        }
    }

    #[inline(never)]
    fn read_as_number<'a>(&'a self, scope: &Scope<'_, 'a>) -> Option<f64> {
        scope.conventions.numbers.read(&self.operand(scope))
    }

    fn operand<'s, 'a>(&'a self, scope: &Scope<'s, 'a>) -> Cow<'s, Json<'a>> {
        self.at_hand(scope).map_or_else(|| Cow::Owned(self.value(scope)), Cow::Borrowed)
    }

    /// Its value, if that takes no working out.
    #[inline(always)]
    fn at_hand<'s, 'a>(&'a self, scope: &Scope<'s, 'a>) -> Option<&'s Json<'a>> {
        match self {
            Expression::Constant(constant) => Some(constant),
            Expression::Path(path) => Some(scope.get(path).unwrap_or(&Json::Null)),
            _ => None,
        }
    }
}

/// Nothing but finite numbers, and no -0, which would turn `atan2` round.
#[inline]
fn settled(number: f64) -> Option<f64> {
    number.is_finite().then_some(number + 0.0)
}

/// By the rules of formulas.
#[inline]
fn compares(left: &Json<'_>, comparison: Comparison, right: &Json<'_>, scope: &Scope<'_, '_>) -> bool {
    match (left, comparison, right) {
        (Json::Text(left), Comparison::Equal | Comparison::Unequal, Json::Text(right))
            if scope.conventions.numbers.rules_out(right) =>
        {
            (left == right) == (comparison == Comparison::Equal)
        }
        _ => compares_in_order(left, comparison, right, scope),
    }
}

#[inline(never)]
fn compares_in_order(left: &Json<'_>, comparison: Comparison, right: &Json<'_>, scope: &Scope<'_, '_>) -> bool {
    let numbers = &scope.conventions.numbers;
    let as_values = || {
        let (b, a) = (numbers.read_exact(right)?, numbers.read_exact(left)?);
        let may_be_rounded = a.is_beyond_64_bits() || b.is_beyond_64_bits();
        Some(may_be_rounded.then(|| by_digits(left, right)).flatten().unwrap_or_else(|| compare(&a, &b)))
    };
    let order = match (left, right) {
        (Json::Number(left), Json::Number(right)) => compare_numbers(left, right),
        (Json::Text(left), Json::Text(right)) if numbers.rules_out(right) || left == right => left.cmp(right),
        (Json::Text(left), Json::Text(right)) => as_values().unwrap_or_else(|| left.cmp(right)),
        _ => match as_values() {
            Some(order) => order,
            None if matches!(comparison, Comparison::Equal | Comparison::Unequal) => compare(left, right),
            None => return false,
        },
    };
    comparison.holds(order)
}

/// For ids that are too long for a double.
fn by_digits(left: &Json<'_>, right: &Json<'_>) -> Option<std::cmp::Ordering> {
    let (left, right) = (left.plain_text()?, right.plain_text()?);
    let [left, right] = [&left, &right].map(|digits| digits.trim_start_matches('0'));
    left.bytes()
        .chain(right.bytes())
        .all(|it| it.is_ascii_digit())
        .then(|| (left.len(), left).cmp(&(right.len(), right)))
}

/// The config has checked the number of arguments.
fn apply<'a>(operator: &Operator, arguments: &'a [Expression], scope: &Scope<'_, 'a>) -> Evaluated<'a> {
    let argument = |index: usize| arguments[index].evaluate(scope);
    match (operator, scope.dialect) {
        (Operator::Cond, Dialect::Sensor) => argument(if arguments[0].holds(scope) { 1 } else { 2 }),
        (Operator::Cond | Operator::Switch, _) => {
            let (branches, default) = arguments.as_chunks();
            for [case, outcome] in branches {
                if case.test(scope)? {
                    return outcome.evaluate(scope);
                }
            }
            default
                .first()
                .ok_or_else(|| mongo::failure("no case of $switch holds, and it has no default"))?
                .evaluate(scope)
        }
        (Operator::IfNull, _) => {
            for index in 0..arguments.len() - 1 {
                if let Some(value) = argument(index)?.filter(|value| *value != Json::Null) {
                    return Ok(Some(value));
                }
            }
            argument(arguments.len() - 1)
        }
        (Operator::Compare(comparison), Dialect::Sensor) => {
            let (left, right) = (arguments[0].operand(scope), arguments[1].operand(scope));
            Ok(Some(Json::Bool(compares(&left, *comparison, &right, scope))))
        }
        (Operator::Compare(comparison), Dialect::Mongo) => {
            let order = match (argument(0)?, argument(1)?) {
                (Some(a), Some(b)) => compare(&a, &b),
                (a, b) => a.is_some().cmp(&b.is_some()),
            };
            Ok(Some(Json::Bool(comparison.holds(order))))
        }
        (Operator::In, _) => {
            let (sought, list) = (argument(0)?, argument(1)?.unwrap_or_default());
            Ok(Some(Json::Bool(mongo::is_in(sought.as_ref(), &list)?)))
        }
        (Operator::DateToString(..), _) => match argument(0)?.unwrap_or_default() {
            Json::Null if arguments.len() > 1 => argument(1),
            date => mongo::apply(operator, [Ok(date)].into_iter()).map(Some),
        },
        _ => mongo::apply(operator, (0..arguments.len()).map(|at| Ok(argument(at)?.unwrap_or_default()))).map(Some),
    }
}
