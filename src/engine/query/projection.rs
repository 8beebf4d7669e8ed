//! `$project` and `$addFields`. A nested projection applies to each element of an array.

use crate::{
    expr::Scope,
    model::{json::Json, outcome::Rejection},
    plan::{Projected, Projecting, Projection},
};

pub fn project<'a>(how: Projecting, projection: &'a Projection, root: &Json<'a>) -> Result<Json<'a>, Rejection> {
    let mut result = root.clone();
    if how != Projecting::Add {
        select(projection, how == Projecting::Include, &mut result);
    }
    compute(projection, root, &mut result)?;
    Ok(result)
}

/// Returns whether `json` is to stay.
fn select(projection: &Projection, including: bool, json: &mut Json<'_>) -> bool {
    match json {
        Json::Array(items) => items.retain_mut(|item| select(projection, including, item)),
        Json::Object(entries) => {
            entries.retain_mut(|(key, value)| match projection.0.iter().find(|(name, _)| name == key) {
                Some((_, Projected::Named)) => including,
                Some((_, Projected::Nested(nested))) => select(nested, including, value),
                Some((_, Projected::Computed(_))) | None => !including,
            })
        }
        // What is computed takes the place of a plain value.
        _ => return !including || computes(projection),
    }
    true
}

fn computes(projection: &Projection) -> bool {
    projection.0.iter().any(|(_, projected)| match projected {
        Projected::Named => false,
        Projected::Computed(_) => true,
        Projected::Nested(nested) => computes(nested),
    })
}

fn compute<'a>(projection: &'a Projection, root: &Json<'a>, json: &mut Json<'a>) -> Result<(), Rejection> {
    match json {
        Json::Array(items) => return items.iter_mut().try_for_each(|item| compute(projection, root, item)),
        Json::Object(_) => {}
        _ => *json = Json::object(),
    }
    for (key, projected) in &projection.0 {
        match projected {
            Projected::Nested(nested) if computes(nested) => compute(nested, root, json.slot(key))?,
            Projected::Computed(expression) => match expression.evaluate(&Scope::mongo(root))? {
                Some(value) => json.set(key, value),
                None => drop(json.remove(key)),
            },
            Projected::Named | Projected::Nested(_) => {}
        }
    }
    Ok(())
}
