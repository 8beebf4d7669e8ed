//! The expression type.

use std::cmp::Ordering;

use regex::Regex;

use crate::model::{
    json::Json,
    path::Path,
    text::Quoted,
    time::{Millis, Zone},
    time_text,
};

/// A larger value of a formula is null, since formulas that build on each other could double it each time.
pub const MAX_VALUE_BYTES: u64 = 4 << 20;

/// With a tag of its own, which is quicker to read than one that is folded into a field.
#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Expression {
    Constant(Json<'static>),
    Path(Path),
    /// MongoDB's path: the keys from the root. None at all is `$$ROOT`.
    Field(Vec<String>),
    Object(Vec<(String, Expression)>),
    Array(Vec<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Not(Box<Expression>),
    /// A query's condition. It holds if any value at the path passes the test.
    At(Path, Test),
    Apply(Operator, Vec<Expression>),
    /// From left to right. It is flat, so that a long sum is not deep.
    Chain(Box<Expression>, Vec<(Arithmetic, Expression)>),
    Call(Function, Vec<Expression>),
}

impl Expression {
    /// Gives `visit` itself and all its parts.
    pub fn walk<'e>(&'e self, visit: &mut dyn FnMut(&'e Expression)) {
        visit(self);
        match self {
            Expression::Constant(_) | Expression::Path(_) | Expression::Field(_) | Expression::At(..) => {}
            Expression::Object(fields) => fields.iter().for_each(|(_, part)| part.walk(visit)),
            Expression::Not(part) => part.walk(visit),
            Expression::Chain(first, rest) => {
                first.walk(visit);
                rest.iter().for_each(|(_, part)| part.walk(visit));
            }
            Expression::Array(parts)
            | Expression::All(parts)
            | Expression::Any(parts)
            | Expression::Apply(_, parts)
            | Expression::Call(_, parts) => parts.iter().for_each(|part| part.walk(visit)),
        }
    }

    /// Those that it reads, each once.
    pub fn paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        self.walk(&mut |part| {
            let path = match part {
                Expression::Path(path) | Expression::At(path, _) => path.clone(),
                Expression::Field(keys) if !keys.is_empty() => Path::new(keys.join(".")),
                _ => return,
            };
            paths.extend(Some(path).filter(|path| !paths.contains(path)));
        });
        paths
    }

    pub fn is_comparison(&self) -> bool {
        matches!(self, Expression::Apply(Operator::Compare(_), _))
    }

    pub fn calls(&self, function: &Function) -> bool {
        let mut is_called = false;
        self.walk(&mut |part| is_called |= matches!(part, Expression::Call(other, _) if other == function));
        is_called
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Compare(Comparison, Json<'static>),
    OneOf(Vec<Json<'static>>),
    Matches(Pattern),
    Exists,
    /// It is an array of so many.
    Size(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    Unequal,
    Greater,
    AtLeast,
    Less,
    AtMost,
}

impl Comparison {
    pub fn named(operator: &str) -> Option<Self> {
        Some(match operator {
            "$eq" => Comparison::Equal,
            "$ne" => Comparison::Unequal,
            "$gt" => Comparison::Greater,
            "$gte" => Comparison::AtLeast,
            "$lt" => Comparison::Less,
            "$lte" => Comparison::AtMost,
            _ => return None,
        })
    }

    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
            Comparison::Greater => order.is_gt(),
            Comparison::AtLeast => order.is_ge(),
            Comparison::Less => order.is_lt(),
            Comparison::AtMost => order.is_le(),
        }
    }
}

/// Its options are part of its text.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl Pattern {
    /// Why `text` did not compile, in one line.
    pub fn problem(text: &str, error: &regex::Error) -> String {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("the regex {} cannot be used: {cause}", Quoted(text))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// MongoDB's. Formulas share the first three, which go by the dialect.
#[derive(Clone, Debug, PartialEq)]
pub enum Operator {
    Cond,
    IfNull,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Round,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    StdDevSamp,
    StdDevPop,
    In,
    Size,
    Concat,
    /// Each case and its outcome, and then the default if there is one.
    Switch,
    ToDouble,
    ToInt,
    ToLong,
    ToString,
    ToDate,
    /// With its format. A second argument stands in for null.
    DateToString(String, Box<DateZone>),
    DateTrunc(Bin, Box<DateZone>),
}

/// An update of its rules does not make another pipeline.
#[derive(Clone, Debug)]
pub struct DateZone(pub Zone);

impl PartialEq for DateZone {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

/// What `$dateTrunc` counts from the start of the year 2000.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bin {
    Elapsed(Millis),
    /// The first bin begins `after` so many.
    Days {
        count: i64,
        after: i64,
    },
    Months(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug, PartialEq)]
#[repr(u8)]
pub enum Function {
    Negate,
    /// Whether the first argument equals any other.
    In,
    Min,
    Max,
    Abs,
    Round,
    Floor,
    Ceil,
    Sqrt,
    Pow,
    Exp,
    Ln,
    Log10,
    Sin,
    Cos,
    Atan2,
    Bit,
    Number,
    Hex,
    Extract(Pattern),
    Concat,
    Lower,
    Time,
    FormatTime(time_text::Pattern),
    Hour,
    Weekday,
    Now,
    Elapsed,
}
