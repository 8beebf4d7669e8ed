//! Sort keys, for `order::compare_keys`. Each part is a small array, which leaves room for what sorts below null.

use crate::{
    expr::first_step,
    model::{
        json::Json,
        order::compare_keys,
        outcome::{Reason, Rejection},
        path::Path,
    },
    plan::{Dialect, Sort},
};

type Parts = Vec<Json<'static>>;

/// `find` looks a path up in the sensor dialect.
pub fn key_parts<'j>(
    sort: &Sort,
    document: &'j Json<'j>,
    find: impl Fn(&Path) -> Option<&'j Json<'j>>,
) -> Result<Parts, Rejection> {
    if sort.dialect == Dialect::Mongo {
        let cursors: Vec<_> = sort.paths.iter().map(|path| Cursor::follow(document, Some(path.as_str()))).collect();
        let Json::Array(parts) = first_key(&cursors, &sort.descending)? else { unreachable!("a key is an array") };
        return Ok(parts);
    }
    let part = |(path, &descending): (&Path, &bool)| {
        let value = find(path).unwrap_or(&Json::Null);
        // Null goes last in both directions.
        Json::Array(vec![Json::Bool((*value == Json::Null) != descending), value.owned()])
    };
    Ok(sort.paths.iter().zip(&sort.descending).map(part).collect())
}

/// An array gives a key for each of its elements, and the document goes by the one that sorts first.
fn first_key(cursors: &[Cursor<'_>], descending: &[bool]) -> Result<Json<'static>, Rejection> {
    let mut arrays = cursors.iter().filter_map(Cursor::array);
    let Some(items) = arrays.next() else { return Ok(Json::Array(cursors.iter().map(Cursor::part).collect())) };
    if arrays.any(|other| !std::ptr::eq(other, items)) {
        return Err(Reason::QueryFailed.because("$sort cannot go by two arrays"));
    }
    let cursors = cursors.iter().map(|cursor| Ok((cursor, cursor.by_index()?))).collect::<Result<Vec<_>, _>>()?;
    let key_at = |element| {
        let within: Vec<_> = cursors.iter().map(|(cursor, fixed)| fixed.unwrap_or(cursor.enter(element))).collect();
        first_key(&within, descending)
    };
    let mut first = key_at(items.first())?;
    if cursors.iter().any(|(cursor, fixed)| cursor.array().is_some() && fixed.is_none()) {
        for element in items.iter().skip(1) {
            first = std::cmp::min_by(first, key_at(Some(element))?, |a, b| compare_keys(a, b, descending));
        }
    }
    Ok(first)
}

/// How far one path has been followed.
#[derive(Clone, Copy)]
enum Cursor<'j> {
    /// `None` for an empty array.
    Found(Option<&'j Json<'j>>),
    /// With what is left of the path.
    AtArray(&'j Vec<Json<'j>>, Option<&'j str>),
}

impl<'j> Cursor<'j> {
    fn follow(json: &'j Json<'j>, path: Option<&'j str>) -> Self {
        match (json, path.map(first_step)) {
            (Json::Array(items), _) => Cursor::AtArray(items, path),
            (_, None) => Cursor::Found(Some(json)),
            (_, Some((key, rest))) => Cursor::follow(json.member(key).unwrap_or(&Json::Null), rest),
        }
    }

    fn array(&self) -> Option<&'j Vec<Json<'j>>> {
        if let Cursor::AtArray(items, _) = self { Some(items) } else { None }
    }

    /// Where the path goes on if its next key is the number of an element.
    fn by_index(&self) -> Result<Option<Self>, Rejection> {
        let Cursor::AtArray(items, Some(path)) = *self else { return Ok(None) };
        let (key, rest) = first_step(path);
        Ok(match (key.parse::<usize>().ok().and_then(|index| items.get(index)), rest) {
            (None, _) => None,
            _ if items.iter().any(|item| item.member(key).is_some()) => {
                return Err(
                    Reason::QueryFailed.because(format!("to $sort, {key} names both an element and a field of one"))
                );
            }
            (Some(Json::Array(inner)), None) if inner.is_empty() => Some(Cursor::Found(None)),
            (item, None) => Some(Cursor::Found(item)),
            (Some(item), rest) => Some(Cursor::follow(item, rest)),
        })
    }

    fn enter(self, element: Option<&'j Json<'j>>) -> Self {
        match (self, element) {
            (Cursor::Found(_), _) => self,
            (Cursor::AtArray(_, None), _) => Cursor::Found(element),
            (Cursor::AtArray(_, path), Some(object @ Json::Object(_))) => Cursor::follow(object, path),
            (Cursor::AtArray(..), _) => Cursor::Found(Some(&Json::Null)),
        }
    }

    fn part(&self) -> Json<'static> {
        Json::Array(if let Cursor::Found(Some(value)) = self { vec![value.owned()] } else { Vec::new() })
    }
}
