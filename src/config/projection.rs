//! `$project`, `$addFields` and `$set`.

use super::expression;
use crate::{
    model::{json::Json, text::Quoted},
    plan::{Projected, Projecting, Projection, Stage},
};

pub fn add_fields(specification: &Json<'static>) -> Result<Stage, String> {
    let mut projection = Projection::default();
    for (keys, value) in leaves(specification, true)? {
        insert(&mut projection, &keys, Projected::Computed(expression::compile(value)?))?;
    }
    Ok(Stage::Project(Projecting::Add, projection))
}

/// Whether it says to keep or drop a field, and is no expression.
pub fn is_flag(value: &Json<'_>) -> bool {
    matches!(value, Json::Bool(_) | Json::Number(_))
}

pub fn project(specification: &Json<'static>) -> Result<Stage, String> {
    let leaves = leaves(specification, false)?;
    let excludes = |value: &Json<'_>| is_flag(value) && !value.is_truthy();
    // `_id` alone may go against the others.
    let is_id_flag = |(keys, value): &&(Vec<String>, &Json<'_>)| keys[..] == ["_id"] && is_flag(value);
    let deciding =
        leaves.iter().find(|leaf| !is_id_flag(leaf)).or(leaves.first()).ok_or("it needs at least one field")?;
    let is_exclusion = excludes(deciding.1);
    let mut projection = Projection::default();
    for leaf @ (keys, value) in &leaves {
        match excludes(value) == is_exclusion {
            true if is_flag(value) => insert(&mut projection, keys, Projected::Named)?,
            true => insert(&mut projection, keys, Projected::Computed(expression::compile(value)?))?,
            false if is_id_flag(&leaf) && leaves.iter().filter(|(keys, _)| keys[0] == "_id").count() == 1 => {}
            false => return Err(format!("it cannot both keep and drop fields, as with {}", Quoted(&keys.join(".")))),
        }
    }
    if !is_exclusion && leaves.iter().all(|(keys, _)| keys[0] != "_id") {
        projection.0.push(("_id".into(), Projected::Named));
    }
    Ok(Stage::Project(if is_exclusion { Projecting::Exclude } else { Projecting::Include }, projection))
}

type Leaves<'j> = Vec<(Vec<String>, &'j Json<'static>)>;

/// Each full path with its value, whether it was written nested or dotted. Only `$addFields` takes `{}` as a value, and
/// only `$project` takes a dotted name within an object.
fn leaves<'j>(specification: &'j Json<'static>, is_adding: bool) -> Result<Leaves<'j>, String> {
    let Json::Object(entries) = specification else { return Err("it needs an object".into()) };
    let mut found = Vec::new();
    for (key, value) in entries {
        let keys = expression::keys(key)?;
        match value {
            Json::Object(inner) if inner.is_empty() && !is_adding => {
                return Err(format!("{} is empty", Quoted(key)));
            }
            Json::Object(inner) if inner.first().is_some_and(|(key, _)| !key.starts_with('$')) => {
                if is_adding {
                    inner.iter().try_for_each(|(key, _)| expression::plain_key(key).map(drop))?;
                }
                found.extend(
                    leaves(value, is_adding)?.into_iter().map(|(rest, value)| ([keys.clone(), rest].concat(), value)),
                );
            }
            _ => found.push((keys, value)),
        }
    }
    Ok(found)
}

fn insert(projection: &mut Projection, keys: &[String], leaf: Projected) -> Result<(), String> {
    let Some((key, rest)) = keys.split_first() else { return Ok(()) };
    match (projection.0.iter_mut().find(|(name, _)| name == key), rest) {
        (None, []) => projection.0.push((key.clone(), leaf)),
        (None, _) => {
            let mut nested = Projection::default();
            insert(&mut nested, rest, leaf)?;
            projection.0.push((key.clone(), Projected::Nested(nested)));
        }
        (Some((_, Projected::Nested(nested))), [_, ..]) => insert(nested, rest, leaf)?,
        (Some(_), _) => return Err(format!("two paths collide at {}", Quoted(key))),
    }
    Ok(())
}
