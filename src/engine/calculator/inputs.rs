//! What the accumulators are given from a sample.

use serde_json::Number;
use smallvec::SmallVec;

use crate::{
    expr::{Condition, Conventions, Scope},
    model::{
        json::Json,
        numbers::Numbers,
        outcome::Rejection,
        path::{Path, pick},
        template::DEFAULT_NAME,
        time::Timestamp,
    },
    plan::{Dialect, Field, Operand, Order},
    snapshot::{self, stored_as},
    statistics::Takes,
};

/// A longer value of `by` is cut, since each track and window keeps a copy.
const MAX_KEY_BYTES: usize = 256;

pub type Inputs<'a> = SmallVec<[Input<'a>; 4]>;

/// A sample, as far as a calculation can see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub message: &'a Json<'a>,
    /// From `value_property`, if there is one.
    pub value: f64,
    pub time: Timestamp,
    pub sort_key: &'a [Json<'static>],
    /// It is another aggregate's result, which was partial.
    pub is_partial: bool,
}

impl<'a> Subject<'a> {
    pub fn message(message: &'a Json<'a>) -> Self {
        Subject { message, value: 0.0, time: 0, sort_key: &[], is_partial: false }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input<'a> {
    /// The accumulators that it feeds pass this sample over.
    Nothing,
    Value(Json<'a>),
}

stored_as!(Input<'static> => enum snapshot::Input { Nothing, Value(value) });

impl<'a> Input<'a> {
    #[inline]
    pub fn get(&self) -> Option<&Json<'a>> {
        if let Input::Value(value) = self { Some(value) } else { None }
    }

    pub fn owned(&self) -> Input<'static> {
        self.get().map_or(Input::Nothing, |value| Input::Value(value.owned()))
    }

    pub fn weight(&self) -> u64 {
        self.get().unwrap_or(&Json::Null).weight()
    }
}

#[derive(PartialEq)]
pub enum Feed {
    Operand(Operand, Conversion),
    Order(Order),
    /// A `while`.
    Passes(Condition),
    Key(Path),
    Partial,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Conversion {
    /// The number that `value_property` gave.
    Plain,
    AsItCame,
    NullIfMissing,
    /// 1 for anything but null.
    Presence,
    /// By the rules for values.
    Number,
    NumberOrText,
}

impl Conversion {
    pub fn of(field: &Field, dialect: Dialect) -> Self {
        match (field.statistic.takes, dialect) {
            _ if field.operand == Operand::Value => Conversion::Plain,
            (Takes::Presence, _) => Conversion::Presence,
            _ if field.operand == Operand::Message && field.statistic.holds_values() => Conversion::Presence,
            (Takes::OneInOrder, Dialect::Mongo) => Conversion::NullIfMissing,
            _ if field.statistic.keeps_values() || dialect == Dialect::Mongo => Conversion::AsItCame,
            (Takes::NumbersOrText, _) => Conversion::NumberOrText,
            _ => Conversion::Number,
        }
    }

    /// Whether what this has given will do where `wanted` is.
    pub fn serves(self, wanted: Conversion) -> bool {
        let gives_numbers = matches!(self, Conversion::Plain | Conversion::Number | Conversion::NumberOrText);
        self == wanted
            || self == Conversion::Plain
            || gives_numbers && matches!(wanted, Conversion::Plain | Conversion::Number)
    }

    fn apply<'a>(self, found: Option<&Json<'a>>, numbers: &Numbers) -> Option<Json<'a>> {
        match self {
            Conversion::Plain | Conversion::AsItCame => found.cloned(),
            Conversion::NullIfMissing => Some(found.cloned().unwrap_or_default()),
            Conversion::Presence => found.filter(|found| **found != Json::Null).map(|_| Json::whole(1)),
            Conversion::Number => numbers.read_exact(found?),
            Conversion::NumberOrText => {
                numbers.read_exact(found?).or_else(|| found.filter(|found| found.as_str().is_some()).cloned())
            }
        }
    }
}

impl Feed {
    pub fn paths(&self) -> &[Path] {
        match self {
            Feed::Operand(Operand::Property(path), _) | Feed::Key(path) => std::slice::from_ref(path),
            Feed::Passes(condition) => &condition.paths,
            _ => &[],
        }
    }

    #[inline]
    pub fn read_into<'a>(
        &'a self,
        inputs: &mut Inputs<'a>,
        subject: &Subject<'a>,
        conventions: &Conventions,
    ) -> Result<(), Rejection> {
        // The usual ones are pushed where they are made. By way of the stack, each would stall the processor.
        if let Some(number) = self.read_number(subject) {
            inputs.push(Input::Value(Json::Number(number)));
        } else if let Feed::Passes(condition) = self {
            match condition.outcome(subject.message, conventions, subject.time) {
                Some(passes) => inputs.push(Input::Value(Json::Bool(passes))),
                None => inputs.push(Input::Nothing),
            }
        } else {
            inputs.push(self.read_rarer(subject, &conventions.numbers)?.map_or(Input::Nothing, Input::Value));
        }
        Ok(())
    }

    /// If it is one as it comes.
    #[inline(always)]
    fn read_number(&self, subject: &Subject<'_>) -> Option<Number> {
        match self {
            Feed::Operand(Operand::Value, _) => Number::from_f64(subject.value),
            Feed::Operand(Operand::Message, Conversion::Presence) => Some(1.into()),
            Feed::Operand(Operand::Property(path), conversion) if *conversion != Conversion::Presence => {
                if let Json::Number(number) = path.get(subject.message)? {
                    Some(number.clone())
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn read_rarer<'a>(&'a self, subject: &Subject<'a>, numbers: &Numbers) -> Result<Option<Json<'a>>, Rejection> {
        let message = subject.message;
        Ok(match self {
            // These are usual ones.
            Feed::Passes(_) | Feed::Operand(Operand::Value, _) => None,
            Feed::Operand(Operand::Property(path), conversion) => conversion.apply(path.get(message), numbers),
            Feed::Operand(Operand::Message, conversion) => conversion.apply(Some(message), numbers),
            Feed::Operand(Operand::Properties(paths), _) => {
                Some(pick(message, paths)).filter(|picked| picked.breadth() > 0)
            }
            Feed::Operand(Operand::Expression(expression), conversion) => {
                conversion.apply(expression.evaluate(&Scope::mongo(message))?.as_ref(), numbers)
            }
            Feed::Order(Order::Arrival) => Some(Json::Null),
            Feed::Order(Order::SampleTime) => Some(Json::whole(subject.time)),
            Feed::Order(Order::Property(path)) => path
                .get(message)
                .filter(|found| **found != Json::Null)
                .map(|found| found.as_str().and_then(|text| numbers.spelt(text)).unwrap_or_else(|| found.clone())),
            Feed::Order(Order::Sorted(_)) => Some(Json::Array(subject.sort_key.to_vec())),
            Feed::Key(path) => path.get(message).map(key),
            Feed::Partial => subject.is_partial.then_some(Json::Bool(true)),
        })
    }
}

fn key<'a>(found: &'a Json<'_>) -> Json<'a> {
    match found.plain_text().filter(|text| !text.is_empty()) {
        Some(text) if text.len() > MAX_KEY_BYTES => {
            Json::text(text[..text.floor_char_boundary(MAX_KEY_BYTES)].to_owned())
        }
        Some(text) => Json::Text(text),
        None => Json::text(DEFAULT_NAME),
    }
}
