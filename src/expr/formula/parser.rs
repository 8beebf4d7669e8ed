//! The grammar, from the loosest operator to the tightest.

use super::{
    calls,
    tokens::{self, ARITHMETIC, COMPARISONS, Kind, Slip, Token},
};
use crate::{
    expr::tree::{Arithmetic, Expression, Function, Operator},
    model::path::Path,
};

const MAX_CHARS: usize = 1000;
const MAX_DEPTH: usize = 32;

type Parsed = Result<Expression, Slip>;

/// Only a formula that `is_over_results` has a window for `elapsed()`.
pub fn parse(formula: &str, is_over_results: bool) -> Parsed {
    if let Some((at, _)) = formula.char_indices().nth(MAX_CHARS) {
        return Err(Slip::new(at, "a formula has at most 1,000 characters", "derive a part of it under its own name"));
    }
    let mut parser = Parser { tokens: tokens::split(formula)?, next: 0, depth: 0, is_over_results };
    let expression = parser.any()?;
    match parser.peek().kind {
        Kind::End => Ok(expression),
        _ => Err(parser.stray("an operator")),
    }
}

struct Parser<'t> {
    tokens: Vec<Token<'t>>,
    next: usize,
    depth: usize,
    is_over_results: bool,
}

impl<'t> Parser<'t> {
    fn any(&mut self) -> Parsed {
        self.joined("or", Self::all, Expression::Any)
    }

    fn all(&mut self) -> Parsed {
        self.joined("and", Self::negation, Expression::All)
    }

    fn joined(&mut self, word: &str, part: fn(&mut Self) -> Parsed, join: fn(Vec<Expression>) -> Expression) -> Parsed {
        let mut parts = vec![part(self)?];
        while self.skip(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn negation(&mut self) -> Parsed {
        if self.skip("not") { Ok(Expression::Not(Box::new(self.deeper(Self::negation)?))) } else { self.comparison() }
    }

    fn comparison(&mut self) -> Parsed {
        let mut operands = vec![self.sum()?];
        let comparison = if let Some(comparison) = self.skip_one_of(COMPARISONS) {
            operands.push(self.sum()?);
            Expression::Apply(Operator::Compare(comparison), operands)
        } else if self.skip("in") {
            if !self.skip("[") {
                return Err(Slip::new(self.peek().at, "in needs a list in brackets", "write x in ['a', 'b']"));
            }
            operands.extend(self.list("]")?.0);
            Expression::Call(Function::In, operands)
        } else {
            return Ok(operands.remove(0));
        };
        if COMPARISONS.iter().any(|(sign, _)| self.peek().is(sign)) {
            return Err(Slip::new(self.peek().at, "comparisons cannot be chained", "write a < x and x < b"));
        }
        Ok(comparison)
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&ARITHMETIC[..2], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain(&ARITHMETIC[2..], Self::signed)
    }

    fn chain(&mut self, operators: &[(&str, Arithmetic)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(operator) = self.skip_one_of(operators) {
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn signed(&mut self) -> Parsed {
        if self.skip("-") {
            Ok(Expression::Call(Function::Negate, vec![self.deeper(Self::signed)?]))
        } else {
            self.operand()
        }
    }

    fn operand(&mut self) -> Parsed {
        let token = self.peek().clone();
        if self.skip("(") {
            let inner = self.deeper(Self::any)?;
            return if self.skip(")") { Ok(inner) } else { Err(self.unclosed(&token, ")")) };
        }
        let operand = match token.kind.clone() {
            Kind::Literal(value) => Expression::Constant(value),
            Kind::Path(path) if !path.is_empty() => Expression::Path(Path::new(path)),
            Kind::Word if tokens::is_bare_path(token.text) => Expression::Path(Path::new(token.text)),
            _ => return Err(missing_operand(&token)),
        };
        self.next += 1;
        if token.kind != Kind::Word || !self.skip("(") {
            return Ok(operand);
        }
        if token.is("elapsed") && !self.is_over_results {
            return Err(Slip::new(
                token.at,
                "a message has no window",
                "use elapsed() in derive_result or publish_when",
            ));
        }
        let (arguments, last_at) = self.list(")")?;
        calls::call(token.text, (token.at, last_at), arguments)
    }

    /// What follows an opening bracket, and where the last item stands.
    fn list(&mut self, closing: &str) -> Result<(Vec<Expression>, usize), Slip> {
        let (opening, mut items, mut last_at) = (self.tokens[self.next - 1].clone(), Vec::new(), 0);
        while !self.skip(closing) {
            if !items.is_empty() && !self.skip(",") {
                return Err(self.unclosed(&opening, closing));
            }
            last_at = self.peek().at;
            items.push(self.deeper(Self::any)?);
        }
        Ok((items, last_at))
    }

    fn deeper(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            let at = self.tokens[self.next - 1].at;
            return Err(Slip::new(at, "a formula is at most 32 levels deep", "derive a part of it under its own name"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn peek(&self) -> &Token<'t> {
        &self.tokens[self.next]
    }

    fn skip(&mut self, spelling: &str) -> bool {
        let is_there = self.peek().is(spelling);
        self.next += usize::from(is_there);
        is_there
    }

    fn skip_one_of<T: Copy>(&mut self, signs: &[(&str, T)]) -> Option<T> {
        signs.iter().find(|(sign, _)| self.skip(sign)).map(|(_, meaning)| *meaning)
    }

    fn unclosed(&self, opening: &Token<'_>, closing: &str) -> Slip {
        match self.peek().kind {
            Kind::End => {
                Slip::new(opening.at, format!("this {} is never closed", opening.text), format!("add {closing}"))
            }
            _ => self.stray(&format!("an operator or {closing}")),
        }
    }

    /// The next token follows an operand, and cannot.
    fn stray(&self, wanted: &str) -> Slip {
        let token = self.peek();
        let fix = match token.text.to_lowercase().as_str() {
            ")" | "]" => "remove it, or open it earlier",
            "[" => "write an array's element as list.0, and an odd path between backticks",
            "," => "write numbers with a decimal point, and no separator of thousands",
            "not" => "write not x in [a, b]",
            "is" => "write x == null, or x != null",
            "if" | "then" | "else" => "write if(test, a, b)",
            "mod" => "write x % y",
            _ => "put an operator between the two, text between quotes, or a path with spaces between backticks",
        };
        Slip::new(token.at, format!("{} stands where {wanted} must", token.shown()), fix)
    }
}

fn missing_operand(token: &Token<'_>) -> Slip {
    let fix = match token.text.to_lowercase().as_str() {
        "[" => "use a list only after in, as in x in [1, 2]",
        "not" => "put it in parentheses, as in a == (not b)",
        _ => "write a number, 'text', a path or a function there",
    };
    Slip::new(token.at, format!("a value is missing before {}", token.shown()), fix)
}
