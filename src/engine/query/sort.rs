//! Sort keys, for `order::compare_keys`. Each part is a small array, which leaves room for what sorts below null.

use super::failure;
use crate::{
    model::{json::Json, order::compare, outcome::Rejection, path::Path},
    plan::{Dialect, Sort},
};

/// `find` looks a path up in the sensor dialect.
pub fn key_parts<'j>(
    sort: &Sort,
    document: &'j Json<'j>,
    find: impl Fn(&Path) -> Option<&'j Json<'j>>,
) -> Result<Vec<Json<'static>>, Rejection> {
    let mut arrays = Vec::new();
    let part = |(path, &descending): (&Path, &bool)| match sort.dialect {
        Dialect::Sensor => {
            let value = find(path).unwrap_or(&Json::Null);
            // Null goes last in both directions.
            Json::Array(vec![Json::Bool((*value == Json::Null) != descending), value.owned()])
        }
        Dialect::Mongo => {
            let mut candidates = Vec::new();
            gather(document, Some(path.as_str()), &mut candidates, &mut arrays, true);
            let candidates =
                candidates.into_iter().map(|found| Json::Array(found.map(Json::owned).into_iter().collect()));
            if descending { candidates.max_by(compare) } else { candidates.min_by(compare) }.unwrap_or_default()
        }
    };
    let parts = sort.paths.iter().zip(&sort.descending).map(part).collect();
    if arrays.iter().any(|array| !std::ptr::eq(*array, arrays[0])) {
        return Err(failure("$sort cannot go by two arrays"));
    }
    Ok(parts)
}

/// An array stands for each of its elements, and an empty one for `None`. Notes the outermost array on the way.
fn gather<'j>(
    json: &'j Json<'j>,
    path: Option<&str>,
    found: &mut Vec<Option<&'j Json<'j>>>,
    arrays: &mut Vec<&'j Json<'j>>,
    is_outermost: bool,
) {
    let step = path.map(|path| path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest))));
    let Json::Array(items) = json else {
        return match step {
            None => found.push(Some(json)),
            Some((key, rest)) => gather(json.member(key).unwrap_or(&Json::Null), rest, found, arrays, is_outermost),
        };
    };
    arrays.extend(is_outermost.then_some(json));
    match step {
        None if items.is_empty() => found.push(None),
        None => found.extend(items.iter().map(Some)),
        Some((key, rest)) => match key.parse::<usize>().ok().and_then(|index| items.get(index)) {
            Some(item) if rest.is_none() => found.push(Some(item)),
            Some(item) => gather(item, rest, found, arrays, false),
            None if items.is_empty() => found.push(Some(&Json::Null)),
            None => items.iter().for_each(|item| match item {
                Json::Object(_) => gather(item, path, found, arrays, false),
                _ => found.push(Some(&Json::Null)),
            }),
        },
    }
}
