//! `$toDouble` and its like.

use super::{Calculated, failure};
use crate::{
    expr::tree::{MAX_VALUE_BYTES, Operator},
    model::{
        calendar_text,
        json::{Json, extended::is_object_id},
        time::SECOND,
    },
};

/// `value` is not null.
pub fn convert(operator: &Operator, value: &Json<'_>) -> Calculated {
    let (name, converted) = match operator {
        Operator::ToDouble => ("$toDouble", double(value).filter(|number| number.is_finite()).map(Json::float)),
        Operator::ToInt => {
            let whole = whole(value).filter(|_| !matches!(value, Json::Date(_)));
            ("$toInt", whole.and_then(|whole| i32::try_from(whole).ok()).map(Json::whole))
        }
        Operator::ToLong => ("$toLong", whole(value).map(Json::whole)),
        Operator::ToString => {
            ("$toString", text(value).filter(|it| it.len() as u64 <= MAX_VALUE_BYTES).map(Json::text))
        }
        Operator::ToDate => ("$toDate", date(value)),
        _ => unreachable!("the others convert nothing"),
    };
    converted.ok_or_else(|| failure(format!("{name} cannot convert {}", value.excerpt())))
}

fn double(value: &Json<'_>) -> Option<f64> {
    match value {
        Json::Text(text) => text.parse().ok(),
        Json::Number(number) => number.as_f64(),
        _ => whole(value).map(|whole| whole as f64),
    }
}

/// A fraction is cut off.
fn whole(value: &Json<'_>) -> Option<i64> {
    const RANGE: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    match value {
        Json::Bool(flag) => Some((*flag).into()),
        Json::Date(time) => Some(*time),
        Json::Text(text) => text.parse().ok(),
        Json::Number(number) => number.as_i64().or(number.as_f64().filter(|it| RANGE.contains(it)).map(|it| it as i64)),
        _ => None,
    }
}

fn text(value: &Json<'_>) -> Option<String> {
    let inner = |value: &Json<'_>| match value {
        Json::Text(_) | Json::Date(_) => Some(Json::text(value.scalar_text()?).to_string()),
        Json::Null => Some("null".into()),
        _ => text(value),
    };
    match value {
        Json::Number(number) if !number.is_i64() => spell(number.as_f64()?),
        Json::Array(items) => Some(format!("[{}]", items.iter().map(inner).collect::<Option<Vec<_>>>()?.join(","))),
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| Some(format!("{}:{}", Json::text(&**key), inner(value)?)));
            Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(",")))
        }
        _ => value.scalar_text().map(String::from),
    }
}

/// As C's `%g` does, with the fewest digits that read back the same.
fn spell(double: f64) -> Option<String> {
    let scientific = format!("{double:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    Some(match exponent.parse::<i32>().ok()? {
        -4..16 => double.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    })
}

fn date(value: &Json<'_>) -> Option<Json<'static>> {
    Json::date(match value {
        // An ObjectId begins with the second in which it was made.
        Json::Text(id) if is_object_id(id) => i64::from_str_radix(&id[..8], 16).ok()? * SECOND,
        Json::Text(text) => calendar_text::in_utc(text)?,
        Json::Number(_) | Json::Date(_) => whole(value)?,
        _ => return None,
    })
}
