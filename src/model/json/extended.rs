//! MongoDB's Extended JSON: objects such as `{"$date": …}`, which stand for what JSON lacks.

use super::Json;
use crate::model::calendar_text;

/// Whether `json` may be one.
pub fn is_form(json: &Json<'_>) -> bool {
    matches!(json.entries(), Some([(key, _)]) if key.starts_with('$'))
}

/// Puts what they stand for in the place of all forms below `json`. An id becomes its text, and what is no finite
/// number becomes null.
pub fn read_within(json: &mut Json<'_>) -> Result<(), String> {
    let read = |json: &mut Json<'_>| {
        read_within(json)?;
        let Some([(key, value)]) = json.entries() else { return Ok(()) };
        let Some((what, meant)) = meaning(key, value) else { return Ok(()) };
        *json = meant.ok_or_else(|| format!("{} is no {what}", value.excerpt()))?;
        Ok(())
    };
    match json {
        Json::Array(items) => items.iter_mut().try_for_each(read),
        Json::Object(entries) => entries.iter_mut().try_for_each(|(_, value)| read(value)),
        _ => Ok(()),
    }
}

pub fn is_object_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What `key` asks for, and that, if `value` is one.
fn meaning(key: &str, value: &Json<'_>) -> Option<(&'static str, Option<Json<'static>>)> {
    let text = || value.plain_text().unwrap_or_default();
    let lower_case = || Json::text(text().to_lowercase());
    Some(match key {
        "$date" => {
            let time = value.as_str().map_or_else(|| value.as_f64().map(|millis| millis as i64), calendar_text::in_utc);
            ("date such as \"2026-03-01T12:00:00Z\"", time.and_then(Json::date))
        }
        "$numberLong" | "$numberInt" => ("whole number of 64 bits", text().parse::<i64>().ok().map(Json::whole)),
        "$numberDouble" | "$numberDecimal" => {
            let is_long = key == "$numberDecimal" && text().len() > 15;
            let exact = if is_long { Json::long_integer(&text()) } else { None };
            ("number", exact.or_else(|| text().parse().ok().map(Json::float)))
        }
        "$oid" => ("ObjectId of 24 hexadecimal digits", is_object_id(&text()).then(lower_case)),
        "$uuid" => ("UUID", value.as_str().map(|_| lower_case())),
        _ => return None,
    })
}
