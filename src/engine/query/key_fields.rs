//! What is left of a row that is gone: the fields that came from its group's key alone.

use super::projection::project;
use crate::{
    model::{json::Json, path},
    plan::{Aggregate, Stage, own::GROUP_ID},
};

/// It has an `_id` even if the stages drop that.
pub fn fields_of_key(id: Json<'_>, plan: &Aggregate) -> Json<'static> {
    let key = Json::Object(vec![(GROUP_ID.into(), id.owned())]);
    let (mut row, mut keyed) = (key.clone(), plan.keyed_on_arrival());
    for stage in &plan.output.stages {
        let Stage::Project(how, projection) = stage else { continue };
        let (own, unknown) = keyed.pass(*how, projection);
        row = project(*how, &own, &row).map_or_else(|_| Json::object(), |row| row.owned());
        unknown.iter().for_each(|path| path::remove(&mut row, path.as_str()));
    }
    Json::with_entries([key.entries(), row.entries()].map(Option::unwrap_or_default).concat())
}
