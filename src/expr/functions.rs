//! The functions of formulas. `None` is null.

use std::borrow::Cow;

use chrono::{Datelike, Timelike};

use super::{
    scope::Scope,
    tree::{Function, MAX_VALUE_BYTES},
};
use crate::model::{
    json::Json,
    numbers::round,
    time::{SECOND, Timestamp, Zone},
    time_text,
};

type Operands<'i, 's, 'a> = &'i mut dyn Iterator<Item = Cow<'s, Json<'a>>>;

impl Function {
    /// Whether it takes only numbers, and gives one.
    #[inline]
    pub(super) fn is_numeric(&self) -> bool {
        use Function::{Bit, Concat, Extract, FormatTime, Hex, In, Lower, Number, Time};
        !matches!(self, Bit | Concat | Extract(_) | FormatTime(_) | Hex | In | Lower | Number | Time)
    }

    /// `number` gives each of its `count` arguments.
    #[inline]
    pub(super) fn calculate(
        &self,
        count: usize,
        number: impl Fn(usize) -> Option<f64>,
        scope: &Scope<'_, '_>,
    ) -> Option<f64> {
        if count == 0 {
            return Some(seconds(if *self == Function::Now { scope.now } else { scope.elapsed }));
        }
        let (x, y) = (number(0)?, if count > 1 { number(1)? } else { 0.0 });
        match self {
            Function::Negate => Some(-x),
            Function::Min => (2..count).try_fold(x.min(y), |least, at| Some(least.min(number(at)?))),
            Function::Max => (2..count).try_fold(x.max(y), |most, at| Some(most.max(number(at)?))),
            Function::Round if y as i64 as f64 == y || y.abs() > 1e15 => Some(round(x, y as i32)),
            Function::Round => None,
            _ => self.calculate_rarer(x, y, &scope.conventions.zone),
        }
    }

    #[inline(never)]
    fn calculate_rarer(&self, x: f64, y: f64, zone: &Zone) -> Option<f64> {
        // The `libm` crate gives the same bits on every machine, which the system's library does not.
        Some(match self {
            Function::Abs => x.abs(),
            Function::Floor => x.floor(),
            Function::Ceil => x.ceil(),
            Function::Sqrt => x.sqrt(),
            Function::Pow => libm::pow(x, y),
            Function::Exp => libm::exp(x),
            Function::Ln => libm::log(x),
            Function::Log10 => libm::log10(x),
            Function::Sin => libm::sin(x),
            Function::Cos => libm::cos(x),
            Function::Atan2 => libm::atan2(x + 0.0, y + 0.0),
            Function::Hour => zone.local(instant(x))?.hour().into(),
            Function::Weekday => zone.local(instant(x))?.weekday().number_from_monday().into(),
            _ => unreachable!("the others take no argument, or are not numeric"),
        })
    }

    pub(super) fn apply<'a>(&self, operands: Operands<'_, '_, 'a>, scope: &Scope<'_, '_>) -> Option<Json<'a>> {
        let (x, conventions) = (operands.next()?, scope.conventions);
        let numbers = &conventions.numbers;
        Some(match self {
            Function::Bit => {
                let whole = |json: &Json<'_>| match numbers.read_exact(json)?.simplified() {
                    Json::Number(number) => number.as_i128(),
                    _ => None,
                };
                let position = whole(&*operands.next()?).filter(|position| (0..64).contains(position))?;
                Json::whole((whole(&x)? >> position & 1) as u8)
            }
            Function::Number if x.as_f64().is_some() => x.into_owned(),
            Function::Number => numbers.spelt(&first_decimal(x.as_str()?, numbers.decimal_comma)?)?.simplified(),
            Function::Hex => {
                let text = x.plain_text()?;
                let text = text.trim();
                let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
                Json::whole(u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?)
            }
            Function::Extract(pattern) => Json::text(pattern.0.captures(&x.plain_text()?)?.get(1)?.as_str().to_owned()),
            Function::Concat => {
                let mut text = x.plain_text()?.into_owned();
                for part in operands {
                    text += &part.plain_text()?;
                    (text.len() as u64 <= MAX_VALUE_BYTES).then_some(())?;
                }
                Json::text(text)
            }
            Function::Lower => Json::text(x.plain_text()?.to_lowercase()),
            Function::Time => {
                let written = time_text::read(&x, conventions.time_format.as_ref())?;
                Json::simplest(seconds(written.resolve(&conventions.zone, scope.now)?))
            }
            Function::FormatTime(pattern) => {
                Json::text(pattern.format(conventions.zone.local(instant(numbers.read(&x)?))?)?)
            }
            _ => unreachable!("the others are numeric, or tests"),
        })
    }
}

fn seconds(time: Timestamp) -> f64 {
    time as f64 / SECOND as f64
}

fn instant(seconds: f64) -> Timestamp {
    (seconds * SECOND as f64).round() as Timestamp
}

/// With its sign, fraction and exponent.
fn first_decimal(text: &str, decimal_comma: bool) -> Option<Cow<'_, str>> {
    let after_digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let has_digit_at = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let first = text.find(|c: char| c.is_ascii_digit())?;
    // The point in `No.5` ends a word.
    let bare_point = text[..first].strip_suffix('.').filter(|before| !before.ends_with(char::is_alphabetic));
    let (start, mut end) = (bare_point.map_or(first, str::len), after_digits(first));
    let points: &[char] = if decimal_comma { &['.', ','] } else { &['.'] };
    if bare_point.is_none() && text[end..].starts_with(points) && has_digit_at(end + 1) {
        end = after_digits(end + 1);
    }
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let digits = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        end = if has_digit_at(digits) { after_digits(digits) } else { end };
    }
    Some(match text[..start].chars().next_back() {
        Some('-') => text[start - 1..end].into(),
        Some('\u{2212}') => format!("-{}", &text[start..end]).into(),
        _ => text[start..end].into(),
    })
}
