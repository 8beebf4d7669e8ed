//! The stages that take one document at a time.

use std::ops::ControlFlow;

use super::{projection::project, sort::key_parts};
use crate::{
    expr::Scope,
    model::{json::Json, outcome::Rejection},
    plan::Stage,
};

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub json: &'a Json<'a>,
    /// From each `$sort` that it has passed, the latest first.
    pub sort_key: &'a [Json<'static>],
}

/// What becomes of a document, or of each that it is unwound into.
pub enum Flow<'a> {
    Passed(Document<'a>),
    /// The weight of the document, as a measure of the work that it took.
    Filtered(u64),
    Failed(Rejection),
}

/// `passed` counts, for each stage in turn, the documents that a `$limit` there has let through.
pub fn stream(
    stages: &[Stage],
    passed: &mut [u64],
    document: Document<'_>,
    out: &mut dyn FnMut(Flow<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (Some((stage, later)), Some((count, counts))) = (stages.split_first(), passed.split_first_mut()) else {
        return out(Flow::Passed(document));
    };
    let json = document.json;
    match stage {
        Stage::Match(condition) => match condition.test(&Scope::mongo(json)) {
            Ok(true) => stream(later, counts, document, out),
            Ok(false) => out(Flow::Filtered(json.weight())),
            Err(rejection) => out(Flow::Failed(rejection)),
        },
        Stage::Limit(limit) if *count < *limit => {
            *count += 1;
            stream(later, counts, document, out)
        }
        Stage::Limit(_) => out(Flow::Filtered(json.weight())),
        Stage::Project(how, projection) => match project(*how, projection, json) {
            Ok(json) => stream(later, counts, Document { json: &json, ..document }, out),
            Err(rejection) => out(Flow::Failed(rejection)),
        },
        Stage::Sort(sort) => match key_parts(sort, json, |_| None) {
            Ok(key) => stream(later, counts, Document { json, sort_key: &[&key, document.sort_key].concat() }, out),
            Err(rejection) => out(Flow::Failed(rejection)),
        },
        Stage::Unwind { keys, keep_empty, index_as } => {
            let found = json.nested(keys);
            let elements: Vec<(Option<usize>, Option<&Json<'_>>)> = match found {
                Some(Json::Array(items)) if !items.is_empty() => {
                    items.iter().enumerate().map(|(at, item)| (Some(at), Some(item))).collect()
                }
                None | Some(Json::Null | Json::Array(_)) if !keep_empty => return out(Flow::Filtered(json.weight())),
                Some(Json::Array(_)) => vec![(None, None)],
                other => vec![(None, other)],
            };
            let mut unwound = json.clone();
            elements.into_iter().try_for_each(|(index, element)| {
                match element {
                    Some(element) => *place(&mut unwound, keys) = element.clone(),
                    None if found.is_some() => {
                        drop(place(&mut unwound, &keys[..keys.len() - 1]).remove(&keys[keys.len() - 1]))
                    }
                    None => {}
                }
                if let Some(keys) = index_as {
                    *place(&mut unwound, keys) = index.map_or(Json::Null, Json::whole);
                }
                stream(later, counts, Document { json: &unwound, ..document }, out)
            })
        }
        Stage::Group(_) => unreachable!("the config ends the streaming stages at the first group"),
    }
}

fn place<'j, 'a>(root: &'j mut Json<'a>, keys: &'a [String]) -> &'j mut Json<'a> {
    keys.iter().fold(root, Json::slot)
}
