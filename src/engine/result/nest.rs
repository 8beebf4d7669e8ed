//! `nest`: gathers results that close together into messages of lists.

use indexmap::IndexMap;

use super::rows::Held;
use crate::{
    model::{json::Json, order::identity, path},
    plan::{Level, Nest, Output, own},
};

struct Item<'r> {
    json: Json<'r>,
    is_lineless: bool,
}

/// Only one message at a time is a tree; the other rows stay text.
pub fn arrange<'r>(
    nest: &'r Nest,
    output: &'r Output,
    rows: &'r [Held],
    complete: impl Fn(&'r Held) -> Json<'r>,
    stamp: impl Fn(&mut Json<'r>),
    mut publish: impl FnMut(&Json<'_>),
) {
    let Some((outermost, inner)) = nest.levels.split_first() else { return };
    let item = |held: &'r Held| {
        let mut json = complete(held);
        output.own_fields_mut(&mut json).remove(own::TIMESTAMP);
        Item { json, is_lineless: held.is_lineless }
    };
    for rows in partition(rows.iter(), |held| key(outermost, output, &complete(held))) {
        let (header, items) = gather(outermost, inner, output, rows.into_iter().map(item).collect());
        let lines = nest.max_lines.map_or(usize::MAX, |lines| lines as usize);
        let parts = items.len().div_ceil(lines).max(1);
        let mut items = items.into_iter();
        for part in 1..=parts {
            let mut message = header.clone();
            if nest.max_lines.is_some() {
                message.set(own::PART, Json::whole(part));
                message.set(own::PARTS, Json::whole(parts));
            }
            *outermost.into.slot(&mut message) = Json::Array(items.by_ref().take(lines).collect());
            stamp(&mut message);
            publish(&message);
        }
    }
}

/// Moves the level's properties out of `items`, from the first that has each, and nests the items by the `inner` levels.
fn gather<'r>(
    level: &'r Level,
    inner: &'r [Level],
    output: &'r Output,
    mut items: Vec<Item<'r>>,
) -> (Json<'r>, Vec<Json<'r>>) {
    let mut header = Json::object();
    for property in level.moved_up() {
        let take = |Item { json, .. }: &mut Item<'r>| {
            path::take(
                if output.is_own_property(json, property) { output.own_fields_mut(json) } else { json },
                property,
            )
        };
        if let Some((keys, value)) = items.iter_mut().filter_map(take).reduce(|first, _| first) {
            *keys.into_iter().fold(&mut header, Json::slot) = value;
        }
    }
    let is_placed = |item: &Item<'_>| {
        let mut deeper = inner.iter().flat_map(|level| &level.group_by);
        !item.is_lineless || deeper.any(|path| output.property(&item.json, path).is_some())
    };
    let items = items.into_iter().filter(is_placed);
    let Some((next, rest)) = inner.split_first() else { return (header, items.map(|item| item.json).collect()) };
    let branch = |items| {
        let (mut branch, items) = gather(next, rest, output, items);
        *next.into.slot(&mut branch) = Json::Array(items);
        branch
    };
    (header, partition(items, |item| key(next, output, &item.json)).map(branch).collect())
}

fn key(level: &Level, output: &Output, result: &Json<'_>) -> Vec<String> {
    level.group_by.iter().map(|path| identity(output.property(result, path).unwrap_or(&Json::Null))).collect()
}

/// In order of first appearance.
fn partition<T>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> Vec<String>) -> impl Iterator<Item = Vec<T>> {
    let mut groups: IndexMap<Vec<String>, Vec<T>> = IndexMap::new();
    items.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values()
}
